"""Adds, changes and removes the ports of a running dataplane, and leaves the others alone."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from penstock.config.model import MAX_VLAN, Document, PortZone
from penstock.dataplane.client import DataplaneClient
from penstock.host import tuntap


class Place(NamedTuple):
    """No two ports have the same."""

    device: str
    vlan: int | None


class Settings(NamedTuple):
    place: Place
    zone: PortZone
    mtu: int


def settings_of(document: Document, mtus: Mapping[str, int]) -> dict[str, Settings]:
    return {
        port.name: Settings(Place(str(port.device), port.vlan), port.zone, mtus[port.name])
        for port in document.ports
    }


def read_places(client: DataplaneClient) -> dict[str, Place]:
    """Of the dataplane's ports."""
    return {p["name"]: Place(p["device"], p["vlan"]) for p in client.request("status")["ports"]}


def find_moving(places: Mapping[str, Place], wanted: Mapping[str, Settings]) -> set[str]:
    return {name for name in places.keys() & wanted.keys() if places[name] != wanted[name].place}


def find_leaving_a_zone(known: Mapping[str, Settings], wanted: Mapping[str, Settings]) -> set[str]:
    return {
        n for n in known.keys() & wanted.keys() if wanted[n].zone not in (known[n].zone, "both")
    }


def remove(client: DataplaneClient, names: Iterable[str]) -> None:
    for name in names:
        client.request("port.remove", name=name)


def set_all(
    client: DataplaneClient,
    wanted: Mapping[str, Settings],
    places: Mapping[str, Place],
    known: Mapping[str, Settings],
) -> None:
    """It has the ports of `places` that are wanted and no others, the `known` ones as described.

    The TAP interfaces of those that move must be down, so that nothing leaves on a wrong VLAN.
    """
    needed = {settings.place for settings in wanted.values()}
    busy = needed.union(places.values())
    vlans = iter(range(MAX_VLAN, 0, -1))
    for name in find_moving(places, wanted):
        if places[name] in needed:  # it is parked outside, where it lets no cleartext in
            device = wanted[name].place.device
            spare = next(place for vlan in vlans if (place := Place(device, vlan)) not in busy)
            _set(client, name, wanted[name]._replace(place=spare, zone="outside"))
    for name, settings in wanted.items():
        if name not in places:
            with tuntap.create(name, is_tunnel=False) as tap:
                _set(client, name, settings, tap.fileno())
        elif settings != known.get(name):
            _set(client, name, settings)


def _set(client: DataplaneClient, name: str, settings: Settings, *descriptors: int) -> None:
    (device, vlan), zone, mtu = settings
    tag = {"vlan": vlan} if vlan else {}
    client.request(
        "port.set", descriptors=descriptors, name=name, device=device, zone=zone, mtu=mtu, **tag
    )
