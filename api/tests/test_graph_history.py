"""What the graphs remember, and through what."""

import itertools
import struct
import threading
import time
from base64 import b64encode
from types import SimpleNamespace

import pytest
from test_sampler import CALM
from test_telemetry import reading

from penstock.config.model import Document
from penstock.dataplane.client import DataplaneError
from penstock.errors import PenstockError
from penstock.state import StateDirectory
from penstock.telemetry import sampler as sampling
from penstock.telemetry import traffic
from penstock.telemetry.journal import Journal
from penstock.telemetry.rates import rates_between
from penstock.telemetry.recorder import Recorder
from penstock.telemetry.traffic import Step, TrafficHistory, fingerprint

KEY, OTHER_KEY = (b64encode(bytes([n]) * 32).decode() for n in (1, 2))


def row(key, serial, rx, tx=0):
    return struct.pack("<QIff", fingerprint(key) if key else 0, serial, rx, tx)


def received(history, *subject):
    return [point.rx_bits // 8 for point in history.of(*subject).points]


def history_of(*steps):
    history = TrafficHistory()
    for number, (serials, rows) in enumerate(steps):
        history.add(Step(number, 1, 0, serials, rows))
    return history


def test_a_key_in_two_tunnels_is_two_peers_and_silence_is_zero():
    serials = {"a": 1, "b": 2}
    history = history_of(
        (serials, row(None, 1, 30) + row(KEY, 2, 5) + row(KEY, 1, 10) + row(OTHER_KEY, 1, 20)),
        (serials, b""),
    )
    assert [received(history, "a", key) for key in (None, KEY, OTHER_KEY)] == [
        [30, 0],
        [10, 0],
        [20, 0],
    ]
    assert received(history, "b", KEY) == [5, 0]


def test_bytes_that_only_look_like_a_row_are_passed_over():
    lookalike = struct.pack("<QIII", 7, 0, 0, 1)
    assert received(history_of(({"a": 1}, lookalike + row(None, 1, 9))), "a") == [9]


@pytest.mark.parametrize(
    ("tunnels", "expected"),
    [
        ([{"a": 1}, {"b": 1}, {"b": 7}], [1, 1, 7]),  # renamed, and then a restart
        ([{"a": 1}, {"a": 7}, {"b": 7}], [1, 7, 7]),
        ([{"a": 1, "b": 2}, {"a": 2, "b": 1}], [1, 1]),  # swapped
        ([{"b": 1}, {"a": 1, "b": 2}], [2]),  # a new one takes the name that was given up
        ([{"b": 1}, {}, {"b": 2}], [2]),
        ([{"b": 1}, {"a": 1}], []),
        ([], []),
    ],
)
def test_history_follows_the_tunnel_and_not_its_name(tunnels, expected):
    steps = [(each, b"".join(row(KEY, n, n) for n in each.values())) for each in tunnels]
    assert received(history_of(*steps), "b", KEY) == expected


def test_all_peers_at_once_lengthen_the_steps_and_keep_the_span():
    history, rows, now = TrafficHistory(), row(KEY, 1, 1) * 66_024, 0
    for _ in range(100):
        now += (seconds := traffic.seconds_to_next_step(rows))
        history.add(Step(now, seconds, 0, {"a": 1}, rows))
    assert sum(step.seconds for step in history.steps()) >= 300
    for _ in range(100):  # each change of the configuration makes a step
        now += 0.2
        history.add(Step(now, 0.2, 0, {"a": 1}, rows))
    assert sum(len(step.rows) for step in history.steps()) <= traffic.MOST_BYTES


class Run:
    """One agent's, on a dataplane whose only peer receives 100 bytes between any two requests."""

    def __init__(self, folder):
        self.is_answering = True
        self.journal = Journal(folder / "memory" / "graphs", folder / "disk" / "graphs")
        self.recorder = Recorder(self.journal, self, lambda: Document(version=1))
        self.points = self.recorder.restore()
        self.since = time.time()

    def request(self, _op, *, edition):
        if not self.is_answering:
            raise DataplaneError("No.")
        rows = b64encode(row(KEY, 1, 100)).decode()
        tunnels = {} if edition == 7 else {"tunnels": {"a": 1}}
        return {**tunnels, "edition": 7, "rows": rows, "milliseconds": 1000}

    def sample(self, count):
        rates = rates_between(reading(0), reading(1))
        for _ in range(count):
            time.sleep(0.002)  # points are told apart by the millisecond
            self.points.append(sampling._point(rates, rates.tunnels["wg0"], self.since))
            tick = sampling.Tick(self.points[-1], rates, rates.tunnels["wg0"])
            self.recorder.record(tick, lambda: self.points)
        return self

    def stop(self):
        self.recorder.close(self.points)

    @property
    def traffic(self):
        return self.recorder.traffic.of("a", KEY).points


def test_a_kill_loses_nothing_and_only_a_clean_stop_writes_to_the_disk(tmp_path):
    first = Run(tmp_path).sample(4)
    assert not (tmp_path / "disk").exists()
    second = Run(tmp_path)
    assert (second.points, second.traffic) == (first.points, first.traffic)
    second.sample(3).stop()
    assert list((tmp_path / "memory").iterdir()) == []
    third = Run(tmp_path)
    assert (third.points, third.traffic) == (second.points, second.traffic)
    # Each run's first reply holds the bytes of the gap before it, and is left out.
    runs = [point.unbroken_since for point in third.traffic]
    assert [runs.count(since) for since in sorted(set(runs))] == [3, 2]


def test_a_missed_collection_is_a_gap(tmp_path):
    run = Run(tmp_path).sample(2)
    run.is_answering = False
    run.sample(1).is_answering = True
    before, after = run.sample(2).traffic
    assert before.unbroken_since != after.unbroken_since


def test_the_file_is_bounded_and_what_is_old_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr("penstock.telemetry.journal._MOST_APPENDED_BYTES", 2000)
    run = Run(tmp_path)
    for _ in range(40):
        run.points.clear()
        run.sample(1)
    assert (tmp_path / "memory/graphs").read_text().count(" point ") < 10
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert (Run(tmp_path).points, Run(tmp_path).traffic) == ([], [])


def test_damage_loses_only_the_lines_that_it_touches(tmp_path, caplog):
    run = Run(tmp_path).sample(5)
    run.stop()
    file = tmp_path / "disk/graphs"
    file.write_bytes(b"\xff\0\n" + file.read_bytes().replace(b'"time":1', b'"time":7', 1)[:-9])
    again = Run(tmp_path)
    assert (again.points, again.traffic) == (run.points[1:], run.traffic[:-1])
    assert caplog.text.count("is damaged") == 1


@pytest.mark.parametrize(("unwritable", "loss"), [("memory", "crash"), ("disk", "reboot")])
def test_either_file_will_do_for_a_clean_stop(tmp_path, caplog, unwritable, loss):
    (tmp_path / unwritable).touch()
    run = Run(tmp_path).sample(3)
    run.stop()
    assert Run(tmp_path).points == run.points
    assert caplog.text.count(f"will not survive a {loss}") == 1


def test_a_file_that_others_can_write_is_not_believed(tmp_path):
    state = StateDirectory(tmp_path)
    state.graphs.touch()
    state.graphs.chmod(0o666)
    with pytest.raises(PenstockError, match=r"Another user can change .*graphs"):
        state.require_guarded()


def test_a_gateway_without_packets_has_its_points_and_its_breaks(monkeypatch):
    monkeypatch.setattr(sampling, "_QUIET_SECONDS", 0.001)
    monkeypatch.setattr(sampling, "_now", itertools.count(1).__next__)
    seconds, stop = [0, 1, 2, 3, 4, 20, 21, 22, 23], threading.Event()

    def request(_op, **_):
        if len(seconds) == 1:
            stop.set()
        still = reading(1) | {"pulses": [{"thread": 7}]}
        return still | {"cycles": seconds.pop(0) * still["cycles_per_second"]}

    sampler = sampling.Sampler(SimpleNamespace(request=request), lambda _: CALM)
    sampler.run(stop)
    assert [(p.time, p.unbroken_since, p.sealed_bits) for p in sampler.history()] == [
        (at, 1 if at < 5 else 5, 0) for at in range(1, 9)
    ]


def test_the_sampler_marks_every_break_however_short(monkeypatch):
    monkeypatch.setattr(sampling, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(sampling, "_QUIET_SECONDS", 0.01)
    spans, stop = [0, 1, 2, None, 3, 4, 5, 0, 1, 2, 3, 20, 21], threading.Event()

    def request(_op, **_):
        if len(spans) == 1:
            stop.set()
        if (span := spans.pop(0)) is None:
            raise DataplaneError("It is restarting.")
        return reading(span)

    sampler = sampling.Sampler(SimpleNamespace(request=request), lambda _: CALM)
    sampler.run(stop)
    runs = [point.unbroken_since for point in sampler.history()]
    assert [runs.count(since) for since in sorted(set(runs))] == [2, 2, 2, 2]
