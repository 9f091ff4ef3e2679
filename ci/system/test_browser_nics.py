"""The Hardware page's NICs. The lab has none on PCI, so the test adds them to the answer."""

import pytest
from browsing import axe_violations, keep_picture, log_in, new_page, staged_nic
from playwright.sync_api import expect

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

UNDRIVEN = (
    "eth2 (0000:03:00.0) has no driver in the installed DPDK (its PCI id is 10ec:8168): use it as"
    " linux:eth2, or choose another NIC"
)


def test_each_nic_shows_its_link_and_bind_is_offered_only_with_a_driver(site, gateway, browser):
    nics = [
        staged_nic(
            "pci:0000:01:00.0",
            model="Intel XL710",
            driver="vfio-pci",
            ports=["wan"],
            link_up=True,
            speed_mbps=40_000,
        ),
        staged_nic(
            "pci:0000:02:00.0", model="Intel I226-V", driver="igc", interface="eth1", link_up=False
        ),
        staged_nic(
            "pci:0000:03:00.0",
            model="Realtek RTL8168",
            driver="r8169",
            interface="eth2",
            refusal=UNDRIVEN,
            link_unknown_because="Linux cannot tell while eth2 is set down",
        ),
    ]
    inventory = gateway.api.get("hardware") | {"nics": nics}
    with new_page(browser) as page:
        log_in(page, gateway)
        page.route("**/api/v1/hardware", lambda route: route.fulfill(json=inventory))
        page.goto("/hardware")
        bound, spare, undriven = (
            page.get_by_role("listitem").filter(has_text=each["address"]) for each in nics
        )
        expect(bound).to_contain_text("Up, 40")
        expect(spare).to_contain_text("Down")
        expect(spare.get_by_role("button", name="Bind")).to_be_enabled()
        expect(undriven).to_contain_text("The link is unknown: Linux cannot tell while eth2")
        expect(undriven).to_contain_text("has no driver in the installed DPDK")
        expect(undriven.get_by_role("button", name="Bind")).to_be_disabled()
        assert axe_violations(page) == []
        keep_picture(page, "NICs")
