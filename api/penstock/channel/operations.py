"""All that the api may ask of the agent.

Routes call these methods, and `agent/services/` implements them. The agent takes no other call,
and validates each argument by its annotation here. No argument names a file. `Json` is a part of
the document as it is shown, with references for secrets, or another program's own output.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, get_type_hints

from pydantic import Base64Bytes, Field

from penstock.appliance.views import MAX_BUNDLE_BYTES, ApplianceState
from penstock.channel.messages import (
    Counters,
    Edited,
    KeyedCertificate,
    Number,
    PageSize,
    Part,
    PeerSelection,
    RouteSelection,
    Terms,
    Upload,
)
from penstock.config.model import MAX_TUNNELS, Port
from penstock.config.values import Address, Host
from penstock.dataplane.peer_list import Order
from penstock.diagnostics.capture import Captured, CaptureProgress, Packets, Seconds, SnapLength
from penstock.diagnostics.log import LogEntry
from penstock.diagnostics.ping import Count, PingResult, PingSource
from penstock.hardware.inventory import Inventory
from penstock.health.timeline import Event
from penstock.revisions.edits import Edit
from penstock.revisions.vault import Json
from penstock.sizing.modes import ModePlan
from penstock.sizing.views import Forecast, Size
from penstock.telemetry.drops import DropReport
from penstock.telemetry.rates import Rates
from penstock.telemetry.sampler import Point, Sample
from penstock.telemetry.traffic import Traffic
from penstock.views.changes import Outcome, Revision, RevisionEntry
from penstock.views.status import IpsecState, Neighbour, SpareDevice, Status, TunnelState
from penstock.wgquick.branches import MAX_OFFERED, BranchNetworks


class ApplianceOperations(Protocol):
    def state(self) -> ApplianceState: ...
    def shut_down(self, how: Literal["reboot", "poweroff"]) -> None: ...
    def begin_upload(self, size: Annotated[int, Field(ge=0, le=MAX_BUNDLE_BYTES)]) -> str: ...
    def add_to_upload(self, upload: Upload, piece: Base64Bytes) -> None:
        """The caller encodes the piece."""

    def abandon_upload(self, upload: Upload) -> None: ...
    def install_upload(self, upload: Upload) -> None: ...
    def try_other_slot(self) -> None: ...
    def stay_in_slot(self) -> None: ...


class CapacityOperations(Protocol):
    def capacity(self, size: Size) -> Forecast: ...
    def mode_plans(self) -> list[ModePlan]: ...


class DiagnosticsOperations(Protocol):
    def ping_sources(self) -> list[PingSource]: ...
    def ping(
        self, address: Host, source: Address | None, interface: str | None, count: Count
    ) -> PingResult: ...
    def capture(
        self,
        ticket: str,
        port: str | None,
        interfaces: list[str],
        filter_text: str,
        seconds: Seconds,
        packets: Packets,
        snap_length: SnapLength,
    ) -> Captured:
        """The caller chooses a `ticket` to stop it by."""

    def capture_progress(self) -> CaptureProgress | None: ...
    def stop_capture(self, ticket: str | None) -> bool:
        """Without a ticket, whichever is running. Returns whether there was one."""

    def log_entries(self) -> list[LogEntry]: ...
    def system_logs(self) -> dict[str, str]:
        """By file name."""

    def raw_telemetry(self) -> Json: ...


class DocumentOperations(Protocol):
    """A path goes through fields, and through lists by name."""

    def read(self, path: list[str]) -> Part: ...
    def entry(self, path: list[str]) -> Json:
        """A group of fields, without live state, and a tunnel without its peers."""

    def entries(self, section: Literal["bonds", "ipsec", "ports", "routes"]) -> list[Json]: ...
    def ports(self) -> list[Port]: ...
    def edit(self, edit: Edit, terms: Terms) -> Edited: ...


class HardwareOperations(Protocol):
    def inventory(self) -> Inventory: ...
    def devices(self) -> list[SpareDevice]:
        """All that could take a new port: free ones, bonds, and those in use."""


class HealthOperations(Protocol):
    def events(self, before: Number | None, limit: PageSize) -> list[Event]: ...


class IpsecOperations(Protocol):
    def states(
        self, names: Annotated[list[str], Field(max_length=MAX_TUNNELS)]
    ) -> list[IpsecState]:
        """In their order. One that a change has just removed is shown as not running."""

    def restart(self, name: str) -> None: ...


class MetricsOperations(Protocol):
    def counters(self) -> Counters: ...


class NetworkOperations(Protocol):
    def neighbours(self) -> list[Neighbour]: ...
    def routes(self, search: str, start: Number, limit: PageSize) -> RouteSelection:
        """The static ones, each with its zone and the way that it leaves by."""

    def linux_routing(self) -> Json:
        """Penstock's rules and this gateway's tables, and nothing of the host's own."""


