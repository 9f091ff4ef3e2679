"""Where things are in the API."""

from urllib.parse import quote, urlencode

LARGEST_PAGE = 5000  # that the API gives


def _segment(name: str) -> str:
    # Left as they are, the dots of `peer delete wg0 ..` would make it the tunnel's path.
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def tunnel_path(tunnel: str) -> str:
    return f"wireguard/{_segment(tunnel)}"


def peers_path(tunnel: str) -> str:
    return f"{tunnel_path(tunnel)}/peers"


def peer_path(tunnel: str, name: str) -> str:
    return f"{peers_path(tunnel)}/{_segment(name)}"


def ipsec_path(tunnel: str) -> str:
    return f"ipsec/{_segment(tunnel)}"


def port_path(name: str) -> str:
    return f"ports/{_segment(name)}"


def bond_path(name: str) -> str:
    return f"bonds/{_segment(name)}"


def route_path(route: dict[str, str]) -> str:
    known_by = [(name, route[name]) for name in ("to", "via", "interface") if name in route]
    return f"routes?{urlencode(known_by)}"


def user_path(name: str) -> str:
    return f"users/{_segment(name)}"
