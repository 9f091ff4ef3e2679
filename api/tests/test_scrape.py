"""What is generated for somebody's own Prometheus."""

import io
import zipfile

import pytest
import yaml
from pki import issue

from penstock.app import scrape
from penstock.app.scrape import plan_scrape
from penstock.app.transport.origin import parse_origin


def job_in(text):
    (job,) = yaml.safe_load(text)["scrape_configs"]
    return job


@pytest.mark.parametrize(
    ("host", "target"),
    [
        ("192.0.2.1:8080", "192.0.2.1:8080"),
        ("[2001:DB8::1]:8080", "[2001:db8::1]:8080"),
        ("Gateway.example.net", "gateway.example.net:80"),
        ("no", "no:80"),
        # What is no host gives way to the address that was reached.
        *(
            (host, "192.0.2.1:8080")
            for host in ('a"]}, b: {', "a b", "a:99999", "[1.2.3.4]", "https://a", "a@b", "")
        ),
    ],
)
def test_the_target_is_the_host_that_was_asked_for(admin, host, target):
    job = job_in(admin.get("/api/v1/monitoring/prometheus.yml", headers={"Host": host}).text)
    assert (job["scheme"], job["static_configs"]) == ("http", [{"targets": [target]}])
    assert "tls_config" not in job


def test_the_archive_has_a_viewers_token_that_is_listed_and_audited(admin, services):
    response = admin.post("/api/v1/monitoring/export", json={"url": "https://proxy.example.net/"})
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    assert archive.namelist() == ["prometheus.yml", "penstock-alerts.yml", "penstock.token"]
    assert archive.getinfo("penstock.token").external_attr >> 16 & 0o777 == 0o600
    assert job_in(archive.read("prometheus.yml"))["scheme"] == "https"
    token = archive.read("penstock.token").decode().strip()
    caller = services.tokens.caller_with(token)
    assert (caller.name, caller.role) == ("Prometheus", "viewer")
    entry = admin.get("/api/v1/audit").json()["items"][0]
    assert "to scrape https://proxy.example.net:443" in entry["detail"]
    assert token not in admin.get("/api/v1/tokens").text + str(entry)


@pytest.mark.parametrize("url", ["ftp://a", "a\nb: c", "http://a/x", "::1", "http://u:p@a"])
def test_a_bad_url_makes_no_token(admin, services, url):
    response = admin.post("/api/v1/monitoring/export", json={"url": url})
    assert [error["field"] for error in response.json()["errors"]] == ["url"]
    assert len(services.tokens.all()) == 1


@pytest.mark.parametrize(
    ("host", "names", "server_name"),
    [
        ("gw.example.net", ["GW.example.net"], None),
        ("gw.example.net.", ["*.example.net"], None),
        ("a.gw.example.net", ["*.example.net"], "penstock.example.net"),
        ("192.0.2.1", ["localhost", "*.example.net", "box"], "box"),
        ("[2001:db8::1]", ["localhost"], "localhost"),
    ],
)
def test_a_name_is_given_only_where_the_certificate_lacks_the_host(host, names, server_name):
    plan = plan_scrape(parse_origin(host, "https"), issue("CN=gateway", names=names).pem)
    assert (plan.server_name, plan.obstacle) == (server_name, None)


def test_what_prometheus_could_not_verify_is_said():
    origin = parse_origin("gateway", "https")
    assert "no subject alternative name" in plan_scrape(origin, issue("CN=gateway").pem).obstacle
    expired = issue("CN=gateway", names=["gateway"], days=(-2, -1))
    assert "expired on" in plan_scrape(origin, expired.pem).obstacle


def test_a_public_root_is_trusted_too_and_no_stranger(monkeypatch):
    root, stranger = issue("CN=Public root"), issue("CN=Stranger")
    middle = issue("CN=Middle", root)
    leaf = issue("CN=gateway", middle, names=["gateway"])
    monkeypatch.setattr(scrape, "_system_roots", lambda: [stranger.certificate, root.certificate])
    plan = plan_scrape(parse_origin("gateway", "https"), leaf.pem + stranger.pem + middle.pem)
    assert plan.ca_file == leaf.pem + middle.pem + root.pem
