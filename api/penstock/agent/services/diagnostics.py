"""Ping, capture and the logs."""

import threading
from pathlib import Path

from penstock.agent.agent import Agent
from penstock.appliance.journal import logs_for_bundle
from penstock.channel.operations import DiagnosticsOperations, IpsecOperations
from penstock.config.model import IpsecConnection, Peer, Port, Tunnel
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.topology import interfaces_of
from penstock.config.values import Address, Host
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.dataplane.peer_state import read_states
from penstock.diagnostics.capture import (
    Capture,
    Captured,
    CaptureProgress,
    CaptureSettings,
    Packets,
    Seconds,
    SnapLength,
)
from penstock.diagnostics.filters import Kind, compile_filter, refuse_vlan_terms
from penstock.diagnostics.log import LogEntry, RecentLog, newest_first
from penstock.diagnostics.ping import Count, PingResult, PingSource, ping, sources_of
from penstock.errors import PenstockError
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.supervision.process import find_penstockd
from penstock.views.status import IpsecState, PeerState

_READ_SECONDS = 5
_MOST_PINGS = 4  # each holds a thread here and in the api


class _LiveState:
    """What a ping's failure is explained from."""

    def __init__(self, agent: Agent, client: DataplaneClient, ipsec: IpsecOperations) -> None:
        self._agent, self._client, self._ipsec = agent, client, ipsec

    def fault(self) -> str | None:
        try:
            self._client.request("status")
        except DataplaneError:
            return self._agent.current.fault or "The dataplane does not answer."
        return self._agent.current.fault

    def has_link(self, port: Port) -> bool:
        ports = self._client.request("status")["ports"]
        return any(live["name"] == port.name and live["link_up"] for live in ports)

    def of_peer(self, tunnel: Tunnel, peer: Peer) -> PeerState:
        return read_states(
            self._client, self._agent.subsystems.dataplane.endpoints, tunnel, [peer]
        )[0]

    def of_ipsec(self, tunnel: IpsecConnection) -> IpsecState:
        return self._ipsec.states([tunnel.name])[0]


class DiagnosticsService(DiagnosticsOperations):
    def __init__(
        self, agent: Agent, state: StateDirectory, ipsec: IpsecOperations, logs: list[RecentLog]
    ) -> None:
        self._agent = agent
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)
        self._live = _LiveState(agent, self._client, ipsec)
        self._pings = threading.Semaphore(_MOST_PINGS)
        self._capturing = threading.Lock()
        self._running: tuple[str, Capture] | None = None  # with its ticket
        self._logs = logs

    def ping_sources(self) -> list[PingSource]:
        document = self._agent.current.configuration.document
        return sources_of(document, self._agent.subsystems.leases.addresses)

    def ping(
        self, address: Host, source: Address | None, interface: str | None, count: Count
    ) -> PingResult:
        document = self._agent.current.configuration.document
        leases = self._agent.subsystems.leases.addresses
        if not self._pings.acquire(blocking=False):
            raise PenstockError(f"{_MOST_PINGS} pings are running; try again in a few seconds.")
        try:
            return ping(address, source, interface, count, document, leases, self._live)
        finally:
            self._pings.release()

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
        kinds = self._kinds_of([port], "port") if port else self._kinds_of(interfaces, "interfaces")
        ports = [p for p in self._agent.current.configuration.document.ports if p.name in kinds]
        if ports and all(port.vlan for port in ports):
            refuse_vlan_terms(filter_text)
        if not self._capturing.acquire(blocking=False):
            raise PenstockError("Another capture is running; stop it, or wait until it has ended.")
        try:
            programs = {}
            if filter_text:
                compiler = Path(find_penstockd()).with_name("penstock-filter")
                programs = compile_filter(compiler, filter_text, set(kinds.values()))
            devices = {port.name: str(port.device) for port in ports}
            settings = CaptureSettings(
                kinds, devices, filter_text, programs, seconds, packets, snap_length
            )
            self._running = ticket, (capture := Capture(settings))
            return capture.run(self._client.request, self._agent.jobs.closed)
        finally:
            self._running = None
            self._capturing.release()

    def capture_progress(self) -> CaptureProgress | None:
        return running[1].progress() if (running := self._running) else None

    def stop_capture(self, ticket: str | None) -> bool:
        if (running := self._running) and ticket in (None, running[0]):
            running[1].stop()
            return True
        return False

    def log_entries(self) -> list[LogEntry]:
        return newest_first(entry for log in self._logs for entry in log.entries())

    def system_logs(self) -> dict[str, str]:
        """Any other host's logs are its owner's, and not Penstock's to hand out."""
        return logs_for_bundle() if self._agent.appliance else {}

    def raw_telemetry(self) -> Json:
        return self._client.request("telemetry", keep_peaks=True)

    def _kinds_of(self, names: list[str], field: str) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {
            interface.name: "tunnel" if interface.is_tunnel else "port"
            for interface in interfaces_of(self._agent.current.configuration.document)
        }
        for name in names:
            if name not in kinds:
                raise ConfigError([Problem((field,), f"there is no port or tunnel {quote(name)}")])
        return {name: kinds[name] for name in names}
