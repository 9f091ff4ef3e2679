"""What a change will interrupt, and whether it could cut its author off."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from ipaddress import ip_network
from typing import Any

from pydantic import BaseModel, IPvAnyAddress

from penstock.config.blocks import block_of
from penstock.config.destinations import Destinations
from penstock.config.model import FILE_FIELDS, KEEPS_SAS
from penstock.config.topology import Exits, interfaces_of
from penstock.host.renaming import can_rename_while_up
from penstock.revisions.configuration import Configuration
from penstock.revisions.difference import Step, without_peers_of_removed_tunnels
from penstock.revisions.lineage import find_renames
from penstock.revisions.renames import Renames
from penstock.revisions.vault import Json
from penstock.wording import label_of

_NAMED_INTERRUPTIONS = 50
_ENDS_SESSIONS = {"public_key", "private_key", "preshared_key", "enabled"}
_MOVES_TRAFFIC = {"addresses", "listen_port", "route_allowed_ips", "endpoint"}
WAY_IN = ("management_port", "addresses", "gateway")


class Connection(BaseModel):
    """The two ends of a request."""

    client: IPvAnyAddress
    server: IPvAnyAddress
    listener: IPvAnyAddress | None = None  # what the api is bound to


def footing_of(public: Json) -> Json:
    """What a running dataplane cannot change."""
    ports = {
        port["name"]: {name: port[name] for name in port if name != "dhcp"} | {"addresses": None}
        for port in public["ports"]
    }
    return {"dataplane": public["dataplane"], "ports": ports}


def find_interruptions(steps: list[Step]) -> list[str]:
    """For a change that needs no restart."""
    found = list(_interruptions(steps))
    if len(found) > _NAMED_INTERRUPTIONS:
        found[_NAMED_INTERRUPTIONS:] = [f"And {len(found) - _NAMED_INTERRUPTIONS:,} more."]
    return found


def _interruptions(steps: list[Step]) -> Iterator[str]:
    for step in without_peers_of_removed_tunnels(steps):
        if not step.before.get("enabled", True):
            continue
        subject = f"{step} of tunnel {step.tunnel!r}" if step.tunnel else str(step)
        if step.renamed_from and step.kind != "peer" and not can_rename_while_up():
            yield (
                f"The gateway's own traffic through {subject}, and that of static routes into it,"
                " pauses: Linux before 6.2 renames only an interface that is down. Routes into it"
                " that were added outside Penstock are lost."
            )
        if step.action == "remove":
            if step.kind != "route":  # its prefix changes hands
                yield f"The traffic of {subject} stops."
        elif step.action != "change" or step.kind in ("management", "system"):
            continue
        elif step.kind == "ipsec":
            if not step.after["enabled"]:
                yield f"The traffic of {subject} stops."
            elif changed := _labels(name for name in step.fields if name not in KEEPS_SAS):
                yield f"The traffic of {subject} pauses to negotiate the change of {changed}."
            elif "asymmetric_transit" in step.fields and _disturbs(step, "asymmetric_transit"):
                yield f"The traffic of {subject} may stop, with the change of asymmetric transit."
        elif _ENDS_SESSIONS.intersection(step.fields):
            yield f"The sessions of {subject} end."
        elif changed := _labels(name for name in step.fields if _disturbs(step, name)):
            yield f"The traffic of {subject} may stop, with the change of {changed}."


def _labels(fields: Iterable[str]) -> str:
    return ", ".join(map(label_of, fields))


def _disturbs(step: Step, field: str) -> bool:
    if field in ("allowed_ips", "addresses"):
        return not set(step.before[field]) <= set(step.after[field])
    if field in ("dhcp", "asymmetric_transit"):
        return not step.after[field]
    return field in _MOVES_TRAFFIC


def find_lock_out(old: Configuration, new: Configuration, via: Connection | None) -> str | None:
    if old.public["management"] != new.public["management"]:
        return "It replaces the certificate."
    if any(old.public["system"].get(f) != new.public["system"].get(f) for f in WAY_IN):
        return "It changes the management port or its addresses."
    if via is None or via.client.is_loopback:
        return None
    before, after = _way(old, via, find_renames(old.public, new.public)), _way(new, via, {})
    for part in {**before, **after}:
        if before.get(part) != after.get(part):
            return f"It changes {part}, which this request depends on."
    return None


def _way(configuration: Configuration, via: Connection, renames: Renames) -> dict[str, Any]:
    """The parts of a document that carry a connection, by their descriptions after the renames."""
    document, public = configuration.document, configuration.public
    entries = {e["name"]: e for kind in ("ports", "wireguard", "ipsec") for e in public[kind]}
    interfaces = interfaces_of(document)
    exits = Exits(interfaces)
    used = [i for i in interfaces if any(via.server == own.ip for own in i.addresses)]
    # Linux would keep the replies for itself, whichever way the request came.
    is_taken = any(via.client == own.ip for i in interfaces for own in i.addresses)
    way: dict[str, Any] = {"who has the client's address": is_taken}
    if not used:  # it came by the management port, which Penstock leaves alone
        return way
    way["the dataplane or its ports"] = footing_of(public)
    destinations, client = Destinations(document, "inside"), block_of(ip_network(via.client))
    way["the route back"] = None
    if back := destinations.routes.longest_match(client):
        way["the route back"] = renames.get(back.interface, back.interface), back.detail
        used += [interface for interface in interfaces if interface.name == back.interface]
    for interface in used:
        settings = entries[interface.name]
        called = replace(interface, name=renames.get(interface.name, interface.name))
        way[str(called)] = {**settings, "name": None, "peers": None, "public_endpoint": None}
        is_wireguard = interface.is_tunnel and not interface.is_ipsec
        if is_wireguard and (peer := destinations.peers[interface.name].longest_match(client)):
            entry, _ = configuration.peers[interface.name][peer]
            way[f"the peer of {called}"] = entry | dict.fromkeys(("name", *FILE_FIELDS))
        if interface.is_tunnel:
            way["the outside ports"] = [p for p in public["ports"] if p["zone"] == "outside"]
            way["the outside routes"] = {
                route for route in document.routes if exits.of(route)[0].zone == "outside"
            }
    return way
