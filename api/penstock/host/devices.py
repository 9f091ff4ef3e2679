"""Takes a `linux:` device from the kernel's stack, and gives it back.

An nftables table does the taking, so it outlasts every process. A comment in that table says how
the device was found: the note lives exactly as long as what it undoes, whichever state directory
the next run has. An `ingress_filter` stands in for the table if that is flushed.
"""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from penstock.errors import PenstockError
from penstock.host import ingress_filter, sysctl
from penstock.host.commands import ip, nft, nft_list
from penstock.host.links import Link, read_links

DATAPLANE_MARK = 0x70656E73
_TABLE_PREFIX = "penstock-"
_BEFORE_OTHER_CHAINS = -500
_AFTER_OTHER_CHAINS = 500


@dataclass(frozen=True)
class Claim:
    """Who took a device, and how it was then."""

    owner: str
    index: int
    up: bool
    mtu: int
    disable_ipv6: int | None


def read_claims() -> dict[str, Claim]:
    claims = {}
    for entry in nft_list("ruleset", family="netdev"):
        rule = entry.get("rule", {})
        if rule.get("table", "").startswith(_TABLE_PREFIX):
            try:
                claim = Claim(**json.loads(rule.get("comment", "").replace("'", '"')))
            except (ValueError, TypeError):
                continue  # not the rule that holds the note
            claims[rule["table"].removeprefix(_TABLE_PREFIX)] = claim
    return claims


def plan_claim(link: Link, owner: str, earlier: Claim | None) -> Claim:
    if earlier and earlier.index == link.index:
        return replace(earlier, owner=owner)
    return Claim(owner, link.index, link.is_up, link.mtu, sysctl.read(6, link.name, "disable_ipv6"))


def take(name: str, claim: Claim, mtu: int) -> None:
    nft(_removal(name) + _table(name, claim))
    if not claim.up:
        # Coming up with IPv6 would put a link-local route in the main table.
        sysctl.write(6, name, "disable_ipv6", 1)
    # Never lowered: below 1280, Linux would forget the device's IPv6 settings.
    ip("link", "set", "dev", name, "mtu", str(max(mtu, claim.mtu)), "up")


def give_back(name: str, claim: Claim) -> None:
    link = next((link for link in read_links().values() if link.index == claim.index), None)
    if link:
        ingress_filter.remove(link.name)
        if not claim.up:
            ip("link", "set", "dev", link.name, "down")
            if claim.disable_ipv6 is not None:
                sysctl.write(6, link.name, "disable_ipv6", claim.disable_ipv6)
        if link.mtu != claim.mtu:
            ip("link", "set", "dev", link.name, "mtu", str(claim.mtu))
    nft(_removal(name))


def has_table(name: str, claim: Claim) -> bool:
    """Whether it is there as `take` made it, with nothing more in it."""
    try:
        actual = nft_list("table", family="netdev", name=_TABLE_PREFIX + name)
    except (PenstockError, ValueError):  # nft 1.0.6 cannot write a dormant table as JSON
        return False
    return _essence(actual) == _essence([command["add"] for command in _table(name, claim)])


def _essence(objects: list[dict[str, Any]]) -> list[tuple[str, list[object]]]:
    """Without what differs between versions of nft, and between writing and listing."""
    fields = ("name", "flags", "hook", "prio", "policy", "chain", "expr", "comment")
    return [
        (kind, [entry.get(field) or None for field in fields])
        for item in objects
        for kind, entry in item.items()
        if kind != "metainfo"
    ]


def _removal(device: str) -> list[dict[str, Any]]:
    table = {"table": {"family": "netdev", "name": _TABLE_PREFIX + device}}
    return [{"add": table}, {"delete": table}]  # adding first makes it succeed if there is none


def _table(device: str, claim: Claim) -> list[dict[str, Any]]:
    table = {"family": "netdev", "table": _TABLE_PREFIX + device}
    chain = {**table, "type": "filter", "dev": device, "policy": "drop"}
    # `nft list` cannot write double quotes in a way that it reads back.
    note = json.dumps(asdict(claim)).replace('"', "'")
    is_ours = {"match": {"op": "==", "left": {"meta": {"key": "mark"}}, "right": DATAPLANE_MARK}}
    objects: list[dict[str, Any]] = [
        {"table": {"family": "netdev", "name": table["table"]}},
        {"chain": {**chain, "name": "ingress", "hook": "ingress", "prio": _BEFORE_OTHER_CHAINS}},
        {"chain": {**chain, "name": "egress", "hook": "egress", "prio": _AFTER_OTHER_CHAINS}},
        {
            "rule": {
                **table,
                "chain": "egress",
                "expr": [is_ours, {"accept": None}],
                "comment": note,
            }
        },
    ]
    return [{"add": item} for item in objects]
