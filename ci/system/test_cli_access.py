"""Reaching a gateway over HTTPS, and the commands for accounts, backups and the certificate."""

import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from api_checks import PASSWORD
from cli_support import Cli
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab.addresses import lan
from lab.api import Api

pytestmark = pytest.mark.only_in("single")

PORT = 8443
URL = f"https://{lan(1, 0)[4]}:{PORT}"


@pytest.fixture(scope="module", autouse=True)
def on_every_address(plan):
    """So the certificate cannot name the address by which the gateway is reached."""
    plan.gateway.listen = ("0.0.0.0", PORT)


@pytest.fixture
def self_signed(gateway):
    return gateway.state_dir / "tls/certificate.pem"


@pytest.fixture
def remote(site, gateway):
    return Cli(site.host, PENSTOCK_URL=URL, PENSTOCK_TOKEN=gateway.api.token)


def issue(folder, name, issuer=None):
    """Writes NAME.pem and NAME.key. Without an issuer, it is an authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer_name, signer_key = issuer or (subject, key)
    certificate = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signer_key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return subject, key


def test_only_a_trusted_certificate_gets_the_token(remote, self_signed, tmp_path):
    assert remote.json("status", "--ca-file", self_signed)["healthy"]
    issue(tmp_path, "other")
    assert "--ca-file" in remote.refusal("status")
    assert "not trusted" in remote.refusal("status", "--ca-file", tmp_path / "other.pem")
    assert "in clear" in remote.refusal("status", "--url", URL.replace("https", "http"))


def test_a_new_certificate_and_the_way_back(remote, gateway, self_signed, tmp_path):
    issue(tmp_path, "gateway", issue(tmp_path, "authority"))
    pair = tmp_path / "gateway.pem", tmp_path / "gateway.key"
    advice = remote(
        "certificate", "upload", *pair, "--ca-file", self_signed, "--confirm-within", 600
    )
    remote(*shlex.split(advice.splitlines()[-1])[1:])
    assert gateway.api.get("status")["pending"] is None
    # An authority vouches only for the names in the certificate.
    refusal = remote.refusal("status", "--ca-file", tmp_path / "authority.pem")
    assert "for another address" in refusal
    remote("certificate", "reset", "--ca-file", pair[0], "--confirm-within", 600)
    remote("config", "confirm", "--ca-file", self_signed)


def test_loopback_and_the_socket_ignore_proxies(gateway, self_signed):
    proxies = dict.fromkeys(["all_proxy", "http_proxy", "https_proxy"], "http://127.0.0.1:9")
    cli = Cli(gateway.namespace, **proxies, no_proxy="", PENSTOCK_TOKEN=gateway.api.token)
    cli("status", "--state-dir", gateway.state_dir)
    cli("status", "--url", f"https://127.0.0.1:{PORT}", "--ca-file", self_signed)
    (sentence,) = cli.refusal("status", "--url", "http://127.0.0.1:9").splitlines()
    assert "Cannot reach the gateway at http://127.0.0.1:9: check the address" in sentence


def test_a_token_has_its_role_until_it_is_revoked(remote, gateway, self_signed, tmp_path):
    local, file = Cli.beside(gateway), tmp_path / "token"
    file.write_text(remote("token", "create", "--role", "viewer", "eye", "--ca-file", self_signed))
    as_viewer = "--ca-file", self_signed, "--token-file", file
    assert "needs the role `admin`" in remote.refusal("audit", *as_viewer)
    (row,) = [line.split() for line in local("token", "list").splitlines() if " eye " in line]
    local("token", "revoke", row[0])
    assert "does not accept the token" in remote.refusal("status", *as_viewer)
    assert "revoked token 'eye'" in local("audit", "--limit", 1)


def test_users(gateway):
    cli, anyone = Cli.beside(gateway), Api(gateway.namespace, gateway.url)

    def log_in(name, password):
        return anyone.request("POST", "login", {"name": name, "password": password})

    with cli.on_terminal("user", "add", "root", "--role", "admin") as terminal:
        for prompt in ("Password: ", "confirmation: "):
            terminal.expect(prompt)
            terminal.type("typed at a terminal\n")
        assert terminal.finish() == 0
    assert "typed" not in terminal.screen
    assert log_in("root", "typed at a terminal").is_success

    cli("user", "add", "Zoë/ops", "--role", "viewer", stdin="the first password\n")
    cli("user", "role", "Zoë/ops", "operator")
    cli("user", "password", "Zoë/ops", stdin=" the second, with spaces \r\n")
    assert log_in("Zoë/ops", " the second, with spaces ").json()["role"] == "operator"
    cli("user", "delete", "Zoë/ops")
    assert [user["name"] for user in cli.json("user", "list")] == ["root"]


def add_admin_with_token(gateway, name):
    """Returns a client with that token. Another admin stays, as one must."""
    names = [user["name"] for user in gateway.api.get("users")["items"]]
    for each in {"root", name} - {*names}:
        gateway.api.call("POST", "users", {"name": each, "role": "admin", "password": PASSWORD})
    browser = Api(gateway.namespace, gateway.url)
    session = browser.call("POST", "login", {"name": name, "password": PASSWORD})
    request = {"name": f"{name}-script", "role": "admin"}
    headers = {"X-CSRF-Token": session["csrf_token"]}
    made = browser.request("POST", "tokens/export", request, headers=headers).json()
    return Api(gateway.namespace, gateway.url, made["token"])


def test_a_users_tokens_are_shown_before_they_are_lowered_or_revoked(gateway):
    cli, script = Cli.beside(gateway), add_admin_with_token(gateway, "bob")
    assert "bob-script" in cli("user", "role", "bob", "viewer", "--dry-run")
    refusal = cli.refusal("user", "delete", "bob")
    assert "bob-script" in refusal and "--yes" in refusal
    assert script.request("GET", "users").status_code == 200

    with cli.on_terminal("user", "role", "bob", "viewer") as terminal:
        terminal.expect("Go ahead?")
        assert "lowered to viewer" in terminal.screen and "bob-script" in terminal.screen
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert [script.request("GET", path).status_code for path in ("users", "status")] == [403, 200]
    for _ in range(3):
        script.request("POST", "backup")
    assert "(3 times, until " in cli("audit", "--limit", 1)

    (revoked,) = cli.json("user", "delete", "bob", "--yes")["tokens"]
    assert revoked["name"] == "bob-script"
    assert script.request("GET", "status").status_code == 401


def test_a_token_is_given_an_expiry(remote, gateway, self_signed):
    local, create = Cli.beside(gateway), ("token", "create", "--role", "viewer", "--expires")
    made = remote.json(*create, "30d", "month", "--ca-file", self_signed)
    left = datetime.fromisoformat(made["expires"]) - datetime.now(UTC)
    assert timedelta(days=29) < left <= timedelta(days=30)
    assert "must be in the future" in local.refusal(*create, "2001-01-01", "old")
    assert local.run(*create, "soon", "vague", check=False).returncode == 2
    local(*create, "2099-06-15T12:00", "dated")
    (row,) = [line for line in local("token", "list").splitlines() if " dated " in line]
    assert "2099-06-15 12:00:00" in row


def test_a_backup_is_encrypted_unless_told_not_to(gateway, tmp_path):
    cli, file, plain = Cli.beside(gateway), tmp_path / "backup", tmp_path / "plain"
    assert "--no-encrypt" in cli.refusal("backup", "create", file)
    assert not file.exists()
    cli("backup", "create", file, stdin=PASSWORD)
    assert "content" not in json.loads(file.read_text())
    assert "unencrypted" in cli("backup", "create", "--no-encrypt", plain)
    restore = "backup", "restore", plain
    assert "is not encrypted" in cli.refusal(*restore, stdin=PASSWORD)
    assert "is not encrypted" in cli.refusal(*restore, "--passphrase-file", "-", stdin=PASSWORD)
    assert "Nothing differs" in cli(*restore)


def test_a_restore_revives_a_user_only_by_name(gateway, tmp_path):
    cli, script, file = Cli.beside(gateway), add_admin_with_token(gateway, "eve"), tmp_path / "b"
    anyone, login = Api(gateway.namespace, gateway.url), {"name": "eve", "password": PASSWORD}
    cli("backup", "create", "--no-encrypt", file)
    gateway.api.call("DELETE", "users/eve")
    report = cli("backup", "restore", file)
    assert "`--revive eve` adds them" in report and "eve-script (revoked)" in report
    assert anyone.request("POST", "login", login).status_code == 401
    assert "Added users: eve." in cli("backup", "restore", file, "--revive", "eve")
    assert anyone.request("POST", "login", login).status_code == 200
    assert script.request("GET", "status").status_code == 401
