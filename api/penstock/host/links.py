"""The network devices of this namespace."""

import fcntl
import ipaddress
import socket
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from penstock.config.values import IPAddress, IPInterface
from penstock.host.commands import ip, ip_json

_STACKED_KINDS = ("vlan", "macvlan", "macvtap", "ipvlan", "ipvtap")
_SIOCGIFFLAGS, _IFF_RUNNING = 0x8913, 0x40
_IFREQ = struct.Struct("16sH22x")


@dataclass(frozen=True)
class Link:
    name: str
    index: int
    is_ethernet: bool
    is_up: bool
    mac: str
    mtu: int
    max_mtu: int | None
    master: str | None
    stacked_on: str | None
    global_addresses: list[IPAddress]
    addresses: list[IPInterface] = field(default_factory=list)  # of any scope
    kind: str | None = None  # none for a NIC
    has_carrier: bool = False
    has_arp: bool = True
    tentative_addresses: list[IPAddress] = field(default_factory=list)

    @property
    def is_nic(self) -> bool:
        return self.is_ethernet and self.kind != "tun"


def _link(entry: dict[str, Any]) -> Link:
    kind = entry.get("linkinfo", {}).get("info_kind")
    return Link(
        name=entry["ifname"],
        index=entry["ifindex"],
        is_ethernet=entry.get("link_type") == "ether",
        is_up="UP" in entry["flags"],
        mac=entry.get("address", ""),
        mtu=entry["mtu"],
        max_mtu=entry.get("max_mtu") or None,
        master=entry.get("master"),
        stacked_on=entry.get("link") if kind in _STACKED_KINDS else None,
        global_addresses=[
            ipaddress.ip_address(address["local"])
            for address in entry.get("addr_info", [])
            if address.get("scope") not in ("link", "host") and "local" in address
        ],
        addresses=[
            ipaddress.ip_interface(f"{address['local']}/{address['prefixlen']}")
            for address in entry.get("addr_info", [])
            if "local" in address and "prefixlen" in address
        ],
        kind=kind,
        has_carrier="LOWER_UP" in entry["flags"],
        has_arp="NOARP" not in entry["flags"],
        tentative_addresses=[
            ipaddress.ip_address(address["local"])
            for address in entry.get("addr_info", [])
            if address.get("tentative")
        ],
    )


def read_links() -> dict[str, Link]:
    return {entry["ifname"]: _link(entry) for entry in ip_json("-details", "address", "show")}


def read_indexes() -> dict[str, int]:
    return {name: index for index, name in socket.if_nameindex()}


def is_running(name: str) -> bool:
    """Whether it is there, is up and has a carrier. Cheap enough to ask often."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        try:
            reply = fcntl.ioctl(any_socket, _SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0))
        except OSError:
            return False
    return bool(_IFREQ.unpack(reply)[1] & _IFF_RUNNING)


def restore_names(indexes: Mapping[str, int]) -> None:
    """Gives each of these devices that has been renamed its name back, which leaves it down."""
    names = dict(socket.if_nameindex())
    for name, index in indexes.items():
        if (actual := names.get(index, name)) != name:
            ip("link", "set", "dev", actual, "down")
            ip("link", "set", "dev", actual, "name", name)
