"""A spare machine, on plain HTTP: a restore from other hardware, passwords and monitoring."""

import json

import pytest
from api_checks import PASSWORD, certificate_pair, client
from browsing import (
    browser_in,
    fill,
    finish,
    log_in,
    look_at,
    new_page,
    press,
    saved,
)
from cli_support import Cli
from monitoring_servers import Prometheus
from playwright.sync_api import expect

from lab.bench import cable

pytestmark = pytest.mark.only_in("single")

OTHER_PASSWORD = "another long password"


@pytest.fixture(scope="module")
def site(plan):
    cable(plan.bench.host("spare"), "eth0", plan.box, "spare0")
    plan.start()
    return plan


@pytest.fixture(scope="module")
def local_browser(site):
    with browser_in(site.bench, site.box) as browser:
        yield browser


@pytest.fixture
def page(gateway, local_browser):
    with new_page(local_browser, base_url=gateway.url) as page:
        log_in(page, gateway)
        yield page


def can_log_in(gateway, name, password):
    return client(gateway).request("POST", "login", {"name": name, "password": password}).is_success


def test_plain_http_is_scraped_and_uses_no_certificate(gateway, page, tmp_path):
    gateway.api.call("PUT", "certificate", certificate_pair())
    gateway.api.call("POST", "config/confirm")
    page.goto("/system/certificate")
    expect(page.get_by_role("region", name="In use", exact=True)).to_contain_text("plain HTTP")
    expect(page.get_by_role("region", name="Stored, and not")).to_contain_text("CN=uploaded")
    look_at(page, "a certificate with plain HTTP")
    page.goto("/system/monitoring")
    archive = saved(page, "Download with a new token")
    prometheus = Prometheus(gateway, tmp_path, archive, interval="1s")
    prometheus.scrape_after(0)
    prometheus.process.stop()


def test_a_password_is_typed_twice_and_leaves_the_role_alone(gateway, page):
    page.goto("/system/users")
    dialog = page.get_by_role("dialog")
    press(page, "Add a user")
    dialog.get_by_label("Role").select_option("admin")
    fill(dialog, {"Name": "bob", "Password": PASSWORD, "Password again": "a slip of the finger"})
    press(dialog, "Add the user")
    expect(dialog.get_by_role("alert")).to_have_text("The two differ")
    look_at(page, "a mistyped password")
    fill(dialog, {"Password again": PASSWORD})
    finish(page, "Add the user")

    press(page, "Edit bob")
    fill(dialog, {"Password": OTHER_PASSWORD})
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_have_text("The two differ")
    fill(dialog, {"Password again": OTHER_PASSWORD})
    gateway.api.call("PATCH", "users/bob", {"role": "viewer"})
    with page.expect_request(lambda r: r.method == "PATCH" and "dry_run" not in r.url) as sent:
        finish(page, "Save")
    assert sent.value.post_data_json == {"password": OTHER_PASSWORD}
    login = client(gateway).call("POST", "login", {"name": "bob", "password": OTHER_PASSWORD})
    assert login["role"] == "viewer"
    look_at(page, "users")

    page.goto("/system")
    account = page.get_by_role("region", name="Your password")
    fill(account, {"Old password": PASSWORD, "New password": OTHER_PASSWORD})
    press(account, "Change it")
    expect(account.get_by_role("alert")).to_have_text("The two differ")
    look_at(page, "your password")
    fill(account, {"New password again": OTHER_PASSWORD})
    press(account, "Change it")
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    assert can_log_in(gateway, "admin", OTHER_PASSWORD)
    gateway.api.call("PATCH", "users/admin", {"password": PASSWORD})


def test_a_backup_from_other_hardware_is_restored(gateway, page, tmp_path):
    backup = gateway.api.call("POST", "backup")
    config, users = backup["content"]["config"], backup["content"]["users"]
    own = {port["name"]: port["device"] for port in config["ports"]}
    for index, port in enumerate(config["ports"]):
        port["device"] = f"pci:0000:fe:1f.{index}"
    config["ports"][0]["name"] = "office"
    config["dataplane"]["cores"] = [500]
    users.append(users[0] | {"name": "ada"})
    (file := tmp_path / "other.backup").write_text(json.dumps(backup))

    listing = Cli.beside(gateway)("backup", "inspect", file)
    for text in ("pci:0000:fe:1f.0", "--device office=", "linux:spare0", "Would add users: ada."):
        assert text in listing
    assert "Skipped users that are here already: admin" in listing

    page.goto("/system/backup")
    card, dialog = page.get_by_role("region", name="Restore"), page.get_by_role("dialog")
    card.get_by_label("Backup file").set_input_files(file)
    office = card.get_by_label("Device for office")
    expect(card).to_contain_text("In the backup: pci:0000:fe:1f.0, not found here")
    expect(card.get_by_label("Device for wan")).to_have_value(own["wan"])
    expect(card).to_contain_text("The user ada is added")
    expect(card).to_contain_text("The user admin is here already")
    look_at(page, "restoring from other hardware")

    office.select_option(own["wan"])
    press(card, "Review")
    expect(card.get_by_role("alert")).to_have_text("office has this device already")
    office.select_option("pci:0000:fe:1f.0")
    card.get_by_label("Keep this machine's mode").uncheck()
    press(card, "Review")
    expect(card).to_contain_text("Tick this")
    expect(office).to_have_attribute("aria-invalid", "true")
    expect(card).not_to_contain_text("ports[")
    look_at(page, "a restore that does not fit")

    office.select_option("linux:spare0")
    card.get_by_label("Keep this machine's mode").check()
    press(card, "Review")
    expect(dialog).to_contain_text("The user ada is added")
    look_at(page, "reviewing a restore")
    finish(page, "Apply and restart")
    expect(office).to_have_count(0)
    gateway.wait_until_healthy()
    devices = {port["name"]: port["device"] for port in gateway.api.get("config")["ports"]}
    assert devices == {"office": "linux:spare0", "wan": own["wan"]}
    assert can_log_in(gateway, "ada", PASSWORD)
