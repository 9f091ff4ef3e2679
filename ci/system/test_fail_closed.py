"""Nothing crosses between the zones unencrypted. Each capture is shown to see what does cross."""

import shutil
import socket
from ipaddress import ip_address
from pathlib import Path

import pytest
from scapy.layers.inet import TCP
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptSrcLLAddr
from scapy.layers.l2 import ARP

from lab import addresses, packets, wire
from lab.addresses import (
    EVERYWHERE,
    FAMILIES,
    GATEWAY_LAN,
    GATEWAY_TUNNEL,
    GATEWAY_WAN,
    HOST,
    ROUTER,
    Dual,
)
from lab.flow import MARK, Flow
from lab.process import held_still
from lab.traffic import ping
from lab.wait import wait_for
from lab.wire import Wire, lan_wire, wan_wire

SECRET = b"this must not be seen on the other side"
CONTROL = b"this is meant to be seen"
MANAGEMENT, MANAGER = Dual("172.16.0.1", "fd16::1"), Dual("172.16.0.2", "fd16::2")
SERVICE_PORT = 2222


def route_everything(site):
    """As on a machine that was a router before, and still has a way out for management."""
    site.box.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
    manager = site.bench.host("manager")
    site.add_management(manager, MANAGEMENT, MANAGER)
    return manager


def services(namespace):
    """A UDP and a TCP service on every address. Returns the UDP one."""
    listener = namespace.open_socket(socket.AF_INET6, socket.SOCK_STREAM)
    listener.bind(("::", SERVICE_PORT))
    listener.listen()
    return namespace.udp("::", SERVICE_PORT)


def knock(source, target, family):
    header = packets.ip(source[family], target[family])
    return [
        packets.udp((source[family], 7), (target[family], SERVICE_PORT), SECRET),
        header / TCP(sport=7, dport=SERVICE_PORT),
    ]


def is_from_service(frame):
    return TCP in frame and frame[TCP].sport == SERVICE_PORT


@pytest.fixture(scope="module", autouse=True)
def manager(plan):
    return route_everything(plan)


@pytest.fixture(scope="module")
def service(site):
    return services(site.box)


@pytest.fixture
def flow(new_flow, family):
    return new_flow(family)


def ping_from_outside(wan, family):
    """Its answer follows any that Linux gives to earlier packets, except ARP and ND."""
    wan.send(packets.echo(ROUTER[family], GATEWAY_WAN[family], CONTROL))
    wan.expect(CONTROL)


@pytest.mark.every_mode
def test_cleartext_from_outside_goes_nowhere(flow, lan, wan, gateway, family):
    with gateway.dropping("outside_not_local", 4, or_more=True):
        for source in (ROUTER[family], flow.far[0]):
            wan.send(packets.udp((source, 7), flow.near, SECRET))
            wan.send(packets.udp((source, 7), flow.far, SECRET))
    assert flow.works()
    assert lan.frames() and not lan.saw(SECRET)


@pytest.mark.every_mode
def test_cleartext_from_inside_never_leaves_by_the_outside_port(flow, lan, wan, gateway, family):
    targets = [ROUTER[family], addresses.remote(250)[family], MANAGER[family]]
    with gateway.dropping("no_route", 2 * len(targets)):
        for target in targets:
            lan.send(packets.udp(flow.near, (target, 7), SECRET))
            flow.peer.send_packet(packets.udp(flow.far, (target, 7), SECRET))
    flow.send_out(SECRET)
    wan.expect(flow.peer.receive_data().data)
    ping_from_outside(wan, family)
    assert not wan.saw(SECRET)


@pytest.mark.every_mode
def test_a_route_across_the_zones_is_not_followed(site, flow, wan, gateway, family):
    target, table = addresses.remote(251)[family], gateway.route_table("lan")
    site.box.ip(f"route add {target} via {ROUTER[family]} dev wan onlink table {table}")
    site.wait_for_mirror()
    with gateway.dropping("blackhole", or_more=True):
        flow.socket.sendto(SECRET, (target, 7))
    site.box.udp(GATEWAY_LAN[family]).sendto(SECRET, (target, 7))
    ping_from_outside(wan, family)
    assert not wan.saw(SECRET)


