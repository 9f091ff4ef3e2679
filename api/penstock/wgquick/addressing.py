"""A peer's address in its tunnel. It is typed like 10.99.0.9/24, but the gateway must route only
10.99.0.9/32 to the peer: the length is for the `Address` in the peer's file."""

from collections.abc import Sequence
from ipaddress import ip_interface, ip_network
from typing import Any

from penstock.config.values import IPInterface


def _is_alone(address: IPInterface) -> bool:
    return address.network.prefixlen == address.max_prefixlen


def _is_address(text: str, own: Sequence[IPInterface]) -> bool:
    """Whether something typed as an allowed IP is meant as the peer's address."""
    try:
        typed = ip_interface(text)
    except ValueError:
        return False  # validation says what is wrong with it
    if _is_alone(typed):  # the gateway's own is then refused as an address
        return any(typed.ip == address.ip for address in own)
    has_host_bits = typed.ip != typed.network.network_address
    return has_host_bits and any(typed.ip in address.network for address in own)


def fields_as_typed(
    tunnel_addresses: Sequence[str], addresses: Sequence[str], allowed_ips: Sequence[str]
) -> dict[str, list[str]]:
    """A peer's fields, from what a user typed. Its addresses are its first allowed IPs."""
    own = [ip_interface(text) for text in tunnel_addresses]
    among_allowed = dict.fromkeys(text for text in allowed_ips if _is_address(text, own))
    typed = [*addresses, *among_allowed]
    hosts = [text.partition("/")[0] for text in typed]
    networks = [text for text in allowed_ips if text not in among_allowed]
    fields = {"allowed_ips": list(dict.fromkeys(hosts + networks))}
    return fields | ({"file_addresses": typed} if typed else {})


def without_addresses(allowed_ips: Sequence[str], addresses: Sequence[str]) -> list[str]:
    hosts = {ip_network(ip_interface(text).ip) for text in addresses}
    return [text for text in allowed_ips if ip_network(text) not in hosts]


def addresses_of(peer: dict[str, Any], own: Sequence[IPInterface]) -> list[str]:
    """For its file. One that its allowed IPs no longer hold could send nothing, and is left out."""
    allowed = [ip_network(text, strict=False) for text in peer["allowed_ips"]]
    hosts = [ip_interface(n) for n in allowed if n.prefixlen == n.max_prefixlen]
    chosen = map(ip_interface, peer.get("file_addresses") or ())
    found = {a.ip: a for a in chosen if any(a.ip in network for network in allowed)}
    for host in hosts:
        if any(host.ip in address.network for address in own):
            found.setdefault(host.ip, host)
    return [_with_length(address, own) for address in list(found.values()) or hosts[:2]]


def _with_length(address: IPInterface, own: Sequence[IPInterface]) -> str:
    subnets = (a.network for a in own if _is_alone(address) and address.ip in a.network)
    return f"{address.ip}/{next(subnets, address.network).prefixlen}"
