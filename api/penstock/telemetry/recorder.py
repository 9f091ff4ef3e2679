"""Keeps what each sample shows: for the graphs, and for the estimate of capacity."""

import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from penstock.config.model import Document
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.sizing.drivers import DriverMeter, Interval
from penstock.telemetry.driver_cost import interval_of
from penstock.telemetry.journal import Journal, Record
from penstock.telemetry.sampler import Point, Tick
from penstock.telemetry.span import HISTORY_SECONDS
from penstock.telemetry.traffic import Serials, Step, TrafficHistory, seconds_to_next_step


def _step_records(steps: Iterable[Step], serials: Serials | None = None) -> Iterator[Record]:
    """`serials` are those that the journal has last been given."""
    for step in steps:
        if step.serials is not serials:
            serials = step.serials
            yield "tunnels", json.dumps(serials)
        rows = b64encode(step.rows).decode()
        yield "step", json.dumps([step.time, step.seconds, step.unbroken_since, rows])


class Recorder:
    """`traffic` and `driver_meter` are for any thread, and the rest for the sampler's."""

    def __init__(
        self, journal: Journal, client: DataplaneClient, document: Callable[[], Document]
    ) -> None:
        self.traffic = TrafficHistory()
        self.driver_meter = DriverMeter()
        self._journal = journal
        self._client = client
        self._document = document
        self._serials: Serials = {}
        self._edition: int | None = None  # of the serials
        self._collect_at = 0.0
        self._collected_under: Document | None = None
        self._collected_in: float | None = None  # the samples' `unbroken_since` at that time
        self._unbroken_since = 0.0

    @property
    def is_behind(self) -> bool:
        """Then `traffic` may know a tunnel by an earlier name. Any thread may ask."""
        return self._document() is not self._collected_under

    def restore(self) -> list[Point]:
        """Takes up what an earlier run left, and returns the sampler's part of that."""
        points: list[Point] = []
        serials: Serials = {}
        oldest = time.time() - HISTORY_SECONDS
        for kind, text in self._journal.read():
            with suppress(ValueError, TypeError):  # another release's
                if kind == "point" and (point := Point.model_validate_json(text)).time > oldest:
                    while points and points[-1].time >= point.time:
                        points.pop()  # the clock was set back
                    points.append(point)
                elif kind == "tunnels":
                    serials = dict(json.loads(text))
                elif kind == "step":
                    end, seconds, since, rows = json.loads(text)
                    if end > oldest:
                        self.traffic.add(Step(end, seconds, since, serials, b64decode(rows)))
                elif kind == "drivers":
                    self.driver_meter.add(Interval.model_validate_json(text))
        return points

    def record(self, tick: Tick, history: Callable[[], Sequence[Point]]) -> None:
        document, serials = self._document(), self._serials
        records = [("point", tick.point.model_dump_json())]
        if interval := interval_of(tick.rates, tick.tunnels, tick.point.time, document):
            self.driver_meter.add(interval)
            records.append(("drivers", interval.model_dump_json()))
        if step := self._collect_if_due(tick, document):
            self.traffic.add(step)
            records += _step_records([step], serials)
        if self._journal.needs_rewriting:
            self._journal.rewrite(self._records(history()))
        else:
            self._journal.append(records)

    def close(self, history: Sequence[Point]) -> None:
        self._journal.close(self._records(history))

    def _collect_if_due(self, tick: Tick, document: Document) -> Step | None:
        point = tick.point
        is_unbroken = point.unbroken_since == self._collected_in
        # After a change at once, so that a tunnel has its history under its new name.
        is_due = time.monotonic() >= self._collect_at or document is not self._collected_under
        if is_unbroken and not (is_due or tick.is_quiet):
            return None
        try:
            reply = self._client.request(
                "traffic.collect", edition=self._edition if is_unbroken else None
            )
        except DataplaneError:
            self._collected_in = None
            return None
        rows = b64decode(reply["rows"]) if is_unbroken else b""
        self._collect_at = time.monotonic() + seconds_to_next_step(rows)
        self._collected_in, self._collected_under = point.unbroken_since, document
        if not is_unbroken:
            self._edition, self._unbroken_since = None, point.time
            return None  # these bytes came at some time during the gap
        self._edition = reply["edition"]
        if "tunnels" in reply and reply["tunnels"] != self._serials:
            self._serials = reply["tunnels"]
        seconds = max(reply["milliseconds"], 1) / 1000
        return Step(point.time, seconds, self._unbroken_since, self._serials, rows)

    def _records(self, history: Sequence[Point]) -> Iterator[Record]:
        yield from (("point", point.model_dump_json()) for point in history)
        yield from _step_records(self.traffic.steps())
        yield from (("drivers", each.model_dump_json()) for each in self.driver_meter.intervals())
