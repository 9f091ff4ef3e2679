"""Documents as earlier releases stored them, in revisions and in backups.

Format 1 filled in `mtu: 1420` for every WireGuard tunnel that was given none, so there it reads as
left out. That comes to 1420 again wherever 1420 fits.
"""

from penstock.revisions.vault import Json

FIRST_FORMAT, FORMAT = 1, 2
_FILLED_IN_MTU = ("mtu", 1420)


def upgraded(stored: Json, its_format: int) -> Json:
    """Takes a document or a delta. A backup's has not been validated yet."""
    tunnels = stored.get("wireguard")
    if its_format >= FORMAT or not isinstance(tunnels, list):
        return stored
    return {**stored, "wireguard": [_without_filled_in_mtu(tunnel) for tunnel in tunnels]}


def _without_filled_in_mtu(tunnel: object) -> object:
    if not isinstance(tunnel, dict):
        return tunnel
    return dict(field for field in tunnel.items() if field != _FILLED_IN_MTU)
