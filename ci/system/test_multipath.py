"""Linux's multipath routes, in the zones' tables; and the mirror under many routes."""

import pytest
from scapy.layers.inet import UDP

from lab import addresses, packets
from lab.addresses import HOST, ROUTER, Dual
from lab.flow import Flow
from lab.wait import wait_for
from lab.wire import Wire
from penstock.dataplane.client import DataplaneClient

ANNEX = addresses.lan(2, network=1)
SHARED = Dual("10.6.0.0/16", "fd00:6::/32")
TARGET = Dual("10.6.0.1", "fd00:6::1")
FLOWS = 48

pytestmark = pytest.mark.only_in("pipeline")


@pytest.fixture(scope="module", autouse=True)
def annex(plan):
    """The host on a second inside port."""
    return plan.add_lan("annex", 1)


@pytest.fixture(scope="module", autouse=True)
def uplink(plan):
    """The router on a second outside port."""
    namespace = plan.bench.host("uplink")
    plan.add_link("uplink", "outside", namespace, ["203.0.113.1/24"])
    namespace.add_addresses("eth0", "203.0.113.2/24")
    return namespace


@pytest.fixture(scope="module", autouse=True)
def exits(plan):
    """A peer on each of two tunnels that route nothing by themselves."""
    peers = []
    for _ in range(2):
        tunnel = plan.add_tunnel()
        tunnel.settings["route_allowed_ips"] = False
        peers.append(peer := plan.add_peer(tunnel))
        peer.allowed_ips.append("10.8.0.0/15")
    return peers


def change(site, *commands, port="lan"):
    table = site.gateway.route_table(port)
    site.box.ip(*(command.replace("TABLE", f"table {table}") for command in commands))
    site.wait_for_mirror()


def set_carrier(site, port, state):
    """Linux announces it up to a second later, as it updates the operational state."""
    site.box.ip(f"link set dev {port} carrier {state}")

    def is_announced():
        (link,) = site.box.show(f"link show dev {port}")
        return (link["operstate"] == "DOWN") == (state == "off")

    wait_for(is_announced, "Linux to announce the carrier")
    site.wait_for_mirror()


def test_ports_share_flows_and_the_living_keep_theirs(site, annex, new_flow, family):
    flow = new_flow(family)
    wires = {"lan": Wire(site.host, "eth0"), "annex": Wire(annex, "eth0")}
    first, second = f"via {HOST[family]} dev lan", f"via {ANNEX[family]} dev annex"
    route = f"{SHARED[family]} TABLE"

    def ways(label):
        """The port that each flow takes, with both of its packets and in their order."""
        for payload in (label + b"1", label + b"2"):
            for port in range(1000, 1000 + FLOWS):
                source = (flow.far[0], port)
                flow.peer.send_packet(packets.udp(source, (TARGET[family], 7), payload))

        def arrived():
            seen = {}
            for name, wire in wires.items():
                for frame in wire.frames():
                    if frame[:-1].endswith(label) and UDP in (p := packets.parse(frame[14:])):
                        seen.setdefault(p[UDP].sport, []).append((name, frame[-1:]))
            return seen if sum(map(len, seen.values())) == 2 * FLOWS else None

        seen = wait_for(arrived, "every packet")
        assert all(each == [(each[0][0], b"1"), (each[0][0], b"2")] for each in seen.values())
        return {port: each[0][0] for port, each in seen.items()}

    def on_lan(found):
        return {port for port, name in found.items() if name == "lan"}

    if family == 4:
        change(site, f"route add {route} nexthop {first} nexthop {second}")
    else:
        change(site, f"route add {route} {first}", f"route append {route} {second}")
    even = on_lan(ways(b"even shares"))
    assert 0 < len(even) < FLOWS

    set_carrier(site, "annex", "off")
    assert len(on_lan(ways(b"one has no carrier"))) == FLOWS
    set_carrier(site, "annex", "on")
    assert on_lan(ways(b"it is back")) == even

    change(site, f"route replace {route} nexthop {first} weight 5 nexthop {second}")
    assert even < on_lan(ways(b"weighted shares"))

    change(
        site,
        f"nexthop add id {family}1 {first}",
        f"nexthop add id {family}2 {second}",
        f"nexthop add id {family}0 group {family}1/{family}2",
        f"route replace {route} nhid {family}0",
    )
    assert on_lan(ways(b"by next-hop objects")) == even
    change(site, f"nexthop delete id {family}2")
    assert len(on_lan(ways(b"one object is left"))) == FLOWS

    outside = f"via {ROUTER[family]} dev wan onlink"
    change(site, f"route replace {route} nexthop {outside} nexthop {second}")
    assert not on_lan(ways(b"never out of the zone"))
    for wire in wires.values():
        wire.close()


def test_tunnels_share_flows_and_each_may_reply(site, exits, lan):
    peers = [site.script(entry) for entry in exits]
    for peer in peers:
        peer.connect()
    paths = " ".join(f"nexthop dev {entry.tunnel.name}" for entry in exits)
    change(site, f"route add 10.8.0.0/16 TABLE {paths}")
    for port in range(1000, 1000 + FLOWS):
        lan.send(packets.udp((HOST[4], port), ("10.8.0.1", 7), b"shared"))
    for peer in peers:
        assert b"shared" in peer.receive_packet()
        flow = Flow(site.host, peer)
        flow.far = ("10.8.0.1", 7)
        flow.send_in(b"reply")
        assert flow.next_in() == b"reply"


def test_a_tunnel_leaves_by_the_port_that_its_peer_contacted(site, new_flow):
    flows = [new_flow(4) for _ in range(3)]
    paths = f"nexthop via {ROUTER[4]} dev wan nexthop via 203.0.113.2 dev uplink weight 20"
    change(site, f"route add 198.51.100.0/24 TABLE {paths}", port="wan")
    assert all(flow.works() for flow in flows)
    change(site, "route delete 198.51.100.0/24 TABLE", port="wan")


def test_commit_waits_for_every_route(site, gateway, lan):
    table = gateway.route_table("lan")
    routes = [f"10.{100 + n // 256}.{n % 256}.0/24" for n in range(5000)]
    revision = gateway.status()["revision"]
    with gateway.paused():
        site.box.ip(*(f"route add blackhole {route} table {table}" for route in routes))
    DataplaneClient(gateway.state_dir).request("commit", revision=revision)
    with gateway.dropping("blackhole"):
        lan.send(packets.udp((HOST[4], 7), (routes[-1].replace("0/24", "1"), 7), b"the last"))
