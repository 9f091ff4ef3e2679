"""Who may do what. Sessions and the login limit are in api/tests/test_access.py."""

import json
import os
import re
import socket
import ssl
from pathlib import Path

import pytest
from api_checks import (
    PASSWORD,
    certificate_pair,
    client,
    client_with_role,
    files_holding,
    peer_named,
    problem,
)

from lab.api import peers_path
from lab.keys import KeyPair, text
from lab.wait import PATIENCE, wait_for

pytestmark = pytest.mark.only_in("single")

ROLES = ["viewer", "operator", "admin"]
# The first that matches. A new route that changes something is an admin's until it is listed.
NEEDS = [
    (r"GET /healthz|POST /(login|setup)", "nobody"),
    (r"\w+ /session(/password)?", "session"),
    (r"\w+ /(users|tokens|audit|certificate|backup|capture|update).*", "admin"),
    (r"GET (?!.*export).*", "viewer"),
    (r"\w+ /(wireguard.*|ipsec.*|routes|config.*|revisions/.*|import/.*|keys/export)", "operator"),
    (r"POST /diagnostics/ping", "operator"),
    (r".*", "admin"),
]


def routes_of(gateway):
    """Each with what it needs, and with a path that names nothing that exists."""
    for path, methods in gateway.api.get("openapi.json")["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path.removeprefix('/api/v1')}"
            need = next(need for pattern, need in NEEDS if re.fullmatch(pattern, route))
            assert operation["x-role"] == need, route
            yield method.upper(), re.sub(r"{\w+}", "999999", path), need


def status_before_the_body(gateway, method, path):
    """Announces a terabyte, and sends none of it."""
    with gateway.namespace.open_socket(socket.AF_INET, socket.SOCK_STREAM) as connection:
        connection.connect(gateway.listen)
        head = f"{method} {path} HTTP/1.1\r\nHost: gateway\r\nContent-Length: {1 << 40}\r\n\r\n"
        connection.sendall(head.encode())
        return int(connection.recv(4096).split()[1])


def test_every_route_wants_credentials_and_then_its_role(gateway):
    stranger, impostor = client(gateway), client(gateway, "pst_" + "x" * 43)
    callers = {role: client_with_role(gateway, role) for role in ROLES}
    guarded = [route for route in routes_of(gateway) if route[2] != "nobody"]
    revision = gateway.api.get("status")["revision"]
    assert len(guarded) > 40 and ("DELETE", "/api/v1/bonds/999999", "admin") in guarded
    for method, path, need in guarded:
        for caller, body in ((stranger, b""), (stranger, b'{"'), (impostor, b"{}")):
            response = caller.request(method, path, content=body, params={"limit": "x"})
            problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"
        assert status_before_the_body(gateway, method, path) == 401, path
        for role, caller in callers.items():
            brief = {"seconds": 0} if path.endswith("/stream") else None
            status = caller.request(method, path, content=b'{"', params=brief).status_code
            may = need in ROLES[: ROLES.index(role) + 1]
            allowed = (200, 201, 400, 404, 409, 422) if may else (403,)
            assert status in allowed, (role, method, path)
    assert gateway.api.get("status")["revision"] == revision


def test_an_operator_changes_peers_tunnels_and_routes(site, gateway):
    operator = client_with_role(gateway, "operator")
    operator.call("POST", peers_path(site.tunnel.name), peer_named("the operator's"))
    document = operator.get("config")
    document["wireguard"][0]["clamp_mss"] = False
    document["routes"].append({"to": "10.77.0.0/16", "via": "10.1.0.2"})
    assert operator.call("PUT", "config", document)["applied"]
    assert operator.get("revisions")["items"][0]["author"] == "token some operator"


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document["dataplane"].update(crypto="libsodium"),
        lambda document: document["ports"][0].update(mtu=1400),
        lambda document: document["ports"][0]["addresses"].append("10.78.0.1/24"),
        lambda document: document["ports"].reverse(),
        lambda document: document["ports"][0].update(vlan=20),
        lambda document: document.update(bonds=[{"name": "b", "members": ["pci:ffff:ff:1f.7"]}]),
        lambda document: document.update(management=certificate_pair()),
    ],
)
def test_the_whole_document_is_no_way_round_the_roles(gateway, change):
    operator, before = client_with_role(gateway, "operator"), gateway.api.get("config")
    document = operator.get("config")
    change(document)
    assert "Only an admin" in problem(operator.request("PUT", "config", document), 403)["detail"]
    assert gateway.api.get("config") == before


def test_nor_are_confirmation_rollback_and_import(site, gateway):
    admin, operator = gateway.api, client_with_role(gateway, "operator")
    earlier = admin.get("status")["revision"]
    more = {"addresses": [*admin.get("ports")[0]["addresses"], "10.79.0.1/24"]}
    assert admin.request("PATCH", "ports/lan?confirm_within=3600", more).status_code == 202
    problem(operator.request("POST", "config/confirm"), 403)
    problem(operator.request("POST", "config/cancel"), 403)
    admin.call("POST", "config/confirm")
    problem(operator.request("POST", f"revisions/{earlier}/rollback"), 403)
    over_a_port = {"name": "lan", "text": f"[Interface]\nPrivateKey = {text(KeyPair().private)}\n"}
    problem(operator.request("POST", "import/wg-quick", over_a_port), 409)
    problem(operator.request("PATCH", f"wireguard/{site.tunnel.name}", {"ports": []}), 422)
    assert admin.get("status")["revision"] == earlier + 1
    assert admin.call("POST", f"revisions/{earlier}/rollback")["applied"]


