"""Ports that share a device: their traffic, and their coming, changing and going."""

import signal
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from benchmark.topology import idle_tunnels
from lab import addresses, build
from lab.addresses import FAMILIES, GATEWAY_LAN, HOST
from lab.process import held_still
from lab.site import join_lan
from lab.stream import lossless
from lab.traffic import reach, tcp_is_intact
from lab.vlans import Trunk, idle_vlans, plug, tagged
from lab.wait import wait_for
from lab.wire import Wire
from penstock.config.model import MAX_PORTS, MAX_TUNNELS
from penstock.dataplane.client import DataplaneClient, DataplaneError

LAN, WAN = 20, 30
TRUNK = "linux:eth-trunk"


def tag_both_ports(site, device):
    site.box.ip("link delete eth-lan", "link delete eth-wan")
    for port, vlan in zip(site.gateway.document["ports"], (LAN, WAN), strict=False):
        port.update(device=device, vlan=vlan)


def connect_both_ports(site, trunk):
    trunk.attach(site.host, "eth0", LAN)
    join_lan(site.host, "eth0", 0)
    trunk.attach(site.router, "tagged", WAN)
    site.router.ip("link set dev tagged master switch")


def on_one_trunk(site):
    """Returns a stock peer."""
    tag_both_ports(site, TRUNK)
    connect_both_ports(site, site.trunk)
    return site.add_stock_peer()


def reach_both(source, target):
    for family in FAMILIES:
        reach(source, target[family])


def link(site, name):
    return site.box.show(f"link show dev {name}")[0]


def received(gateway, name):
    return next(port["rx_packets"] for port in gateway.status()["ports"] if port["name"] == name)


@contextmanager
def editing(gateway, *, restarts=False):
    """The block edits the ports, by name, and the document."""
    document = gateway.api.get("config")
    yield {port["name"]: port for port in document["ports"]}, document
    plan = gateway.api.call("PUT", "config", document)["plan"]
    assert (
        plan["restarts_dataplane"] == restarts == (gateway.dataplane_pid() != gateway.expected_pid)
    )
    gateway.wait_until_healthy()


def memif_trunk(site, path):
    switch = site.bench.host("trunk")
    switch.sysctl({"ipv6/conf/default/disable_ipv6": 1})
    client = switch.spawn(build.MEMIF_BRIDGE, path, "trunk")
    wait_for(lambda: "connected" in client.output(), "the memif client to connect")
    switch.ip("link set dev trunk up")
    return Trunk(site.bench, switch, "trunk")


@pytest.mark.every_mode
@pytest.mark.parametrize("kind", ["linux", "memif"])
def test_stock_wireguard_through_two_vlans_of_one_device(new_site, kind):
    site, gateway, path = new_site, new_site.gateway, new_site.bench.folder / "trunk.sock"
    stock = site.add_stock_peer()
    tag_both_ports(site, TRUNK if kind == "linux" else f"memif:{path}")
    trunk = site.trunk
    site.start()
    trunk = trunk if kind == "linux" else memif_trunk(site, path)
    connect_both_ports(site, trunk)
    for family in FAMILIES:
        reach(site.host, stock.host[family])
        assert tcp_is_intact(site.host, stock.namespace, stock.host[family], size=1 << 18)

    wire, own = Wire(trunk.switch, "trunk"), site.box.mac("lan")
    assert own == site.box.mac("wan")
    with stock.namespace.udp(stock.host[4], 7) as far:

        def send(payload, *vlans):
            packet = IP(src=HOST[4], dst=stock.host[4]) / UDP(sport=7, dport=7) / payload
            frame = bytes(Ether(src=site.host.mac("eth0"), dst=own) / packet)
            for vlan in reversed(vlans):
                frame = tagged(frame, vlan)
            wire.send_frame(frame)

        with gateway.dropping("unknown_vlan", 2):
            send(b"on no port's VLAN", 21)
            send(b"untagged")
        with gateway.dropping("second_vlan_tag"):
            send(b"tagged twice", WAN, LAN)
        send(b"cleartext from outside", WAN)
        send(b"from the LAN", LAN)
        assert far.recv(100) == b"from the LAN"

    with gateway.dropping("second_vlan_tag"):
        hop = bytes(Ether(src=own) / Dot1Q(vlan=WAN) / IP() / b"from Linux")
        site.box.open_socket(socket.AF_PACKET, socket.SOCK_RAW).sendto(hop, ("lan", 0))


