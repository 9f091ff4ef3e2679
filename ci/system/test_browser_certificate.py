"""The certificate for HTTPS, and a real Prometheus on what the browser downloads."""

import ssl
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZipFile

import pytest
from api_checks import problem
from browsing import (
    GATEWAY,
    finish,
    log_in,
    look_at,
    new_page,
    press,
    saved,
)
from cli_support import Cli
from cryptography.hazmat.primitives.serialization import Encoding
from monitoring_servers import Prometheus
from playwright.sync_api import expect

from lab.certificates import issue
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

DOWNLOAD = "Download with a new token"
NAME = "gateway.example.net"
ROOT = issue("Example Root")
MIDDLE = issue("Example Issuing CA", ROOT)


@pytest.fixture(scope="module")
def site(plan):
    plan.gateway.listen = ("[::]", 8443)
    plan.start()
    return plan


@pytest.fixture
def scraping(gateway, tmp_path_factory):
    @contextmanager
    def run(archive):
        folder = tmp_path_factory.mktemp("prometheus")
        prometheus = Prometheus(gateway, folder, archive, interval="1s")
        assert "insecure_skip_verify" not in prometheus.job.get("tls_config", {})
        prometheus.scrape_after(0)
        yield prometheus
        prometheus.process.stop()

    return run