def test_a_token_is_valid_at_once_stored_hashed_and_revoked_at_once(gateway):
    token = gateway.token("viewer")
    viewer = client(gateway, token)
    assert viewer.status()["healthy"]
    assert files_holding(gateway.state_dir, token.encode()) == []
    number = gateway.api.get("tokens")["items"][-1]["id"]
    gateway.api.call("DELETE", f"tokens/{number}")
    problem(viewer.request("GET", "status"), 401)
    revoked, made = gateway.api.get("audit", limit=2)["items"]
    assert (made["actor"], made["action"]) == ("console root", "penstock token create")
    assert (revoked["action"], revoked["status"]) == (f"DELETE /api/v1/tokens/{number}", 204)


def test_what_is_held_open_ends_with_its_token(gateway):
    made = gateway.api.call("POST", "tokens/export", {"name": "leaver", "role": "admin"})
    body = json.dumps({"name": "back door", "role": "admin"}).encode()
    credentials = f"HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {made['token']}\r\n"
    with (
        gateway.namespace.open_socket(socket.AF_INET, socket.SOCK_STREAM) as request,
        gateway.namespace.open_socket(socket.AF_INET, socket.SOCK_STREAM) as stream,
    ):
        for connection in (request, stream):
            connection.settimeout(PATIENCE)
            connection.connect(gateway.listen)
        waits = f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
        request.sendall(f"POST /api/v1/tokens/export {credentials}{waits}".encode())
        assert request.recv(4096).split()[1] == b"100"  # so it has been admitted
        stream.sendall(f"GET /api/v1/telemetry/stream {credentials}\r\n".encode())
        assert stream.recv(4096).split()[1] == b"200"
        gateway.api.call("DELETE", f"tokens/{made['id']}")
        request.sendall(body)
        assert request.recv(4096).split()[1] == b"401"
        wait_for(lambda: not stream.recv(1 << 20), "the stream's end")
    assert "back door" not in [token["name"] for token in gateway.api.get("tokens")["items"]]


def test_only_an_unprivileged_process_holds_the_listening_socket(gateway):
    listening = gateway.namespace.run("ss", "-Hltnp", f"sport = {gateway.listen[1]}").stdout
    (pid,) = set(re.findall(r"pid=(\d+)", listening))
    for thread in Path(f"/proc/{pid}/task").iterdir():
        facts = dict(line.split(":", 1) for line in (thread / "status").read_text().splitlines())
        assert "0" not in [*facts["Uid"].split(), *facts["Gid"].split(), *facts["Groups"].split()]
        assert (int(facts["CapPrm"], 16), int(facts["NoNewPrivs"])) == (0, 1)
    held = [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    assert not [path for path in held if "config.db" in path]


def test_a_memif_path_comes_only_from_the_config_file(new_site):
    gateway, folder = new_site.gateway, new_site.bench.folder
    gateway.add_port("shared", "inside", f"memif:{folder}/own.sock", [], 1500)
    new_site.start()
    api, other = gateway.api, {"device": f"memif:{folder}/other.sock"}
    document = api.get("config")
    document["ports"][-1] |= other
    restore = {"backup": api.call("POST", "backup"), "devices": {"shared": other["device"]}}
    for request in (
        ("POST", "ports", {"name": "more", "zone": "inside", **other}),
        ("PATCH", "ports/shared", other),
        ("PUT", "config", document),
        ("POST", "backup/restore", restore),
    ):
        assert "--config" in problem(api.request(*request), 422)["detail"]
    assert not (folder / "other.sock").exists()
    assert api.call("PATCH", "ports/shared", {"addresses": ["10.80.0.1/24"]})["applied"]


def served_certificate(gateway):
    with gateway.namespace.entered():
        return ssl.get_server_certificate(gateway.listen)


def test_https_from_the_first_account_to_an_uploaded_certificate(new_site):
    gateway = new_site.gateway
    gateway.listen = ("203.0.113.1", 8443)
    new_site.box.ip("address add 203.0.113.1/32 dev lo")
    new_site.start()
    self_signed = (gateway.state_dir / "tls/certificate.pem").read_text()
    assert served_certificate(gateway) == self_signed

    secret_file, browser = gateway.state_dir / "setup-secret", client(gateway)
    secret = secret_file.read_text()
    assert secret_file.stat().st_mode & 0o077 == 0
    first = browser.request("POST", "setup", {"secret": secret, "name": "a", "password": PASSWORD})
    assert "; Secure" in first.headers["set-cookie"]
    assert browser.get("session")["role"] == "admin"
    assert files_holding(gateway.state_dir, secret.strip().encode(), PASSWORD.encode()) == []

    api, kept, dropped = gateway.api, certificate_pair(), certificate_pair()
    mismatch = api.request("PUT", "certificate", kept | {"private_key": dropped["private_key"]})
    assert "not this certificate's" in problem(mismatch, 422)["detail"]
    upload = api.request("PUT", "certificate", kept)
    assert (upload.status_code, upload.headers["connection"]) == (202, "close")
    assert served_certificate(gateway) == kept["certificate"]
    api.call("POST", "config/confirm")
    assert api.request("PUT", "certificate?confirm_within=1", dropped).status_code == 202
    wait_for(lambda: not api.get("status")["pending"], "the rollback")
    wait_for(lambda: served_certificate(gateway) == kept["certificate"], "the confirmed one")
    shown = [api.request("GET", path).text for path in ("config", "revisions/2", "audit")]
    assert kept["private_key"].splitlines()[1] not in "".join([*shown, gateway.output()])

    assert gateway.stop() == 0
    gateway.start_stored()
    assert served_certificate(gateway) == kept["certificate"]
    assert browser.get("session")["name"] == "a"
    assert api.request("DELETE", "certificate").status_code == 202
    assert served_certificate(gateway) == self_signed
    api.call("POST", "config/cancel")
    assert served_certificate(gateway) == kept["certificate"]
