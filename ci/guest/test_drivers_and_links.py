"""Which NICs may be bound, and what is shown of each, on emulated hardware."""

import pytest

from guest.emulator import FAR, LAN, REALTEK, VMWARE
from guest.site import wait_calmly
from guest.test_hardware import listed, port

pytestmark = pytest.mark.timeout(1200)


def test_a_nic_that_dpdk_cannot_drive_keeps_its_driver(site):
    document = site.document()
    document["ports"][0]["device"] = f"pci:{REALTEK.address}"
    index = f"/sys/class/net/{site.guest.interface(REALTEK)}/ifindex"
    before = site.guest.read(index)
    assert "has no driver in the installed DPDK" in site.refusal(document)
    assert site.guest.read(index) == before
    offered = {spare["device"] for spare in site.get("devices")["items"]}
    assert f"pci:{REALTEK.address}" not in offered
    assert f"pci:{VMWARE.address}" in offered


def test_links_show_in_another_namespace_and_are_unknown_while_set_down(site):
    assert listed(site, REALTEK)["link_up"] is None
    assert listed(site, FAR)["mac"] == FAR.mac
    for is_up in (False, True):
        site.guest.set_link(FAR, is_up=is_up)
        wait_calmly(lambda is_up=is_up: listed(site, FAR)["link_up"] is is_up, "the link")


def test_vmxnet3_forwards_and_a_multicast_list_follows_the_addresses(site):
    document = site.document(mode="rss", cores=[1, 2, 3])
    document["ports"].append(
        {
            "name": VMWARE.name,
            "zone": "inside",
            "device": f"pci:{VMWARE.address}",
            "addresses": ["10.9.0.1/24", "fd00:9::1/64"],
        }
    )
    site.cables.add_addresses(VMWARE.name, "10.9.0.2/24", "fd00:9::2/64")
    site.apply(document)
    site.ping("10.9.0.1", size=1472)
    site.ping("fd00:9::1")
    state = port(site, VMWARE)
    assert (state["card"]["driver"], state["queues"]) == ("net_vmxnet3", 2)
    bound = listed(site, VMWARE)
    assert (bound["interface"], bound["link_up"], bound["mac"]) == (None, True, VMWARE.mac)

    document["ports"][0]["addresses"].append("fd00:1::ab:cdef/64")
    site.apply(document)
    wait_calmly(lambda: "33:33:FF:AB:CD:EF" in port(site, LAN)["card"]["multicast"], "the group")

    site.apply({"version": 1})
    assert site.guest.driver(VMWARE) == "vmxnet3"
