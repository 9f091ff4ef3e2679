"""Renaming a tunnel, a peer and an IPsec tunnel in the browser, under traffic."""

import pytest
from browsing import axe_violations, fill, finish, heading, keep_picture, log_in, new_page, press
from ipsec_checks import come_up, spis
from playwright.sync_api import expect

from lab import addresses
from lab.stream import lossless
from lab.traffic import reach
from penstock.host.renaming import can_rename_while_up

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


@pytest.fixture(scope="module", autouse=True)
def far_ends(plan):
    route = {"to": "10.77.0.0/16", "via": addresses.tunnel(2)[4], "interface": plan.tunnel.name}
    plan.gateway.document["routes"].append(route)
    return plan.add_stock_peer(), plan.add_stock_ipsec()


def rename(page, path, name):
    """It interrupts nothing, so there is no review."""
    page.goto(path)
    press(page.get_by_role("main"), "Edit")
    fill(page.get_by_role("dialog"), {"Name": name})
    finish(page, "Save")
    expect(heading(page, name)).to_be_visible()


@pytest.mark.skipif(not can_rename_while_up(), reason="needs Linux 6.2")
def test_a_rename_loses_nothing_and_reads_as_one(site, browser, far_ends):
    (stock, cloud), api = far_ends, site.gateway.api
    old, new, peer = site.tunnel.name, site.bench.tunnel_name(), stock.peer.document()["name"]
    reach(site.host, stock.host[4])
    come_up(site, cloud)
    keys, first = spis(cloud), api.get("config")
    with new_page(browser) as page:
        log_in(page, site.gateway)
        with (
            lossless(site.host, stock.namespace, stock.host[4]),
            lossless(site.host, cloud.far.namespace, cloud.host[4]),
        ):
            handshakes = site.gateway.status()["handshakes"]
            sent = api.get(f"wireguard/{old}")["state"]["tx_packets"]
            rename(page, f"/tunnels/{old}", new)
            assert api.get(f"wireguard/{new}")["state"]["tx_packets"] >= sent > 0
            assert site.gateway.status()["handshakes"] == handshakes
            rename(page, f"/tunnels/{new}/peer?name={peer}", "depot")
            rename(page, f"/ipsec/{cloud.name}", "cloud")
        assert spis(cloud) == keys

        summaries = [
            f"Renamed tunnel '{old}' to '{new}'",
            f"Renamed peer '{peer}' to 'depot'",
            f"Renamed IPsec tunnel '{cloud.name}' to 'cloud'",
        ]
        page.goto("/changes")
        for summary in summaries:
            expect(page.get_by_role("row").filter(has_text=summary)).to_have_count(1)
            assert summary in str(api.get("audit")["items"])

        first["wireguard"][0]["mtu"] = 1380
        revision = api.call("PUT", "config", first)["revision"]
        page.goto(f"/changes/{revision}")
        expect(page.locator(".difference > li > .row")).to_have_text(
            [
                f"Renametunnel {new} to {old}",
                f"Renamepeer depot to {peer} in {old}",
                f"RenameIPsec tunnel cloud to {cloud.name}",
            ]
        )
        assert axe_violations(page) == []
        keep_picture(page, "renames")
