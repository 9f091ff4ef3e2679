"""Laptops and phones, which may come and go."""

from penstock.config.model import IpsecConnection, Peer

AWAY_ADVICE = "It has left, as a laptop or a phone may. It is up again as soon as it connects."
_UNREACHABLE = ("no_reply", "no_neighbour", "no_route")


def is_roaming_client(peer: Peer) -> bool:
    """As `may_roam` in peer_condition.c has it."""
    return not (peer.endpoint or peer.persistent_keepalive) and all(
        prefix.num_addresses == 1 for prefix in peer.allowed_ips
    )


def is_ipsec_client(tunnel: IpsecConnection) -> bool:
    return tunnel.remote is None and all(net.num_addresses == 1 for net in tunnel.remote_subnets)


def is_away(peer: Peer, cause: str | None, *, has_outage: bool) -> bool:
    """The dataplane finds an outage while a client initiates in vain."""
    return cause in _UNREACHABLE and not has_outage and is_roaming_client(peer)
