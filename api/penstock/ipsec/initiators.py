"""Where the far ends of tunnels with no `remote` last initiated from.

A new charon responds to each such address by its own tunnel's settings from the first attempt.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from penstock.config.values import IPAddress
from penstock.errors import PenstockError, describe
from penstock.revisions.renames import Renames, renamed_keys
from penstock.state import write_private

_ADDRESSES = TypeAdapter(dict[str, IPAddress])

log = logging.getLogger(__name__)


class Initiators:
    """By the tunnels' names. An address is only a hint: it admits nobody."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._addresses: dict[str, IPAddress] = {}
        with suppress(OSError, ValidationError):
            self._addresses = _ADDRESSES.validate_json(path.read_bytes())

    def address_of(self, name: str) -> IPAddress | None:
        return self._addresses.get(name)

    def note(self, seen: dict[str, str]) -> None:
        """An address hints at one tunnel, the latest."""
        with suppress(ValidationError):
            by_address = {address: name for name, address in self._addresses.items()}
            by_address = {address: n for address, n in by_address.items() if n not in seen}
            by_address |= {a: name for name, a in _ADDRESSES.validate_python(seen).items()}
            self._store({name: address for address, name in by_address.items()})

    def rename(self, renames: Renames) -> None:
        self._store(renamed_keys(self._addresses, renames))

    def keep_only(self, names: Collection[str]) -> None:
        self._store({name: address for name, address in self._addresses.items() if name in names})

    def _store(self, addresses: dict[str, IPAddress]) -> None:
        if addresses == self._addresses:
            return
        self._addresses = addresses
        try:
            write_private(self._path, _ADDRESSES.dump_json(addresses).decode())
        except (PenstockError, OSError) as error:
            log.warning("%s A restart will forget where IPsec far ends are.", describe(error))
