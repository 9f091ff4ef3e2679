"""Stock `wg` reads the gateway, and cannot change it."""

import secrets
import socket
import time

import pytest

from lab.addresses import endpoint
from lab.bench import wg_socket
from lab.flow import Flow
from lab.keys import KeyPair, text
from lab.namespace import run
from lab.wait import PATIENCE, wait_for

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture(scope="module", autouse=True)
def full(plan):
    """A peer with every field set."""
    peer = plan.add_peer()
    peer.endpoint = "[2001:db8:100::99]:4500"
    peer.preshared_key = secrets.token_bytes(32)
    peer.persistent_keepalive = 25
    return peer


def wg(*words):
    return run("wg", *words).stdout


def test_show(site, full):
    tunnel = site.tunnel
    shown = wg("show", tunnel.name)
    assert f"public key: {text(tunnel.keys.public)}" in shown
    assert f"listening port: {tunnel.listen_port}" in shown
    assert "persistent keepalive: every 25 seconds" in shown
    peers = wg("show", tunnel.name, "peers").split()
    assert sorted(peers) == sorted(text(peer.keys.public) for peer in tunnel.peers)
    assert tunnel.name in wg("show", "interfaces").split()


def test_showconf(site, full):
    interface, *peers = wg("showconf", site.tunnel.name).split("[Peer]")
    assert f"PrivateKey = {text(site.tunnel.keys.private)}" in interface
    assert f"ListenPort = {site.tunnel.listen_port}" in interface
    (section,) = (section for section in peers if text(full.keys.public) in section)
    fields = dict(line.split(" = ") for line in section.strip().splitlines())
    assert sorted(fields.pop("AllowedIPs").split(", ")) == full.allowed_ips
    assert fields == {
        "PublicKey": text(full.keys.public),
        "PresharedKey": text(full.preshared_key),
        "Endpoint": full.endpoint,
        "PersistentKeepalive": "25",
    }


def test_the_live_state(site, new_peer, outer):
    peer = new_peer(outer)
    fresh = peer.peer.state()
    assert (fresh.endpoint, fresh.last_handshake, fresh.rx_bytes, fresh.tx_bytes) == (None, 0, 0, 0)
    peer.connect()
    connected = peer.peer.state()
    assert connected.endpoint == endpoint(*peer.address)
    assert abs(connected.last_handshake - time.time()) < PATIENCE

    flow = Flow(site.host, peer)
    flow.send_in(flow.filler(1024))
    flow.send_out(flow.filler(512))
    totals = (connected.rx_bytes + 1024 + 32, connected.tx_bytes + 512 + 32)
    wait_for(lambda: ((now := peer.peer.state()).rx_bytes, now.tx_bytes) == totals, "the counts")


def test_set_is_refused(site, full, flow):
    name = site.tunnel.name
    before = wg("showconf", name)
    for change in (
        ["listen-port", 4444],
        ["peer", text(full.keys.public), "remove"],
        ["peer", text(KeyPair().public), "allowed-ips", "10.9.0.0/16"],
    ):
        refusal = run("wg", "set", name, *change, check=False)
        assert refusal.returncode == 1
        assert "Unable to modify interface" in refusal.stderr
    assert wg("showconf", name) == before
    assert flow.works()


def test_the_socket_is_for_root_only(site):
    status = wg_socket(site.tunnel.name).stat()
    assert (status.st_uid, status.st_mode & 0o077) == (0, 0)
    refusal = run(*NOBODY, "wg", "show", site.tunnel.name, "private-key", check=False)
    assert (refusal.returncode, refusal.stdout) == (1, "")


def test_odd_clients_hold_nothing_up(site, new_flow):
    requests = [b"", b"get=", b"get=1\n\n", b"nonsense\n\n", b"\0\xff" * 20_000]
    clients = [site.bench.enter_context(socket.socket(socket.AF_UNIX)) for _ in requests]
    for client, request in zip(clients, requests, strict=True):
        client.connect(str(wg_socket(site.tunnel.name)))
        client.send(request)
    assert new_flow().works()
    for client in clients:
        client.close()
    assert new_flow().works()
