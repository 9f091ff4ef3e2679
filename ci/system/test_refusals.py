"""What `penstock serve` refuses: with the cause, at once, and before it touches anything."""

import socket

import pytest

from lab.bench import cable
from lab.flow import Flow
from lab.gateway import Gateway
from lab.snapshot import snapshot


def refusal(gateway, *wrapper):
    before = snapshot(gateway.namespace)
    process = gateway.launch(*wrapper)
    assert process.wait() > 0
    assert snapshot(gateway.namespace) == before
    assert "Traceback" not in process.output()
    return process.output()


def one_sentence(gateway, *wrapper):
    gateway.write_config()
    (line,) = refusal(gateway, *wrapper).strip().splitlines()
    return line


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ('"zone": "inside"', '"zone": "dmz"', ["zone", "outside"]),
        ("10.1.0.1/24", "10.1.0.256/24", ["addresses", "10.1.0.256"]),
        ('"public_key": "', '"public_key": "x', ["public_key"]),
        ('"listen_port"', '"listen_prot"', ["listen_prot"]),
        ('"via": "192.0.2.254"', '"via": "203.0.113.9"', ["via", "203.0.113.9"]),
        ('"version": 1,', '"version": [1,', ["line"]),
    ],
    ids=["zone", "address", "key", "misspelt", "next-hop", "syntax"],
)
def test_a_bad_config(new_site, right, wrong, named):
    gateway = new_site.gateway
    new_site.add_peer()
    gateway.write_config()
    gateway.config_file.write_text(gateway.config_file.read_text().replace(right, wrong))
    message = refusal(gateway)
    assert all(word in message for word in named), message
    assert new_site.tunnel.document()["private_key"] not in message
    assert not gateway.state_dir.exists()


def test_a_missing_device(new_site):
    new_site.box.ip("link delete dev eth-wan")
    sentence = one_sentence(new_site.gateway)
    assert "eth-wan" in sentence and "does not exist" in sentence


def test_a_device_that_the_host_uses(new_site):
    new_site.box.add_addresses("eth-wan", "172.16.0.1/24")
    sentence = one_sentence(new_site.gateway)
    assert "eth-wan" in sentence and "busy" in sentence


def test_a_busy_http_port(new_site):
    listener = new_site.box.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind(new_site.gateway.listen)
    listener.listen()
    sentence = one_sentence(new_site.gateway)
    assert "in use" in sentence and "--listen" in sentence


def test_no_privilege(new_site):
    """Still user 0, who can read the checkout wherever it is, but with no right to a network."""
    without = "-net_admin,-net_raw,-setuid,-setgid"
    sentence = one_sentence(new_site.gateway, "setpriv", f"--bounding-set={without}")
    assert "privilege" in sentence and "sudo" in sentence


def test_what_another_gateway_holds(new_site, mode):
    site = new_site
    peer = site.script(site.add_peer())
    site.start()
    peer.connect()
    second = Gateway(site.bench, site.box, site.gateway.dataplane, mode)
    second.listen = ("127.0.0.1", 8081)
    second.add_port("other", "outside", "linux:eth-wan", [], 1500)
    sentence = one_sentence(second)
    assert "eth-wan" in sentence and "in use" in sentence

    elsewhere = Gateway(site.bench, site.bench.namespace("other"), site.gateway.dataplane, mode)
    cable(elsewhere.namespace, "eth-far", site.router, "other")
    elsewhere.add_port("far", "outside", "linux:eth-far", [], 1500)
    elsewhere.tunnels.append(site.tunnel)
    assert site.tunnel.name in one_sentence(elsewhere)
    assert Flow(site.host, peer).works()
    assert peer.peer.state().last_handshake
