# For `promtool test rules`. Each test has what must fire beside what must not.
rule_files: [../monitoring/penstock-alerts.yml]
evaluation_interval: 15s

tests:
  - name: a gateway that does not answer, or is unhealthy for more than a restart
    interval: 15s
    input_series:
      - {series: 'up{job="penstock",instance="a"}', values: 0x20}
      - {series: 'up{job="penstock",instance="b"}', values: 1x20}
      - {series: 'up{job="node",instance="c"}', values: 0x20}
      - {series: 'penstock_healthy{instance="d"}', values: 0x20}
      - {series: 'penstock_healthy{instance="e"}', values: 1x10 0x9}
    alert_rule_test:
      - alertname: PenstockUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: penstock, instance: a}
            exp_annotations: {summary: a cannot be scraped; it may still be forwarding.}
      - alertname: PenstockUnhealthy
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: d}
            exp_annotations: {summary: d is not running its configuration; its status says why.}

  - name: an item of the health list keeps its severity, and a notice is no alert
    interval: 15s
    input_series:
      - {series: 'penstock_health_item{instance="a",severity="critical",kind="peer_down",subject="depot"}', values: 1x20}
      - {series: 'penstock_health_item{instance="a",severity="notice",kind="weak_key",subject="cloud"}', values: 1x20}
    alert_rule_test:
      - alertname: PenstockProblem
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: peer_down, subject: depot}
            exp_annotations: {summary: "a has a problem, peer_down (depot); its Overview says what to do."}

  - name: a restart counts for a while, and the counter's reset does not
    interval: 15s
    input_series:
      - {series: 'penstock_dataplane_restarts_total{instance="a"}', values: 0x4 1x80}
      - {series: 'penstock_dataplane_restarts_total{instance="b"}', values: 3x4 0x80}
    alert_rule_test:
      - alertname: PenstockDataplaneRestarted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The dataplane of a crashed or hung; see the log.}
      - {alertname: PenstockDataplaneRestarted, eval_time: 18m, exp_alerts: []}

  - name: an unconfirmed change is told of before its 60 s are over
    interval: 15s
    input_series:
      - {series: 'penstock_config_unconfirmed{instance="a"}', values: 0 1 1 1 1 0}
      - {series: 'penstock_config_unconfirmed{instance="b"}', values: 0 0 0 1 0 0}
    alert_rule_test:
      - alertname: PenstockUnconfirmedChange
        eval_time: 45s
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A change to a will be rolled back unless it is confirmed.}

  - name: a link that stays down
    interval: 15s
    input_series:
      - {series: 'penstock_port_link_up{instance="a",port="wan"}', values: 1 0x8}
      - {series: 'penstock_port_link_up{instance="a",port="lan"}', values: 1x6 0 0 1}
      - {series: 'penstock_port_info{instance="a",port="wan",device="linux:eth2",zone="outside"}', values: 1x9}
      - {series: 'penstock_device_link_up{instance="a",device="linux:eth2"}', values: 1 0x8}
      - {series: 'penstock_device_link_up{instance="a",device="linux:eth3"}', values: 1 0x8}
      - {series: 'penstock_port_link_up{instance="a",port="v20"}', values: 1 0x8}
      - {series: 'penstock_port_link_up{instance="a",port="v30"}', values: 1 0x8}
      - {series: 'penstock_port_info{instance="a",port="v20",device="linux:eth3",vlan="20",zone="inside"}', values: 1x9}
      - {series: 'penstock_port_info{instance="a",port="v30",device="linux:eth3",vlan="30",zone="both"}', values: 1x9}
    alert_rule_test:
      - alertname: PenstockTrunkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, device: "linux:eth3"}
            exp_annotations: {summary: "linux:eth3 of a has no link, so its VLANs are down."}
      - alertname: PenstockLinkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, port: wan}
            exp_annotations: {summary: Port wan of a has no link.}

  - name: a member that is down and then negotiates in vain, beside a backup and one that recovers
    interval: 15s
    input_series:
      - {series: 'penstock_bond_member_state{instance="a",bond="up",member="pci:1",state="down"}', values: 1x5 0x9}
      - {series: 'penstock_bond_member_state{instance="a",bond="up",member="pci:1",state="negotiating"}', values: 0x5 1x9}
      - {series: 'penstock_bond_member_state{instance="a",bond="up",member="pci:2",state="backup"}', values: 1x15}
      - {series: 'penstock_bond_member_state{instance="a",bond="up",member="pci:2",state="down"}', values: 0x15}
      - {series: 'penstock_bond_member_state{instance="a",bond="up",member="pci:3",state="negotiating"}', values: 1x5 0x9}
    alert_rule_test:
      - alertname: PenstockBondDegraded
        eval_time: 150s
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, bond: up, member: "pci:1"}
            exp_annotations: {summary: "Bond up of a cannot use pci:1; its status says why."}

  - name: a peer that is down for changing causes, one that came back, and one that is idle
    interval: 15s
    input_series:
      - series: 'penstock_peer_down{instance="a",tunnel="wg0",peer="x",cause="no_neighbour"}'
        values: 1x11 stale
      - series: 'penstock_peer_down{instance="a",tunnel="wg0",peer="x",cause="no_reply"}'
        values: _x12 1x20
      - series: 'penstock_peer_down{instance="a",tunnel="wg0",peer="back",cause="no_reply"}'
        values: 1x11 stale
      - {series: 'penstock_peer_up{instance="a",tunnel="wg0",peer="idle"}', values: 0x30}
    alert_rule_test:
      - {alertname: PenstockPeerDown, eval_time: 4m, exp_alerts: []}
      - alertname: PenstockPeerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, tunnel: wg0, peer: x}
            exp_annotations: {summary: Peer x of wg0 on a is down; its page says why.}

  - name: an IPsec tunnel that is down for changing reasons, one that came back, and a disabled one
    interval: 15s
    input_series:
      - series: 'penstock_ipsec_down{instance="a",tunnel="cloud",reason="connecting"}'
        values: 1x11 stale
      - series: 'penstock_ipsec_down{instance="a",tunnel="cloud",reason="no_reply"}'
        values: _x12 1x20
      - series: 'penstock_ipsec_down{instance="a",tunnel="back",reason="wrong_key"}'
        values: 1x11 stale
      - {series: 'penstock_ipsec_down{instance="a",tunnel="off",reason="disabled"}', values: 1x30}
      - {series: 'penstock_ipsec_up{instance="a",tunnel="off"}', values: 0x30}
    alert_rule_test:
      - {alertname: PenstockIpsecDown, eval_time: 4m, exp_alerts: []}
      - alertname: PenstockIpsecDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, tunnel: cloud}
            exp_annotations: {summary: IPsec tunnel cloud on a is down; its page says why.}

  - name: the cap on peers bites
    interval: 1m
    input_series:
      - {series: 'penstock_metrics_omitted_peers{instance="a"}', values: 7x20}
      - {series: 'penstock_metrics_omitted_peers{instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: PenstockPeersOmitted
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations:
              summary: "7 peers of a have no series and no alerts: raise metrics.max_peers."

  - name: stages that fill a core together or alone, but not two that each half fill their own
    interval: 15s
    input_series:
      - series: 'penstock_stage_busy_seconds_total{instance="a",core="1",thread="0",stage="rx"}'
        values: 0+6x30
      - series: 'penstock_stage_busy_seconds_total{instance="a",core="1",thread="0",stage="crypto"}'
        values: 0+8.5x30
      - series: 'penstock_stage_busy_seconds_total{instance="b",core="1",thread="0",stage="tx"}'
        values: 0+15x30
      - series: 'penstock_stage_busy_seconds_total{instance="b",core="2",thread="1",stage="crypto"}'
        values: 0+8x30
      - series: 'penstock_stage_busy_seconds_total{instance="b",core="3",thread="2",stage="crypto"}'
        values: 0+8x30
    alert_rule_test:
      - {alertname: PenstockStageSaturated, eval_time: 4m, exp_alerts: []}
      - alertname: PenstockStageSaturated
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, core: "1"}
            exp_annotations: {summary: "Core 1 of a is saturated, most of all by the crypto stage."}
          - exp_labels: {severity: warning, instance: b, core: "1"}
            exp_annotations: {summary: "Core 1 of b is saturated, most of all by the tx stage."}

  - name: stalls in a pipeline, and shedding without one, but not a burst
    interval: 15s
    input_series:
      - series: 'penstock_stage_stalled_seconds_total{instance="a",core="1",thread="0",stage="classify"}'
        values: 0+5x30
      - series: 'penstock_stage_stalled_seconds_total{instance="a",core="2",thread="1",stage="crypto"}'
        values: 0+0.5x30
      - {series: 'penstock_drops_total{instance="b",reason="overload"}', values: 0+900x30}
      - {series: 'penstock_drops_total{instance="c",reason="overload"}', values: 0x20 9000x10}
    alert_rule_test:
      - alertname: PenstockBackPressure
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stage: classify}
            exp_annotations:
              summary: What follows the classify stage of a cannot keep up; the pipeline page names the remedy.
          - exp_labels: {severity: warning, instance: b, stage: rx}
            exp_annotations:
              summary: What follows the rx stage of b cannot keep up; the pipeline page names the remedy.

  - name: drops that matter, but not a small share, a trickle or a network's noise
    interval: 15s
    input_series:
      - {series: 'penstock_port_receive_packets_total{instance="a",port="lan"}', values: 0+7500x30}
      - {series: 'penstock_port_receive_packets_total{instance="a",port="wan"}', values: 0+7500x30}
      - {series: 'penstock_drops_total{instance="a",reason="no_route"}', values: 0+300x30}
      - {series: 'penstock_drops_total{instance="a",reason="replayed"}', values: 0+120x30}
      - {series: 'penstock_drops_total{instance="a",reason="outside_refused"}', values: 0+3000x30}
      - {series: 'penstock_drops_total{instance="a",reason="unknown_vlan"}', values: 0+3000x30}
      - {series: 'penstock_port_receive_packets_total{instance="b",port="lan"}', values: 0+5x30}
      - {series: 'penstock_drops_total{instance="b",reason="no_route"}', values: 0+5x30}
    alert_rule_test:
      - alertname: PenstockDrops
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: no_route}
            exp_annotations: {summary: a drops 20 packets a second as no_route.}
