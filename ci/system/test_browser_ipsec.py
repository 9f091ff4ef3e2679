"""IPsec tunnels to stock strongSwan, set up and looked after in the browser."""

import re

import pytest
from browsing import (
    axe_violations,
    fill,
    finish,
    heading,
    keep_picture,
    log_in,
    new_page,
    press,
    saved,
)
from playwright.sync_api import expect

from lab import addresses
from lab.certificates import issue
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


@pytest.fixture(scope="module", autouse=True)
def far_ends(plan):
    """The gateway knows only the last. The first has a strongSwan of its own, to load a file."""
    shared = plan.add_strongswan()
    ends = {"blank": plan.add_stock_ipsec()}
    ends |= {name: plan.add_stock_ipsec(shared) for name in ("keyed", "known")}
    plan.gateway.ipsec[:] = [ends["known"].tunnel]
    ends["blank"].far.connections.clear()
    return ends


@pytest.fixture
def page(site, browser):
    with new_page(browser) as opened:
        log_in(opened, site.gateway, "operator")
        yield opened


def describe(page, end):
    """Fills in no more of a new tunnel than is needed."""
    press(page, "New tunnel")
    page.get_by_role("navigation", name="Protocol").get_by_text("IPsec").click()
    expect(page.get_by_label("Networks here")).to_have_value(", ".join(addresses.LAN_PREFIX.both()))
    networks = " ".join(addresses.branch_prefix(end.tunnel.number).both())
    fill(page, {"Name": end.name, "The far side's address": end.address})
    fill(page, {"Networks there": networks})


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def value_of(within, name):
    return within.locator(f'dt:text-is("{name}") + dd')


