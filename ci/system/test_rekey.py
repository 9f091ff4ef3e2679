"""The timers on a real clock. The dataplane's unit tests cover each with an injected one."""

import time

import pytest

from lab import noise
from lab.addresses import HOST, endpoint
from lab.flow import Flow
from lab.traffic import reach
from lab.wait import wait_for

REKEY_AFTER_TIME = 120


class Stream:
    """Numbered datagrams, of which none may be lost, doubled or overtaken."""

    def __init__(self, sender, receiver):
        self.sender, self.receiver = sender, receiver
        self.count = 0

    def send_burst(self):
        numbers = [str(self.count + n).encode() for n in range(4)]
        self.count += len(numbers)
        for number in numbers:
            self.sender.sendto(number, self.receiver.getsockname())
        assert [self.receiver.recv(100) for _ in numbers] == numbers


@pytest.mark.long
@pytest.mark.only_in("pipeline")
def test_rekey_under_traffic_loses_nothing_in_either_role(new_site):
    site = new_site
    called, calling = site.add_stock_peer(4), site.add_stock_peer(6)
    called.calls = None
    calling.peer.endpoint = None
    # Two minutes are enough to watch the shorter timers too.
    quiet, kept, deaf = (site.script(site.add_peer()) for _ in range(3))
    kept.peer.persistent_keepalive = 25
    site.start()

    began = time.monotonic()
    reach(site.host, called.host[4])
    reach(calling.namespace, HOST[6])
    first = {far: far.peer.state().last_handshake for far in (called, calling)}
    streams = []
    for far, family in ((called, 4), (calling, 6)):
        near, away = site.host.udp(HOST[family]), far.namespace.udp(far.host[family])
        streams += [Stream(near, away), Stream(away, near)]

    for peer in (quiet, kept, deaf):
        peer.connect()
    assert Flow(site.host, quiet).delivered() == []
    Flow(site.host, deaf).send_out(b"never answered")

    def run_until(moment, pause=0.01):
        while time.monotonic() < moment:
            for stream in streams:
                stream.send_burst()
            time.sleep(pause)

    def both_rekeyed():
        run_until(time.monotonic() + 0.5)
        return all(far.peer.state().last_handshake > then for far, then in first.items())

    run_until(began + REKEY_AFTER_TIME - 5, pause=0.2)
    assert {far: far.peer.state().last_handshake for far in first} == first
    answered = site.gateway.status()["handshakes"]["answered"]
    wait_for(both_rekeyed, "new keys", seconds=60)
    run_until(time.monotonic() + 2)
    # The end that began a session renews it, so the gateway has answered one and begun the other.
    assert site.gateway.status()["handshakes"]["answered"] == answered + 1

    assert [quiet.session.open(message) for message in quiet.drain()] == [b""]
    assert 4 <= [kept.session.open(message) for message in kept.drain()].count(b"") <= 8
    retries = [message for message in deaf.drain() if noise.kind_of(message) == noise.INITIATION]
    ephemeral_keys = {message[8:40] for message in retries}
    assert 15 <= len(retries) == len(ephemeral_keys) <= 20
    assert deaf.peer.state().endpoint == endpoint(*deaf.address)
