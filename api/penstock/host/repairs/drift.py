"""How Linux differs from what the running dataplane needs of it. Nothing here changes anything."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from ipaddress import ip_interface
from typing import Literal, NamedTuple, get_args

from penstock.config.blocks import block_text
from penstock.config.model import Port
from penstock.config.values import IPInterface
from penstock.host import devices, ingress_filter, routes, rules, sysctl, tuntap
from penstock.host.commands import ip_json
from penstock.host.devices import Claim
from penstock.host.layout import Layout
from penstock.host.links import Link, read_links
from penstock.host.tuntap import DeviceLink, TunTap

Kind = Literal["link", "address", "sysctl", "route", "rule", "filter"]
KINDS: tuple[Kind, ...] = get_args(Kind)
GONE = "gone"
LINK_LOCAL = "fe80::/64"


class Device(NamedTuple):
    """A `linux:` device, as it was taken."""

    port: Port
    claim: Claim
    link: DeviceLink
    has_ingress_filter: bool


@dataclass(frozen=True)
class Intent:
    layout: Layout
    indexes: dict[str, int]  # of the TAP and TUN interfaces, by which a renamed one is known
    devices: dict[str, Device]


class Difference(NamedTuple):
    kind: Kind
    subject: str  # an interface's name; or, with a space in it, a table or the rules
    detail: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.detail}"


def find_differences(intent: Intent, *, with_routes: bool) -> list[Difference]:
    """What others have added is no difference, unless it bears Penstock's protocol number."""
    links = {link.index: link for link in read_links().values()}
    found: list[Difference] = []
    for name, device in intent.devices.items():
        found += _of_device(name, device, links.get(device.claim.index))
    for name, planned in intent.layout.tuntaps.items():
        found += _of_tuntap(name, planned, links.get(intent.indexes[name]))
    for family, wanted in intent.layout.rules.items():
        actual = rules.read_rules(family).get(intent.layout.slot, set())
        for fault, some in (("missing", wanted - actual), ("unwanted", actual - wanted)):
            if some:
                detail = _several(fault, some, f"priority {min(some)[0]}")
                found.append(Difference("rule", f"IPv{family} rules", detail))
    if with_routes:
        found += _of_routes(intent.layout)
        found += (
            Difference("route", "table local", f"{address.ip} missing")
            for _, address in addresses_without_local_route(intent.layout, links.values())
        )
    return found


def addresses_without_local_route(
    layout: Layout, links: Collection[Link]
) -> list[tuple[str, IPInterface]]:
    """Linux makes that route as it takes an address into use, and only then."""
    local = {
        (route.get("dev"), ip_interface(route["dst"]).ip)
        for family in sysctl.families()
        for route in ip_json(f"-{family}", "route", "show", "table", "all", "type", "local")
        if route["dst"] != "default"
    }
    return [
        (link.name, address)
        for link in links
        if link.is_up and link.name in layout.tuntaps
        for address in tuntap.addresses_of(layout.tuntaps[link.name])
        if address in link.addresses
        and address.ip not in link.tentative_addresses
        and (link.name, address.ip) not in local
    ]


def _several(fault: str, some: Collection[object], example: str) -> str:
    return f"{example}{f' and {len(some) - 1:,} more' if len(some) > 1 else ''} {fault}"


def _of_link(name: str, link: Link, mac: str | None, *, has_mtu: bool) -> Iterator[Difference]:
    for is_right, detail in (
        (link.name == name, f"renamed to {link.name}"),
        (link.is_up, "down"),
        (has_mtu, f"MTU changed to {link.mtu}"),
        (mac in (None, link.mac), f"MAC address changed to {link.mac}"),
        (not link.master, f"made a member of {link.master}"),
    ):
        if not is_right:
            yield Difference("link", name, detail)


def _of_device(name: str, device: Device, link: Link | None) -> Iterator[Difference]:
    if not link:
        yield Difference("link", name, GONE)
        return
    yield from _of_link(name, link, device.link.mac, has_mtu=link.mtu >= device.link.mtu)
    if not devices.has_table(name, device.claim):
        yield Difference("filter", name, "nftables table missing or changed")
    if device.has_ingress_filter and not ingress_filter.is_installed(link.name):
        yield Difference("filter", name, "tc filter missing")


def _of_tuntap(name: str, planned: TunTap, link: Link | None) -> Iterator[Difference]:
    if not link:
        yield Difference("link", name, GONE)
        return
    yield from _of_link(name, link, planned.mac, has_mtu=link.mtu == planned.mtu)
    if planned.mac and not link.has_arp:
        yield Difference("link", name, "ARP turned off")
    for address in tuntap.addresses_of(planned):
        if address not in link.addresses:
            yield Difference("address", name, f"address {address} missing")
    for family, setting, value in tuntap.settings_of(planned):
        if (actual := sysctl.read(family, link.name, setting)) not in (None, value):
            yield Difference("sysctl", name, f"IPv{family} {setting} changed to {actual}")


def _of_routes(layout: Layout) -> Iterator[Difference]:
    for number, actual in routes.read_routes(layout.slot.table_ids).items():
        wanted = layout.routes[number]
        wrong = [block for block, target in wanted.items() if actual.get(block) != target]
        for fault, some in (("missing or changed", wrong), ("unwanted", actual.keys() - wanted)):
            if some:
                detail = _several(fault, some, block_text(min(some)))
                yield Difference("route", f"table {number}", detail)
    yield from _of_link_local_routes(layout)


def _of_link_local_routes(layout: Layout) -> Iterator[Difference]:
    if ports := [i for i in layout.interfaces if i.has_ipv6 and not i.is_tunnel]:
        listed = ip_json("-6", "-Numeric", "route", "show", "table", "all", LINK_LOCAL)
        present = {(route.get("dev"), int(route.get("table", 0))) for route in listed}
        for port, zone in ((each, zone) for each in ports for zone in each.zones):
            if (port.name, table := layout.slot.tables[zone]) not in present:
                yield Difference("route", f"table {table}", f"{LINK_LOCAL} on {port.name} missing")
