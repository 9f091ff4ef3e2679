"""A tc filter that keeps a `linux:` device's frames from Linux, as its nftables table does.

`nft flush ruleset` does not touch it, and it needs no process to keep it. Packet sockets see a
frame before any filter does.
"""

import json
from contextlib import suppress
from typing import Any

from penstock.errors import PenstockError
from penstock.host.commands import PROTOCOL, run_tool

_PLACE = ("ingress", "pref", str(PROTOCOL), "handle", str(PROTOCOL), "protocol", "all", "bpf")
_DROP_ALL = "1,6 0 0 2"  # classic BPF: return TC_ACT_SHOT


def _show(what: str, device: str) -> list[dict[str, Any]]:
    return list(json.loads(run_tool("tc", "-json", what, "show", "dev", device, "ingress") or "[]"))


def is_installed(device: str) -> bool:
    return any(
        entry.get("pref") == PROTOCOL and entry.get("options", {}).get("handle") == hex(PROTOCOL)
        for entry in _show("filter", device)
    )


def install(device: str) -> None:
    if not _show("qdisc", device):
        run_tool("tc", "qdisc", "add", "dev", device, "ingress")
    run_tool("tc", "filter", "replace", "dev", device, *_PLACE, "da", "bytecode", _DROP_ALL)


def remove(device: str) -> None:
    """Others' filters stay, and the qdisc with them."""
    qdiscs = []
    with suppress(PenstockError):  # where `tc` does not work, none was installed
        qdiscs = [qdisc["kind"] for qdisc in _show("qdisc", device)]
    if not qdiscs:
        return
    if is_installed(device):
        run_tool("tc", "filter", "delete", "dev", device, *_PLACE)
    if qdiscs == ["ingress"] and not _show("filter", device):
        run_tool("tc", "qdisc", "delete", "dev", device, "ingress")
