"""What a change will interrupt, and whether it could cut its author off."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, IPvAnyAddress

from penstock.config.blocks import host_block
from penstock.config.model import FILE_FIELDS, KEEPS_SAS, Document
from penstock.config.per_frame import per_frame
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.topology import Interface
from penstock.config.values import IPAddress
from penstock.host.renaming import can_rename_while_up
from penstock.revisions.configuration import Configuration
from penstock.revisions.difference import Step, without_peers_of_removed_tunnels
from penstock.revisions.lineage import find_renames
from penstock.revisions.renames import Renames
from penstock.wording import label_of

_NAMED_INTERRUPTIONS = 50
_ENDS_SESSIONS = {"public_key", "private_key", "preshared_key", "enabled"}
_MOVES_TRAFFIC = {"addresses", "listen_port", "route_allowed_ips", "endpoint", "device", "vlan"}
_DATAPLANE = "the dataplane or its ports"
_NOT_THE_WAY = dict.fromkeys(("name", *FILE_FIELDS))  # of a peer
WAY_IN = ("management_port", "addresses", "gateway")


class Connection(BaseModel):
    """The two ends of a request."""

    client: IPvAnyAddress
    server: IPvAnyAddress
    listener: IPvAnyAddress | None = None  # what the api is bound to


def find_interruptions(steps: list[Step]) -> list[str]:
    """For a change that needs no restart."""
    found = list(_interruptions(steps))
    if len(found) > _NAMED_INTERRUPTIONS:
        found[_NAMED_INTERRUPTIONS:] = [f"And {len(found) - _NAMED_INTERRUPTIONS:,} more."]
    return found


def _interruptions(steps: list[Step]) -> Iterator[str]:
    for step in without_peers_of_removed_tunnels(steps):
        # A bond that changes without a restart is one that no port uses.
        if not step.before.get("enabled", True) or step.kind == "bond":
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
        if step.kind == "port" and _unplugs_the_outside(step):
            yield f"Peers and IPsec tunnels that are reached by {subject} may be cut off."


def _unplugs_the_outside(step: Step) -> bool:
    if step.before.get("zone", "inside") == "inside":
        return False
    return step.after.get("zone") == "inside" or not {"device", "vlan"}.isdisjoint(step.fields)


def _labels(fields: Iterable[str]) -> str:
    return ", ".join(map(label_of, fields))


def _disturbs(step: Step, field: str) -> bool:
    if field in ("allowed_ips", "addresses"):
        return not set(step.before[field]) <= set(step.after[field])
    if field in ("dhcp", "asymmetric_transit"):
        return not step.after[field]
    if field == "zone":
        return bool(step.after[field] != "both")
    return field in _MOVES_TRAFFIC


def find_lock_out(
    old: Configuration, new: Configuration, via: Connection | None, *, restarts: bool = False
) -> str | None:
    """Whether it `restarts` the dataplane depends on what that was started with."""
    if old.public["management"] != new.public["management"]:
        return "It replaces the certificate."
    if any(old.public["system"].get(f) != new.public["system"].get(f) for f in WAY_IN):
        return "It changes the management port or its addresses."
    if via is None or via.client.is_loopback:
        return None
    before, after = _way(old, via, find_renames(old.public, new.public)), _way(new, via, {})
    if _DATAPLANE in before and _DATAPLANE in after:
        after[_DATAPLANE] = not restarts
    for part in {**before, **after}:
        if before.get(part) != after.get(part):
            return f"It changes {part}, which this request depends on."
    return None


def _way(configuration: Configuration, via: Connection, renames: Renames) -> dict[str, Any]:
    """The parts of a document that carry a connection, by their descriptions after the renames."""
    document, public = configuration.document, configuration.public
    entries = {e["name"]: e for kind in ("ports", "wireguard", "ipsec") for e in public[kind]}
    destinations = destinations_of(document)
    interfaces = destinations.interfaces
    used = [*_having(document, via.server)]
    # Linux would keep the replies for itself, whichever way the request came.
    is_taken = _is_own(document, via.client)
    way: dict[str, Any] = {"who has the client's address": is_taken}
    if not used:  # it came by the management port, which Penstock leaves alone
        return way
    way[_DATAPLANE] = True
    client = host_block(via.client)
    way["the route back"] = None
    if back := destinations.tables["inside"].owner_of(client):
        way["the route back"] = renames.get(back.interface, back.interface), back.detail
        used += [interface for interface in interfaces if interface.name == back.interface]
    for interface in used:
        settings = entries[interface.name]
        called = replace(interface, name=renames.get(interface.name, interface.name))
        way[str(called)] = {**settings, "name": None, "peers": None, "public_endpoint": None}
        peers = destinations.peers.get(interface.name)
        if peers and (peer := peers.peer_for(client)):
            way[f"the peer of {called}"] = peer.model_copy(update=_NOT_THE_WAY)
        if interface.is_tunnel:
            way["the outside ports"] = [p for p in public["ports"] if p["zone"] != "inside"]
            way["the outside routes"] = destinations.tables["outside"]
    return way


@per_frame
def _is_own(document: Document, address: IPAddress) -> bool:
    interfaces = destinations_of(document).interfaces
    return any(address == own.ip for i in interfaces for own in i.addresses)


@per_frame
def _having(document: Document, server: IPAddress) -> list[Interface]:
    """An address that the document does not know may be a one-armed port's lease."""
    interfaces = destinations_of(document).interfaces
    if own := [i for i in interfaces if any(server == address.ip for address in i.addresses)]:
        return own
    if server.version != 4 or any(server == address.ip for address in document.system.addresses):
        return []
    leasing = {port.name for port in document.ports if port.dhcp and port.zone == "both"}
    return [interface for interface in interfaces if interface.name in leasing]
