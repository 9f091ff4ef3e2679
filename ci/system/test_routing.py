"""Several ports, tunnels and peers; and the routes and neighbours mirrored from Linux."""

from ipaddress import ip_interface

import pytest
from scapy.layers.l2 import ARP

from lab import addresses, noise, packets, wire
from lab.addresses import FAMILIES, HOST, ROUTER, Dual, endpoint
from lab.flow import Flow
from lab.traffic import ping, reach, tcp_is_intact
from lab.wait import wait_for

ANNEX = addresses.lan(2, network=1)
BEHIND_HOST = Dual("10.5.0.0/16", "fd00:5::/32")
NESTED = [
    Dual("10.7.0.0/16", "fd00:7::/32"),
    Dual("10.7.1.0/25", "fd00:7:1::/49"),
    Dual("10.7.1.5/32", "fd00:7:1::5/128"),
]


def leased(number):
    return Dual(f"198.18.0.{number}", f"2001:db8:200::{number}")


@pytest.fixture(scope="module", autouse=True)
def annex(plan):
    """The host on a second inside port."""
    for family in FAMILIES:
        plan.add_route(BEHIND_HOST[family], HOST[family])
    return plan.add_lan("annex", 1)


@pytest.fixture(scope="module", autouse=True)
def uplink(plan):
    """The machine on a second outside port."""
    namespace = plan.bench.host("uplink")
    plan.add_link("uplink", "outside", namespace, ["203.0.113.1/24"])
    namespace.add_addresses("eth0", "203.0.113.2/24")
    return namespace


@pytest.fixture(scope="module", autouse=True)
def provider(plan):
    """The machine on an outside port whose addresses change."""
    namespace = plan.bench.host("provider")
    plan.add_link("leased", "outside", namespace, leased(1).on_link())
    namespace.add_addresses("eth0", *leased(2).on_link())
    return namespace


@pytest.fixture(scope="module", autouse=True)
def other_tunnel(plan):
    return plan.add_stock_peer(tunnel=plan.add_tunnel())


@pytest.fixture(scope="module", autouse=True)
def nested(plan):
    peers = [plan.add_peer() for _ in NESTED]
    for peer, prefix in zip(peers, NESTED, strict=True):
        peer.allowed_ips += prefix.both()
    return peers


@pytest.fixture(scope="module", autouse=True)
def uncalled(plan):
    """Peers with endpoints, which have not answered yet."""
    peers = {outer: plan.script(plan.add_peer(), outer) for outer in FAMILIES}
    for peer in peers.values():
        peer.peer.endpoint = endpoint(*peer.address)
    return peers


def forget_neighbours(site):
    site.box.ip("neighbour flush dev lan nud all", "neighbour flush dev wan nud all")
    site.wait_for_mirror()


@pytest.mark.every_mode
def test_between_inside_ports(site, annex, family):
    assert tcp_is_intact(site.host, annex, ANNEX[family])


def test_from_every_inside_port_into_a_second_tunnel(site, annex, other_tunnel, family):
    assert ping(site.host, other_tunnel.host[family])
    assert ping(annex, other_tunnel.host[family])


@pytest.mark.every_mode
def test_from_one_tunnel_to_another(new_flow, other_tunnel, family):
    flow = new_flow(family)
    flow.peer.send_packet(packets.echo(flow.far[0], other_tunnel.host[family], b"far and back"))
    reply = packets.parse(flow.peer.receive_packet())
    assert reply.src == other_tunnel.host[family]
    assert bytes(reply).endswith(b"far and back")


def test_a_session_belongs_to_its_tunnel(flow, other_tunnel, gateway):
    other_port = (flow.peer.gateway[0], other_tunnel.peer.tunnel.listen_port)
    with gateway.dropping("unknown_session"):
        flow.peer.socket.sendto(flow.sealed(b"astray"), other_port)
    with gateway.dropping("bad_mac1"):
        flow.peer.socket.sendto(flow.peer.initiation()[1], other_port)
    assert flow.works()


@pytest.mark.every_mode
def test_a_peer_on_a_second_outside_port(site, new_peer, uplink):
    peer = new_peer()
    peer.move(uplink, "203.0.113.2")
    peer.gateway = ("203.0.113.1", site.tunnel.listen_port)
    peer.connect()
    assert Flow(site.host, peer).works()


