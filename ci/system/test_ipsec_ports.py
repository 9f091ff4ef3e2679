"""IPsec with stock strongSwan on tagged ports that come and go, and on one arm."""

import signal
import socket

from ipsec_checks import carries, charon_pids, come_up, rekey_from_afar, spis

from lab import addresses
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_WAN, ROUTER, Dual
from lab.bench import cable
from lab.stream import lossless
from lab.strongswan import StrongSwan
from lab.traffic import ping, reach, tcp_is_intact
from lab.wait import wait_for
from lab.wire import Wire

ARM_PREFIX, NEIGHBOUR = Dual("192.0.2.0/24", "2001:db8::/64"), addresses.wan(100)
BEYOND_ROUTER = addresses.remote(254)
NAT_PORT = 40_000


def new_strongswan(site):
    """As yet on no network."""
    namespace = site.bench.host("strongswan")
    site.strongswans.append(StrongSwan(namespace, site.bench.folder / namespace.name))
    return site.strongswans[-1]


def on_vlan(site, vlan, outer, **settings):
    """An outside port that the gateway lacks as yet, and a tunnel to a strongSwan on it."""
    own, theirs = (Dual(f"198.18.{vlan}.{n}", f"2001:db8:{vlan}::{n}") for n in (1, 2))
    far, tunnel = new_strongswan(site), site.add_ipsec(**settings)
    site.trunk.attach(far.namespace, "eth0", vlan)
    far.namespace.add_addresses("eth0", *theirs.on_link())
    tunnel.remote = theirs[outer]
    connection = far.add(tunnel, tunnel.remote)
    connection.ike |= {"remote_addrs": own[outer], "remote": {"auth": "psk", "id": own[outer]}}
    port = {"name": f"wan{vlan}", "zone": "outside", "device": "linux:eth-trunk", "vlan": vlan}
    return port | {"addresses": own.on_link()}, connection


def heard_on(site):
    listed = site.box.run("ss", "--udp", "--all", "--numeric", "--no-header").stdout
    bound = (line.split()[3] for line in listed.splitlines())
    return sorted(each.partition("%")[2].partition(":")[0] for each in bound if "%" in each)


def test_ike_follows_the_ports_and_disturbs_no_other_tunnel(new_site):
    site, gateway = new_site, new_site.gateway
    site.add_vlan("office", 1, 20)
    steady = site.add_stock_ipsec()
    first, initiator = on_vlan(site, 30, 4, initiate=False)
    second, responder = on_vlan(site, 31, 6)
    site.start()
    come_up(site, steady)
    assert carries(site, steady)
    keys, charon = spis(steady), charon_pids(site)

    with lossless(site.host, steady.far.namespace, steady.host[4]):
        gateway.api.call("POST", "ports", first)
        assert come_up(site, initiator)["nat_t"] and carries(site, initiator)

        gateway.process.stop(signal.SIGKILL)
        rekey_from_afar(initiator)
        gateway.start_stored()
        gateway.api.call("POST", "ports", second)
        come_up(site, responder)
        assert carries(site, responder) and carries(site, initiator)
        assert heard_on(site) == sorted(["wan", "wan30", "wan31"] * 4)

        gateway.api.call("PATCH", "ports/wan30", {"zone": "inside"})
        assert heard_on(site) == sorted(["wan", "wan31"] * 4)
        wait_for(lambda: not gateway.ipsec_state(initiator.name)["up"], "its tunnel to end")
        with hosts_own_ike(site) as own:
            initiator.far.namespace.udp(initiator.address).sendto(b"hello", ("198.18.30.1", 500))
            wait_for(lambda: own.recv(2000) == b"hello", "the host's own IKE to hear it")

        # The same name is now another interface.
        gateway.api.call("DELETE", "ports/wan30")
        gateway.api.call("POST", "ports", first)
        initiator.far.swanctl("--terminate", "--force", "--ike", initiator.name, check=False)
        come_up(site, initiator)
        assert carries(site, initiator)
    assert (spis(steady), charon_pids(site)) == (keys, charon)


def hosts_own_ike(site):
    """Bound as a stock strongSwan's socket is."""
    own = site.box.open_socket(socket.AF_INET, socket.SOCK_DGRAM)
    own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    own.bind(("", 500))
    return own


