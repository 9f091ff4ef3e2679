# Prometheus alert rules for Penstock. They need a scrape at least every 30 s.
groups:
  - name: penstock
    rules:
      - alert: PenstockUnreachable
        expr: up{job=~"penstock.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped; it may still be forwarding."

      - alert: PenstockUnhealthy
        expr: penstock_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not running its configuration; its status says why."

      # The gateway's own account. Several of the rules below find the same from its counters.
      - alert: PenstockProblem
        expr: penstock_health_item{severity!="notice"}
        for: 2m
        annotations:
          summary: >-
            {{ $labels.instance }} has a problem, {{ $labels.kind }} ({{ $labels.subject }});
            its Overview says what to do.

      - alert: PenstockDataplaneRestarted
        expr: increase(penstock_dataplane_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The dataplane of {{ $labels.instance }} crashed or hung; see the log."

      - alert: PenstockUnconfirmedChange
        expr: penstock_config_unconfirmed == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "A change to {{ $labels.instance }} will be rolled back unless it is confirmed."

      - alert: PenstockLinkDown
        expr: penstock_port_link_up == 0 unless ignoring (device, vlan, zone) penstock_port_info{vlan!=""}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Port {{ $labels.port }} of {{ $labels.instance }} has no link."

      # Once for a device, and not for each of its VLANs.
      - alert: PenstockTrunkDown
        expr: penstock_device_link_up == 0 and ignoring (port, vlan, zone) penstock_port_info{vlan!=""}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} has no link, so its VLANs are down."

      # A change between the two states must not restart the wait.
      - alert: PenstockBondDegraded
        expr: max without (state) (penstock_bond_member_state{state=~"down|negotiating"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Bond {{ $labels.bond }} of {{ $labels.instance }} cannot use {{ $labels.member }};
            its status says why.

      # An idle or waiting peer has no such series. A change of cause must not restart the wait.
      - alert: PenstockPeerDown
        expr: max without (cause) (penstock_peer_down)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Peer {{ $labels.peer }} of {{ $labels.tunnel }} on {{ $labels.instance }} is down;
            its page says why.

      # One that only responds counts: IPsec keeps a tunnel up even when it has nothing to send.
      - alert: PenstockIpsecDown
        expr: max without (reason) (penstock_ipsec_down{reason!="disabled"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            IPsec tunnel {{ $labels.tunnel }} on {{ $labels.instance }} is down; its page says why.

      - alert: PenstockPeersOmitted
        expr: penstock_metrics_omitted_peers > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $value }} peers of {{ $labels.instance }} have no series and no alerts:
            raise metrics.max_peers.

      # Stages that share a core are saturated together, each with only a part of its time.
      - alert: PenstockStageSaturated
        expr: sum without (stage, thread) (rate(penstock_stage_busy_seconds_total[1m])) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Core {{ $labels.core }} of {{ $labels.instance }} is saturated, most of all by the
            {{ range printf
            "topk(1, sum by (stage) (rate(penstock_stage_busy_seconds_total{instance=%q,core=%q}[1m])))"
            $labels.instance $labels.core | query }}{{ .Labels.stage }}{{ end }} stage.

      # `single` and `rss` have no queues between stages, so there it shows only as shedding at rx.
      - alert: PenstockBackPressure
        expr: |
          max without (core, thread) (rate(penstock_stage_stalled_seconds_total[1m])) > 0.1
          or label_replace(
            sum without (reason) (rate(penstock_drops_total{reason=~"overload|device_overflow"}[1m])) > 0,
            "stage", "rx", "", ""
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            What follows the {{ $labels.stage }} stage of {{ $labels.instance }} cannot keep up;
            the pipeline page names the remedy.

      # Over one packet a second, and over 1% of those received. Any network has the reasons left out.
      - alert: PenstockDrops
        expr: |
          rate(penstock_drops_total{reason!~"other_mac|unknown_ethertype|unroutable_address|outside_not_local|outside_refused|unknown_vlan|second_vlan_tag"}[1m]) > 1
          > ignoring (reason) group_left ()
          0.01 * sum without (port) (rate(penstock_port_receive_packets_total[1m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} drops {{ $value | humanize }} packets a second
            as {{ $labels.reason }}.
