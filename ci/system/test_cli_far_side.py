"""A peer's file and new keys, by command and by the API."""

import pytest
from api_checks import new_key, peer_named, problem
from cli_support import Cli
from far_side_checks import Branch, setting, with_line

from lab.addresses import HOST
from lab.api import peers_path
from lab.traffic import reach

pytestmark = pytest.mark.only_in("single")


@pytest.fixture
def cli(gateway):
    return Cli.beside(gateway)


def test_choices_are_stored_and_outlast_each_new_key(site, cli):
    tunnel = site.bench.tunnel_name()
    settings = {"name": tunnel, "listen_port": 51950, "addresses": ["10.95.0.1/24"]}
    site.gateway.api.call("POST", "wireguard", settings)
    choices = "--subnets", "10.1.0.0/25", "--dns", "10.1.0.53"
    far = Branch(
        site, 200, cli("peer", "add", tunnel, "a", "--allowed-ips", "10.95.0.9/24", *choices)
    )
    assert "give --yes" in cli.refusal("rotate", "key-pair", tunnel, "a")

    file = cli("rotate", "key-pair", tunnel, "a", "--yes")
    assert [setting(file, name) for name in ("Address", "DNS", "AllowedIPs")] == [
        *("10.95.0.9/24", "10.1.0.53", "10.95.0.0/24, 10.1.0.0/25")
    ]
    shared = setting(cli("rotate", "preshared-key", tunnel, "a", "--yes"), "PresharedKey")
    old, new = (
        line.strip()
        for line in cli("rotate", "tunnel-key", tunnel, "--yes").splitlines()
        if "PublicKey" in line
    )
    far.take(with_line(file, f"PresharedKey = {shared}").replace(old, new))
    reach(far.machine, HOST[4])

    cli("peer", "edit", tunnel, "a", "--dns", "", "--other-branches")  # which does not ask
    file = cli("peer", "export", tunnel, "a")
    assert setting(file, "DNS") is None and "10.2.2.0/23" in setting(file, "AllowedIPs")


def test_an_address_means_the_same_for_a_peer_with_its_own_key(site, gateway, cli):
    tunnel = site.tunnel.name
    add = "peer", "add", tunnel, "b", "--public-key", new_key(), "--allowed-ips"
    assert "gateway's own address" in cli.refusal(*add, "10.99.0.1/24")
    added = cli.json(*add, "10.99.0.9/24,10.64.0.1/24")
    assert added["allowed_ips"] == ["10.99.0.9/32", "10.64.0.0/24"]
    edited = cli.json("peer", "edit", tunnel, "b", "--address", "fd00:99:1::9/80", "--yes")
    assert edited["allowed_ips"] == ["fd00:99:1::9/128", "10.64.0.0/24"]
    # In a document, host bits mean nothing, as in `wg`.
    plain = peer_named("c", allowed_ips=["10.99.0.130/25"])
    assert gateway.api.call("POST", peers_path(tunnel), plain)["allowed_ips"] == ["10.99.0.128/25"]


def test_a_refusal_names_the_option(site, gateway):
    for option, value, status in (
        ("addresses", "10.1.0.1/24", 409),
        ("addresses", "10.99.0.0/24", 409),
        ("allowed_ips", "10.99.0.1", 409),
        ("allowed_ips", "10.99.0.300/24", 422),
        ("dns", "dns.example", 422),
    ):
        path, body = f"wireguard/{site.tunnel.name}/export/new-peer", {"name": "d", option: [value]}
        (error,) = problem(gateway.api.request("POST", path, body), status)["errors"]
        assert error["field"].startswith(option)


def test_an_ipsec_key_is_given_out_only_once_it_is_in_force(site, gateway, cli):
    tunnel = site.add_ipsec(enabled=False)
    path = f"ipsec/{tunnel.name}/export"
    gateway.api.call("POST", "ipsec", tunnel.document())
    preview = gateway.api.call("POST", f"{path}/new-psk?dry_run=true")
    assert (preview["file"], preview["psk"]) == ("", None)
    assert gateway.api.call("POST", path)["psk"] == tunnel.psk
    file = cli("rotate", "ipsec-key", tunnel.name)
    assert file == gateway.api.call("POST", path)["file"] and tunnel.psk not in file
