"""What may be chosen for a peer's file."""

from typing import Any

# Each option of an export, and the peer's field that remembers it.
PEER_FIELDS = {
    "gateway_endpoint": "file_endpoint",
    "subnets": "file_subnets",
    "other_branches": "file_other_branches",
    "dns": "file_dns",
}


def as_peer_fields(options: dict[str, Any]) -> dict[str, Any]:
    return {PEER_FIELDS[option]: value for option, value in options.items()}
