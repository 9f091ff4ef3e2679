"""Others change Linux under the gateway: the agent repairs it, or says that it cannot."""

import os
import signal

import pytest

from lab import packets
from lab.addresses import FAMILIES, GATEWAY_LAN, GATEWAY_WAN, ROUTER, Dual
from lab.api import peers_path
from lab.bench import cable
from lab.process import held_still
from lab.site import join_lan
from lab.snapshot import snapshot
from lab.traffic import reach
from lab.tunnel import Peer
from lab.wait import wait_for
from lab.wire import wan_wire

pytestmark = pytest.mark.only_in("single")

DAMAGE = [
    "ip link set lan down",
    "ip link set lan down; ip link set lan up",
    "ip link set {wg} down; ip link set {wg} up",
    "ip link set {wg} mtu 1000; ip link set wan address 02:00:00:00:09:09 arp off",
    "ip link set wan down; ip link set wan name other",
    "ip link set eth-wan down; ip link set eth-wan name other",
    "ip link set eth-lan mtu 1300 address 02:00:00:00:09:08",
    "ip address flush dev wan",
    "ip route flush table 770001",
    "ip route flush table 770128; ip -6 route flush table 770000",
    "ip route replace blackhole 10.2.2.0/24 table 770000",
    "ip route delete fe80::/64 table 770001",
    "ip route delete local 192.0.2.1 table local",
    "ip rule flush protocol 112; ip -6 rule delete priority 2001",
    "sysctl net.ipv4.conf.wan.forwarding=1",
    "nft flush ruleset",
    "nft insert rule netdev penstock-eth-wan egress drop",
    "nft add table netdev penstock-eth-lan '{{ flags dormant; }}'",
    "tc qdisc delete dev eth-wan ingress",
]


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    return plan.add_stock_peer()


def set_up_of(site):
    script = "tc qdisc; for d in eth-lan eth-wan; do tc filter show dev $d ingress; done"
    # Linux makes that secret as an MTU crosses 1280, and cannot be made to forget it.
    lines = [line for line in snapshot(site.box) if "stable_secret" not in line]
    return [*lines, site.box.run("sh", "-ec", script).stdout]


def repairs(gateway):
    return sum(gateway.api.status()["repairs"].values())


def fault(gateway):
    return gateway.api.status()["fault"] or ""


def kill_agent(gateway):
    gateway.process.stop(signal.SIGKILL)
    wait_for(lambda: gateway.health() is None, "the api to end")


def test_nothing_is_repaired_while_nothing_is_wrong(site, gateway, stock):
    """The last step is a difference, to show that all before it has been compared."""
    theirs = "10.83.0.0/16"
    before = gateway.api.status()["repairs"]
    site.box.ip(f"route add blackhole {theirs} table 770000", "address add 10.84.0.1/32 dev lan")
    gateway.api.call("POST", peers_path(site.tunnel.name), Peer(site.tunnel, 200, []).document())
    site.box.ip("route delete 10.2.2.0/23 table 770128")
    wait_for(lambda: repairs(gateway), "a repair")
    assert gateway.api.status()["repairs"] == before | {"route": 1}
    assert "Repaired table 770128: 10.2.2.0/23 missing" in gateway.output()
    assert 'penstock_repairs_total{kind="route"} 1\n' in gateway.api.request("GET", "/metrics").text
    # These fail if the repair has taken them away.
    site.box.ip(f"route delete {theirs} table 770000", "address delete 10.84.0.1/32 dev lan")


@pytest.mark.parametrize("command", DAMAGE)
def test_damage_is_repaired(site, gateway, stock, command):
    before, count = set_up_of(site), repairs(gateway)
    with held_still(gateway.process.pid):  # so that it sees only the end of the command
        site.box.run("sh", "-ec", command.format(wg=site.tunnel.name))
    wait_for(lambda: repairs(gateway) > count, "the repair")
    wait_for(lambda: set_up_of(site) == before, "all to be as before")
    site.wait_for_mirror()
    unrouted = gateway.drops()["no_route"]
    for family in FAMILIES:
        reach(site.host, stock.host[family])
    assert gateway.drops()["no_route"] == unrouted
    reach(site.router, GATEWAY_WAN[4])
    wait_for(lambda: gateway.health() == 200, "health")


