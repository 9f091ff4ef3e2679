"""Replacing a WireGuard key ends the sessions that were made with it, and no others."""

import secrets
import signal

import pytest
from responding import respond_until_up

from lab.api import peers_path
from lab.flow import Flow
from lab.keys import KeyPair, text
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("pipeline")


def edit(site, peer, **fields):
    path = peers_path(site.tunnel.name, peer.peer.document()["name"])
    site.gateway.api.call("PATCH", path, fields)


def assert_is_over(site, peer, session):
    with site.gateway.dropping("unknown_session"):
        peer.send(session.seal(b""))


def test_a_preshared_key_that_is_added_and_then_replaced(site, new_flow):
    flow, bystander = new_flow(), new_flow()
    peer = flow.peer
    for _ in range(2):
        old = [peer.session, peer.initiate()]  # the second awaits its confirmation
        peer.preshared_key = secrets.token_bytes(32)
        edit(site, peer, preshared_key=text(peer.preshared_key))
        for session in old:
            assert_is_over(site, peer, session)
        respond_until_up(peer)
        assert flow.works()
    assert bystander.works()


def test_a_peers_public_key(site, flow):
    peer = flow.peer
    peer.peer.keys = KeyPair()
    edit(site, peer, public_key=text(peer.peer.keys.public))
    assert_is_over(site, peer, peer.session)
    peer.connect()
    assert flow.works()


def test_an_adoption_ends_nothing_and_a_new_private_key_ends_all(new_site):
    site, gateway = new_site, new_site.gateway
    entry = site.add_peer()
    entry.preshared_key = secrets.token_bytes(32)
    peer = site.script(entry)
    site.start()
    peer.connect()
    handshakes = gateway.status()["handshakes"]
    gateway.process.stop(signal.SIGKILL)
    wait_for(lambda: gateway.health() is None, "the api to end")
    gateway.start_stored()
    edit(site, peer, persistent_keepalive=600)
    assert Flow(site.host, peer).works()
    assert gateway.status()["handshakes"] == handshakes

    keys = KeyPair()
    peer.gateway_key = keys.public
    edit(site, peer, persistent_keepalive=0)
    gateway.api.call("PATCH", f"wireguard/{site.tunnel.name}", {"private_key": text(keys.private)})
    assert_is_over(site, peer, peer.session)
    respond_until_up(peer)
    assert Flow(site.host, peer).works()
