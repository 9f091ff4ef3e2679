"""The Hardware page's NICs and L3 domains. The lab has neither, so they are put in the answer."""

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


def test_the_core_map_groups_the_cores_by_l3_domain(site, gateway, browser):
    cores = [
        {"id": n, "socket": 0, "node": 0, "l3_domain": n % 64 // 8, "siblings": [n ^ 64]}
        for n in range(128)
    ]
    domains = [
        {"id": number, "socket": 0, "node": 0, "cache_kib": 32_768}
        | {"cores": [core["id"] for core in cores if core["l3_domain"] == number]}
        for number in range(8)
    ]
    sockets = [{"id": 0, "cores": list(range(128))}]
    staged = {"cores": cores, "l3_domains": domains, "sockets": sockets}
    inventory = gateway.api.get("hardware") | staged
    with new_page(browser) as page:
        log_in(page, gateway)
        page.route("**/api/v1/hardware", lambda route: route.fulfill(json=inventory))
        page.goto("/hardware")
        expect(page.get_by_role("group", name="L3 domain")).to_have_count(8)
        second = page.get_by_role("group", name="L3 domain 1")
        expect(second).to_contain_text("NUMA node 0, 32")
        expect(second.get_by_role("button")).to_contain_text(
            [f"Core {core}" for core in domains[1]["cores"]]
        )
        assert axe_violations(page) == []
        keep_picture(page, "L3 domains")
