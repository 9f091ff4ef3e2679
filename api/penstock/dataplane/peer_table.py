"""The counters and conditions of thousands of peers, as columns, with little Python for each."""

from array import array
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from penstock.dataplane.client import DataplaneClient
from penstock.dataplane.configure import Json

_ROWS_PER_REQUEST = 1000  # handshakes wait while a request is handled
_COLUMNS = ("condition", "last_handshake_ms", "rx_packets", "rx_bytes", "tx_packets", "tx_bytes")


class Condition(NamedTuple):
    down: str | None  # why
    has_outage: bool


@dataclass(frozen=True)
class PeerTable:
    """In the order of the keys. A key that the dataplane lacks has no condition, and zeros."""

    conditions: list[Condition | None]
    numbers: "array[int]"
    strangers: list[Json]  # the initiators whose keys the tunnel does not know

    def column(self, name: str) -> list[int]:
        return self.numbers[_COLUMNS.index(name) :: len(_COLUMNS)].tolist()


def read_table(client: DataplaneClient, tunnel: str, keys: Sequence[str]) -> PeerTable:
    conditions: list[Condition | None] = []
    numbers, strangers = array("Q"), []
    for first in range(0, len(keys), _ROWS_PER_REQUEST):
        some = keys[first : first + _ROWS_PER_REQUEST]
        reply = client.request("peers.table", tunnel=tunnel, public_keys=some)
        rows = array("Q", b64decode(reply["rows"]))
        known = [None, *map(Condition._make, reply["conditions"])]
        conditions += map(known.__getitem__, rows[:: len(_COLUMNS)])
        numbers += rows
        strangers = reply["strangers"]
    return PeerTable(conditions, numbers, strangers)


def keys_last_seen_at(client: DataplaneClient, tunnel: str, text: str) -> list[str]:
    """Of the peers whose endpoints hold the text. Reading every endpoint would take far longer."""
    keys: list[str] = client.request("peers.list", tunnel=tunnel, in_endpoint=text)["public_keys"]
    return keys
