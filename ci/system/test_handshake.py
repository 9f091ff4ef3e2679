"""The handshake's rules, provoked by the scripted peer."""

import secrets
import time

import pytest

from lab import addresses, noise
from lab.addresses import GATEWAY_WAN, endpoint
from lab.flow import Flow
from lab.keys import KeyPair
from lab.packets import flip_bit
from lab.wait import wait_for

SECOND_WAN = addresses.wan(9)


@pytest.fixture(scope="module", autouse=True)
def special(plan):
    """Peers that have more in their entries than a key and prefixes."""
    (wan,) = (port for port in plan.gateway.document["ports"] if port["name"] == "wan")
    wan["addresses"] += SECOND_WAN.on_link()
    peers = {}
    for name in ("called", "cookie", "crossing", "crossing-reversed", "forged", "preshared"):
        peers[name] = peer = plan.script(plan.add_peer())
        peer.peer.endpoint = endpoint(*peer.address)
    peers["preshared"].peer.preshared_key = secrets.token_bytes(32)
    return peers


def called(site, peer):
    """A flow with one packet waiting, and the initiation that the gateway is waiting on."""
    flow = Flow(site.host, peer)
    flow.send_out(b"first")
    initiation = peer.receive(noise.INITIATION).data
    return flow, [initiation, *peer.drain()][-1]


def test_an_initiation_is_well_formed(site, special):
    flow, initiation = called(site, special["called"])
    handshake = flow.peer.accept(initiation)
    assert initiation[-16:] == bytes(16)
    assert abs(handshake.timestamp_ns / 1e9 - time.time()) < 60
    assert handshake.timestamp_ns % 10**9 % 2**24 == 0, "the timestamp tells the exact time"
    assert flow.tunnelled() == [b"first"]


def test_the_gateway_repeats_itself_with_the_cookie_that_it_is_given(site, special, gateway):
    flow, first = called(site, special["cookie"])
    peer, cookie = flow.peer, secrets.token_bytes(16)
    reply = noise.cookie_reply(first, peer.peer.keys.public, cookie)
    elsewhere = site.router.udp(addresses.ROUTER[4])
    elsewhere.sendto(reply, peer.gateway)
    with gateway.dropping("bad_handshake"):
        elsewhere.sendto(flip_bit(reply, 40), peer.gateway)

    second = peer.receive(noise.INITIATION).data
    assert second == noise.with_macs(second[:-32], peer.peer.keys.public, cookie)
    assert second[8:40] != first[8:40], "the ephemeral key was used again"
    assert peer.peer.state().endpoint == endpoint(*peer.address)
    peer.accept(second)
    assert flow.tunnelled() == [b"first"]


@pytest.mark.parametrize("name", ["crossing", "crossing-reversed"])
@pytest.mark.every_mode
def test_initiations_that_cross_end_in_a_session(site, special, name):
    """The peer takes up one of the two handshakes, and lets the other lapse."""
    flow, theirs = called(site, special[name])
    peer = flow.peer
    if name == "crossing":
        peer.connect()
    else:
        peer.send(peer.initiation()[1])
        peer.receive(noise.RESPONSE)
        peer.accept(theirs)
        # A gateway that gave up its own handshake on answering ours begins a new one.
        flow.send_out(b"second")
        reply = peer.receive(noise.INITIATION, noise.TRANSPORT).data
        if noise.kind_of(reply) == noise.INITIATION:
            peer.accept(reply)
    flow.tunnelled()
    assert flow.works()


def test_a_forged_response_does_not_spoil_the_handshake(site, special, gateway):
    flow, initiation = called(site, special["forged"])
    peer = flow.peer
    response, peer.session = peer.handshake().respond(initiation)
    with gateway.dropping("bad_handshake"):
        peer.send(noise.with_macs(flip_bit(response[:-32], 50), peer.gateway_key))
    peer.send(response)
    assert flow.tunnelled() == [b"first"]
    with gateway.dropping("unknown_session"):
        peer.send(response)
    assert flow.works()


def test_a_response_under_the_wrong_preshared_key_is_refused(site, special, gateway):
    flow, initiation = called(site, special["preshared"])
    with gateway.dropping("bad_handshake"):
        flow.peer.accept(initiation)
    flow.peer.preshared_key = flow.peer.peer.preshared_key
    flow.peer.accept(initiation)
    assert flow.tunnelled() == [b"first"]


@pytest.mark.every_mode
def test_a_responder_sends_nothing_until_the_key_is_confirmed(site, new_peer):
    peer = new_peer()
    flow = Flow(site.host, peer)
    peer.initiate()
    flow.send_out(b"held")
    assert peer.is_silent(0.5)
    assert peer.peer.state().last_handshake == 0
    peer.confirm()
    assert flow.tunnelled() == [b"held"]


