"""Carries running tunnels over to new names, in Linux and in the dataplane.

A tunnel is known by its TUN interface's index, which no rename changes. So this works from any
state, such as that of a rename which was cut short.
"""

import socket
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from penstock.dataplane.client import DataplaneClient
from penstock.host import renaming, sockets
from penstock.host.rules import Slot


class LiveTunnel(NamedTuple):
    name: str
    is_wireguard: bool


def tunnels_in(status: Mapping[str, Any]) -> dict[int, LiveTunnel]:
    """The dataplane's, by index."""
    return {
        tunnel["number"]: LiveTunnel(tunnel["name"], kind == "tunnels")
        for kind in ("tunnels", "ipsec")
        for tunnel in status.get(kind, ())
        if "number" in tunnel  # one of release 0.1, left running, does not number them all
    }


def give_names(client: DataplaneClient, slot: Slot, indexes: Mapping[str, int]) -> None:
    """Each tunnel gets the name under which `indexes` has it. One that it lacks keeps its own,
    unless that is needed."""
    tunnels = tunnels_in(client.request("status"))
    wanted = {index: name for name, index in indexes.items() if index in tunnels}
    for index in tunnels.keys() - wanted.keys():
        name = tunnels[index].name
        wanted[index] = renaming.parking_name(index) if name in indexes else name
    links = {index: name for index, name in socket.if_nameindex() if index in tunnels}
    moves = renaming.plan_moves(links, wanted)
    renaming.rename_links(slot, moves)
    for index, old, new in renaming.plan_moves({i: t.name for i, t in tunnels.items()}, wanted):
        _rename(client, old, new, is_wireguard=tunnels[index].is_wireguard)
    if unused := {move.old for move in moves}.difference(wanted.values(), indexes):
        renaming.remove_rules_of(slot, unused)


def _rename(client: DataplaneClient, old: str, new: str, *, is_wireguard: bool) -> None:
    with ExitStack() as copies:
        listeners = [copies.enter_context(sockets.listen_for_wg(new))] if is_wireguard else []
        client.request(
            "tunnel.rename", descriptors=[each.fileno() for each in listeners], name=old, to=new
        )
    if is_wireguard:
        sockets.remove_if_stale(sockets.wg_path(old))