@pytest.mark.every_mode
def test_ports_come_change_and_go_and_cost_the_others_no_packet(new_site):
    site, gateway, trunk = new_site, new_site.gateway, new_site.trunk
    stock = on_one_trunk(site)
    red, blue = site.add_vlan("red", 1, 41), site.add_vlan("blue", 2, None)
    later = gateway.document["ports"].pop()
    # The tunnel's routes then name an address of `red` as their source.
    gateway.document["ports"].reverse()
    site.tunnel.settings["addresses"] = []
    site.start()
    reach_both(site.host, stock.host)

    def both_work():
        for host in (red, blue):
            reach_both(host, stock.host)

    with ExitStack() as traffic:
        for family in FAMILIES:
            traffic.enter_context(lossless(site.host, stock.namespace, stock.host[family]))
        first = gateway.api.call("POST", "ports", later)["revision"]
        both_work()

        index, count = link(site, "red")["ifindex"], received(gateway, "red")
        with editing(gateway) as (ports, _):
            ports["red"]["vlan"], ports["blue"]["vlan"] = None, 41
        assert not site.box.show("neigh show dev red nud reachable nud stale")
        assert received(gateway, "red") >= count > 0
        trunk.renumber({41: None, None: 41})
        both_work()

        with editing(gateway) as (ports, _):
            ports["red"].update(mtu=1300, zone="outside")
        assert (link(site, "red")["mtu"], link(site, "red")["ifindex"]) == (1300, index)
        assert gateway.route_table("red") == gateway.route_table("wan")
        with gateway.dropping("outside_not_local", or_more=True):
            red.udp(addresses.lan(2, 1)[4]).sendto(b"cleartext", (stock.host[4], 7))

        with editing(gateway) as (ports, _):
            ports["red"].update(name="blue", zone="inside")
            ports["blue"].update(name="red")
        both_work()

        with editing(gateway) as (ports, _):
            ports["blue"].update(name="green")
            ports["red"]["addresses"].append("10.1.9.1/24")
        both_work()
        reach(site.host, "10.1.9.1")

        with editing(gateway) as (ports, document):
            document["ports"] = [ports["lan"], ports["wan"]]
        assert {port["name"] for port in gateway.status()["ports"]} == {"lan", "wan"}
        assert not {"red", "green"} & {each["ifname"] for each in site.box.show("link show")}

        gateway.api.call("POST", f"revisions/{first}/rollback")
        trunk.renumber({41: None, None: 41})
        both_work()
    assert not any(gateway.api.status()["repairs"].values())


def test_a_new_agent_puts_ports_right_from_any_state(new_site):
    site, gateway, trunk = new_site, new_site.gateway, new_site.trunk
    stock = on_one_trunk(site)
    hosts = [site.add_vlan(f"port{n}", n, 40 + n) for n in (1, 2, 3)]
    site.start()
    reach_both(site.host, stock.host)
    dataplane, ports = gateway.expected_pid, gateway.document["ports"]
    with lossless(site.host, stock.namespace, stock.host[4]):
        gateway.process.stop(signal.SIGKILL)
        ports[2]["vlan"], ports[3]["vlan"], ports[4]["name"] = 42, 41, "annex"
        trunk.renumber({41: 42, 42: 41})
        gateway.start()
        assert gateway.expected_pid == dataplane
        for host in hosts:
            reach_both(host, stock.host)

        # A tunnel takes the name of a port, which takes the tunnel's.
        name = site.bench.tunnel_name()
        with editing(gateway) as (ports, _):
            ports["annex"]["name"] = name
        with editing(gateway) as (ports, document):
            ports[name]["name"], document["wireguard"][0]["name"] = site.tunnel.name, name
        reach_both(hosts[2], stock.host)


def test_a_port_has_its_devices_own_mtu_and_only_a_larger_one_restarts(new_site):
    site, gateway = new_site, new_site.gateway
    site.add_vlan("small", 1, 41)
    gateway.document["ports"][-1]["mtu"] = 1300
    site.start()
    with editing(gateway) as (_, document):
        document["ports"].append({"name": "plain", "zone": "inside", "device": TRUNK, "vlan": 42})
    for mtu, restarts in ((9000, True), (1400, False), (8000, False), (9001, True)):
        with editing(gateway, restarts=restarts) as (ports, _):
            ports["small"]["mtu"] = mtu
        assert [link(site, name)["mtu"] for name in ("small", "plain")] == [mtu, 1500]
        assert link(site, "eth-trunk")["mtu"] >= mtu
    request = DataplaneClient(gateway.state_dir).request
    small = {"name": "small", "device": TRUNK, "vlan": 41, "zone": "inside", "mtu": 1500}
    for refused in ({"vlan": 42}, {"vlan": 4095}, {"mtu": 9002}, {"device": "linux:other"}):
        with pytest.raises(DataplaneError):
            request("port.set", **small | refused)
    assert gateway.stop() == 0
    assert link(site, "eth-trunk")["mtu"] == 1500


