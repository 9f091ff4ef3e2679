"""The guided tunnels, on an outside port that has no lease until they are finished."""

import re

import pytest
from browsing import axe_violations, fill, keep_picture, log_in, new_page, press, saved
from far_side_checks import Branch, setting
from playwright.sync_api import expect

from lab import addresses
from lab.addresses import GATEWAY_WAN, HOST, ROUTER
from lab.dhcp import serve_dhcp
from lab.traffic import reach

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


@pytest.fixture(scope="module", autouse=True)
def strongswan(plan):
    document, end = plan.gateway.document, plan.add_stock_ipsec()
    document["routes"] = []
    next(p for p in document["ports"] if p["name"] == "wan").update(addresses=[], dhcp=True)
    plan.gateway.ipsec.clear()
    end.far.connections.clear()
    return end


def test_both_kinds_finish_and_their_files_follow_the_lease(site, browser, strongswan):
    name, leased = site.bench.tunnel_name(), GATEWAY_WAN[4]
    with new_page(browser) as wireguard, new_page(browser) as ipsec:
        log_in(wireguard, site.gateway)
        wireguard.goto("/new-tunnel")
        fill(wireguard, {"Name": name, "Address in the tunnel": "10.97.0.1/24"})
        press(wireguard, "Create and continue")
        endpoint = wireguard.get_by_label("Where it reaches this gateway")
        expect(endpoint).to_have_accessible_description(re.compile("No outside port has"))
        fill(wireguard, {"Name": "Lisbon"})
        press(wireguard, "Add the peer")
        far_side = wireguard.get_by_role("region", name="On the far side")
        expect(far_side).to_contain_text("The file has no Endpoint")

        log_in(ipsec, site.gateway)
        ipsec.goto("/new-tunnel/ipsec")
        networks = addresses.branch_prefix(strongswan.tunnel.number)[4]
        fill(ipsec, {"Name": "depot", "Networks there": networks})
        fill(ipsec, {"The far side's identity": "depot.example"})
        press(ipsec, "Create and continue")
        expect(ipsec.get_by_text("The far side must initiate, but no outside")).to_be_visible()
        for kind, page in (("wireguard", wireguard), ("ipsec", ipsec)):
            keep_picture(page, f"{kind} without a lease")
            assert axe_violations(page) == []

        serve_dhcp(site.router, site.bench.folder, "switch", leased, router=ROUTER[4])
        expect(far_side).to_contain_text("The gateway can now be reached")
        keep_picture(wireguard, "wireguard with a late lease")
        file = saved(wireguard, f"Download {name}.conf").decode()
        reach(Branch(site, 200, file).machine, HOST[4])

        swanctl = ipsec.get_by_role("region", name="On strongSwan")
        expect(swanctl).to_contain_text(f"remote_addrs = {leased}")
        strongswan.far.load(saved(ipsec, "Download penstock-depot.conf").decode())
        reach(site.host, strongswan.host[4])

        wireguard.goto(f"/tunnels/{name}/new-peer")
        expect(endpoint).to_have_attribute("placeholder", setting(file, "Endpoint"))
        export = site.gateway.api.call("POST", f"wireguard/{name}/export", {"name": "Lisbon"})
        assert export["endpoint"] == setting(file, "Endpoint") == f"{leased}:51821"
        assert "from DHCP" in export["warnings"][0]
