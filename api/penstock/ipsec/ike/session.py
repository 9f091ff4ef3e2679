"""Requests to charon over vici."""

import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import vici
from vici.exception import (
    CommandException,
    DeserializationException,
    EventUnknownException,
    SessionException,
)

from penstock.config.model import IpsecConnection
from penstock.errors import PenstockError, describe
from penstock.host.sockets import short_address
from penstock.ipsec.ike.connection import Message
from penstock.ipsec.ike.identities import remote_identity
from penstock.ipsec.ike.line import Line
from penstock.ipsec.ike.sas import Child, IkeSa, parse_sas
from penstock.ipsec.ike.trust import certificates_in, trust_in

_WITHOUT_WAITING = {"timeout": -1}
_DELETING_ROUNDS = 3
# What the package, or reading its result, makes of a reply that is not as vici defines it.
_NONSENSE = (
    ValueError,
    LookupError,
    AttributeError,
    TypeError,
    struct.error,
    SessionException,
    DeserializationException,
    EventUnknownException,
)


class CharonUnreachableError(PenstockError):
    """There was no reply, or none that makes sense."""


class CharonRefusedError(PenstockError):
    """It says which setting it refuses, and never a key's value."""


class Session:
    """For one thread."""

    def __init__(self, line: Line) -> None:
        self._vici = vici.Session(line)
        # Tunnels often share these, and charon is slow to read one.
        self._key_ids: dict[str, str] = {}
        self._issuers: set[bytes] = set()

    def probe(self) -> None:
        self._ask("version")

    def connections(self) -> set[str]:
        return self._names("get-conns", "conns")

    def load(self, name: str, connection: Message) -> None:
        """Its SAs stay."""
        self._ask("load-conn", {name: connection})

    def unload(self, name: str) -> None:
        self._ask("unload-conn", {"name": name})

    def load_secret(self, name: str, tunnel: IpsecConnection) -> str:
        """Returns the id under which charon has it."""
        if tunnel.psk:
            # dataplane/strongswan/psks.c says why it is of this type.
            data = tunnel.psk.get_secret_value().encode()
            self._ask("load-shared", {"id": name, "type": "eap", "data": data, "owners": [name]})
            return name
        assert tunnel.certificate and tunnel.private_key and tunnel.remote_ca
        above = trust_in(tunnel.remote_ca, remote_identity(tunnel)).above
        for issuer in (*certificates_in(tunnel.certificate)[1:], *above):
            if issuer not in self._issuers:
                self._ask("load-cert", {"type": "x509", "flag": "none", "data": issuer})
                self._issuers.add(issuer)
        if (key := tunnel.private_key.get_secret_value()) not in self._key_ids:
            self._key_ids[key] = self._ask("load-key", {"type": "any", "data": key})["id"].decode()
        return self._key_ids[key]

    def unload_secrets(self, *, keep: set[str | None]) -> None:
        self._key_ids.clear()
        for kind, listing in (("shared", "get-shared"), ("key", "get-keys")):
            for unused in self._names(listing, "keys") - keep:
                self._ask(f"unload-{kind}", {"id": unused})

    def sas(self, connection: str | None = None) -> list[IkeSa]:
        only = {"ike": connection} if connection else {}
        events = self._vici.streamed_request("list-sas", "list-sa", only)
        return [sa for event in list(events) for sa in parse_sas(event)]

    def sas_by_connection(self) -> dict[str, list[IkeSa]]:
        found: dict[str, list[IkeSa]] = {}
        for sa in self.sas():
            found.setdefault(sa.connection, []).append(sa)
        return found

    def initiate(self, connection: str, child: str) -> None:
        """Over an IKE SA that the connection has, or else a new one."""
        self._try("initiate", {"ike": connection, "child": child})

    def delete(self, sa: IkeSa, *, at_once: bool) -> None:
        """The far end is told in either case; `at_once`, its response is not awaited."""
        self._try("terminate", {"ike-id": sa.uniqueid, "force": "yes" if at_once else "no"})

    def delete_all(self, connection: str) -> None:
        """At once. Under a rekey, the children may pass to a new SA as the old one is deleted."""
        everything = {"ike": connection, "force": "yes"} | _WITHOUT_WAITING
        with suppress(CharonRefusedError):  # there is none left
            for _ in range(_DELETING_ROUNDS):
                self._ask("terminate", everything)

    def rekey(self, child: Child) -> None:
        self._try("rekey", {"child-id": child.uniqueid})

    def _try(self, command: str, message: Message) -> None:
        """An SA may end at any moment, and what became of an initiation is reported."""
        with suppress(CharonRefusedError):
            self._ask(command, message | _WITHOUT_WAITING)

    def _names(self, command: str, field: str) -> set[str]:
        return {name.decode() for name in self._ask(command)[field]}

    def _ask(self, command: str, message: Message | None = None) -> Message:
        try:
            return dict(self._vici.request(command, message))
        except CommandException as error:
            raise CharonRefusedError(f"{str(error).removeprefix('Command failed: ')}.") from None


@contextmanager
def session_at(
    path: Path, timeout: float, meanwhile: Callable[[], None] = lambda: None
) -> Iterator[Session]:
    with line_to(path, timeout, meanwhile) as line:
        yield Session(line)


@contextmanager
def line_to(path: Path, timeout: float, meanwhile: Callable[[], None]) -> Iterator[Line]:
    """It calls `meanwhile` often while it is kept waiting."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
            connection.settimeout(timeout)
            with short_address(path) as address:
                connection.connect(address)
            yield Line(connection, timeout, meanwhile)
    except (OSError, *_NONSENSE) as error:
        cause = describe(error) if isinstance(error, OSError) else f"{type(error).__name__}."
        raise CharonUnreachableError(f"charon did not answer: {cause}") from None
