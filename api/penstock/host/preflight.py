"""Reasons not to start, found without changing anything. Each says what to do."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from penstock.config.model import MAX_PORT_MTU, MIN_IPV6_MTU, MIN_MTU, Document, Port
from penstock.config.topology import Interface
from penstock.errors import PenstockError
from penstock.host import sockets, sysctl
from penstock.host.commands import find_tool
from penstock.host.links import Link
from penstock.host.locks import NameTakenError
from penstock.host.tuntap import TUN_DEVICE

_CAPABILITIES = {"CAP_SETGID": 6, "CAP_SETUID": 7, "CAP_NET_ADMIN": 12, "CAP_NET_RAW": 13}


def check_machine() -> None:
    status = Path("/proc/self/status").read_text()
    effective = int(re.findall(r"^CapEff:\s*(\w+)", status, re.MULTILINE)[0], 16)
    if missing := [name for name, bit in _CAPABILITIES.items() if not effective >> bit & 1]:
        raise PenstockError(
            f"This process lacks the privilege to set up a network ({', '.join(missing)}):"
            " run it as root, for example with sudo."
        )
    if os.geteuid() != 0:  # only leaving user 0 takes the capabilities from every thread
        raise PenstockError("Capabilities alone are not enough: run it as root, as with sudo.")
    find_tool("ip")
    find_tool("nft")
    if not Path(TUN_DEVICE).is_char_device():
        raise PenstockError(
            f"{TUN_DEVICE} is missing: run `modprobe tun`, or pass it to the container."
        )


def check_device(port: Port, links: dict[str, Link]) -> Link:
    name = port.device.name
    subject = f"Device '{name}' of port '{port.name}'"
    link = links.get(name)
    if not link:
        raise PenstockError(
            f"{subject} does not exist in this network namespace: name one that does."
        )
    if not link.is_ethernet:
        raise PenstockError(f"{subject} is not an Ethernet device: choose one that is.")
    if link.master:
        raise PenstockError(
            f"{subject} is busy as a member of '{link.master}': choose another, or free it with"
            f" `ip link set dev {name} nomaster`."
        )
    if link.global_addresses:
        raise PenstockError(
            f"{subject} is busy with the address {link.global_addresses[0]}: choose another or,"
            f" if the host can do without it, run `ip address flush dev {name}`."
        )
    if upper := next((other for other in links.values() if other.stacked_on == name), None):
        raise PenstockError(
            f"{subject} is busy carrying '{upper.name}': choose another, or remove '{upper.name}'."
        )
    if port.mtu and link.max_mtu and port.mtu > link.max_mtu:
        raise PenstockError(
            f"{subject} takes an MTU of at most {link.max_mtu}: lower the port's MTU."
        )
    return link


def check_inherited_mtus(document: Document, own_mtus: Mapping[str, int]) -> None:
    """`own_mtus` are by names such as `linux:eth1`."""
    for port in document.ports:
        if not port.mtu and (mtu := own_mtus.get(str(port.device))):
            least = MIN_IPV6_MTU if any(a.version == 6 for a in port.addresses) else MIN_MTU
            if not least <= mtu <= MAX_PORT_MTU:
                raise PenstockError(
                    f"The device of port '{port.name}' has an MTU of {mtu}: give the port an MTU"
                    f" from {least} to {MAX_PORT_MTU}."
                )


def check_interfaces(interfaces: list[Interface], links: dict[str, Link]) -> None:
    holders = {address: link for link in links.values() for address in link.global_addresses}
    for interface in interfaces:
        if interface.name in links:
            raise NameTakenError(
                f"A device named '{interface.name}' already exists: give {interface} another"
                " name, or stop what made that device."
            )
        if interface.has_ipv6 and 6 not in sysctl.families():
            raise PenstockError(f"This kernel has no IPv6: enable it, or take it off {interface}.")
        for address in interface.addresses:
            if holder := holders.get(address.ip):
                raise NameTakenError(
                    f"The address {address.ip} of {interface} is already on device"
                    f" '{holder.name}': remove it there, or choose another."
                )


def check_sockets(document: Document, own: Collection[Path] = ()) -> None:
    memifs = {p.device.name: p for p in reversed(document.ports) if p.device.kind == "memif"}
    for name, port in memifs.items():
        if (path := Path(name)) not in own:
            if not path.parent.is_dir():
                raise PenstockError(
                    f"The directory {path.parent} for port '{port.name}' does not exist: create it."
                )
            _check_socket(path, f"give port '{port.name}' another path")
    for tunnel in document.wireguard:
        if (path := sockets.wg_path(tunnel.name)) not in own:
            _check_socket(path, f"give tunnel '{tunnel.name}' another name")


def _check_socket(path: Path, advice: str) -> None:
    if path.is_symlink() or (path.exists() and not path.is_socket()):
        raise PenstockError(f"{path} exists and is not a socket: move it away, or {advice}.")
    if sockets.is_live(path):
        raise NameTakenError(f"{path} is in use by a running program: stop that, or {advice}.")
