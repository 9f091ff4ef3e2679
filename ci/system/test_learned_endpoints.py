"""After any restart, the gateway initiates to where each peer was last heard from."""

import secrets
from copy import copy

import pytest
from responding import respond_until_up

from lab import addresses, noise
from lab.addresses import ROUTER
from lab.api import peers_path
from lab.crowd import crash_dataplane
from lab.flow import Flow
from lab.wait import wait_for
from penstock.dataplane.endpoint_journal import EndpointJournal
from penstock.state import StateDirectory

pytestmark = pytest.mark.only_in("single")

SECOND_WAN_ADDRESS = "192.0.2.201"


@pytest.fixture
def site(new_site):
    return new_site


def journal_of(site):
    return StateDirectory(site.gateway.state_dir).learned_endpoints


def wait_until_stored(site, *peers):
    def are_stored():
        entries = EndpointJournal(journal_of(site)).entries.values()
        return {(entry.address, entry.port) for entry in entries} == {p.address for p in peers}

    wait_for(are_stored, "the endpoints to be stored")


def comes_back(site, peer):
    """A NAT would let in only the address that the peer has contacted."""
    initiation = peer.receive(noise.INITIATION)
    assert initiation.source == peer.gateway
    respond_until_up(peer, initiation.data)
    return Flow(site.host, peer).works()


def path_of(site, peer):
    return peers_path(site.tunnel.name, peer.peer.document()["name"])


def test_they_outlast_each_kind_of_restart(site, gateway):
    peers = branch, over_ipv6, roamed = [site.script(site.add_peer(), n) for n in (4, 6, 4)]
    gateway.document["ports"][1]["addresses"].append(f"{SECOND_WAN_ADDRESS}/24")
    branch.gateway = SECOND_WAN_ADDRESS, site.tunnel.listen_port
    roamed.peer.endpoint = addresses.endpoint(*roamed.address)
    site.start()
    for peer in peers:
        peer.connect()
    wait_until_stored(site, branch, over_ipv6)

    def all_come_back():
        return all(comes_back(site, peer) for peer in peers)

    # A stop stores even the last moment's move.
    roamed.move(site.router, ROUTER[4])
    roamed.confirm()
    gateway.stop()
    gateway.start_stored()
    assert all_come_back()

    crash_dataplane(gateway)
    assert all_come_back()

    branch.move(site.router, branch.address[0])
    branch.confirm()
    wait_until_stored(site, *peers)
    gateway.kill()
    with journal_of(site).open("ab") as file:
        file.write(secrets.token_bytes(100))
    gateway.start_stored()
    assert all_come_back()
    assert "learned-endpoints is damaged" in gateway.output()


def test_one_is_forgotten_with_its_peer_or_its_configured_endpoint(site, gateway):
    peers = deleted, moved, disabled = [site.script(site.add_peer()) for _ in range(3)]
    site.start()
    for peer in peers:
        peer.connect()
    wait_until_stored(site, *peers)

    elsewhere = addresses.endpoint(ROUTER[4], 9)
    gateway.api.call("DELETE", path_of(site, deleted))
    gateway.api.call("POST", peers_path(site.tunnel.name), deleted.peer.document())
    gateway.api.call("PATCH", path_of(site, moved), {"endpoint": elsewhere})
    gateway.api.call("PATCH", path_of(site, disabled), {"enabled": False})
    wait_until_stored(site, disabled)
    crash_dataplane(gateway)
    assert (deleted.peer.state().endpoint, moved.peer.state().endpoint) == (None, elsewhere)

    gateway.api.call("PATCH", path_of(site, disabled), {"enabled": True})
    assert comes_back(site, disabled)


def test_a_new_configured_endpoint_ends_the_attempts_at_a_restored_one(site, gateway):
    peer = site.script(site.add_peer())
    site.start()
    peer.connect()
    wait_until_stored(site, peer)
    crash_dataplane(gateway)
    peer.receive(noise.INITIATION)

    left_behind = copy(peer)
    peer.move(site.router, ROUTER[4])
    gateway.api.call("PATCH", path_of(site, peer), {"endpoint": addresses.endpoint(*peer.address)})
    peer.receive(noise.INITIATION)
    left_behind.drain()
    peer.receive(noise.INITIATION)
    assert left_behind.is_silent()
