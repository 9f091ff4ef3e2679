"""An outside address in `local_subnets` is protected like any other."""

import pytest
from ipsec_checks import come_up, rekey_from_afar
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6NDOptDstLLAddr

from lab import addresses, packets
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_WAN, ROUTER
from lab.scripted_esp import selector
from lab.traffic import ping, tcp_is_intact
from lab.wire import Wire, wan_wire

pytestmark = pytest.mark.only_in("pipeline")

SECRET = b"not in the clear"


@pytest.fixture
def connection(new_site):
    """The far end must keep its own IKE and ESP out of the tunnel too."""
    connection = new_site.add_stock_ipsec(local_subnets=GATEWAY_WAN.alone())
    connection.far.settings["plugins"] = {"kernel-libipsec": {"allow_peer_ts": "yes"}}
    connection.far.namespace.ip(f"rule add priority 1 from {connection.address} table main")
    return connection


@pytest.mark.parametrize("has_default_route", [True, False])
def test_it_carries_traffic_and_none_leaves_in_the_clear(new_site, connection, has_default_route):
    site, gateway = new_site, new_site.gateway
    if not has_default_route:
        gateway.document["routes"].clear()
    wan = Wire(site.router, "gateway")
    site.start()
    come_up(site, connection)
    far, pattern = connection.far.namespace, ("-p", SECRET.hex())
    for family in FAMILIES:
        host, own = connection.host[family], GATEWAY_WAN[family]
        assert ping(far, own, "-I", host, *pattern)
        assert ping(site.box, host, "-I", own, *pattern)
        assert ping(site.box, host, *pattern)
        assert tcp_is_intact(site.box, far, host, 100_000)
        assert ping(site.router, own), "the outside is still answered in the clear"
    rekey_from_afar(connection)
    gateway.api.call("PATCH", f"ipsec/{connection.name}", {"enabled": False})
    for family in FAMILIES:
        with gateway.dropping("ipsec_down"):
            site.box.udp(GATEWAY_WAN[family]).sendto(SECRET, (connection.host[family], 7))
    assert wan.frames() and not wan.saw(SECRET)


def test_linux_learns_the_tunnels_mtu(new_site, family):
    site, own = new_site, GATEWAY_WAN[family]
    tunnel = site.add_ipsec(initiate=False, local_subnets=EVERYWHERE.both(), mtu=1300)
    site.start()
    peer = site.script_esp(tunnel)
    peer.connect(local=[selector(EVERYWHERE[family])])
    options = "-I", own, "-s", 1400, "-M", "do", "-W", 30, tunnel.host[family]
    assert "mtu=1300" in site.box.run("ping", "-nc1", *options, check=False).stdout.replace(" ", "")
    site.box.udp(own).sendto(bytes(2000), (tunnel.host[family], 7))
    assert sum(len(peer.receive_packet()) for _ in range(2)) > 2000


def test_neither_side_can_pass_for_the_other(new_site):
    site = new_site
    tunnel = site.add_ipsec(initiate=False, local_subnets=GATEWAY_WAN.alone())
    site.start()
    peer = site.script_esp(tunnel)
    peer.connect(local=[selector(own) for own in GATEWAY_WAN.both()])
    advert = ICMPv6ND_NA(tgt=ROUTER[6], O=1) / ICMPv6NDOptDstLLAddr(lladdr="02:00:00:00:00:66")
    with site.gateway.dropping("outside_refused", 4):
        peer.send_packet(packets.ip(tunnel.host[6], GATEWAY_WAN[6], ttl=255) / advert)
        peer.send_packet(packets.udp((tunnel.host[4], 67), (GATEWAY_WAN[4], 68), b"a lease"))
        for family in FAMILIES:
            wan_wire(site).send(packets.echo(tunnel.host[family], GATEWAY_WAN[family]))


def test_ike_bypasses_a_tunnel_between_its_own_two_ends(new_site, connection):
    site, behind = new_site, connection.tunnel.document()["remote_subnets"]
    connection.tunnel.settings["remote_subnets"] = [*behind, f"{connection.address}/32"]
    site.start()
    come_up(site, connection)
    rekey_from_afar(connection)
    assert ping(site.box, connection.host[4])


def test_any_to_any_leaves_the_outside_port_as_it_is(new_site):
    site = new_site
    everything = EVERYWHERE.both()
    site.add_ipsec(initiate=False, local_subnets=everything, remote_subnets=everything)
    site.router.add_addresses("switch", *addresses.remote(99).alone())
    site.start()
    for family in FAMILIES:
        assert ping(site.router, GATEWAY_WAN[family], "-I", addresses.remote(99)[family])
