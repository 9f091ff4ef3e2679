"""The routes for IPsec tunnels, and their export as strongSwan reads it."""

import re

import pytest
from api_checks import client_with_role, problem

from lab import certificates
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    return plan.add_stock_ipsec()


@pytest.fixture(scope="module", autouse=True)
def exported(plan):
    """Its far end has no other tunnel, so each test may replace that one's file."""
    return plan.add_stock_ipsec(enabled=False)


@pytest.fixture
def api(gateway):
    """Takes back what a test changed."""
    revision = gateway.api.get("status")["revision"]
    yield gateway.api
    gateway.api.call("POST", f"revisions/{revision}/rollback")


def waiting(number, **fields):
    """A tunnel that never initiates."""
    return {
        "name": f"waits{number}",
        "remote_id": f"site{number}.example.net",
        "psk": "a key for nobody",
        "local_subnets": ["10.1.0.0/24"],
        "remote_subnets": [f"172.20.{number}.0/24"],
        **fields,
    }


def state_when_up(api, name):
    def up():
        state = api.get(f"ipsec/{name}")["state"]
        return state["up"] and state["children"] and state

    return wait_for(up, f"{name} to be up")


def test_a_tunnels_life(gateway, api):
    operator, path = client_with_role(gateway, "operator"), "ipsec/waits1"
    assert set(operator.call("POST", "ipsec?dry_run=true", waiting(1))) == {"outcome"}
    assert "no IPsec tunnel 'waits1'" in problem(operator.request("GET", path), 404)["detail"]

    made = operator.request("POST", "ipsec", waiting(1, ciphers="AES-256-GCM"))
    shown, tag = made.json(), {"If-Match": made.headers["etag"]}
    assert (made.status_code, shown["ciphers"], shown["state"]["up"]) == (201, ["aes256gcm"], False)
    assert shown["outcome"]["plan"]["summary"] == "Added IPsec tunnel 'waits1'"
    assert not operator.call("PUT", path, shown, headers=tag)["outcome"]["applied"]
    problem(operator.request("POST", "ipsec", waiting(1)), 409)

    operator.call("POST", "ipsec", waiting(2))
    disabled = operator.call("PATCH", path, {"enabled": False}, headers=tag)
    assert (disabled["state"]["reason"], disabled["psk"]) == ("disabled", shown["psk"])
    problem(operator.request("DELETE", path, headers=tag), 412)
    assert operator.call("PUT", path, waiting(1, name="renamed", psk=None))["psk"] == shown["psk"]
    assert operator.call("DELETE", "ipsec/renamed")["applied"]
    for method, rest in (("DELETE", ""), ("POST", "/restart"), ("POST", "/export")):
        problem(operator.request(method, f"ipsec/renamed{rest}"), 404)


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"ciphers": ["3des"]}, 422, "ciphers[0]"),
        ({"psk": 1234}, 422, "psk"),
        ({"psk": None}, 422, "psk"),
        ({"remote_subnets": ["10.1.0.0/24"]}, 409, "remote_subnets[0]"),
    ],
)
def test_a_refusal_names_the_field(api, fields, status, field):
    refusal = problem(api.request("POST", "ipsec", waiting(1, **fields)), status)
    assert [error["field"] for error in refusal["errors"]] == [field]


def test_a_search_is_paged_and_survives_a_deletion(api):
    document = api.get("config")
    document["ipsec"] += [waiting(number) for number in range(5)]
    api.call("PUT", "config", document)
    first = api.get("ipsec", search="EXAMPLE.net", limit=2)
    api.call("DELETE", "ipsec/waits0")
    second = api.get(first["next"])
    third = api.get(second["next"])
    names = [item["name"] for page in (first, second, third) for item in page["items"]]
    assert names == [f"waits{number}" for number in range(5)]
    assert (first["total"], third["next"]) == (5, None)


def test_a_restart_negotiates_anew_and_is_audited(site, api, stock):
    before = state_when_up(api, stock.name)["children"][0]["spi_in"]
    api.call("POST", f"ipsec/{stock.name}/restart")
    assert api.get("audit", limit=1)["items"][0]["action"].endswith(f"{stock.name}/restart")
    wait_for(lambda: state_when_up(api, stock.name)["children"][0]["spi_in"] != before, "new SAs")
    reach(site.host, stock.host[4])


def test_metrics(site, api, stock, exported):
    reach(site.host, stock.host[4])
    text = api.request("GET", "/metrics").text
    assert f'penstock_ipsec_up{{tunnel="{stock.name}"}} 1\n' in text
    assert re.findall("^penstock_ipsec_down(.*)", text, re.MULTILINE) == [
        f'{{tunnel="{exported.name}",reason="disabled"}} 1'
    ]
    for way in ("receive", "transmit"):
        assert re.search(f'penstock_tunnel_{way}_bytes_total{{tunnel="{stock.name}"}} [1-9]', text)


def bring_up_by_export(site, api, connection, fields):
    path = f"ipsec/{connection.name}"
    api.call("PATCH", path, fields)
    file = api.call("POST", f"{path}/export")["file"]
    connection.far.load(file)
    api.call("PATCH", path, {"enabled": True})
    state_when_up(api, connection.name)
    reach(site.host, connection.host[4])
    return file


@pytest.mark.parametrize(
    "fields",
    [
        {"psk": ' "}\\n # {é ', "local_id": 'a "b" # } \\', "remote_id": "include other, {x}"},
        {"psk": "0x41424344", "local_id": "köln", "remote_id": "O=Müller, CN=東京"},
    ],
    ids=["punctuation", "hex-and-scripts"],
)
def test_keys_and_identities_stay_text_in_the_export(site, api, exported, fields):
    bring_up_by_export(site, api, exported, fields)


def test_an_export_for_certificates(site, api, exported):
    authority = certificates.issue("authority")
    ours = certificates.issue(r"Example\, Inc.", authority, exported.tunnel.local)
    theirs = certificates.issue("far", authority, exported.address)
    for name, pem in (("x509ca", authority.pem), ("x509", theirs.pem), ("private", theirs.key_pem)):
        (exported.far.folder / name / "far.pem").write_text(pem)
    fields = {"certificate": ours.pem, "private_key": ours.key_pem, "remote_ca": authority.pem}
    file = bring_up_by_export(site, api, exported, fields | {"psk": None})
    assert ours.key_pem.splitlines()[2] not in file + api.request("GET", "config").text


def test_an_export_behind_nat_names_the_public_address_and_our_own_identity(api, stock):
    body = {"gateway_address": "vpn.example.net"}
    file = api.call("POST", f"ipsec/{stock.name}/export", body)["file"]
    assert "remote_addrs = vpn.example.net" in file
    assert f'id = "{stock.tunnel.local}"' in file
