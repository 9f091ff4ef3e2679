"""The usual arrangement: a gateway, a host inside it, and its peers outside.

    host ------- lan  box  wan ------- switch --- router, with the scripted peers
    10.1.0.2     .1        192.0.2.1      |       192.0.2.254, and 198.51.100.0/24 beyond
                                          +------ stock peer N
                                          |       192.0.2.N, with 10.2.N.0/24 behind it
                                          +------ strongSwan, likewise for each of its tunnels

Everything has an IPv6 address too; `addresses` has the plan.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

from lab import addresses
from lab.addresses import GATEWAY_WAN, HOST, ROUTER, Dual
from lab.bench import Bench, cable
from lab.gateway import Gateway
from lab.ipsec import IpsecTunnel
from lab.namespace import Namespace
from lab.scripted import ScriptedPeer
from lab.scripted_esp import EspPeer
from lab.stock import StockPeer
from lab.strongswan import Connection, StrongSwan
from lab.tunnel import Peer, Tunnel
from lab.vlans import Trunk
from lab.wait import wait_for


class Site:
    """Add peers and whatever else, then `start`."""

    def __init__(self, bench: Bench, dataplane: Path, mode: str, mtu: int = 1500) -> None:
        self.bench = bench
        self.mtu = mtu
        self.stock_peers: list[StockPeer] = []
        self.strongswans: list[StrongSwan] = []
        self._last_peer = 1
        self._probes = 0
        # With Linux's defaults, as on a machine that nobody has prepared.
        self.box = bench.namespace("gateway")
        self.gateway = Gateway(bench, self.box, dataplane, mode)
        self.tunnel = self.add_tunnel()
        self.host = self.add_lan("lan", 0)

        self.router = bench.host("router")
        self.router.ip(
            f"link add name switch address 02:00:00:00:00:fe mtu {mtu} type bridge mcast_snooping 0"
        )
        self.router.add_addresses("switch", *ROUTER.on_link())
        self.plug(self.box, "eth-wan", "gateway")
        self.gateway.add_port("wan", "outside", "linux:eth-wan", GATEWAY_WAN.on_link(), mtu)
        for family in addresses.FAMILIES:
            self.add_route(addresses.EVERYWHERE[family], ROUTER[family])

    def plug(self, namespace: Namespace, device: str, switch_port: str) -> None:
        """Connects a machine to the outside switch."""
        cable(namespace, device, self.router, switch_port, self.mtu)
        self.router.ip(f"link set dev {switch_port} master switch")

    def add_lan(self, port: str, network: int) -> Namespace:
        """Adds an inside port, and returns the host on it."""
        host = self.bench.host(port)
        self.add_link(port, "inside", host, addresses.lan(1, network).on_link())
        join_lan(host, "eth0", network)
        return host

    @cached_property
    def trunk(self) -> Trunk:
        """On the gateway's device eth-trunk."""
        return Trunk.to(self.bench, self.box, "eth-trunk", self.mtu)

    def add_vlan(self, port: str, network: int, vlan: int | None) -> Namespace:
        """Adds an inside port on the trunk, and returns the host on it."""
        host = self.bench.host(port)
        self.trunk.attach(host, "eth0", vlan)
        join_lan(host, "eth0", network)
        own = addresses.lan(1, network).on_link()
        self.gateway.add_port(port, "inside", "linux:eth-trunk", own, self.mtu)
        self.gateway.document["ports"][-1]["vlan"] = vlan
        return host

    def add_link(self, port: str, zone: str, machine: Namespace, own: list[str]) -> None:
        """Adds a port with a cable to that machine's eth0."""
        cable(machine, "eth0", self.box, f"eth-{port}", self.mtu)
        self.gateway.add_port(port, zone, f"linux:eth-{port}", own, self.mtu)

    def add_management(self, manager: Namespace, own: Dual, theirs: Dual) -> None:
        """Gives the gateway's machine a device that is not Penstock's, with the default routes."""
        cable(manager, "eth0", self.box, "management")
        manager.add_addresses("eth0", *theirs.on_link())
        self.box.add_addresses("management", *own.on_link())
        self.box.ip(*(f"route add default via {via}" for via in theirs.both()))

    def add_route(self, prefix: str, via: str) -> None:
        self.gateway.document["routes"].append({"to": prefix, "via": via})

    def add_tunnel(self) -> Tunnel:
        network = len(self.gateway.tunnels)
        tunnel = Tunnel(
            self.bench.tunnel_name(),
            addresses.tunnel(1, network),
            addresses.LISTEN_PORT + network,
            self.mtu - 80,
        )
        self.gateway.tunnels.append(tunnel)
        return tunnel

    def add_peer(self, tunnel: Tunnel | None = None) -> Peer:
        """Only the gateway's entry: nobody plays this peer yet."""
        self._last_peer += 1
        tunnel = tunnel or self.tunnel
        peer = Peer(tunnel, self._last_peer, addresses.branch_prefix(self._last_peer).both())
        tunnel.peers.append(peer)
        return peer

    def add_stock_peer(self, outer: int = 4, tunnel: Tunnel | None = None) -> StockPeer:
        """Each end knows the other's endpoint, in the family `outer`."""
        peer = self.add_peer(tunnel)
        outside = addresses.wan(peer.number)
        peer.endpoint = addresses.endpoint(outside[outer], addresses.LISTEN_PORT)
        namespace = self.bench.host("peer")
        self.plug(namespace, "eth0", f"peer{peer.number}")
        namespace.add_addresses("eth0", *outside.on_link())
        calls = addresses.endpoint(GATEWAY_WAN[outer], peer.tunnel.listen_port)
        stock = StockPeer(peer, namespace, self.bench.tunnel_name(), calls)
        self.stock_peers.append(stock)
        return stock

    def add_ipsec(self, outer: int = 4, **settings: Any) -> IpsecTunnel:
        """Only the gateway's entry, with these further fields: nobody plays the far end yet."""
        self._last_peer += 1
        remote = addresses.remote(self._last_peer)[outer]
        self.gateway.ipsec.append(IpsecTunnel(self._last_peer, remote, settings=settings))
        return self.gateway.ipsec[-1]

    def add_strongswan(self) -> StrongSwan:
        """A machine on the outside switch, as yet without addresses and connections."""
        namespace = self.bench.host("strongswan")
        self.plug(namespace, "eth0", f"swan{len(self.strongswans)}")
        self.strongswans.append(StrongSwan(namespace, self.bench.folder / namespace.name))
        return self.strongswans[-1]

    def add_stock_ipsec(
        self, far: StrongSwan | None = None, outer: int = 4, **settings: Any
    ) -> Connection:
        """A tunnel to that strongSwan, or to a new one. The gateway initiates."""
        far = far or self.add_strongswan()
        tunnel = self.add_ipsec(outer, **settings)
        outside = addresses.wan(tunnel.number)
        tunnel.remote = outside[outer]
        far.namespace.add_addresses("eth0", *outside.on_link())
        return far.add(tunnel, tunnel.remote)

    def script(self, peer: Peer, outer: int = 4) -> ScriptedPeer:
        """Plays a peer from beyond the router, at an address of its own."""
        outside = addresses.remote(peer.number)
        self.router.add_addresses("switch", *outside.alone())
        return ScriptedPeer(peer, self.router, outside[outer], GATEWAY_WAN[outer])

    def script_esp(self, tunnel: IpsecTunnel, *, in_udp: bool = False) -> EspPeer:
        """Plays a tunnel's far end from beyond the router. The gateway must be running."""
        self.router.add_addresses("switch", *addresses.remote(tunnel.number).alone())
        return EspPeer(self.gateway, tunnel, self.router, in_udp=in_udp)

    def start(self) -> None:
        for stock in self.stock_peers:
            stock.start()
        for far in self.strongswans:
            far.start()
        self.gateway.start()

    def wait_for_carrier(self, device: str, is_up: bool) -> None:
        """On the gateway's machine."""
        state = "UP" if is_up else "DOWN"
        wait_for(
            lambda: self.box.show(f"link show dev {device}")[0]["operstate"] == state,
            f"{device} to be {state}",
        )

    def wait_for_mirror(self) -> None:
        """Returns when the dataplane knows all that has been changed in Linux so far.

        It hears of changes in order, so it is enough to see a later one take effect.
        """
        self._probes += 1
        target = f"10.250.0.{self._probes}"
        before = self.gateway.drops()["blackhole"]
        self.box.ip(f"route add blackhole {target} table {self.gateway.route_table('lan')}")
        with self.host.udp(HOST[4]) as sender:

            def discarded() -> bool:
                sender.sendto(b"probe", (target, 7))
                return self.gateway.drops()["blackhole"] > before

            wait_for(discarded, "the dataplane to catch up with Linux")


def join_lan(host: Namespace, device: str, network: int) -> None:
    host.add_addresses(device, *addresses.lan(2, network).on_link())
    host.ip(*(f"route add default via {via}" for via in addresses.lan(1, network).both()))
