"""The tests are one machine's life, in order. All but the last three leave its tunnels up."""

import signal
from pathlib import Path

import pytest
from api_checks import PASSWORD
from browsing import browser_in, fill, heading, new_page, press
from playwright.sync_api import expect

from boot.machine import OTHER_DISKS
from boot.site import LEASED, Site
from lab.bench import Bench

FIGURES = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--image", type=Path, help="penstock.img.gz")


def pytest_configure():
    # So that a terminated run still ends its guest.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_exception_interact(node, report):
    if site := getattr(node, "funcargs", {}).get("site"):
        report.sections.append(("the appliance", site.describe()))


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures, under software emulation")
    terminalreporter.line("\n".join(config.stash.get(FIGURES, [])))


@pytest.fixture(scope="session")
def site(pytestconfig):
    with Bench() as bench:
        site = Site(bench, pytestconfig.getoption("image"))
        pytestconfig.stash[FIGURES] = site.figures
        yield site


@pytest.fixture(scope="session")
def first_screen(site):
    site.power_on(options=OTHER_DISKS)
    screen = site.server.expect(r"Open +https:.*\n(.+\n)*One-time secret +(?P<secret>\S+)\n")
    site.note_time("the address and the secret, at the first boot")
    return screen


@pytest.fixture(scope="session")
def browser(site):
    with browser_in(site.bench, site.cables) as browser:
        yield browser


@pytest.fixture(scope="session")
def gateway(site, first_screen, browser):
    """The site, once it has been set up."""
    with new_page(browser, base_url=site.api.url) as page:
        page.goto("/")
        fill(page, {"One-time secret": first_screen["secret"], "Name": "admin"})
        fill(page, {"Password": PASSWORD, "Password again": PASSWORD})
        press(page, "Create the account")
        expect(heading(page, "Overview")).to_be_visible()
    session = site.api.call("POST", "login", {"name": "admin", "password": PASSWORD})
    proof = {"X-CSRF-Token": session["csrf_token"]}
    made = site.api.call("POST", "tokens/export", {"name": "tests", "role": "admin"}, headers=proof)
    site.api = site.api_at(LEASED, made["token"])

    site.api.call("PUT", "config", site.document())
    site.wait_for_tunnel()
    site.wait_until_started()
    return site