def test_data_leaves_from_the_address_that_replaces_its_source(site, new_peer, provider, outer):
    old, new = (ip_interface(leased(number).on_link()[outer == 6]) for number in (1, 3))
    peer = new_peer(outer)
    peer.move(provider, leased(2)[outer])
    peer.gateway = (str(old.ip), site.tunnel.listen_port)
    peer.connect()
    flow = Flow(site.host, peer)
    flow.send_out(b"before")
    assert peer.receive_data().source == peer.gateway

    kept = [address for address in leased(1).on_link() if address != str(old)]
    site.gateway.api.call("PATCH", "ports/leased", {"addresses": [str(new), *kept]})
    site.box.wait_for_addresses(str(new))
    site.wait_for_mirror()
    flow.send_out(b"after")
    datagram = peer.receive_data()
    assert datagram.source == (str(new.ip), site.tunnel.listen_port)
    assert b"after" in peer.session.open(datagram.data)


@pytest.mark.every_mode
def test_many_peers_in_one_burst_each_get_their_own(new_flow):
    flows = [new_flow(FAMILIES[n % 2], FAMILIES[n // 2 % 2]) for n in range(36)]
    payloads = [[f"{n} {k} ".encode() * (1 + n * k) for k in range(4)] for n in range(len(flows))]
    for k in range(4):
        for flow, own in zip(flows, payloads, strict=True):
            flow.send_out(own[k])
            flow.send_in(own[k])
    for flow, own in zip(flows, payloads, strict=True):
        assert flow.tunnelled() == own
        assert flow.delivered() == own


def test_the_longest_prefix_decides_both_ways(site, nested, gateway, family):
    owners = [
        Dual("10.7.1.128", "fd00:7:1:8000::"),
        Dual("10.7.1.4", "fd00:7:1::4"),
        Dual("10.7.1.5", "fd00:7:1::5"),
    ]
    flows = []
    for entry, address in zip(nested, owners, strict=True):
        peer = site.script(entry)
        peer.connect()
        flows.append(flow := Flow(site.host, peer, family))
        flow.far = (address[family], 7)
    for flow in flows:
        with gateway.dropping("source_not_allowed", 2):
            for other in flows:
                other.peer.send_packet(flow.inbound(b"mine"))
        assert flow.delivered() == [b"mine"]
        assert flow.tunnelled() == []


def test_a_configured_route_leads_to_its_next_hop(new_flow, lan, family):
    flow = new_flow(family)
    packet = packets.udp(flow.far, (Dual("10.5.3.4", "fd00:5:3::4")[family], 7), b"onward")
    flow.peer.send_packet(packet)
    assert bytes(lan.expect(b"onward")) == packets.forwarded(packet)


def test_routes_made_by_hand_are_followed(site, annex, family):
    target = Dual("10.6.0.1", "fd00:6::1")
    annex.add_addresses("eth0", target.alone()[family == 6])
    route = (
        f"{target[family]} via {ANNEX[family]} dev annex table {site.gateway.route_table('lan')}"
    )

    def is_routed():
        """The target's answer, or else the gateway's error, ends the ping at once."""
        return ping(site.host, target[family], seconds=2)

    assert not is_routed()
    site.box.ip(f"route add {route}")
    wait_for(is_routed, "the route to work")
    site.box.ip(f"route delete {route}")
    wait_for(lambda: not is_routed(), "the route to go")

    site.box.ip(f"route add {target[family]} via {ANNEX[family]} dev annex onlink")
    site.wait_for_mirror()
    assert not is_routed(), "the main table is not the gateway's"


def test_a_route_that_loses_its_first_path_keeps_the_other(site, annex):
    target, table = "fd00:6::2", site.gateway.route_table("lan")
    annex.add_addresses("eth0", f"{target}/128")
    first, second = (f"via {via} dev annex" for via in (addresses.lan(77, 1)[6], ANNEX[6]))
    site.box.ip(f"route add {target} table {table} nexthop {first} onlink nexthop {second}")
    site.box.ip(f"route delete {target} table {table} {first}")
    site.wait_for_mirror()
    reach(site.host, target)


def test_a_route_goes_with_its_next_hop_object(site, annex):
    target, table = "10.6.0.2", site.gateway.route_table("lan")
    annex.add_addresses("eth0", f"{target}/32")
    site.box.ip(
        f"nexthop add id 7 via {ANNEX[4]} dev annex", f"route add {target} nhid 7 table {table}"
    )
    reach(site.host, target)
    site.box.ip("nexthop delete id 7")
    site.wait_for_mirror()
    assert not ping(site.host, target, seconds=2)


@pytest.mark.every_mode
def test_a_first_burst_waits_for_the_neighbour_and_the_handshake(site, uncalled, outer):
    peer = uncalled[outer]
    flow = Flow(site.host, peer, outer)
    burst = [str(n).encode() for n in range(100)]
    for payload in burst:
        flow.send_out(payload)
    initiation = peer.receive(noise.INITIATION).data
    forget_neighbours(site)
    peer.accept([initiation, *peer.drain()][-1])
    assert flow.tunnelled() == burst


@pytest.mark.every_mode
def test_a_first_burst_inward_waits_for_the_neighbour(site, new_flow, family):
    flow = new_flow(family)
    burst = [str(n).encode() for n in range(50)]
    messages = [flow.sealed(payload) for payload in burst]
    forget_neighbours(site)
    site.box.ip("neighbour flush dev lan nud all")
    for message in messages:
        flow.peer.send(message)
    assert flow.delivered() == burst


@pytest.mark.every_mode
def test_a_silent_neighbour_is_reported(new_flow, gateway, family):
    flow, absent = new_flow(family), addresses.lan(99)[family]
    with gateway.dropping("neighbour_timeout"):
        flow.peer.send_packet(packets.udp(flow.far, (absent, 7), b"anyone?"))
        assert flow.works()
    assert b"anyone?" in flow.peer.receive_packet()


def test_a_neighbour_that_linux_gives_up_on_is_asked_for_again(site, flow, lan, gateway):
    numbers = iter(range(100, 200))

    def arrives():
        """On a slow machine, the packet's time may run out first."""
        late, timeouts = addresses.lan(next(numbers))[4], gateway.drops()["neighbour_timeout"]
        flow.peer.send_packet(packets.udp(flow.far, (late, 7), b"waiting"))
        lan.expect(lambda frame: ARP in frame and frame[ARP].pdst == late)
        site.box.ip(f"neighbour flush to {late} dev lan nud all")
        site.host.add_addresses("eth0", f"{late}/32")
        wait_for(
            lambda: lan.saw(b"waiting") or gateway.drops()["neighbour_timeout"] > timeouts,
            "the packet to arrive or be dropped",
        )
        return lan.saw(b"waiting")

    wait_for(arrives, "a held packet to arrive")


@pytest.mark.every_mode
def test_an_announced_mac_is_taken_up(site, flow, wan):
    assert flow.works()
    mac = "02:00:00:00:01:fe"
    site.router.ip(f"link set dev switch address {mac}")
    wan.source = mac

    def sent_to_it():
        # Linux ignores an announcement that follows its last news too closely.
        wan.send(ARP(hwsrc=mac, psrc=ROUTER[4], pdst=ROUTER[4]), wire.ARP, wire.BROADCAST)
        flow.send_out(b"probe")
        return not flow.peer.is_silent(0.1)

    wait_for(sent_to_it, "packets to the new MAC")
    forget_neighbours(site)


def test_a_mac_that_changes_unannounced_is_found_again(site, annex, new_flow, family):
    """Linux sees none of the forwarded traffic, so the dataplane has to ask it to check."""
    flow = new_flow(family)
    receiver = annex.udp(ANNEX[family])
    receiver.settimeout(0.1)
    kind = f"ipv{family}/neigh/annex"
    site.box.sysctl({f"{kind}/delay_first_probe_time": 1, f"{kind}/retrans_time_ms": 200})

    def arrives():
        flow.peer.send_packet(packets.udp(flow.far, receiver.getsockname()[:2], b"probe"))
        try:
            return receiver.recv(100)
        except TimeoutError:
            return None

    old_entry = f"neighbour replace {ANNEX[family]} dev annex lladdr {annex.mac('eth0')}"
    # Pinned, so that Linux cannot learn the new MAC early.
    site.box.ip(f"{old_entry} nud permanent")
    annex.ip(f"link set dev eth0 address 02:00:00:00:02:0{family}")
    site.wait_for_mirror()
    assert not arrives()
    site.box.ip(f"{old_entry} nud stale")
    wait_for(arrives, "packets to the new MAC")
