"""Why a ping went unanswered, in words that an operator can act on."""

import errno
import re
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from typing import Literal, NamedTuple, Protocol

from penstock.config.model import IpsecConnection, Peer, Port, Tunnel
from penstock.config.problems import quote
from penstock.config.values import IPAddress
from penstock.diagnostics.echo import PATIENCE_SECONDS, Echoes
from penstock.diagnostics.icmp_words import icmp_in_words
from penstock.diagnostics.path import Path, has_answered_neighbour
from penstock.views.status import IpsecState, PeerState
from penstock.wording import for_page

Reason = Literal[
    "dataplane_down",
    "no_route",
    "not_sent",
    "link_down",
    "no_neighbour",
    "no_peer",
    "peer_down",
    "tunnel_down",
    "outside_selectors",
    "icmp_error",
    "no_reply",
]
_NAMED_SELECTORS = 4
_UNSENT = {
    errno.EACCES: "This is a broadcast address: give one host's.",
    errno.EPERM: "The gateway's own firewall, in Linux, refuses to send it.",
    errno.EADDRNOTAVAIL: "The gateway has no address ready to send it from.",
    errno.ENOBUFS: "Linux had no room to send it. Its table of neighbours may be full.",
    errno.EAFNOSUPPORT: "IPv6 is turned off on this machine.",
}


class Failure(NamedTuple):
    reason: Reason
    detail: str


class LiveState(Protocol):
    """What the agent knows of the gateway just now."""

    def fault(self) -> str | None:
        """Why the dataplane is not running the current revision."""

    def has_link(self, port: Port) -> bool: ...

    def of_peer(self, tunnel: Tunnel, peer: Peer) -> PeerState: ...

    def of_ipsec(self, tunnel: IpsecConnection) -> IpsecState: ...


def explain(
    address: IPAddress, origin: str, path: Path | None, echoes: Echoes, live: LiveState
) -> Failure:
    """`origin` is as in "no route from ...". What the gateway knows comes before an ICMP error,
    which may be its own, and then says less."""
    if (path is None or path.way) and (fault := live.fault()):
        return Failure("dataplane_down", f"The gateway is not forwarding. {fault}")
    if path is None:
        return Failure("no_route", f"No route leads to {address} from {origin}.")
    if echoes.refusal in _UNSENT or not echoes.source:
        usual = f"Linux would not send it {path}."
        return Failure("not_sent", _UNSENT.get(echoes.refusal or 0, usual))
    if isinstance(path.way, Tunnel):
        failure = _in_wireguard(address, path.way, path.peer, live)
    elif isinstance(path.way, IpsecConnection):
        failure = _in_ipsec(echoes.source, address, path.way, live)
    else:
        failure = _on_link(address, path, live)
    if failure:
        return Failure(failure.reason, failure.detail.replace("`", ""))
    if echoes.icmp_error:
        return Failure("icmp_error", icmp_in_words(echoes.icmp_error))
    return _unanswered(echoes.source, path, echoes, live)


def _on_link(address: IPAddress, path: Path, live: LiveState) -> Failure | None:
    if isinstance(path.way, Port) and not live.has_link(path.way):
        what = "its bond's members" if path.way.device.kind == "bond" else "its cable"
        return Failure("link_down", f"Port {path.device} has no link: check {what}.")
    if has_answered_neighbour(path.device, next_hop := path.router or address):
        return None
    who = f"The next hop, {next_hop}," if path.router else str(address)
    protocol = "ARP" if next_hop.version == 4 else "neighbour discovery"
    place = f"{'port' if path.way else 'interface'} {path.device}"
    advice = "check its address, and that it is on and connected"
    if isinstance(path.way, Port) and path.way.vlan:
        advice += f", and that the switch tags VLAN {path.way.vlan} towards {path.way.device}"
    return Failure("no_neighbour", f"{who} does not answer {protocol} on {place}: {advice}.")


def _in_wireguard(
    address: IPAddress, tunnel: Tunnel, peer: Peer | None, live: LiveState
) -> Failure | None:
    if not tunnel.enabled:
        return Failure("tunnel_down", f"Tunnel {tunnel.name} is disabled.")
    if not peer:
        detail = f"No peer of tunnel {tunnel.name} has {address} in its allowed IPs."
        return Failure("no_peer", detail)
    who = f"Peer {quote(peer.name)} of tunnel {tunnel.name}"
    if not peer.enabled:
        return Failure("peer_down", f"{who} is disabled.")
    state = live.of_peer(tunnel, peer)
    return None if state.up else Failure("peer_down", f"{who} is down. {state.advice}")


def _in_ipsec(
    source: IPAddress, address: IPAddress, tunnel: IpsecConnection, live: LiveState
) -> Failure | None:
    name = f"IPsec tunnel {tunnel.name}"
    for side, own, subnets, remedy in (
        ("local", source, tunnel.local_subnets, ": ping from an address within them"),
        ("remote", address, tunnel.remote_subnets, ""),
    ):
        if not any(own in subnet for subnet in subnets):
            selectors = f"{side} traffic selectors of {name} ({_listed(subnets)})"
            return Failure("outside_selectors", f"{own} is outside the {selectors}{remedy}.")
    if not tunnel.enabled:
        return Failure("tunnel_down", f"{name} is disabled.")
    if not (state := live.of_ipsec(tunnel)).up:
        return Failure("tunnel_down", for_page(f"{name} is down. {state.advice}"))
    if not state.children or any(
        _selects(child.local_subnets, source) and _selects(child.remote_subnets, address)
        for child in state.children
    ):
        return None
    agreed = _listed(
        f"{local} to {remote}"
        for child in state.children
        for local in child.local_subnets
        for remote in child.remote_subnets
    )
    return Failure(
        "outside_selectors",
        f"A ping from {source} to {address} is outside the traffic selectors that the far end of"
        f" {name} agreed to: {agreed}.",
    )


def _selects(selectors: Iterable[str], address: IPAddress) -> bool:
    """As charon writes them: `10.0.0.0/8`, `10.0.0.0/8[tcp/22]` or `10.0.0.1..10.0.0.5`."""
    for selector in selectors:
        span, _, protocol = selector.partition("[")
        if protocol and not re.match(r"(ipv6-)?icmp|(1|58)\b", protocol):
            continue
        if ".." in span:
            first, last = map(ip_address, span.split(".."))
            if first.version == address.version and int(first) <= int(address) <= int(last):
                return True
        elif address in ip_network(span):
            return True
    return False


def _listed(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    more = len(texts) - _NAMED_SELECTORS
    return ", ".join(texts[:_NAMED_SELECTORS]) + (f" and {more:,} more" if more > 0 else "")


def _unanswered(source: IPAddress, path: Path, echoes: Echoes, live: LiveState) -> Failure:
    if lost := echoes.times_ms.count(None) % len(echoes.times_ms):
        return Failure("no_reply", f"{lost} got no reply within {PATIENCE_SECONDS} s.")
    advice = f"Check that the host is on, answers pings, and has a route back to {source}."
    if isinstance(path.way, Tunnel) and path.peer:
        advice += f" The far side's allowed IPs must include {source}."
        if live.of_peer(path.way, path.peer).reason == "source_not_allowed":
            advice += " The peer has also sent from addresses that it is not allowed here."
    return Failure("no_reply", f"It was sent {path}, but no reply came. {advice}")