def make_one_armed(site):
    """The gateway's only port is tagged. Returns a host beside it, which sends everything to it."""
    site.trunk.attach(site.router, "arm", 7)
    site.router.ip("link set dev arm master switch", "link set dev gateway nomaster")
    arm = {"name": "arm", "zone": "both", "device": "linux:eth-trunk", "vlan": 7}
    site.gateway.document["ports"] = [arm | {"addresses": GATEWAY_WAN.on_link()}]
    host = site.bench.host("neighbour")
    site.plug(host, "eth0", "neighbour")
    host.add_addresses("eth0", *NEIGHBOUR.on_link())
    host.ip(*(f"route add default via {via}" for via in GATEWAY_WAN.both()))
    return host


def beyond_the_router(site):
    far = new_strongswan(site)
    cable(site.router, "beyond", far.namespace, "eth0")
    site.router.add_addresses("beyond", *BEYOND_ROUTER.on_link())
    site.router.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
    far.settings["plugins"] = {"kernel-libipsec": {"allow_peer_ts": "yes"}}
    return far


def route_by_source(far):
    """Its tunnels hold the gateway's own address, and its IKE and ESP must stay out of them."""
    for family in FAMILIES:
        for command in (
            f"route add default via {BEYOND_ROUTER[family]}",
            "route add default dev ipsec0 table 7",
            f"rule add priority 1 from {addresses.PRIVATE[family]} table 7",
            "rule add priority 2 table main",
        ):
            far.namespace.run("ip", f"-{family}", *command.split())


def test_one_arm(new_site):
    site, gateway = new_site, new_site.gateway
    host, far = make_one_armed(site), beyond_the_router(site)

    def connect(outer, **settings):
        tunnel = site.add_ipsec(outer, local_subnets=ARM_PREFIX.both(), **settings)
        far.namespace.add_addresses("eth0", *addresses.remote(tunnel.number).on_link())
        return far.add(tunnel, tunnel.remote)

    responder, initiator = connect(4), connect(6, initiate=False)
    responder.ike["remote_addrs"] = BEYOND_ROUTER[4]
    nat = f"""table ip nat {{ chain out {{
        type nat hook postrouting priority srcnat
        oifname beyond udp sport 500 masquerade
        oifname beyond udp sport 4500 masquerade to :{NAT_PORT}
    }}
    }}"""
    site.router.run("nft", "-f", "-", stdin=nat)
    wire = Wire(site.router, "arm")

    def check_drops(connection):
        for family in FAMILIES:
            for sender, own in ((host, NEIGHBOUR), (site.box, GATEWAY_WAN)):
                with gateway.dropping("ipsec_down"):
                    sender.udp(own[family]).sendto(b"secret", (connection.host[family], 7))

    def check_traffic(connection):
        for family in FAMILIES:
            there = connection.host[family]
            reach(host, there)
            assert ping(site.box, there), "the gateway's own address is in the selectors"
            assert ping(far.namespace, NEIGHBOUR[family], "-I", there)
            assert ping(far.namespace, GATEWAY_WAN[family], "-I", there)
            assert ping(host, GATEWAY_WAN[family]) and ping(site.box, ROUTER[family])
        assert tcp_is_intact(host, far.namespace, connection.host[4], 100_000)

    gateway.start()
    for connection in (responder, initiator):
        check_drops(connection)
    far.start()
    route_by_source(far)
    for connection in (responder, initiator):
        assert come_up(site, connection)["nat_t"]
        rekey_from_afar(connection)
        check_traffic(connection)
    assert {sa["remote-port"] for sa in responder.ike_sas()} == {str(NAT_PORT)}

    # Any-to-any selectors hold the far end's own address, and win over the default routes.
    gateway.api.call("DELETE", f"ipsec/{initiator.name}")
    everything = {"local_subnets": EVERYWHERE.both(), "remote_subnets": EVERYWHERE.both()}
    responder.tunnel.settings |= everything
    far.connections.remove(initiator)
    far.load()
    before = spis(responder)
    gateway.api.call("PATCH", f"ipsec/{responder.name}", everything)
    wait_for(lambda: (now := spis(responder)) and not now & before, "new keys")
    (child,) = gateway.wait_for_ipsec(responder.name)["children"]
    assert child["remote_subnets"] == child["local_subnets"] == EVERYWHERE.both()
    rekey_from_afar(responder)
    check_traffic(responder)
    gateway.api.call("PATCH", f"ipsec/{responder.name}", {"enabled": False})
    check_drops(responder)

    sent_to = {getattr(frame.payload, "dst", None) for frame in wire.parsed()}
    assert responder.address in sent_to
    assert not sent_to & {*responder.host.both(), *initiator.host.both()}