@pytest.mark.every_mode
def test_previous_current_and_next_keys(flow, gateway):
    peer = flow.peer

    def arrives_under(session):
        peer.send(session.seal(bytes(flow.inbound(b"probe"))))
        return flow.next_in() == b"probe"

    def leaves_under(session):
        peer.session = session
        return flow.tunnelled() == []

    first = peer.session
    second = peer.initiate()
    assert arrives_under(first) and leaves_under(first)
    assert arrives_under(second) and leaves_under(second)
    assert arrives_under(first) and leaves_under(second)

    # The control thread reads the clock once a turn, so a second initiation in one is too soon.
    gateway.status()
    third = peer.connect()
    assert arrives_under(second) and leaves_under(third)
    with gateway.dropping("unknown_session"):
        peer.send(first.seal(bytes(flow.inbound(b"too old"))))
    assert flow.works()


def test_timestamps_must_increase(new_peer, gateway):
    peer = new_peer()
    handshake, initiation = peer.initiation()
    peer.send(initiation)
    peer.receive(noise.RESPONSE)
    time.sleep(0.05)
    with gateway.dropping("stale_timestamp", 3):
        peer.send(initiation)
        peer.send(peer.handshake().initiate(handshake.timestamp_ns))
        peer.send(peer.handshake().initiate(handshake.timestamp_ns - 1))
    assert peer.is_silent()
    peer.send(peer.handshake().initiate(handshake.timestamp_ns + 1))
    peer.receive(noise.RESPONSE)


def test_initiations_from_one_peer_are_limited(new_peer, gateway):
    peer = new_peer()
    burst = [peer.handshake().initiate(time.time_ns()) for _ in range(30)]
    began = time.monotonic()
    with gateway.dropping("initiation_too_soon", or_more=True):
        for initiation in burst:
            peer.send(initiation)
    peer.receive(noise.RESPONSE)
    assert len(peer.drain()) <= (time.monotonic() - began) / 0.02


def test_a_stranger_gets_no_answer(new_peer, gateway):
    peer = new_peer()
    stranger = noise.Handshake(KeyPair(), peer.gateway_key, noise.NO_PRESHARED_KEY)
    with gateway.dropping("unknown_peer"):
        peer.send(stranger.initiate(time.time_ns()))
    with gateway.dropping("bad_mac1"):
        peer.send(flip_bit(peer.initiation()[1], 116))
    with gateway.dropping("bad_handshake"):
        # An ephemeral key of zero makes every shared secret zero.
        body = peer.initiation()[1][:-32]
        peer.send(noise.with_macs(body[:8] + bytes(32) + body[40:], peer.gateway_key))
    assert peer.is_silent()


def test_replies_come_from_the_address_that_was_contacted(site, new_peer, outer):
    peer = new_peer(outer)
    flow = Flow(site.host, peer)
    for address in (SECOND_WAN, GATEWAY_WAN):
        peer.gateway = (address[outer], site.tunnel.listen_port)
        handshake, initiation = peer.initiation()
        peer.send(initiation)
        response = peer.receive(noise.RESPONSE)
        peer.session = handshake.finish(response.data)
        peer.confirm()
        flow.send_out(b"data")
        assert response.source == peer.receive_data().source == peer.gateway


@pytest.mark.every_mode
def test_roaming_to_another_next_hop_and_family(site, flow):
    peer = flow.peer
    neighbour = site.bench.host("neighbour")
    site.plug(neighbour, "eth0", "neighbour")
    neighbour.add_addresses("eth0", *addresses.wan(200).on_link())
    beyond = addresses.remote(peer.peer.number)
    for namespace, address, outer in (
        (neighbour, addresses.wan(200), 4),
        (site.router, beyond, 6),
        (neighbour, addresses.wan(200), 6),
        (site.router, beyond, 4),
    ):
        peer.move(namespace, address[outer])
        peer.gateway = (GATEWAY_WAN[outer], site.tunnel.listen_port)
        assert flow.delivered() == []
        wait_for(lambda: peer.peer.state().endpoint == endpoint(*peer.address), "the new endpoint")
        assert flow.tunnelled() == []


@pytest.mark.every_mode
def test_forged_and_replayed_messages_never_move_an_endpoint(site, new_peer, gateway):
    peer = new_peer()
    flow = Flow(site.host, peer)
    handshake, initiation = peer.initiation()
    peer.send(initiation)
    peer.session = handshake.finish(peer.receive(noise.RESPONSE).data)
    genuine = flow.sealed(b"genuine")
    peer.send(genuine)
    assert flow.next_in() == b"genuine"

    forger = site.router.udp(addresses.ROUTER[4])
    tampered = flip_bit(peer.initiation()[1][:-32], 100)
    for reason, message in (
        ("replayed", genuine),
        ("bad_tag", flip_bit(flow.sealed(b"forged"), -1)),
        ("stale_timestamp", initiation),
        ("bad_handshake", noise.with_macs(tampered, peer.gateway_key)),
    ):
        with gateway.dropping(reason):
            forger.sendto(message, peer.gateway)
        assert peer.peer.state().endpoint == endpoint(*peer.address), reason
        assert flow.tunnelled() == []
