"""Under each kind of flood the API answers, real peers connect, and memory stays bounded."""

import socket
from collections import deque
from contextlib import closing, suppress
from itertools import cycle, islice

import httpx
import pytest
from browsing import GATEWAY, MANAGER, URL
from churning import repeating
from flooding import connect_through, flood_frames
from ipsec_checks import come_up, spis

from benchmark.usage import resident_bytes
from lab import build
from lab.api import Api
from lab.traffic import reach
from lab.wait import PATIENCE, wait_for
from lab.wire import wan_wire

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.holds_packets]

BURSTS = 40
MOST_GROWTH = 16 << 20
EVIDENCE = {
    "no_mac": "bad_mac1",
    "valid_mac": "cookie_required",
    "forged_data": "bad_tag",
    "forged_esp": "bad_tag",
    "fragments": "reassembly_full",
    "ike": "twin_rate_limited",
    "arp": "twin_rate_limited",
    "nd": "twin_rate_limited",
}


@pytest.fixture(scope="module", autouse=True)
def ipsec(plan):
    connection = plan.add_stock_ipsec()
    plan.add_ipsec(remote=None, remote_id="roaming.test")  # so that anybody's call is heard
    plan.gateway.dataplane = build.RELEASE_DATAPLANE  # the sanitizers hold on to freed memory
    plan.gateway.listen = ("0.0.0.0", 8443)
    return connection


@pytest.fixture(scope="module", autouse=True)
def manager(plan):
    plan.add_management(machine := plan.bench.host("manager"), GATEWAY, MANAGER)
    machine.add_addresses("eth0", "172.16.0.66/24")
    return machine


def survives(site, manager, burst, meanwhile=lambda: None):
    """The first bursts fill whatever is bounded; later ones must add no more."""
    bursts, pids = [], site.box.pids()
    admin = Api(manager, URL, site.gateway.api.token)
    with repeating(lambda: bursts.append(burst()), 0.03):
        wait_for(lambda: len(bursts) > BURSTS, "the flood", 4 * PATIENCE)
        pids = set(pids) & set(site.box.pids())  # without the agent's passing commands
        before, so_far = resident_bytes(pids), len(bursts)
        assert admin.request("GET", "/").is_success and admin.status()["healthy"]
        meanwhile()
        wait_for(lambda: len(bursts) > so_far + BURSTS, "more of the flood", 4 * PATIENCE)
        return resident_bytes(pids) - before


@pytest.mark.parametrize("kind", EVIDENCE)
def test_a_flood_from_outside(site, gateway, manager, ipsec, new_peer, kind):
    come_up(site, ipsec)
    known, newcomer, keys = new_peer(), new_peer(), spis(ipsec)
    connect_through(known)

    def both_connect():
        connect_through(newcomer)
        gateway.api.call("POST", f"ipsec/{ipsec.name}/restart")
        wait_for(lambda: spis(ipsec) - keys, "new keys", 4 * PATIENCE)
        reach(site.host, ipsec.host[4])

    with closing(wan_wire(site)) as wan, gateway.dropping(EVIDENCE[kind], or_more=True):
        frames = list(islice(cycle(flood_frames(kind, site, wan, known.session)), 1000))
        growth = survives(site, manager, lambda: list(map(wan.send_frame, frames)), both_connect)
    assert growth < MOST_GROWTH


def test_a_flood_of_logins(site, manager):
    guesser, answers = Api(manager, URL), set()

    def guess():
        for name in ("ada", "bob", "cy"):
            body = {"name": name, "password": "a wrong password"}
            with suppress(httpx.TransportError):
                answers.add(guesser.request("POST", "login", body).status_code)

    assert survives(site, manager, guess) < MOST_GROWTH + (64 << 20)  # one hash may be under way
    assert answers == {401, 429}


def test_clients_that_never_finish(site, manager):
    held = deque()

    def hold_more():
        for _ in range(20):
            with manager.entered():
                held.append(
                    socket.create_connection((GATEWAY[4], 8443), PATIENCE, ("172.16.0.66", 0))
                )
            held[-1].send(b"\x16\x03\x01\x02\x00\x01")  # the start of TLS's first message
        while len(held) > 700:
            held.popleft().close()

    try:
        assert survives(site, manager, hold_more) < 4 * MOST_GROWTH
    finally:
        for connection in held:
            connection.close()
