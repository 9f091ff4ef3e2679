"""Debian's Chromium, on a machine of the lab that reaches only the gateway's management port.

It is the headless shell: the same engine, without the window that the browser draws for each page.
"""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from api_checks import PASSWORD
from playwright.sync_api import expect, sync_playwright

from lab.addresses import Dual
from lab.wait import PATIENCE
from penstock.hardware.inventory import Nic

GATEWAY, MANAGER = Dual("172.16.0.1", "fd16::1"), Dual("172.16.0.2", "fd16::2")
URL = f"https://{GATEWAY[4]}:8443"
AXE = Path(__file__).parents[2] / "webui/node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 740}
LOOKS = {"light": ("light", DESKTOP), "dark": ("dark", DESKTOP), "phone": ("light", PHONE)}
# A test that takes a change for instant then fails every time, not only on a busy machine.
SLOW_CHANGES = """{
    const send = fetch;
    fetch = async (request, options) => {
        if (request.method && request.method !== "GET")
            await new Promise(done => setTimeout(done, 250));
        return send(request, options);
    };
}"""


@contextmanager
def browser_for(site):
    """Before the site is started."""
    manager = site.bench.host("manager")
    site.add_management(manager, GATEWAY, MANAGER)
    site.gateway.listen = ("0.0.0.0", 8443)
    with browser_in(site.bench, manager) as browser:
        yield browser


@contextmanager
def browser_in(bench, manager):
    if not (chromium := shutil.which("chromium-headless-shell")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("The browser tests need chromium-headless-shell; `make test` sees to that.")
    launcher = bench.folder / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec ip netns exec {manager.name} {chromium} "$@"\n')
    launcher.chmod(0o755)
    expect.set_options(timeout=2000 * PATIENCE)
    with sync_playwright() as playwright:
        arguments = ["--no-proxy-server", "--disable-gpu", "--ignore-certificate-errors"]
        browser = playwright.chromium.launch(executable_path=launcher, args=arguments)
        yield browser
        browser.close()


@contextmanager
def new_page(browser, **options):
    """It must raise no exception, break no rule of the security policy, and ask no other host."""
    options = {"base_url": URL, "viewport": DESKTOP, **options}
    context, own = browser.new_context(**options), (options["base_url"], "data:", "blob:")
    context.set_default_timeout(2000 * PATIENCE)
    context.add_init_script(SLOW_CHANGES)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
    try:
        yield page
    finally:
        context.close()
    assert not faults, faults


def log_in(page, gateway, role="admin"):
    for needed in dict.fromkeys(["admin", role]):  # the first user must be an admin
        if needed not in [user["name"] for user in gateway.api.get("users")["items"]]:
            gateway.api.call(
                "POST", "users", {"name": needed, "role": needed, "password": PASSWORD}
            )
    page.goto("/")
    fill(page, {"Name": role, "Password": PASSWORD})
    press(page, "Log in")
    expect(heading(page, "Overview")).to_be_visible()


def fill(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def finish(page, name):
    """Presses a dialog's last button. Until the dialog has gone, its text passes for the page's."""
    dialog = page.get_by_role("dialog")
    press(dialog, name)
    expect(dialog).to_have_count(0)


def heading(page, name):
    return page.get_by_role("heading", name=name, exact=True)


def saved(page, button):
    """The file that a button downloads."""
    with page.expect_download() as download:
        press(page, button)
    return Path(download.value.path()).read_bytes()


def staged_nic(device, **facts):
    """For a reply that a test rewrites, as the lab has no NIC on PCI."""
    usual = {"address": device.removeprefix("pci:"), "model": "Intel X710", "ids": "8086:1572"}
    usual |= {"is_management": False, "findings": [], "ports": []}
    return Nic(**dict.fromkeys(Nic.model_fields) | usual | facts).model_dump()


def keep_picture(page, name):
    """In both themes, and at a phone's width, if PENSTOCK_SCREENSHOTS names a folder."""
    if not (folder := os.environ.get("PENSTOCK_SCREENSHOTS")):
        return
    size = page.viewport_size
    was_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    for look, (theme, viewport) in LOOKS.items():
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size(viewport)
        page.wait_for_timeout(200)  # the graphs are drawn again
        path = Path(folder, re.sub(r"\W+", "-", f"{name} {look}") + ".png")
        page.screenshot(path=path, full_page=not page.get_by_role("dialog").count())
    page.emulate_media(color_scheme="dark" if was_dark else "light")
    page.set_viewport_size(size)


def axe_violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text() + ";0")
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
    return [
        (rule["id"], node["html"][:200], node["failureSummary"])
        for rule in found
        for node in rule["nodes"]
    ]


def look_at(page, name):
    keep_picture(page, name)
    assert axe_violations(page) == []
