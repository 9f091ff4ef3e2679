"""The TAP or TUN device through which Linux sees a port or a tunnel."""

import fcntl
import hashlib
import io
import ipaddress
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from penstock.config.topology import Interface, is_link_scoped
from penstock.config.values import IPInterface
from penstock.errors import PenstockError
from penstock.host import sysctl
from penstock.host.commands import ip_batch
from penstock.host.links import Link, read_links

TUN_DEVICE = "/dev/net/tun"
_TUNSETIFF = 0x400454CA
_IFF_TUN = 0x0001
_IFF_TAP = 0x0002
_IFF_NO_PI = 0x1000
_IFF_TUN_EXCL = 0x8000

_IPV4_SETTINGS = {
    "forwarding": 0,
    "accept_redirects": 0,
    "send_redirects": 0,
    "proxy_arp": 0,
    "promote_secondaries": 1,  # removing one address leaves the others of its subnet
    "arp_ignore": 1,  # answer only for this interface's addresses
    "arp_announce": 2,  # and ask only from them
    "rp_filter": 2,  # loose; the larger of this and the host's setting applies
}
_IPV6_SETTINGS = {
    "forwarding": 0,
    "accept_redirects": 0,
    "accept_ra": 0,
    "accept_dad": 0,
    "autoconf": 0,
    "proxy_ndp": 0,
    "addr_gen_mode": 1,  # none: Linux's own link-local address has a route in the main table
}


class DeviceLink(NamedTuple):
    mtu: int
    mac: str


class PortLink(NamedTuple):
    """What a port's TAP interface takes over from the port and its device."""

    mtu: int
    mac: str
    vlan: int | None = None


@dataclass(frozen=True)
class TunTap:
    interface: Interface
    mtu: int
    mac: str | None = None  # a tunnel has none
    vlan: int | None = None


def stable_mac(seed: str) -> str:
    """A locally administered unicast address that depends on the seed alone."""
    return (b"\x02" + hashlib.sha256(seed.encode()).digest()[:5]).hex(":")


def link_local_address(mac: str, vlan: int | None = None) -> ipaddress.IPv6Interface:
    """A VLAN stands in place of EUI-64's ff:fe. If a device's ports shared one address, each would
    cost the dataplane's mirror as much as all before it."""
    octets = bytes.fromhex(mac.replace(":", ""))
    identifier = bytes([octets[0] ^ 2]) + octets[1:3] + (vlan or 0xFFFE).to_bytes(2) + octets[3:]
    return ipaddress.IPv6Interface((b"\xfe\x80" + bytes(6) + identifier, 64))


def create(name: str, *, is_tunnel: bool) -> io.FileIO:
    """The interface, with its routes, lasts until the last copy of this is closed."""
    flags = (_IFF_TUN if is_tunnel else _IFF_TAP) | _IFF_NO_PI | _IFF_TUN_EXCL
    descriptor = io.FileIO(TUN_DEVICE, "r+")
    try:
        fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", name.encode(), flags))
    except OSError as error:
        descriptor.close()
        raise PenstockError(f"Cannot create the device '{name}': {error.strerror}.") from None
    return descriptor


def held_by(pid: int) -> dict[str, int]:
    """The numbers of a process's descriptors, by their interfaces' names."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            if name := re.search(r"^iff:\t(.+)$", path.read_text(errors="replace"), re.MULTILINE):
                found[name[1]] = int(path.name)
    return found


def set_up(tuntaps: list[TunTap]) -> list[tuple[str, IPInterface]]:
    """Returns the addresses that do not belong, each with its interface's name."""
    # First, since an MTU that crosses 1280 resets the IPv6 settings.
    links = read_links()
    ip_batch([command for tuntap in tuntaps for command in _link_commands(tuntap, links)])
    for tuntap in tuntaps:
        for family, name, value in settings_of(tuntap):
            sysctl.write(family, tuntap.interface.name, name, value)
    links = read_links()
    commands: list[str] = []
    stale: list[tuple[str, IPInterface]] = []
    for tuntap in tuntaps:
        link, wanted = _link_of(tuntap, links), addresses_of(tuntap)
        for address in (address for address in link.addresses if address not in wanted):
            # An IPv6 address cannot have two prefix lengths, even for a moment.
            if address.version == 6 and any(address.ip == new.ip for new in wanted):
                commands.append(f"address delete {address} dev {link.name}")
            else:
                stale.append((link.name, address))
        commands += [
            f"address add {address} dev {link.name} noprefixroute"
            + (" nodad" if address.version == 6 else "")
            for address in wanted
            if address not in link.addresses
        ]
        # Last, as it then announces its addresses.
        commands += [] if link.is_up else [f"link set dev {link.name} up"]
    ip_batch(commands)
    return stale


def _link_of(tuntap: TunTap, links: dict[str, Link]) -> Link:
    if tuntap.interface.name not in links:
        raise PenstockError(f"The Linux interface of {tuntap.interface} has gone.")
    return links[tuntap.interface.name]


def _link_commands(tuntap: TunTap, links: dict[str, Link]) -> list[str]:
    link = _link_of(tuntap, links)
    settings = [f"mtu {tuntap.mtu}"] * (link.mtu != tuntap.mtu)
    settings += [f"address {tuntap.mac}"] * (tuntap.mac not in (None, link.mac))
    settings += ["nomaster"] * bool(link.master)
    settings += ["arp on"] * bool(tuntap.mac and not link.has_arp)
    return [f"link set dev {link.name} {setting}" for setting in settings]


def settings_of(tuntap: TunTap) -> list[tuple[int, str, int]]:
    """Each sysctl's family, name and value."""
    ipv6_settings = {**_IPV6_SETTINGS, "disable_ipv6": int(not tuntap.interface.has_ipv6)}
    # Its MAC or its VLAN may be new to its neighbours.
    announcing = [(4, "arp_notify", 1), (6, "ndisc_notify", 1)] if tuntap.mac else []
    return announcing + [
        (family, name, value)
        for family, settings in ((4, _IPV4_SETTINGS), (6, ipv6_settings))
        for name, value in settings.items()
    ]


def addresses_of(tuntap: TunTap) -> list[IPInterface]:
    addresses = list(tuntap.interface.addresses)
    if tuntap.mac and tuntap.interface.has_ipv6 and not any(map(is_link_scoped, addresses)):
        addresses.append(link_local_address(tuntap.mac, tuntap.vlan))
    return addresses
