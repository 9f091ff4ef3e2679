"""Tunnels that charon may take for one another, and what each must allow for the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from penstock.config.model import IpsecConnection
from penstock.ipsec.ike.identities import own_identity, remote_identity
from penstock.ipsec.ike.identity_text import comparable


@dataclass(frozen=True)
class Rivalry:
    shares_identities: bool = False  # only addresses tell it from another, as over two uplinks
    # What all the tunnels with its `remote`, or with none, take. IKE's algorithms are chosen before
    # an initiator names itself; dataplane/strongswan/offers.c deals with a wrong choice.
    common_ciphers: frozenset[str] = frozenset()
    common_groups: frozenset[str] = frozenset()


def rivalries(tunnels: Sequence[IpsecConnection]) -> dict[str, Rivalry]:
    """By the tunnels' names."""
    identities = {
        t.name: (comparable(own_identity(t, t.local_address)), comparable(remote_identity(t)))
        for t in tunnels
    }
    counts = Counter(identities.values())
    common: dict[object, tuple[frozenset[str], frozenset[str]]] = {}
    for tunnel in tunnels:
        ciphers, groups = frozenset[str](tunnel.ciphers), frozenset[str](tunnel.groups)
        so_far = common.get(tunnel.remote, (ciphers, groups))
        common[tunnel.remote] = so_far[0] & ciphers, so_far[1] & groups
    return {t.name: Rivalry(counts[identities[t.name]] > 1, *common[t.remote]) for t in tunnels}