def test_a_device_that_is_made_again_comes_back_with_all_its_ports(new_site):
    site, gateway, trunk = new_site, new_site.gateway, new_site.trunk
    stock = on_one_trunk(site)
    site.start()
    reach_both(site.host, GATEWAY_LAN)
    old_mac = site.box.mac("lan")
    nic = site.host.show(f"neigh show to {GATEWAY_LAN[4]}")[0]["dev"]

    def make_it_again():
        wait_for(lambda: "does not exist" in (gateway.api.status()["fault"] or ""), "the fault")
        # An entry that the host is probing may fail meanwhile, and then takes no announcement.
        for own in GATEWAY_LAN.both():
            site.host.ip(f"neigh replace {own} dev {nic} lladdr {old_mac} nud stale")
        with held_still(gateway.process.pid):  # until the switch would hear it
            plug(trunk.switch, site.box, "eth-trunk")
            trunk.replug()
            site.wait_for_carrier("eth-trunk", True)
        gateway.wait_until_healthy()
        assert site.box.mac("lan") == site.box.mac("wan") == site.box.mac("eth-trunk")
        mac = site.box.mac("lan")

        def has_heard():
            known = (site.host.show(f"neigh show to {own}")[0] for own in GATEWAY_LAN.both())
            return all(neighbour.get("lladdr") == mac for neighbour in known)

        wait_for(has_heard, "the host to hear of the new MAC")
        reach_both(site.host, stock.host)

    site.box.ip("link delete eth-trunk")
    make_it_again()

    assert gateway.stop() == 0
    site.box.ip("link delete eth-trunk")
    gateway.launch(stored=True)
    wait_for(lambda: gateway.health() == 503, "the api")
    make_it_again()


def test_a_port_without_a_link_is_set_up_and_needs_no_repair(new_site):
    site, gateway, trunk = new_site, new_site.gateway, new_site.trunk
    stock = on_one_trunk(site)
    trunk.switch.ip("link set dev trunk down")
    site.start()
    outside = gateway.route_table("wan")
    for is_up in (False, True, False, True):
        lan = Wire(site.host, "eth0")
        trunk.switch.ip(f"link set dev trunk {'up' if is_up else 'down'}")
        site.wait_for_carrier("lan", is_up)
        site.wait_for_carrier("wan", is_up)
        site.box.wait_for_addresses(GATEWAY_LAN[6])
        assert all(site.box.show(f"-{f} route show default table {outside}") for f in FAMILIES)
        if is_up:
            lan.expect(lambda frame: ARP in frame and frame.psrc == frame.pdst == GATEWAY_LAN[4])
            reach_both(site.host, stock.host)
    # This repair shows that all before it has been compared.
    site.box.ip("rule delete priority 32005")
    wait_for(lambda: gateway.api.status()["repairs"]["rule"], "a repair")
    assert sum(gateway.api.status()["repairs"].values()) == 1


def test_a_bridge_of_linux_is_a_device(new_site):
    site, stock = new_site, new_site.add_stock_peer()
    tagged_host = site.add_vlan("annex", 1, 41)
    site.box.ip(
        "link add name br0 up type bridge mcast_snooping 0",
        "link set dev eth-lan master br0",
        "link set dev eth-trunk master br0",
    )
    for index in (0, -1):
        site.gateway.document["ports"][index]["device"] = "linux:br0"
    site.start()
    for host in (site.host, tagged_host):
        reach_both(host, stock.host)
        assert tcp_is_intact(host, stock.namespace, stock.host[4], size=1 << 18)


def test_the_most_ports_and_tunnels_fit_linuxs_default_limit_on_descriptors(new_site):
    site, gateway = new_site, new_site.gateway
    stock = on_one_trunk(site)
    last = site.add_vlan("last", 1, 4094)
    later = gateway.document["ports"].pop()
    gateway.document["ports"] += idle_vlans(TRUNK, MAX_PORTS - 3)
    gateway.tunnels += [
        replace(tunnel, name=site.bench.tunnel_name()) for tunnel in idle_tunnels(MAX_TUNNELS - 1)
    ]
    stock.start()
    gateway.write_config()
    gateway.launch("prlimit", "--nofile=1024:4096")
    gateway.wait_until_healthy()

    # Any that a change sets up loses such an address.
    site.box.ip("address add 10.84.0.1/32 dev vlan100")
    gateway.api.call("POST", "ports", later)
    assert site.box.show("address show dev vlan100 to 10.84.0.1")[0].get("addr_info")
    reach_both(last, stock.host)
    assert len(gateway.status()["ports"]) == MAX_PORTS