def test_the_timer_finds_what_linux_does_not_announce(site, gateway):
    site.box.sysctl({"ipv4/conf/lan/arp_ignore": 0})
    wait_for(lambda: "Repaired lan: IPv4 arp_ignore changed to 0" in gateway.output(), "the repair")
    assert site.box.run("sysctl", "-n", "net.ipv4.conf.lan.arp_ignore").stdout == "1\n"


def test_a_fight_is_reported_and_holds_up_no_change(site, gateway):
    def is_reported():
        site.box.ip("rule flush priority 32005")
        return "keeps undoing" in fault(gateway)

    wait_for(is_reported, "the agent to pause")
    gateway.api.call("POST", peers_path(site.tunnel.name), Peer(site.tunnel, 201, []).document())
    wait_for(lambda: site.box.show("rule show priority 32005"), "the rule")
    wait_for(lambda: gateway.health() == 200, "health")


def test_lost_interfaces_and_devices_come_back_with_a_new_dataplane(new_site):
    site, gateway = new_site, new_site.gateway
    site.start()
    first = gateway.expected_pid
    site.box.ip(f"link set {site.tunnel.name} netns {site.host.name}")
    wait_for(lambda: gateway.dataplane_pid() not in (None, first), "another dataplane")
    gateway.wait_until_healthy()

    site.box.ip("link delete eth-lan")
    wait_for(lambda: "'eth-lan' of port 'lan' does not exist" in fault(gateway), "the fault")
    assert gateway.health() == 503 and gateway.dataplane_pid() == gateway.expected_pid
    site.box.ip("address flush dev wan")  # which is repaired all the same
    reach(site.router, GATEWAY_WAN[4])

    cable(site.host, "eth0", site.box, "eth-lan")
    join_lan(site.host, "eth0", 0)
    reach(site.host, GATEWAY_LAN[4])
    gateway.wait_until_healthy()


def test_a_new_agent_repairs_what_was_done_without_one(new_site):
    site, gateway = new_site, new_site.gateway
    site.box.ip("link set eth-lan down")
    found = set_up_of(site)
    site.start()
    running, dataplane = set_up_of(site), gateway.expected_pid
    kill_agent(gateway)
    site.box.run("sh", "-ec", "nft flush ruleset; ip link set lan down; ip link set lan name other")
    gateway.start()
    wait_for(lambda: set_up_of(site) == running, "all to be as before")
    assert gateway.expected_pid == dataplane
    site.box.run("nft", "flush", "ruleset")
    assert gateway.stop() == 0
    assert set_up_of(site) == found


def test_a_flush_opens_nothing_even_with_no_process_left(new_site):
    site, port = new_site, 2222
    management, manager = Dual("172.16.0.1", "fd16::1"), Dual("172.16.0.2", "fd16::2")
    site.add_management(site.bench.host("manager"), management, manager)
    site.start()
    service, wan = site.box.udp("::", port), wan_wire(site)
    site.gateway.kill()
    site.box.run("nft", "flush", "ruleset")

    def knock(payload):
        """On a veth, a frame has been delivered or dropped by the time that it is sent."""
        for family in FAMILIES:
            wan.send(packets.udp((ROUTER[family], 7), (management[family], port), payload))

    knock(b"kept out")
    site.box.run("tc", "qdisc", "delete", "dev", "eth-wan", "ingress")
    knock(b"let in")
    assert service.recv(100) == b"let in"


def test_a_machine_where_tc_fails_has_the_table_alone(new_site):
    site, gateway = new_site, new_site.gateway
    (site.bench.folder / "tc").symlink_to("/bin/false")
    gateway.write_config()
    gateway.launch("env", f"PATH={site.bench.folder}:{os.environ['PATH']}")
    gateway.wait_until_healthy()
    assert "eth-wan is open until repaired" in gateway.output()
    site.box.run("nft", "flush", "ruleset")
    wait_for(lambda: "penstock-eth-wan" in site.box.run("nft", "list", "tables").stdout, "a repair")
    gateway.wait_until_healthy()


def test_a_device_with_punctuation_in_its_name_needs_no_repair(new_site):
    site, gateway = new_site, new_site.gateway
    site.box.ip("link set dev eth-lan down", "link set dev eth-lan name lan+1@a")
    gateway.document["ports"][0]["device"] = "linux:lan+1@a"
    site.start()
    site.box.ip("route flush table 770001")
    wait_for(lambda: "Repaired" in gateway.output(), "the repair")
    assert "nftables" not in gateway.output() and gateway.health() == 200