def upload(page, label, text):
    file = {"name": "some.pem", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label(label, exact=True).set_input_files(file)


def test_a_wrong_key_is_told_in_words_and_put_right(site, page, far_ends):
    end = far_ends["keyed"]
    describe(page, end)
    fill(page, {"Pre-shared key": "not what the far side has"})
    fill(page, {"Networks there": addresses.branch_prefix(end.tunnel.number)[4]})
    press(page, "Create and continue")
    expect(value_of(page, "Remote networks")).to_have_text(addresses.LAN_PREFIX[4])
    progress = page.get_by_role("status").filter(has_text="Waiting for the far side")
    expect(progress).to_contain_text("pre-shared key")
    keep_picture(page, "ipsec wrong key")
    assert axe_violations(page) == []

    press(page, "Edit")
    page.get_by_role("dialog").get_by_label("Pre-shared key").fill(f" {end.tunnel.psk} ")
    press(page, "Save")
    finish(page, "Apply")
    expect(page.get_by_text(f"Connected to {end.address}")).to_be_visible()
    expect(value_of(page, "Pre-shared key")).to_have_text(end.tunnel.psk)
    reach(site.host, end.host[4])

    press(page, "Go to the tunnel")
    (far_sa,) = end.child_sas()
    expect(value_of(page, "State")).to_have_text("Up")
    expect(value_of(page, "NAT-T")).to_have_text("Yes: ESP in UDP")
    expect(value_of(page, "IKE algorithms")).to_contain_text("ECP-256")
    expect(value_of(page, "Cipher")).to_have_text("AES-128-GCM")
    expect(value_of(page, "SPI out")).to_contain_text(far_sa["spi-in"])
    expect(value_of(page, "Received")).to_have_text(re.compile(r" in [1-9]\d* packet"))
    expect(region(page, "Child SAs")).to_contain_text(re.compile(r"In software\w+ "))


def test_the_exported_file_and_then_certificates_bring_up_strongswan(site, page, far_ends):
    end = far_ends["blank"]
    describe(page, end)
    press(page, "Create and continue")
    values = region(page, "On another vendor's gateway")
    expect(value_of(values, "Remote gateway")).to_have_text(end.tunnel.local)
    expect(value_of(values, "Local ID")).to_have_text(end.address)
    download = f"Download penstock-{end.name}.conf"
    file = saved(page, download).decode()
    assert f'secret = "{value_of(values, "Pre-shared key").inner_text().strip()}"' in file
    end.far.load(file)
    expect(page.get_by_text(f"Connected to {end.address}")).to_be_visible()
    reach(site.host, end.host[4])

    authority = issue("Authority")
    ours, theirs = (
        issue("gateway", authority, end.tunnel.local),
        issue("far", authority, end.address),
    )
    press(page, "Edit")
    page.get_by_label("Authentication").select_option("Certificates")
    upload(page, "Certificate file", ours.pem)
    upload(page, "Key file", theirs.key_pem)
    page.get_by_label("The far side's authority").fill(authority.pem)
    key = page.get_by_label("Its private key")
    expect(key).to_have_value(theirs.key_pem)
    press(page, "Save")
    expect(key).to_have_accessible_description(re.compile("not the key of"))
    keep_picture(page, "ipsec certificates")
    assert axe_violations(page) == []
    key.fill(ours.key_pem)
    press(page, "Save")
    finish(page, "Apply")
    expect(value_of(values, "Remote ID")).to_have_text("CN=gateway")
    expect(value_of(values, "Pre-shared key")).to_have_count(0)
    for folder, pem in (
        ("x509ca", authority.pem),
        ("x509", theirs.pem),
        ("private", theirs.key_pem),
    ):
        (end.far.folder / folder / "own.pem").write_text(pem)
    end.far.load(saved(page, download).decode())
    reach(site.host, end.host[4])


def test_an_export_names_the_public_address(page, far_ends):
    page.goto(f"/ipsec/{far_ends['known'].name}")
    press(page, "Export")
    page.get_by_text("This gateway is behind NAT").click()
    box = page.get_by_label("Its public address")
    for typed in ("not one", " vpn.example.net "):
        box.fill(typed)
        box.press("Enter")
        expect(page.get_by_role("alert")).to_have_count(int(typed == "not one"))
    expect(value_of(page, "Remote gateway")).to_have_text("vpn.example.net")
    expect(region(page, "On strongSwan")).to_contain_text("remote_addrs = vpn.example.net")


def test_a_viewer_sees_the_state_but_no_key(gateway, browser, far_ends):
    end = far_ends["known"]
    with new_page(browser) as page:
        log_in(page, gateway, "viewer")
        page.get_by_role("link", name=end.name).click()
        expect(value_of(page, "State")).to_have_text("Up")
        for name in ("Edit", "Export", "Restart", "Disable", "Delete"):
            expect(page.get_by_role("button", name=name)).to_be_disabled()
        page.goto(f"/ipsec/{end.name}/far-side")
        expect(page.get_by_text("takes the role operator, and yours is viewer")).to_be_visible()
        assert end.tunnel.psk not in page.content()


def test_a_ping_goes_through_the_tunnel(site, page, far_ends):
    end = far_ends["known"]
    reach(site.host, end.host[4])
    page.goto("/diagnostics")
    fill(page, {"Address": end.host[4]})
    page.get_by_label("From", exact=True).select_option(addresses.GATEWAY_LAN[4])
    press(page, "Ping")
    expect(page.get_by_text(re.compile(r"[1-9] of \d answered"))).to_be_visible()


def test_offload_is_switched_on_at_the_port(gateway, browser, far_ends):
    with new_page(browser) as page:
        log_in(page, gateway)
        page.goto("/network")
        press(page, "Edit lan")
        page.get_by_label("Untried on hardware").check()
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Is for outside ports")
        press(page, "Cancel")
        press(page, "Edit wan")
        page.get_by_label("Untried on hardware").check()
        press(page, "Save")
        expect(page.get_by_role("dialog", name="Review this change")).to_contain_text(
            "IPsec offload"
        )


def test_restart_edit_disable_and_delete(site, gateway, page, far_ends):
    """It comes last: the others use this tunnel."""
    end = far_ends["known"]
    path = f"ipsec/{end.name}"
    page.goto("/tunnels")
    page.get_by_label("Search IPsec tunnels").fill(end.address)
    expect(region(page, "IPsec tunnels").get_by_role("link")).to_have_text([end.name])
    page.get_by_role("link", name=end.name).click()
    old = wait_for(lambda: gateway.ipsec_state(end.name)["children"], "the tunnel")[0]["spi_in"]
    press(page, "Restart")
    finish(page, "Restart")
    expect(value_of(page, "SPI in")).to_have_text(re.compile(f"^(?!{old})"))

    before = gateway.api.get(path)
    press(page, "Edit")
    page.get_by_text("More settings").click()
    page.get_by_label("AES-128-CBC").uncheck()
    page.get_by_label("asymmetric transit").check()
    fill(page, {"ESP rekey, in seconds": "1"})
    page.get_by_text("More settings").click()
    press(page, "Save")
    expect(page.get_by_label("ESP rekey, in seconds")).to_be_focused()
    keep_picture(page, "ipsec more settings")
    assert axe_violations(page) == []
    fill(page, {"ESP rekey, in seconds": "600"})
    press(page, "Save")
    finish(page, "Apply")
    expect(value_of(page, "ESP rekey")).to_have_text("600 s")
    changed = {
        name: value for name, value in gateway.api.get(path).items() if value != before[name]
    }
    changed.pop("state")
    assert changed.pop("asymmetric_transit") is True
    assert changed == {"rekey_seconds": 600, "ciphers": before["ciphers"][:-1]}

    press(page, "Disable")
    finish(page, "Apply")
    expect(value_of(page, "State")).to_have_text("Disabled")
    expect(page.get_by_role("button", name="Restart")).to_be_disabled()
    press(page, "Enable")
    expect(value_of(page, "State")).to_have_text("Up")
    reach(site.host, end.host[4])
    press(page, "Delete")
    finish(page, "Apply")
    expect(heading(page, "Tunnels")).to_be_visible()
    assert gateway.api.request("GET", path).status_code == 404
