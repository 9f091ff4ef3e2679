"""A gateway with one port, behind the site's router.

host ------+
10.1.0.2   |
           +--- .254  router  192.0.2.254 --- stock peer
box -------+
.1 on arm
"""

import signal
import socket
from contextlib import suppress

import pytest
from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import ICMPv6ND_Redirect, IPv6

from lab import addresses
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_LAN, HOST, ROUTER, Dual
from lab.api import peers_path
from lab.bench import cable
from lab.dhcp import serve_dhcp
from lab.namespace import family_of
from lab.process import held_still
from lab.traffic import reach, tcp_is_intact
from lab.wait import wait_for
from lab.wire import Wire

SITE_ROUTER = addresses.lan(254)
INTERNET = addresses.remote(80)
SECRET, MARK = b"for the tunnel only", b"the end of what was sent"
ICMP_REDIRECT = 5


class OneArm:
    def __init__(self, site):
        self.site, self.gateway, router = site, site.gateway, site.router
        site.box.ip("link delete eth-lan", "link delete eth-wan")
        site.box.sysctl({"ipv4/conf/all/rp_filter": 1, "ipv4/ip_forward": 1})
        router.ip("link add name segment address 02:00:00:00:01:fe type bridge mcast_snooping 0")
        for machine, device, name in ((site.host, "eth0", "host"), (site.box, "eth-arm", "arm")):
            cable(machine, device, router, name)
            router.ip(f"link set dev {name} master segment")
        router.add_addresses("segment", *SITE_ROUTER.on_link())
        router.add_addresses("switch", *INTERNET.alone())
        router.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
        site.host.add_addresses("eth0", *HOST.on_link())
        site.host.ip(*(f"route add default via {via}" for via in GATEWAY_LAN.both()))
        self.gateway.document |= {"ports": [], "routes": []}
        self.gateway.add_port("arm", "both", "linux:eth-arm", GATEWAY_LAN.on_link(), 1500)
        for family in FAMILIES:
            site.add_route(EVERYWHERE[family], SITE_ROUTER[family])
        self.wire = Wire(router, "arm")  # all that the gateway sends

    def add_stock_peer(self, outer):
        stock = self.site.add_stock_peer(outer)
        stock.calls = None
        # The tunnel's own route for the private ranges would take its encrypted packets.
        stock.namespace.ip(f"route add {GATEWAY_LAN[outer]} via {ROUTER[outer]}")
        return stock

    def send_every_way(self, targets):
        """From the host, and from the gateway with no source, its address and its port."""
        for family in FAMILIES:
            box, target = self.site.box, targets[family]
            plain, bound = (box.open_socket(family_of(target), socket.SOCK_DGRAM) for _ in range(2))
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"arm")
            senders = [self.site.host.udp(HOST[family]), box.udp(GATEWAY_LAN[family]), plain, bound]
            for sender in senders:
                with sender, suppress(OSError):  # Linux may refuse it itself
                    sender.sendto(SECRET, (target, 7))

    def has_leaked(self):
        """What Linux and the host send keeps its order, so a later packet of each tells."""
        with self.site.box.udp(GATEWAY_LAN[4]) as sender:
            sender.sendto(MARK, (SITE_ROUTER[4], 7))
        self.wire.expect(MARK)
        reach(self.site.host, GATEWAY_LAN[4])
        # An ICMP error quotes the packet, to its sender.
        frames = [f for f in self.wire.parsed() if SECRET in bytes(f)]
        return any((f[IP] if IP in f else f[IPv6]).dst not in HOST.both() for f in frames)


