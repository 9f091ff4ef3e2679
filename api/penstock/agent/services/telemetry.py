"""The load, the traffic and the drops, now and in the last minutes."""

import threading
from contextlib import suppress
from pathlib import Path

from penstock.agent.agent import Agent
from penstock.channel.operations import TelemetryOperations
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneUnreachableError
from penstock.errors import NotFoundError, UnavailableError
from penstock.state import StateDirectory
from penstock.telemetry.drops import DropReport, report_drops
from penstock.telemetry.journal import Journal
from penstock.telemetry.rates import Rates
from penstock.telemetry.recorder import Recorder
from penstock.telemetry.sampler import Point, Sample, Sampler, Tick
from penstock.telemetry.traffic import Traffic
from penstock.telemetry.verdict import Verdict, judge

_IN_MEMORY = Path("/run")
_READ_SECONDS = 5


class TelemetryService(TelemetryOperations):
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        """It samples until the agent's jobs are closed."""
        self._reader = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)
        self._agent = agent
        client = DataplaneClient(state.path, timeout=_READ_SECONDS)
        journal = Journal(_IN_MEMORY / f"penstock-graphs-{state.identity}", state.graphs)
        self._recorder = Recorder(journal, client, lambda: agent.current.configuration.document)
        self._sampler = Sampler(client, self._judge, self._recorder.restore(), self._record)
        self.fresh_reading = self._sampler.fresh_reading
        self.driver_meter = self._recorder.driver_meter
        threading.Thread(target=self._sample, name="sampler").start()
        agent.jobs.at_close.append(self._sampler.hurry)

    def rates(self) -> Rates:
        return self._sampler.next_rates()

    def next_sample(self, *, outwait_slowness: bool) -> Sample:
        return self._sampler.next_sample(outwait_slowness=outwait_slowness)

    def history(self) -> list[Point]:
        return self._sampler.history()

    def traffic(self, tunnel: str, peer: str | None) -> Traffic:
        document = self._agent.current.configuration.document
        peers = {each.name: each.peers for each in document.wireguard}.get(tunnel)
        if peers is None and not any(each.name == tunnel for each in document.ipsec):
            raise NotFoundError(f"There is no tunnel '{tunnel}'.")
        if self._recorder.is_behind and not self._agent.current.fault:
            with suppress(UnavailableError):
                self._sampler.next_sample(outwait_slowness=False)
        if peer is None:
            return self._recorder.traffic.of(tunnel)
        if not (key := next((each.public_key for each in peers or () if each.name == peer), None)):
            raise NotFoundError(f"There is no peer '{peer}' in '{tunnel}'.")
        return self._recorder.traffic.of(tunnel, key)

    def drops(self) -> list[DropReport]:
        document = self._agent.current.configuration.document
        try:
            return report_drops(self._reader.request, document, self._sampler.history())
        except DataplaneUnreachableError:
            raise UnavailableError("The dataplane is not answering; the status says why.") from None

    def _sample(self) -> None:
        self._sampler.run(self._agent.jobs.closed)
        self._recorder.close(self._sampler.history())

    def _record(self, tick: Tick) -> None:
        self._recorder.record(tick, self._sampler.history)

    def _judge(self, rates: Rates) -> Verdict:
        placement, document = (
            self._agent.subsystems.dataplane.placement,
            self._agent.current.configuration.document,
        )
        has_linux_port = any(port.device.kind == "linux" for port in document.ports)
        return judge(
            rates,
            placement.mode if placement else "single",
            has_linux_port=has_linux_port,
            health=self._agent.health.items,
        )
