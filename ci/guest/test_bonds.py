"""Bonds and VLANs against Linux's own bonding and 802.1Q, with a tunnel on them."""

import pytest

from guest.emulator import MEMBERS
from guest.site import wait_calmly
from guest.switch import LINUX_LACP, REMOTE_V6, SPARE_VLAN, Switch, enslave, vlan_port

pytestmark = pytest.mark.timeout(1200)

BOND = "bond:uplink"
DEVICES = [f"pci:{nic.address}" for nic in MEMBERS]
PING_HEADERS = 28
LACP_AGREED = 0x3F  # active, fast, aggregating, in sync, collecting and distributing


@pytest.fixture
def switch(site):
    switch = Switch(site.guest)
    yield switch
    site.apply({"version": 1})
    switch.remove()
    site.guest.run("[[ ! -e /sys/class/net/bond0 ]] || ip link delete bond0")
    assert {site.guest.driver(nic) for nic in MEMBERS} == {"virtio-pci"}


def bonded(switch, bond_mode, **dataplane):
    bond = {"name": "uplink", "mode": bond_mode, "members": DEVICES}
    return switch.document(BOND, **dataplane) | {"bonds": [bond]}


def await_members(site, *states):
    """In any order."""

    def members_in_those_states():
        ports = site.get("status")["ports"]
        members = ports[0]["members"] if ports else []
        return members if sorted(m["state"] for m in members) == sorted(states) else None

    return wait_calmly(members_in_those_states, f"members that are {' and '.join(states)}")


def await_carrier(site, *, is_up):
    """Of the TAP interfaces."""
    command = "cat /sys/class/net/v{20,30}/carrier"
    wait_calmly(lambda: site.guest.run(command).split() == [str(int(is_up))] * 2, "the carriers")


def carries_full_frames(switch):
    switch.ping("10.20.0.1", 1500 - PING_HEADERS)
    switch.ping(size=1420 - PING_HEADERS)
    switch.ping(REMOTE_V6)


def adds_a_vlan_without_loss(site, switch, document):
    pid = site.dataplane_pid()
    document["ports"].append(vlan_port(document["ports"][0]["device"], SPARE_VLAN))
    with switch.traffic():
        site.apply(document)
        switch.ping(vlan=SPARE_VLAN)
        switch.await_traffic()
    replies = switch.replies()
    assert sorted(replies) == list(range(min(replies), max(replies) + 1))
    assert site.dataplane_pid() == pid


def stays_agreed_while_idle(switch):
    """Linux asks for an LACPDU a second, and gives a member up after three without."""

    def of_each_port(file):
        paths = " ".join(f"/sys/class/net/{port}/{file}" for port in switch.ports)
        return [int(number) for number in switch.run(f"cat {paths}").split()]

    def has_heard_more():
        counts = zip(of_each_port("statistics/rx_packets"), before, strict=True)
        states = of_each_port("bonding_slave/ad_actor_oper_port_state")
        return all(now >= then + 5 for now, then in counts) and set(states) == {LACP_AGREED}

    before = of_each_port("statistics/rx_packets")
    wait_calmly(has_heard_more, "LACPDUs")


def test_lacp_agrees_with_linux_and_survives_pulled_members(site, switch):
    switch.make(LINUX_LACP)
    document = bonded(switch, "lacp", mode="pipeline", cores=[2, 3])
    site.apply(document)
    members = await_members(site, "active", "active")
    assert [member["device"] for member in members] == DEVICES
    system = switch.run("cat /sys/class/net/trunk/address")
    assert {member["lacp"]["partner_mac"].lower() for member in members} == {system}
    stays_agreed_while_idle(switch)
    told = switch.run("cat /proc/net/bonding/trunk")
    assert "Number of ports: 2" in told
    assert f"Partner Mac Address: {MEMBERS[0].mac}" in told
    carries_full_frames(switch)
    adds_a_vlan_without_loss(site, switch, document)

    pid = site.dataplane_pid()
    with switch.traffic():
        for member in (0, 1):
            switch.set_cable(member, is_up=False)
            pulled = await_members(site, "active", "down")[member]
            assert (pulled["state"], pulled["link_up"]) == ("down", False)
            switch.await_traffic()
            switch.set_cable(member, is_up=True)
            await_members(site, "active", "active")
    assert site.dataplane_pid() == pid


def test_a_backup_takes_over_and_the_switch_learns_it_unasked(site, switch):
    switch.make("bridge")
    site.apply(bonded(switch, "active-backup", mode="rss", cores=[2, 3]))
    states = [member["state"] for member in await_members(site, "active", "backup")]
    first, second = states.index("active"), states.index("backup")
    carries_full_frames(switch)
    with switch.traffic():
        switch.set_cable(first, is_up=False)
        await_members(site, "active", "down")
        switch.await_traffic()
        switch.set_cable(first, is_up=True)
        assert await_members(site, "active", "backup")[second]["state"] == "active"

    # Only the gateway's end goes down, so the bridge would keep its entry for five minutes.
    site.guest.set_link(MEMBERS[second], is_up=False)
    entry = f"bridge fdb get {MEMBERS[0].mac} br trunk || true"
    wait_calmly(lambda: f"dev {switch.ports[first]} " in switch.run(entry), "the bridge to learn")
    switch.ping()

    for is_up in (False, True):
        switch.set_cable(first, is_up=is_up)
        await_carrier(site, is_up=is_up)
    switch.ping()


def test_a_linux_bond_is_a_linux_device(site, switch):
    switch.make(LINUX_LACP)
    site.guest.run(f"""
        ip link add bond0 up type {LINUX_LACP}
        {enslave(map(site.guest.interface, MEMBERS), "bond0")}
    """)
    site.apply(switch.document("linux:bond0", cores=[2]))
    carries_full_frames(switch)
    with switch.traffic():
        switch.set_cable(0, is_up=False)
        switch.await_traffic()
    switch.set_cable(1, is_up=False)
    await_carrier(site, is_up=False)
    switch.set_cable(0, is_up=True)
    await_carrier(site, is_up=True)
    switch.ping()
