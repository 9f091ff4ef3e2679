"""Ping, from one of the gateway's own addresses."""

import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_interface
from queue import Empty, SimpleQueue
from typing import Annotated, Literal, NoReturn

from pydantic import Field

from penstock.config.blocks import host_block, length_of
from penstock.config.model import Document, PortZone
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.topology import interfaces_of, is_link_scoped
from penstock.config.values import IPAddress
from penstock.diagnostics.echo import send_echoes
from penstock.diagnostics.path import find_path
from penstock.diagnostics.ping_failures import LiveState, Reason, explain
from penstock.views import View

DEFAULT_COUNT, MOST_COUNT = 4, 10
_LOOK_UP_SECONDS = 5

Count = Annotated[int, Field(ge=1, le=MOST_COUNT)]


class PingSource(View):
    address: str
    interface: str
    kind: Literal["port", "tunnel"]
    zone: PortZone


class PingResult(View):
    sent: int
    received: int
    times_ms: list[float | None] = Field(description="For each request; null if it was lost.")
    detail: str | None = Field(description="Why one was lost, as far as the gateway knows.")
    reason: Reason | None = Field(description="The same, for a program.")
    address: str = Field(description="The one that was pinged.")
    source: str | None = Field(description="Null if nothing could be sent.")
    path: str | None = Field(description="The port or tunnel, and the router or peer, in words.")


def sources_of(document: Document, leases: Mapping[str, str]) -> list[PingSource]:
    """`leases` has the addresses from DHCP, by port."""
    sources = []
    for interface in interfaces_of(document):
        leased = [ip_interface(leases[interface.name])] if interface.name in leases else []
        sources += [
            PingSource(
                address=str(address.ip),
                interface=interface.name,
                kind="tunnel" if interface.is_tunnel else "port",
                zone=interface.zone,
            )
            for address in dict.fromkeys([*leased, *interface.routable_addresses])
        ]
    return sources


def ping(
    target: IPAddress | str,
    source: IPAddress | None,
    interface: str | None,
    count: int,
    document: Document,
    leases: Mapping[str, str],
    live: LiveState,
) -> PingResult:
    own = source and _own_address(source, sources_of(document, leases))
    if interface and interface not in (known.name for known in interfaces_of(document)):
        _refuse("interface", f"there is no port or tunnel {quote(interface)}")
    address = _look_up(target, source) if isinstance(target, str) else target
    if source and source.version != address.version:
        _refuse("source", f"must be an IPv{address.version} address, as {address} is")
    if is_link_scoped(address) and not interface:
        if not own:
            _refuse("interface", "is needed for a link-local address, or else a source")
        interface = own.interface
    if any(port.name == interface and port.zone == "both" for port in document.ports):
        _refuse_cleartext_for_a_tunnel(document, address)

    echoes = send_echoes(address, source, interface, count)
    path = find_path(document, address, source, interface)
    received, failure = count - echoes.times_ms.count(None), None
    if received < count:
        origin = interface or "the gateway"
        if own:
            origin = f"the {'inside' if own.zone == 'both' else own.zone} zone, where {source} is"
        failure = explain(address, origin, path, echoes, live)
    return PingResult(
        sent=count,
        received=received,
        times_ms=echoes.times_ms,
        detail=failure.detail if failure else None,
        reason=failure.reason if failure else None,
        address=str(address),
        source=str(echoes.source) if echoes.source else None,
        path=str(path) if path else None,
    )


def _refuse(field: str, cause: str) -> NoReturn:
    raise ConfigError([Problem((field,), cause)])


def _refuse_cleartext_for_a_tunnel(document: Document, address: IPAddress) -> None:
    """Tied to a port, Linux passes over the tunnel's route. A default one is no more than that."""
    inside = destinations_of(document).tables["inside"]
    block = next(inside.holders(host_block(address)), None)
    if block and length_of(block) and (claim := inside[block][0]).is_tunnel:
        cause = f"{address} belongs to tunnel '{claim.interface}', and would leave as cleartext"
        _refuse("interface", f"{cause}: give the port's address as the source instead")


def _own_address(source: IPAddress, sources: list[PingSource]) -> PingSource:
    own = next((known for known in sources if known.address == str(source)), None)
    return own or _refuse("source", f"no port or tunnel has the address {source}")


def _look_up(name: str, source: IPAddress | None) -> IPAddress:
    """On a thread of its own, since a look-up cannot be interrupted."""
    answers: SimpleQueue[list[IPAddress] | int | None] = SimpleQueue()

    def ask() -> None:
        try:
            found = socket.getaddrinfo(name, None, type=socket.SOCK_DGRAM)
            answers.put([ip_address(entry[-1][0]) for entry in found])
        except OSError as error:
            answers.put(error.errno)

    threading.Thread(target=ask, name="resolver", daemon=True).start()
    answer: list[IPAddress] | int | None = socket.EAI_AGAIN
    with suppress(Empty):
        answer = answers.get(timeout=_LOOK_UP_SECONDS)
    if isinstance(answer, list):
        for address in answer:
            is_host = not (address.is_unspecified or address.is_multicast)
            if is_host and (not source or source.version == address.version):
                return address
        cause = f"it has no IPv{source.version} address" if source else "it has no host's address"
    else:
        cause = "no DNS server answered" if answer == socket.EAI_AGAIN else "there is no such name"
    _refuse("address", f"the name {quote(name)} does not resolve: {cause}")
