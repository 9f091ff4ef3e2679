"""Gives the health checks their facts, and lists the events."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from penstock.agent.agent import Agent
from penstock.channel.operations import HealthOperations
from penstock.config.model import Document, Peer
from penstock.config.prefixes.destinations import destinations_of
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.health.checks.gateway import of_fault
from penstock.health.facts import Facts
from penstock.health.timeline import Event
from penstock.health.watch import Watch
from penstock.state import StateDirectory
from penstock.telemetry.limit import Limit, find_limit
from penstock.telemetry.rates import Reading, UnrelatedReadingsError, balance_of, rates_between

_READ_SECONDS = 5
_READINGS_JUDGED = 4
_FEWEST_PACKETS_JUDGED = 10  # fewer bring no stage to its limit
_START_SECONDS = 15


class HealthService(HealthOperations):
    def __init__(
        self, agent: Agent, state: StateDirectory, fresh_reading: Callable[[], Reading | None]
    ) -> None:
        """It watches until the agent's jobs are closed."""
        self._agent = agent
        self._fresh_reading = fresh_reading
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)
        self._readings: deque[Reading] = deque(maxlen=_READINGS_JUDGED)
        self._running_since = time.monotonic()
        self._launches = agent.launches
        self._self_signed = None
        with suppress(OSError, ValueError):
            self._self_signed = (state.tls_directory / "certificate.pem").read_text()
        watch = Watch(agent.health, self._gather)
        threading.Thread(target=watch.run, args=(agent.jobs.closed,), name="health").start()

    def events(self, before: int | None, limit: int) -> list[Event]:
        return self._agent.health.events(before, limit)

    def _gather(self) -> Facts | None:
        agent, reading, silence = self._agent, None, None
        try:
            reading = self._read()
        except DataplaneError as error:
            silence = str(error)
        agent.health.report("fault", of_fault(agent.fault or silence))
        # One that came between two readings has yet to find what the last one knew.
        launches, self._launches = self._launches, agent.launches
        if not reading or not reading["revision"] or launches != self._launches:
            self._readings.clear()
            self._running_since = time.monotonic()
            return None
        document = agent.current.configuration.document
        limit = self._limit(reading, document)
        return Facts(
            time=datetime.now(UTC),
            clock=time.monotonic(),
            document=document,
            reading=reading,
            is_starting=time.monotonic() < self._running_since + _START_SECONDS,
            limit=limit,
            unended=agent.health.unended(),
            self_signed=self._self_signed,
            request=self._client.request,
            peer_named=self._peer_named,
            why_ipsec_is_down=agent.subsystems.ike.why_down,
            why_name_is_unresolved=agent.subsystems.dataplane.endpoints.failure_of,
        )

    def _read(self) -> Reading:
        reading = self._fresh_reading()
        if reading and reading["revision"] == self._agent.current.revision:
            return reading
        return self._client.request("telemetry", keep_peaks=True, brief=True)

    def _limit(self, reading: Reading, document: Document) -> Limit | None:
        self._readings.append(reading)
        if len(self._readings) < 2 or not (placement := self._agent.subsystems.dataplane.placement):
            return None
        entered = balance_of(reading).entered - balance_of(self._readings[0]).entered
        if 0 <= entered < _FEWEST_PACKETS_JUDGED:
            return None
        try:
            rates = rates_between(self._readings[0], reading, most_ports=0)
        except UnrelatedReadingsError:  # it was restarted between two readings
            self._readings.clear()
            self._running_since = time.monotonic()
            return None
        has_linux_port = any(port.device.kind == "linux" for port in document.ports)
        return find_limit(rates, placement.mode, has_linux_port=has_linux_port)

    def _peer_named(self, tunnel: str, name: str) -> Peer | None:
        peers = destinations_of(self._agent.current.configuration.document).peers.get(tunnel)
        return next(iter(peers.by_name.of(name)), None) if peers else None
