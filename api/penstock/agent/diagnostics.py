"""What the api may ask in order to find a fault. Each public method is an operation."""

import base64
import logging
import threading
from collections.abc import Collection

from penstock.agent.agent import Agent
from penstock.agent.dataplane import READERS, DataplaneClient
from penstock.agent.diagnostics_capture import (
    Packets,
    Seconds,
    SnapLength,
    as_pcapng,
    capture_frames,
)
from penstock.agent.diagnostics_log import LogEntry, RecentLog, follow_dataplane, newest_first
from penstock.agent.diagnostics_ping import Count, PingResult, ping
from penstock.agent.record import read_record
from penstock.agent.state import StateDirectory
from penstock.appliance.journal import logs_for_bundle
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.topology import interfaces_of
from penstock.config.values import Address
from penstock.errors import PenstockError
from penstock.host import sysctl
from penstock.host.commands import PROTOCOL, ip_json
from penstock.host.rules import Slot
from penstock.revisions.vault import Json

_READ_SECONDS = 5
_MOST_PINGS = 4  # each holds a thread here and in the api


class Diagnostics:
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        """It keeps what is logged from now on."""
        self._agent = agent
        self._state = state
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)
        self._pings = threading.Semaphore(_MOST_PINGS)
        self._capturing = threading.Lock()
        self._own_log = RecentLog("agent")
        self._dataplane_log = follow_dataplane(state.control_socket)
        logging.getLogger("penstock").addHandler(self._own_log)

    def ping(self, address: Address, interface: str | None, count: Count) -> PingResult:
        document = self._agent.current.configuration.document
        if interface is not None:
            names = [interface.name for interface in interfaces_of(document)]
            _require_among(names, interface, "interface", "port or tunnel")
        if address.version == 6 and address.is_link_local and not interface:
            raise ConfigError([Problem(("interface",), "is needed for a link-local address")])
        if not self._pings.acquire(blocking=False):
            raise PenstockError(f"{_MOST_PINGS} pings are running; try again in a few seconds.")
        try:
            return ping(address, interface, count)
        finally:
            self._pings.release()

    def capture(
        self, port: str, seconds: Seconds, packets: Packets, snap_length: SnapLength
    ) -> Json:
        """The number of `packets`, and the `file` in Base64."""
        ports = self._agent.current.configuration.document.ports
        _require_among([known.name for known in ports], port, "port", "port")
        if not self._capturing.acquire(blocking=False):
            raise PenstockError("Another capture is running; try again when it has ended.")
        try:
            frames = capture_frames(
                self._client,
                self._agent.jobs.closed,
                port=port,
                seconds=seconds,
                packets=packets,
                snap_length=snap_length,
            )
            file = as_pcapng(frames, port, snap_length)
        finally:
            self._capturing.release()
        return {"packets": len(frames), "file": base64.b64encode(file).decode()}

    def log_entries(self) -> list[LogEntry]:
        return newest_first(self._own_log.entries() + self._dataplane_log.entries())

    def system_logs(self) -> dict[str, str]:
        """By file name. Any other host's logs are its owner's, and not Penstock's to hand out."""
        return logs_for_bundle() if self._agent.appliance else {}

    def raw_telemetry(self) -> Json:
        return self._client.request("telemetry", keep_peaks=True)

    def linux_routing(self) -> Json:
        """Penstock's rules and this gateway's tables, and nothing of the host's own."""
        record = read_record(self._state.dataplane_record)
        tables = {str(table) for table in Slot(record.slot).table_ids} if record else set()
        found = {}
        for family in sysctl.families():
            routes = ip_json("-N", f"-{family}", "route", "show", "table", "all")
            rules = ip_json("-N", "-details", f"-{family}", "rule", "show")
            found[f"ipv{family}"] = {
                "rules": [rule for rule in rules if rule.get("protocol") == str(PROTOCOL)],
                "routes": [route for route in routes if route.get("table") in tables],
            }
        return found


def _require_among(names: Collection[str], name: str, field: str, kind: str) -> None:
    if name not in names:
        raise ConfigError([Problem((field,), f"there is no {kind} {quote(name)}")])
