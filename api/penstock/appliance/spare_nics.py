"""Keeps the NICs that nothing uses up, so that they show their link, and silent.

Such a NIC has no address and no IPv6, so Linux has nothing to send on it; and a filter drops all
that it receives, so Linux has nothing to answer. A `linux:` port reads ahead of that filter.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from penstock.errors import PenstockError
from penstock.host import sysctl
from penstock.host.commands import ip, nft, nft_list
from penstock.host.links import Link, read_links

_TABLE = {"family": "netdev", "name": "penstock_spare"}
_FIRST = -500


def keep_silent(is_spare: Callable[[Link], bool]) -> None:
    """A NIC that somebody has set up by hand is left alone."""
    links = read_links().values()
    lowers = {link.stacked_on for link in links}
    # Ports too: one that is given back stays up.
    unused = [
        link
        for link in links
        if link.is_nic and not (link.global_addresses or link.master or link.name in lowers)
    ]
    _filter(unused)
    for link in unused:
        if is_spare(link):
            with suppress(PenstockError):  # it is broken, or is just being bound
                sysctl.write(6, link.name, "disable_ipv6", 1)
                if not link.is_up:
                    ip("link", "set", "dev", link.name, "up")


def let_hear() -> None:
    """For as long as the NICs must hear DHCP servers."""
    _filter([])


def _filter(links: list[Link]) -> None:
    wanted = {f"nic{link.index}": link.name for link in links}
    chains = (entry["chain"] for entry in nft_list("chains", family="netdev") if "chain" in entry)
    if {chain["name"] for chain in chains if chain["table"] == _TABLE["name"]} == wanted.keys():
        return
    hook = {"type": "filter", "hook": "ingress", "prio": _FIRST, "policy": "drop"}
    chain = {"family": "netdev", "table": _TABLE["name"], **hook}
    table = {"table": _TABLE}
    commands: list[dict[str, Any]] = [{"add": table}, {"delete": table}, {"add": table}]
    commands += ({"add": {"chain": chain | {"name": n, "dev": dev}}} for n, dev in wanted.items())
    nft(commands)
