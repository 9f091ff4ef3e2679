"""Takes away the differences that `drift` has found. What is right is not touched."""

from collections.abc import Callable, Iterator
from functools import partial

from penstock.errors import PenstockError
from penstock.host import devices, ingress_filter, layout, preflight, rules
from penstock.host.commands import ip, ip_batch
from penstock.host.links import read_links, restore_names
from penstock.host.repairs.drift import (
    GONE,
    Device,
    Difference,
    Intent,
    addresses_without_local_route,
)

# Some differences, and what repairs them. One that fails does not hold up the others.
Repair = tuple[list[Difference], Callable[[], None]]


class NewDataplaneNeededError(PenstockError):
    """Its descriptors lead to an interface that is no longer here."""


def plan_repairs(intent: Intent, found: list[Difference]) -> Iterator[Repair]:
    """Those that keep traffic out come first."""
    for name, device in intent.devices.items():
        if own := [difference for difference in found if difference.subject == name]:
            yield own, partial(_repair_device, name, device)
    if own := [difference for difference in found if difference.kind == "rule"]:
        yield own, partial(_repair_rules, intent.layout)
    if rest := [d for d in found if d.kind != "rule" and d.subject not in intent.devices]:
        yield rest, partial(_repair_interfaces_and_routes, intent, rest)


def _repair_device(name: str, device: Device) -> None:
    restore_names({name: device.claim.index})
    links = read_links()
    if not (link := links.get(name)) or link.index != device.claim.index:
        # The other ports go on forwarding until there is a device that a new dataplane can take.
        preflight.check_device(device.port, links)
        raise NewDataplaneNeededError(f"lost its device {name}")
    if link.master:
        ip("link", "set", "dev", name, "nomaster")
    if link.mac != device.link.mac:
        ip("link", "set", "dev", name, "down")  # most drivers take no new address while up
        ip("link", "set", "dev", name, "address", device.link.mac)
    devices.take(link.name, device.claim, max(device.link.mtu, link.mtu))
    if device.has_ingress_filter:
        ingress_filter.install(name)


def _repair_rules(wanted: layout.Layout) -> None:
    for family, planned in wanted.rules.items():
        actual = rules.read_rules(family).get(wanted.slot, set())
        rules.add_rules(family, planned - actual)
        rules.remove_rules(family, actual - planned)


def _repair_interfaces_and_routes(intent: Intent, found: list[Difference]) -> None:
    if lost := [difference.subject for difference in found if difference.detail == GONE]:
        raise NewDataplaneNeededError(f"lost its interface {lost[0]}")
    restore_names(intent.indexes)
    # They are added again at once, and Linux then makes their routes.
    unrouted = addresses_without_local_route(intent.layout, read_links().values())
    ip_batch([f"address delete {address} dev {name}" for name, address in unrouted])
    others = layout.set_up(intent.layout)
    # As an MTU comes back above 1280, Linux makes a link-local address, routed in the main table.
    relinked = {difference.subject for difference in found if difference.kind == "link"}
    ip_batch(
        [
            f"address delete {address} dev {name}"
            for name, address in others
            if name in relinked and address.version == 6 and address.is_link_local
        ]
    )
