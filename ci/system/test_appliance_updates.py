"""Updates, the trial of a new version, and the appliance's pages."""

import random
import socket
import ssl
from contextlib import closing
from types import SimpleNamespace

import pytest
from api_checks import problem
from appliance_lab import LEASED, VERSION
from browsing import axe_violations, browser_in, fill, keep_picture, log_in, new_page, press
from playwright.sync_api import expect

from lab.bundles import Signer, flipped
from lab.wait import wait_for
from penstock.appliance.boot import Boot


@pytest.fixture
def lab(appliance_lab):
    appliance_lab.serve_dhcp()
    appliance_lab.places.grafana.mkdir(parents=True)
    appliance_lab.start()
    return appliance_lab


@pytest.fixture
def root_file_system(lab):
    path = lab.bench.folder / "root.squashfs"
    path.write_bytes(random.Random(1).randbytes(3 << 20))
    return path


@pytest.fixture
def bundle(lab, root_file_system):
    return lab.signer.bundle(root_file_system, "2.0")


def put(api, content):
    return api.request("PUT", "appliance/update", content=content)


def test_only_a_whole_and_signed_bundle_changes_anything(lab, bundle, root_file_system):
    api, good, record = lab.reach(), bundle.read_bytes(), lab.places.boot_record.read_bytes()
    foreign = Signer(lab.bench.folder, "stranger").bundle(root_file_system, "2.0").read_bytes()
    for content, words in (
        (foreign, "signed with this image's key"),
        (flipped(good, -100), "signed with this image's key"),
        (good[: len(good) // 2], "is not an update bundle"),
        (b"", "is not an update bundle"),
        (flipped(good, 1 << 20), "damaged or altered"),
    ):
        assert words in problem(put(api, content), 409)["detail"]

    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    plain = lab.manager.open_socket(socket.AF_INET, socket.SOCK_STREAM)
    plain.connect((LEASED, 443))
    with closing(tls.wrap_socket(plain)) as connection:
        head = (
            f"PUT /api/v1/appliance/update HTTP/1.1\r\nHost: a\r\nContent-Length: {len(good)}\r\n"
        )
        connection.sendall(f"{head}Authorization: Bearer {lab.token}\r\n\r\n".encode() + good[:-1])
        wait_for(lambda: api.get("appliance")["update"] == "receiving", "the upload")
    wait_for(lambda: not lab.places.upload.exists(), "the half upload to be removed")
    assert not (lab.root / "other-slot").exists()
    assert lab.places.boot_record.read_bytes() == record

    state = put(api, good).json()
    assert (state["other_version"], state["other_is_next"], state["update"]) == ("2.0", True, None)
    assert (lab.root / "other-slot").read_bytes() == good
    assert (lab.record.slot, lab.record.trial) == ("A", "B")
    assert not lab.places.upload.exists()


def boot_on_trial(lab, bundle):
    assert put(lab.reach(), bundle.read_bytes()).status_code == 200
    lab.cut_power("rauc.slot=B penstock.trial")
    Boot(lab.places).change(trial="", tried="B")  # as GRUB does


def test_a_trial_takes_no_change_until_it_has_passed(lab, bundle):
    boot_on_trial(lab, bundle)
    lab.start()
    api = lab.reach()
    for response in (api.request("PATCH", "system", {"host_name": "b"}), put(api, b"x")):
        assert "on trial" in problem(response, 409)["detail"]
    lab.box.run(*lab.command("trial"))
    assert (lab.record.slot, lab.record.tried) == ("B", "")
    api.call("PATCH", "system", {"host_name": "b"})
    api.call("POST", "appliance/switch")
    assert api.get("status")["appliance"]["reboot_pending"] == [
        f"Version {VERSION} is ready to be started."
    ]


def test_a_version_whose_dataplane_does_not_start_is_not_kept(lab, bundle):
    lab.reach().call("POST", "ports", {"name": "lan", "zone": "inside", "device": "linux:eth0"})
    boot_on_trial(lab, bundle)
    lab.box.ip("link delete eth0")
    lab.start("agent", "api", "trial")
    wait_for(lambda: "eth0" in lab.processes["trial"].output(), "the trial to see the fault")
    assert lab.record.slot == "A"
    lab.cut_power()
    lab.start()
    assert lab.reach().get("appliance")["other_has_failed"]

    # An update is not refused for a fault that was there before it.
    boot_on_trial(lab, bundle)
    lab.start()
    lab.box.run(*lab.command("trial"))
    assert lab.record.slot == "B"


def test_prometheus_needs_no_token_and_gets_nothing_else(lab):
    lab.local.url, lab.local.client.headers = "http://127.0.0.1:9480", {}
    wait_for(lambda: "penstock_" in lab.local.request("GET", "/metrics").text, "metrics")
    for method, path in (("GET", "config"), ("POST", "backup"), ("POST", "/metrics")):
        assert lab.local.request(method, path).status_code == 404


def test_the_pages(lab, bundle):
    api = lab.reach()
    with (
        browser_in(lab.bench, lab.manager) as browser,
        new_page(browser, base_url=f"https://{LEASED}") as page,
    ):
        log_in(page, SimpleNamespace(api=api))
        expect(page.get_by_role("link", name="Grafana")).to_have_attribute("href", "/grafana/")
        page.get_by_role("link", name="System").click()
        page.get_by_role("link", name="Monitoring").click()
        expect(page.get_by_text("The built-in Prometheus keeps")).to_be_visible()
        built_in = page.get_by_role("link", name="The built-in Grafana")
        expect(built_in).to_have_attribute("href", "/grafana/")
        keep_picture(page, "appliance monitoring")
        assert axe_violations(page) == []

        page.get_by_role("link", name="Settings").click()
        fill(page, {"Host name": "branch", "SSH public keys": "not a key"})
        press(page, "Save")
        expect(page.get_by_text("Is not one SSH public key")).to_be_visible()
        fill(page, {"SSH public keys": ""})
        press(page, "Save")
        wait_for(lambda: api.get("system")["host_name"] == "branch", "the name")
        keep_picture(page, "appliance settings")
        assert axe_violations(page) == []

        page.get_by_role("link", name="Updates and power").click()
        page.get_by_label("Update bundle").set_input_files(bundle)
        press(page, "Install")
        expect(page.get_by_text("Version 2.0 is ready to be started.")).to_be_visible()
        keep_picture(page, "appliance update")
        assert axe_violations(page) == []
        press(page, f"Stay with {VERSION}")
        expect(page.get_by_text("Reboot pending.")).to_be_hidden()
        for label, command in (("Reboot", "reboot"), ("Power off", "poweroff")):
            press(page, label)
            press(page.get_by_role("dialog"), label)
            wait_for(lambda c=command: c in lab.calls.read_text().splitlines(), command)
            expect(page.get_by_role("dialog")).to_have_count(0)