@pytest.mark.every_mode
def test_the_lan_reaches_a_stock_peer_and_the_internet(new_site, outer):
    site, arm = new_site, OneArm(new_site)
    stock = arm.add_stock_peer(outer)
    site.start()
    for family in FAMILIES:
        reach(site.host, stock.host[family])
        assert tcp_is_intact(site.host, stock.namespace, stock.host[family], size=1 << 19)
        if family != outer:
            reach(site.box, stock.host[family])
            reach(stock.namespace, GATEWAY_LAN[family])
        # Back out by the port that it came by.
        reach(site.host, INTERNET[family])
        reach(site.box, INTERNET[family])

    # As is usual, the host knows only the router, and that has the route to the gateway.
    for family in FAMILIES:
        site.host.ip(f"route replace default via {SITE_ROUTER[family]}")
        prefix = addresses.branch_prefix(stock.peer.number)[family]
        site.router.ip(f"route add {prefix} via {GATEWAY_LAN[family]}")
        reach(site.host, stock.host[family])
        assert tcp_is_intact(site.host, stock.namespace, stock.host[family], size=1 << 16)
    assert not any(
        ICMPv6ND_Redirect in frame or (ICMP in frame and frame[ICMP].type == ICMP_REDIRECT)
        for frame in arm.wire.parsed()
    )


@pytest.mark.parametrize(
    "allowed",
    [addresses.branch_prefix(2), EVERYWHERE, Dual("0.0.0.0/1", "8000::/1")],
    ids=["a subnet", "everything", "half of it"],
)
def test_a_tunnels_prefixes_never_leave_as_cleartext(new_site, allowed):
    site, gateway, arm = new_site, new_site.gateway, OneArm(new_site)
    stock = arm.add_stock_peer(4)
    stock.peer.allowed_ips = allowed.both()
    behind_ipsec = addresses.branch(site.add_ipsec(enabled=False).number, 2)
    site.start()
    for family in FAMILIES:
        reach(site.host, stock.host[family])
        reach(site.box, SITE_ROUTER[family])  # so that nothing waits for ARP
    arm.send_every_way(stock.host)
    arm.send_every_way(behind_ipsec)
    assert not arm.has_leaked()
    site.box.udp(GATEWAY_LAN[4], 500).sendto(b"IKE takes no tunnel", (behind_ipsec[4], 500))
    arm.wire.expect(b"IKE takes no tunnel")

    stock.stop()
    arm.send_every_way(stock.host)
    assert not arm.has_leaked()

    with held_still(gateway.process.pid):  # which would repair it
        site.box.ip(f"link set dev {site.tunnel.name} down")
        arm.send_every_way(stock.host)
        assert not arm.has_leaked()
        arm.send_every_way(stock.host)  # and again, now that the dataplane has had time to hear
        assert not arm.has_leaked()
    wait_for(lambda: gateway.api.status()["repairs"]["link"], "the repair")

    gateway.api.call("PATCH", peers_path(site.tunnel.name, "peer 2"), {"enabled": False})
    arm.send_every_way(stock.host)
    assert not arm.has_leaked()

    # Once no tunnel has them, the same packets do take the default route.
    gateway.api.call("DELETE", peers_path(site.tunnel.name, "peer 2"))
    arm.send_every_way(stock.host)
    wait_for(arm.has_leaked, "the cleartext")


def test_it_takes_a_lease_and_asks_again_when_the_link_returns(new_site):
    site, gateway, arm = new_site, new_site.gateway, OneArm(new_site)
    stock = arm.add_stock_peer(4)
    stock.peer.allowed_ips = [EVERYWHERE[4]]
    gateway.document["ports"][0].update(addresses=[], dhcp=True)
    gateway.document["routes"] = []
    site.router.ip("link set dev arm down")
    site.start()

    for address in (addresses.lan(60)[4], addresses.lan(61)[4]):
        server = serve_dhcp(
            site.router, site.bench.folder, "segment", address, router=SITE_ROUTER[4]
        )
        site.router.ip("link set dev arm up")
        reach(site.host, address)
        site.host.ip(f"route replace default via {address}")
        stock.namespace.ip(f"route add {address} via {ROUTER[4]}")
        reach(site.host, stock.host[4])
        assert stock.state().endpoint.startswith(f"{address}:")
        server.stop(signal.SIGKILL)
        site.router.ip("link set dev arm down")
        wait_for(lambda: not has_dhcp_client(site), "the client to stop")


def has_dhcp_client(site):
    query = "--ns", site.gateway.process.pid, "--nslist", "net", "-f", "busybox udhcp[c]"
    return bool(site.box.run("pgrep", *query, check=False).stdout)