def test_wireguard_is_not_served_on_the_inside(site, new_peer, family):
    peer = new_peer(family)
    peer.connect()
    answered = site.gateway.status()["handshakes"]["answered"]
    peer.move(site.host, HOST[family])
    for address in (GATEWAY_LAN, GATEWAY_WAN):
        peer.socket.sendto(peer.initiation()[1], (address[family], site.tunnel.listen_port))
    assert peer.is_silent(0.3)
    assert site.gateway.status()["handshakes"]["answered"] == answered


def test_the_hosts_services_answer_inside_but_not_outside(service, lan, wan, gateway, family):
    with gateway.dropping("outside_refused", 2):
        for packet in knock(ROUTER, GATEWAY_WAN, family):
            wan.send(packet)
    for address in (GATEWAY_LAN, GATEWAY_TUNNEL, MANAGEMENT):
        with gateway.dropping("outside_not_local", 3, or_more=True):
            for packet in knock(ROUTER, address, family):
                wan.send(packet)
            wan.send(packets.echo(ROUTER[family], address[family], SECRET))
    everyone = Dual("255.255.255.255", "ff02::1")
    wan.send(knock(ROUTER, everyone, family)[0], to=wire.BROADCAST)
    ping_from_outside(wan, family)

    for packet in knock(HOST, GATEWAY_LAN, family):
        lan.send(packet)
    lan.expect(is_from_service)
    assert service.recvfrom(100)[1][0].endswith(HOST[family])
    assert not wan.saw(SECRET)
    assert not any(map(is_from_service, wan.parsed()))


def test_arp_from_outside_finds_only_outside_addresses(site, wan):
    for address in (GATEWAY_LAN, GATEWAY_TUNNEL, MANAGEMENT, HOST, GATEWAY_WAN):
        wan.send(ARP(hwsrc=wan.source, psrc=ROUTER[4], pdst=address[4]), wire.ARP, wire.BROADCAST)
    wan.expect(
        lambda frame: ARP in frame and (frame[ARP].op, frame[ARP].psrc) == (2, GATEWAY_WAN[4])
    )
    ping_from_outside(wan, 4)
    answers = [frame[ARP] for frame in wan.parsed() if ARP in frame and frame[ARP].op == 2]
    assert {(answer.psrc, answer.hwsrc) for answer in answers} == {
        (GATEWAY_WAN[4], site.box.mac("wan"))
    }


def test_nd_from_outside_finds_only_outside_addresses(wan):
    header = packets.ip(ROUTER[6], "ff02::1:ff00:1", ttl=255)
    for address in (GATEWAY_LAN, GATEWAY_TUNNEL, MANAGEMENT, GATEWAY_WAN):
        question = ICMPv6ND_NS(tgt=address[6]) / ICMPv6NDOptSrcLLAddr(lladdr=wan.source)
        wan.send(header / question, to="33:33:ff:00:00:01")
    wan.expect(lambda frame: ICMPv6ND_NA in frame and frame[ICMPv6ND_NA].tgt == GATEWAY_WAN[6])
    ping_from_outside(wan, 6)
    found = {frame[ICMPv6ND_NA].tgt for frame in wan.parsed() if ICMPv6ND_NA in frame}
    assert {address for address in found if not address.startswith("fe80")} == {GATEWAY_WAN[6]}


def test_linux_sends_nothing_of_its_own_outside(site, wan, family):
    bound_to_device = site.box.udp(GATEWAY_LAN[family])
    bound_to_device.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"wan")
    senders = [bound_to_device, site.box.udp(GATEWAY_WAN[family])]
    ping_from_outside(wan, family)
    with site.gateway.dropping("twin_zone", len(senders), or_more=True):
        for sender in senders:
            sender.sendto(SECRET, (ROUTER[family], 7))
    ping_from_outside(wan, family)
    assert not wan.saw(SECRET)


def test_management_traffic_keeps_to_its_own_port(site, manager, wan, family):
    far_away = addresses.remote(252)
    manager.add_addresses("eth0", far_away.alone()[family == 6])
    assert ping(manager, MANAGEMENT[family])
    assert ping(site.box, far_away[family])
    assert not wan.saw(ip_address(far_away[family]).packed)