class RevisionOperations(Protocol):
    def entries(self, before: Number | None, limit: PageSize) -> list[RevisionEntry]: ...
    def revision(self, number: Number) -> Revision: ...
    def document(self, number: Number) -> Json: ...
    def roll_back(self, number: Number, terms: Terms) -> Outcome: ...
    def confirm(self, number: Number | None, terms: Terms) -> None: ...
    def cancel(self, number: Number | None, terms: Terms) -> None: ...


class SecretOperations(Protocol):
    """The only ones that give stored secrets out."""

    def document(self) -> Json: ...
    def preshared_key(self, tunnel: str, peer: str) -> str | None: ...
    def ipsec_tunnel(self, name: str) -> Json:
        """With its pre-shared key, and without its private key."""

    def certificate(self, unless: str | None, wait: bool) -> KeyedCertificate | None:
        """The one uploaded for HTTPS. May wait a while for another than `unless`."""


class StatusOperations(Protocol):
    def is_healthy(self) -> bool: ...
    def read(self) -> Status: ...


class TelemetryOperations(Protocol):
    def rates(self) -> Rates: ...
    def next_sample(self, *, outwait_slowness: bool) -> Sample: ...
    def history(self) -> list[Point]: ...
    def traffic(self, tunnel: str, peer: str | None) -> Traffic: ...
    def drops(self) -> list[DropReport]: ...


class WireguardOperations(Protocol):
    def tunnels(self) -> list[Json]:
        """Each with its `state`, and without its peers."""

    def state(self, tunnel: str) -> TunnelState: ...
    def peers(
        self,
        tunnel: str,
        search: str,
        order: Order | None,
        start: Number,
        after: str | None,
        limit: PageSize,
    ) -> PeerSelection:
        """A page begins after the peer named `after` or, if that has gone, at its old place."""

    def free_addresses(self, tunnel: str) -> list[str]: ...


class BranchOperations(Protocol):
    def branch_networks(
        self, tunnel: str, peer: str, search: str, limit: Annotated[int, Field(le=MAX_OFFERED)]
    ) -> BranchNetworks: ...
    def merged_branch_networks(self, tunnel: str, peer: str) -> list[str]: ...


@dataclass(frozen=True)
class Operations:
    """In the agent, these are the services. In the api, they stand in for them."""

    appliance: ApplianceOperations
    branches: BranchOperations
    capacity: CapacityOperations
    diagnostics: DiagnosticsOperations
    document: DocumentOperations
    hardware: HardwareOperations
    health: HealthOperations
    ipsec: IpsecOperations
    metrics: MetricsOperations
    network: NetworkOperations
    revisions: RevisionOperations
    secrets: SecretOperations
    status: StatusOperations
    telemetry: TelemetryOperations
    wireguard: WireguardOperations


def declarations() -> Iterator[tuple[str, str, inspect.Signature]]:
    """Each operation's service, name and signature, without `self`."""
    for service, protocol in get_type_hints(Operations).items():
        methods: dict[str, Callable[..., object]] = vars(protocol)
        for name, method in methods.items():
            if not name.startswith("_"):
                signature = inspect.signature(method)
                parameters = list(signature.parameters.values())[1:]
                yield service, name, signature.replace(parameters=parameters)
