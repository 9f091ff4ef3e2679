"""What a caller gets from a dataplane that is well, slow or gone."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from test_telemetry import reading

from lab.wait import wait_for
from penstock.dataplane.client import DataplaneClient
from penstock.errors import UnavailableError
from penstock.host.sockets import listen_at
from penstock.state import StateDirectory
from penstock.telemetry import sampler as sampling
from penstock.telemetry.verdict import Verdict

CALM = Verdict(level="calm", stage=None, sentence="All is well.")
FOREVER = 1_000  # past pytest's limit, so waiting it out fails


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(sampling, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(sampling, "_QUIET_SECONDS", FOREVER**3)
    monkeypatch.setattr(sampling, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(sampling, "_SLOW_SECONDS", FOREVER)


@contextmanager
def sampler_of(before_each_answer):
    spans, stop = itertools.count(), threading.Event()

    def request(_op, *, brief):
        before_each_answer()
        whole = reading(next(spans))
        return whole | {"tunnels": []} if brief else whole

    sampler = sampling.Sampler(SimpleNamespace(request=request), lambda _rates: CALM)
    thread = threading.Thread(target=sampler.run, args=(stop,))
    thread.start()
    try:
        yield sampler
    finally:
        stop.set()
        sampler.hurry()
        thread.join()


@pytest.fixture
def ask_absent(tmp_path):
    return lambda: DataplaneClient(tmp_path, timeout=0.02).request("telemetry")


@pytest.fixture
def ask_silent(tmp_path, ask_absent):
    path = StateDirectory(tmp_path).control_socket
    path.parent.mkdir()
    with listen_at(path, 0o600):
        yield ask_absent


@pytest.mark.parametrize("seconds", [0, 0.3])
def test_a_dataplane_that_answers_gives_a_new_sample_each_time(seconds):
    with sampler_of(lambda: time.sleep(seconds)) as sampler:
        first, second = sampler.next_sample(), sampler.next_sample()
    assert first is not second
    assert second.rates.seconds == 0.5


def test_a_quiet_gateway_is_left_alone_until_somebody_asks_and_then_shows_its_tunnels():
    with sampler_of(lambda: None) as sampler:
        wait_for(sampler.history, "a first point")
        time.sleep(0.1)
        (point,) = sampler.history()
        assert (point.opened_bits, point.sealed_bits) == (8000, 1600)
        assert sampler.next_sample().rates.tunnels["wg0"].rx_bits_per_second == 8000


def test_a_busy_gateway_is_sampled_often_although_nobody_asks(monkeypatch):
    monkeypatch.setattr(sampling, "_QUIET_PACKETS_PER_SECOND", 10)
    with sampler_of(lambda: None) as sampler:
        wait_for(lambda: len(sampler.history()) > 3, "more points")


def test_a_dataplane_that_is_back_within_the_patience_is_not_missed(monkeypatch, ask_absent):
    monkeypatch.setattr(sampling, "_PATIENCE_SECONDS", FOREVER)
    tries = itertools.count()
    with sampler_of(lambda: next(tries) < 10 and ask_absent()) as sampler:
        assert sampler.next_sample().verdict == CALM


def test_a_dataplane_that_is_gone_is_said_to_be(ask_absent):
    with sampler_of(ask_absent) as sampler, pytest.raises(UnavailableError, match="not running"):
        sampler.next_sample()


def test_a_dataplane_that_lets_readings_time_out_is_called_late(monkeypatch, ask_silent):
    monkeypatch.setattr(sampling, "_SLOW_SECONDS", 0.3)
    with sampler_of(ask_silent) as sampler, pytest.raises(UnavailableError, match="in time"):
        sampler.next_sample()


def test_a_stream_does_not_outwait_a_slow_dataplane(ask_silent):
    with sampler_of(ask_silent) as sampler, pytest.raises(UnavailableError, match="in time"):
        sampler.next_sample(outwait_slowness=False)


@pytest.mark.parametrize("patience", [0, FOREVER])
def test_nobody_waits_for_a_sampler_that_has_ended(monkeypatch, ask_silent, patience):
    monkeypatch.setattr(sampling, "_PATIENCE_SECONDS", patience)
    with ThreadPoolExecutor() as callers:
        with sampler_of(ask_silent) as sampler:
            early = callers.submit(sampler.next_sample)
            time.sleep(0.1)  # for it to begin waiting
        for caller in early, callers.submit(sampler.next_sample):
            with pytest.raises(UnavailableError, match="not running"):
                caller.result()