@pytest.mark.only_in("rss")
def test_a_tunnels_prefixes_stay_claimed_while_its_tun_is_down(new_site):
    site = new_site
    manager = route_everything(site)
    onward = site.add_lan("onward", 1)
    peer = site.script(site.add_peer())
    for family in FAMILIES:
        site.add_route(EVERYWHERE[family], addresses.lan(2, network=1)[family])
    site.start()
    peer.connect()
    flows = {family: Flow(site.host, peer, family) for family in FAMILIES}
    assert all(flow.works() for flow in flows.values())
    default, *others = Wire(onward, "eth0"), Wire(manager, "eth0"), wan_wire(site)

    with held_still(site.gateway.process.pid):  # or the agent would set it up again
        site.box.ip(f"link set dev {site.tunnel.name} down")
        site.wait_for_mirror()
        for family, flow in flows.items():
            flow.send_out(SECRET)
            flow.socket.sendto(CONTROL, (addresses.branch(250, 1)[family], 7))
            default.expect(CONTROL)
    assert not any(capture.saw(SECRET) for capture in (default, *others))


@pytest.mark.only_in("pipeline")
def test_everything_through_the_tunnel_does_not_loop(new_site):
    site = new_site
    peer = site.script(site.add_peer())
    peer.peer.allowed_ips = EVERYWHERE.both()
    peer.peer.endpoint = addresses.endpoint(*peer.address)
    site.start()
    wan = wan_wire(site)
    flow = Flow(site.host, peer)
    flow.send_out(SECRET)
    peer.accept()
    assert flow.tunnelled() == [SECRET]

    for family in FAMILIES:
        flow = Flow(site.host, peer, family)
        # Even what is for the peer's own endpoint, or for the router, goes inside the tunnel.
        for address in (addresses.remote(peer.peer.number), ROUTER):
            flow.far = (address[family], 7)
            flow.send_out(SECRET)
            assert flow.tunnelled() == [SECRET]
        assert ping(site.router, GATEWAY_WAN[family])
    assert wan.frames() and not wan.saw(SECRET)


def test_it_is_closed_while_the_dataplane_cannot_start(new_site):
    site, gateway = new_site, new_site.gateway
    route_everything(site)
    peer = site.add_peer()

    def way_to_peer():
        return site.box.run("ip", "route", "get", peer.host[4], check=False).stdout

    site.start()
    gateway.stop()
    assert "via" in way_to_peer()
    gateway.dataplane = Path(shutil.which("false"))
    gateway.launch(stored=True)
    wait_for(lambda: gateway.health() == 503, "the api")
    wait_for(lambda: gateway.api.get("status")["fault"], "the failure")
    assert not way_to_peer()
    assert "eth-wan" in site.box.run("nft", "list", "ruleset").stdout


def test_it_stays_closed_after_sigkill_of_everything(new_site):
    site = new_site
    manager = route_everything(site)
    peer = site.script(site.add_peer())
    service = services(site.box)
    site.start()
    lan, wan, management = lan_wire(site), wan_wire(site), Wire(manager, "eth0")
    site.gateway.kill()

    for family in FAMILIES:
        for target in (HOST, MANAGEMENT, MANAGER, GATEWAY_WAN):
            for packet in knock(ROUTER, target, family):
                wan.send(packet)
        for target in (peer.host, ROUTER, MANAGER):
            lan.send(knock(HOST, target, family)[0])
    wan.send(ARP(hwsrc=wan.source, psrc=ROUTER[4], pdst=MANAGEMENT[4]), wire.ARP, wire.BROADCAST)
    wan.send(packets.echo(ROUTER[6], "ff02::1", SECRET), to="33:33:00:00:00:01")

    manager.udp(MANAGER[4]).sendto(CONTROL, (MANAGEMENT[4], SERVICE_PORT))
    assert service.recv(100) == CONTROL
    assert ping(manager, MANAGEMENT[4])
    assert management.frames()
    assert not any(capture.saw(SECRET) for capture in (lan, wan, management))
    assert not any(ARP in frame and frame[ARP].op == 2 for frame in wan.parsed())

    # The same captures see traffic again once a new run has taken over what was left.
    site.gateway.start()
    peer.connect()
    assert Flow(site.host, peer).works()
    assert lan.saw(MARK) and wan.frames()
