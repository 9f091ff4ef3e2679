"""Cookies and rate limits: a flood of one kind of packet shuts out no other."""

import threading
import time
from contextlib import contextmanager

import pytest
from flooding import exchange
from responding import respond_until_up
from scapy.layers.inet6 import ICMPv6ND_NS
from scapy.layers.l2 import ARP

from lab import addresses, noise, packets, wire
from lab.addresses import GATEWAY_WAN, HOST, ROUTER
from lab.api import peers_path
from lab.flow import Flow
from lab.keys import KeyPair
from lab.wait import wait_for


@contextmanager
def flood(site, cookies=False):
    """Repeats a stranger's initiation, which has a valid mac1; with `cookies`, a valid mac2 too."""
    key = site.tunnel.keys.public
    gateway = (GATEWAY_WAN[4], site.tunnel.listen_port)
    sender = site.router.udp(ROUTER[4])
    first = noise.Handshake(KeyPair(), key, noise.NO_PRESHARED_KEY).initiate(time.time_ns())
    message, over = first, threading.Event()

    def send():
        # Bursts fill the queue even on a fast machine; the pauses leave a slow one some time.
        while not over.wait(0.05):
            for _ in range(1500):
                sender.sendto(message, gateway)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        cookie = noise.open_cookie(sender.recv(100), first, key)
        if cookies:
            message = noise.with_macs(first[:-32], key, cookie)
        yield
    finally:
        over.set()
        thread.join()
    before = site.gateway.drops()["bad_message"]

    def has_drained():
        """In `rss`, only the flood's own socket is sure to share its queue."""
        sender.sendto(b"the end", gateway)
        return site.gateway.drops()["bad_message"] > before

    wait_for(has_drained, "room in the port's queue")


def challenge(peer, cookie=None):
    """The cookie with which the gateway answers an initiation."""

    def attempt():
        _, initiation, reply = exchange(peer, cookie)
        is_cookie = noise.kind_of(reply) == noise.COOKIE_REPLY
        return is_cookie and noise.open_cookie(reply, initiation, peer.gateway_key)

    return wait_for(attempt, "a cookie")


def connect_when_calm(peer):
    """The gateway asks for cookies until a second after a flood."""

    def attempt():
        handshake, _, reply = exchange(peer)
        return noise.kind_of(reply) == noise.RESPONSE and handshake.finish(reply)

    peer.session = wait_for(attempt, "a plain response")
    peer.confirm()
    return peer


@pytest.mark.every_mode
def test_a_retry_with_the_cookie_gets_through(site, new_peer, outer):
    flow = Flow(site.host, connect_when_calm(new_peer()))
    peer = new_peer(outer)
    with flood(site):
        handshake, _, reply = exchange(peer, challenge(peer))
        peer.session = handshake.finish(reply)
    peer.confirm()
    assert flow.works()
    assert site.gateway.status()["handshakes"]["cookies_sent"] > 0


def test_a_cookie_is_bound_to_address_and_port(site, new_peer):
    peer = new_peer()
    with flood(site):
        cookie = challenge(peer)
        for address in (peer.address[0], ROUTER[4]):
            peer.move(site.router, address)
            assert challenge(peer, cookie) != cookie


@pytest.mark.every_mode
def test_a_flooder_with_cookies_is_limited_and_shuts_nobody_out(site, new_peer):
    peer = new_peer()
    with flood(site, cookies=True):
        with site.gateway.dropping("handshake_rate_limited", 1000, or_more=True):
            cookie = challenge(peer)
        handshake, _, reply = exchange(peer, cookie)
        peer.session = handshake.finish(reply)
    peer.confirm()


@pytest.mark.only_in("single")
def test_a_response_to_our_initiation_needs_no_cookie(site, new_peer):
    peer, bystander = new_peer(), new_peer()
    settings = {"endpoint": addresses.endpoint(*peer.address), "persistent_keepalive": 600}
    with flood(site):
        challenge(bystander)
        path = peers_path(site.tunnel.name, peer.peer.document()["name"])
        site.gateway.api.call("PATCH", path, settings)
        # The port's own queue may lose a response; the gateway then initiates again.
        respond_until_up(peer)


def test_cookies_stop_after_the_flood(site, new_peer):
    peer = new_peer()
    with flood(site):
        challenge(peer)
    assert Flow(site.host, connect_when_calm(peer)).works()


def bury(gateway, port, frames, filler, depth):
    """Queues each frame behind fillers, so that the gateway meets them all at its own speed."""
    with gateway.paused():
        for frame in frames:
            for _ in range(depth):
                port.send_frame(filler)
            port.send_frame(frame)


@pytest.mark.every_mode
def test_solicitations_from_off_the_link_do_not_stop_arp(gateway, wan):
    solicitation = packets.ip(addresses.remote(250)[6], GATEWAY_WAN[6], ttl=254)
    solicitation /= ICMPv6ND_NS(tgt=GATEWAY_WAN[6])
    askers = [addresses.wan(number)[4] for number in (201, 202, 203)]
    questions = [
        wan.frame(ARP(hwsrc=wan.source, psrc=asker, pdst=GATEWAY_WAN[4]), wire.ARP, wire.BROADCAST)
        for asker in askers
    ]
    with gateway.dropping("twin_rate_limited", or_more=True):
        bury(gateway, wan, questions, wan.frame(solicitation), 500)

    def answered():
        return {frame[ARP].pdst for frame in wan.parsed() if ARP in frame and frame[ARP].op == 2}

    wait_for(lambda: answered() >= set(askers), "every ARP reply")


@pytest.mark.every_mode
def test_expiring_packets_do_not_stop_too_big(site, new_peer, gateway, lan, family):
    source, target = (HOST[family], 7), (new_peer().host[family], 7)
    fields = {"flags": "DF"} if family == 4 else {}
    marks = [f"offender {number}".encode() for number in range(3)]
    offenders = [
        lan.frame(packets.udp(source, target, mark.ljust(site.tunnel.mtu), **fields))
        for mark in marks
    ]
    filler = lan.frame(packets.udp(source, target, b"expires", ttl=1))
    # Under half of the port's queue in all, or a gateway that loses its core would shed some.
    with gateway.dropping("ttl_expired", 900), gateway.dropping("too_big", len(marks)):
        bury(gateway, lan, offenders, filler, 300)
    for mark in marks:
        error = lan.expect(mark).payload
        assert (error.nexthopmtu if family == 4 else error.mtu) == site.tunnel.mtu
    assert sum(b"expires" in frame for frame in lan.frames()) < 900, "the limit was not reached"
