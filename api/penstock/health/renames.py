"""Carries a tunnel's items over to its new name, so that none ends and begins again.

An item is a tunnel's own if its link leads to that tunnel, and its id has the name after the kind.
"""

import re
from dataclasses import replace

from penstock.health.findings import Finding
from penstock.revisions.renames import Renames, name_after

_TUNNELS_PAGE = re.compile(r"(/tunnels/|/ipsec/)([^/]+)(.*)")


def renamed_id_and_link(item_id: str, link: str, renames: Renames) -> tuple[str, str] | None:
    """None if its tunnel goes, and leaves its name to another."""
    kind, tunnel, *rest = item_id.split(":")
    page = _TUNNELS_PAGE.fullmatch(link)
    if not page or page[2] != tunnel:
        return item_id, link
    name = name_after(tunnel, renames)
    return (":".join([kind, name, *rest]), f"{page[1]}{name}{page[3]}") if name else None


def renamed_finding(finding: Finding, renames: Renames) -> Finding | None:
    """Its words follow when its check next reports."""
    if not (renamed := renamed_id_and_link(finding.id, finding.link, renames)):
        return None
    tunnels = tuple(name for old in finding.tunnels if (name := name_after(old, renames)))
    return replace(finding, key=renamed[0].partition(":")[2], link=renamed[1], tunnels=tunnels)
