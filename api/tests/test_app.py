"""The listening socket, the self-signed certificate, and the app without its agent."""

import os
import re
import subprocess
import sys
from ipaddress import ip_address

import pytest
from cryptography import x509

from penstock.app.transport.listener import listen, parse_listen
from penstock.app.transport.self_signed import default_context, ensure_certificate
from penstock.errors import PenstockError


def test_without_the_agent_it_is_unavailable(admin):
    assert admin.get("/healthz").json() == {"status": "unavailable"}
    assert admin.head("/healthz").status_code == 503
    response = admin.get("/api/v1/config")
    assert response.status_code == 503
    assert "The agent did not answer" in response.json()["detail"]


def test_a_wrong_method_is_told_all_the_right_ones(admin):
    assert admin.post("/api/v1/wireguard/wg0").headers["allow"] == "DELETE, GET, PATCH, PUT"


def test_an_unforeseen_error_shows_no_values(admin, services, monkeypatch, caplog):
    secret = "a secret"

    def fail():
        raise KeyError(secret)

    monkeypatch.setattr(services.users, "all", fail)
    response = admin.get("/api/v1/users")
    assert (response.status_code, response.json()["status"]) == (500, 500)
    assert "Unexpected KeyError" in caplog.text
    assert secret not in caplog.text + response.text


def test_the_certificate_is_made_once_for_the_address(tmp_path):
    address = ip_address("192.0.2.1")
    files = ensure_certificate(tmp_path, address)
    first = files.certificate.read_bytes()
    assert ensure_certificate(tmp_path, address).certificate.read_bytes() == first
    extensions = x509.load_pem_x509_certificate(first).extensions
    assert (
        x509.IPAddress(address)
        in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    )
    assert files.key.stat().st_mode & 0o077 == 0
    files.key.write_text("damaged")
    with pytest.raises(PenstockError, match="delete that directory"):
        default_context(tmp_path, address)


def test_a_busy_address():
    with listen("127.0.0.1", 0) as first, pytest.raises(PenstockError, match="already in use"):
        listen(*first.getsockname())


def test_listen_syntax():
    assert parse_listen("[::1]:8443") == ("::1", 8443)
    assert parse_listen("localhost:80") == ("localhost", 80)
    for text in ("8080", ":8080", "::1:80", "localhost", "localhost:65536", "http://a:1"):
        with pytest.raises(PenstockError, match="must be HOST:PORT"):
            parse_listen(text)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has anything to give up")
def test_no_capability_outlasts_the_change_of_user():
    script = """
import ctypes
from penstock.app.privileges import drop_privileges
assert ctypes.CDLL(None).prctl(8, 1, 0, 0, 0) == 0  # PR_SET_KEEPCAPS
drop_privileges()
print(open("/proc/self/status").read())
"""
    status = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\s*(\w+)", status) == ["0" * 16] * 4