def choose(page, label, content):
    file = {"name": "file", "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label(label).set_input_files(file)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def served(gateway):
    with gateway.namespace.entered():
        return ssl.get_server_certificate((GATEWAY[4], 8443))


def test_prometheus_scrapes_by_the_self_signed_certificate(gateway, browser, scraping):
    with new_page(browser, base_url=f"https://[{GATEWAY[6]}]:8443") as page:
        log_in(page, gateway)
        page.goto("/system/monitoring")
        archive = saved(page, DOWNLOAD)
        expect(page.get_by_text("is not shown again")).to_be_visible()
        look_at(page, "monitoring")
        with scraping(archive) as prometheus:
            assert prometheus.instance == f"[{GATEWAY[6]}]:8443"
            page.goto("/system/tokens")
            expect(page.get_by_role("row", name="Prometheus")).to_contain_text("Viewer")
            look_at(page, "tokens")
            press(page, "Revoke Prometheus")
            finish(page, "Revoke")
            wait_for(lambda: prometheus.query("up == 0"), "a refused scrape")

    with new_page(browser) as page:
        log_in(page, gateway, "viewer")
        page.goto("/system/monitoring")
        expect(page.get_by_text("Only an admin can make the token")).to_be_visible()
        expect(page.get_by_role("button", name=DOWNLOAD)).to_be_disabled()
        assert saved(page, "Download penstock.crt").decode() == served(gateway)
        assert f"{GATEWAY[4]}:8443" in saved(page, "Download prometheus.yml").decode()
        look_at(page, "monitoring for a viewer")


def test_a_certificate_is_reviewed_served_scraped_and_renewed(gateway, browser, scraping):
    leaf = issue("Gateway", MIDDLE, "192.0.2.99", host_name=NAME)
    expired = issue("Gateway", MIDDLE, GATEWAY[4], days_left=-1)
    with new_page(browser) as page:
        log_in(page, gateway)
        page.goto("/system/certificate")
        in_use, form = card(page, "In use"), card(page, "Upload another")
        dialog = page.get_by_role("dialog")
        choose(page, "Certificate file", expired.certificate.public_bytes(Encoding.DER))
        choose(page, "Key file", expired.key_pem.encode())
        expect(form.get_by_label("Private key, as PEM")).to_have_value(expired.key_pem)
        expect(form.get_by_label("Certificate, with its chain")).to_have_value(expired.pem)
        press(form, "Review")
        expect(form.get_by_role("alert")).to_contain_text("Expired on")
        look_at(page, "an expired certificate")

        bundle = "\ufeffBag Attributes\n" + ROOT.pem + leaf.key_pem + leaf.pem + MIDDLE.pem * 2
        choose(page, "Certificate file", bundle.replace("\n", "\r\n").encode())
        expect(form.get_by_label("Private key, as PEM")).to_have_value(leaf.key_pem)
        press(form, "Review")
        new = dialog.get_by_role("group", name="New certificate")
        for text in (NAME, "CN=Example Issuing CA", str(leaf.certificate.not_valid_after_utc.year)):
            expect(new).to_contain_text(text)
        expect(dialog).to_contain_text(f"does not cover {GATEWAY[4]}")
        expect(dialog).not_to_contain_text("BEGIN")
        look_at(page, "reviewing a certificate")
        finish(page, "Apply")
        expect(in_use).to_contain_text("on trial")
        expect(in_use).to_contain_text(NAME)
        assert served(gateway) == leaf.pem
        look_at(page, "a certificate on trial")
        gateway.api.call("POST", "config/cancel")
        expect(in_use).to_contain_text("Self-signed")

        pair = {"certificate": MIDDLE.pem + leaf.pem, "private_key": leaf.key_pem}
        gateway.api.call("PUT", "config", gateway.api.get("config") | {"management": pair})
        gateway.api.call("POST", "config/confirm")
        page.goto("/system/monitoring")
        expect(card(page, "Scrape from your own Prometheus")).to_contain_text("needs nothing")
        archive = saved(page, DOWNLOAD)
    with scraping(archive) as prometheus:
        assert prometheus.job["tls_config"]["server_name"] == NAME

    renewed = issue("Gateway", MIDDLE, "192.0.2.99", host_name=NAME)
    gateway.api.call("PUT", "certificate", {"certificate": renewed.key_pem + renewed.pem})
    gateway.api.call("POST", "config/confirm")
    with scraping(archive):
        assert served(gateway) == renewed.pem


def test_the_command_line_with_a_leaf_that_names_the_gateway(gateway, scraping, tmp_path):
    cli, leaf = Cli.beside(gateway), issue("Gateway", ROOT, GATEWAY[4], host_name="localhost")
    (tmp_path / "both.pem").write_text(leaf.key_pem + leaf.pem)
    with cli.on_terminal("certificate", "upload", tmp_path / "both.pem") as terminal:
        terminal.expect("Go ahead?")
        assert f"localhost, {GATEWAY[4]}" in terminal.screen and "Example Root" in terminal.screen
        assert "BEGIN" not in terminal.screen and "secret:" not in terminal.screen
        terminal.type("y\n")
        assert terminal.finish() == 0
    gateway.api.call("POST", "config/confirm")
    assert "In use: the uploaded" in cli("certificate", "show")

    export = "monitoring", "export", tmp_path / "files", "--scrape-url", "localhost:8443"
    cli(*export)
    tokens = gateway.api.get("tokens")
    assert "exists already" in cli.refusal(*export)
    assert gateway.api.get("tokens") == tokens
    with ZipFile(archive := BytesIO(), "w") as files:
        for path in (tmp_path / "files").iterdir():
            files.write(path, path.name)
    with scraping(archive.getvalue()) as prometheus:
        assert prometheus.job["tls_config"] == {"ca_file": "penstock.crt"}


def test_an_expired_certificate_comes_back_with_a_backup_and_blocks_nothing(gateway, browser):
    api, expired = gateway.api, issue("Gateway", ROOT, GATEWAY[4], days_left=-1)
    backup = api.call("POST", "backup")
    document = backup["content"]["config"]
    document["management"] = {"certificate": expired.pem, "private_key": expired.key_pem}
    assert "expired on" in problem(api.request("PUT", "config", document), 422)["detail"]
    outcome = api.call("POST", "backup/restore", {"backup": backup})["outcome"]
    assert "expired on" in "".join(outcome["plan"]["warnings"])
    api.call("POST", "config/confirm")
    assert api.call("PUT", "config", api.get("config") | {"metrics": {"max_peers": 5}})["applied"]
    assert "expired on" in api.get("certificate")["warnings"][0]
    assert "expired on" in problem(api.request("POST", "monitoring/export"), 409)["detail"]
    wait_for(lambda: "(CN=Gateway) expired on" in "".join(api.status()["warnings"]), "its item")
    with new_page(browser) as page:
        log_in(page, gateway)
        expect(page.get_by_role("region", name="Problems")).to_contain_text(
            "The HTTPS certificate (CN=Gateway) expired on"
        )
        expect(page.locator(".stat").first).to_contain_text("Needs attention")
    api.call("DELETE", "certificate")
    api.call("POST", "config/confirm")


def test_an_ipsec_tunnel_takes_the_same_files_and_refuses_the_same(site, gateway, browser):
    tunnel = site.add_ipsec(initiate=False)
    gateway.api.call("POST", "ipsec", tunnel.document())
    own, early = (issue("Gateway", MIDDLE, tunnel.local, days_left=days) for days in (30, 90))
    with new_page(browser) as page:
        log_in(page, gateway)
        page.goto(f"/ipsec/{tunnel.name}")
        press(page, "Edit")
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Authentication").select_option("Certificates")
        choose(dialog, "Authority's file", ROOT.certificate.public_bytes(Encoding.DER))
        expect(dialog.get_by_label("authority, as PEM")).to_have_value(ROOT.pem)

        def save(issued):
            choose(dialog, "Certificate file", (MIDDLE.pem + issued.key_pem + issued.pem).encode())
            expect(dialog.get_by_label("Its private key")).to_have_value(issued.key_pem)
            press(dialog, "Save")

        save(early)
        expect(dialog.get_by_role("alert")).to_contain_text("Is not valid until")
        save(own)
        expect(dialog.get_by_role("group", name="New certificate")).to_contain_text(tunnel.local)
        expect(dialog.get_by_role("group", name="New far side's CA")).to_contain_text(
            "Example Root"
        )
        look_at(page, "reviewing a tunnel's certificates")
        finish(page, "Apply")
    assert gateway.api.get(f"ipsec/{tunnel.name}")["certificate"].startswith(own.pem)
