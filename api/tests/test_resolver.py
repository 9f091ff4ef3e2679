"""Names whose name server is silent hold up no other."""

import select
import socket
import threading
from ipaddress import ip_address

import pytest

from penstock.host import resolver as module
from penstock.host.resolver import THREADS_PER_POOL, Resolver

PATIENCE = 30
ADDRESS = ip_address("192.0.2.2")


class Servers:
    """They answer for `good` alone. A look-up's time is what its thread is told it took."""

    def __init__(self):
        self.is_silent = self.times_out = self.refuses = False
        self.released = threading.Event()
        self._clock = threading.local()

    def monotonic(self):
        return getattr(self._clock, "now", 0)

    def resolve(self, name, _families):
        if self.is_silent and name != "good":
            self.released.wait(4 * PATIENCE)
        if self.times_out:
            self._clock.now = self.monotonic() + module.SLOW_SECONDS
        if self.times_out or self.refuses:
            raise socket.gaierror(socket.EAI_AGAIN, "Not now")
        return ADDRESS


@pytest.fixture
def servers(monkeypatch):
    servers = Servers()
    monkeypatch.setattr(module, "time", servers)
    yield servers
    servers.released.set()


def look_up_all(resolver, names):
    answers = {}
    for name in names:
        resolver.ask(name, {4})
    while len(answers) < len(names):
        assert select.select([resolver.has_news], [], [], PATIENCE)[0]
        answers |= resolver.take_answers()
    return answers


def assert_good_is_answered_behind(resolver, servers, others):
    servers.is_silent, servers.times_out, servers.refuses = True, False, False
    for name in others:
        resolver.ask(name, {4})
    assert look_up_all(resolver, ["good"]) == {"good": ADDRESS}
    assert not select.select([resolver.has_news], [], [], 0)[0]


def names(count):
    return [f"silent{number}" for number in range(count)]


@pytest.mark.parametrize("past", ["new", "answered", "timed out"])
def test_250_silent_names_hold_up_no_other_with_the_same_past(servers, past):
    resolver = Resolver(servers.resolve)
    servers.times_out = past == "timed out"
    if past != "new":
        look_up_all(resolver, [*names(250), "good"])
    assert_good_is_answered_behind(resolver, servers, names(250))


@pytest.mark.parametrize("past", ["new", "timed out"])
def test_more_silent_names_than_threads_hold_up_none_that_was_refused_promptly(servers, past):
    resolver, others = Resolver(servers.resolve), names(THREADS_PER_POOL + 100)
    servers.refuses = True
    look_up_all(resolver, ["good"])
    if past == "timed out":
        servers.times_out = True
        look_up_all(resolver, others)
    assert_good_is_answered_behind(resolver, servers, others)


def test_a_name_that_got_no_thread_is_looked_up_when_it_is_asked_again(servers, monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    resolver = Resolver(servers.resolve)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        resolver.ask("good", {4})
    assert look_up_all(resolver, ["good"]) == {"good": ADDRESS}
