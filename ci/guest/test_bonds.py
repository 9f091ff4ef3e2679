"""Bonds and VLANs against Linux's own bonding and 802.1Q.

    Penstock ==two NICs==  ==two NICs== the namespace `switch`: a Linux bond, a VLAN for each host

All four NICs are the guest's. A tunnel is not needed: the gateway routes between the VLANs.
"""

import pytest

from guest.emulator import MEMBERS, SWITCH_PORTS
from guest.site import LOG, wait_calmly

pytestmark = pytest.mark.timeout(1200)

VLANS = (20, 30)
FULL_PING = 1500 - 28
LINUX_MODES = {
    "lacp": "802.3ad lacp_rate fast xmit_hash_policy layer3+4",
    "active-backup": "active-backup",
}


def enslave(namespace, interfaces, master):
    return "\n".join(
        f"ip {namespace} link set {name} down; ip {namespace} link set {name} master {master} up"
        for name in interfaces
    )


@pytest.fixture
def switch(site):
    """Returns what makes it. Against active-backup it is a bridge, which must learn the MAC."""
    guest = site.guest
    own = [guest.interface(nic) for nic in SWITCH_PORTS]

    def make(mode):
        kind = f"bond miimon 100 mode {LINUX_MODES[mode]}" if mode == "lacp" else "bridge"
        guest.run(f"""
            modprobe -a 8021q bridge
            modprobe bonding max_bonds=0
            ip netns add switch
            for name in {" ".join(own)}; do ip link set $name netns switch; done
            ip -n switch link add trunk up type {kind}
            {enslave("-n switch", own, "trunk")}
            for vlan in {" ".join(map(str, VLANS))}; do
                ip netns add host$vlan
                ip -n switch link add link trunk name v$vlan type vlan id $vlan
                ip -n switch link set v$vlan netns host$vlan
                ip -n host$vlan -batch - <<< "
                    link set v$vlan up
                    address add 10.$vlan.0.2/24 dev v$vlan
                    address add fd00:$vlan::2/64 dev v$vlan nodad
                    route add default via 10.$vlan.0.1
                    route add ::/0 via fd00:$vlan::1"
            done
        """)

    yield make
    site.apply({"version": 1})
    for member in range(len(MEMBERS)):
        set_cable(site, member, is_up=True)
    guest.run(f"""
        for name in {" ".join(own)}; do ip -n switch link set $name netns 1; done
        for name in switch {" ".join(f"host{vlan}" for vlan in VLANS)}; do ip netns del $name; done
        [[ ! -e /sys/class/net/bond0 ]] || ip link delete bond0
    """)


def set_cable(site, member, *, is_up):
    for end in (MEMBERS[member], SWITCH_PORTS[member]):
        site.guest.set_link(end, is_up=is_up)


def trunk(device, **bond):
    ports = [
        {
            "name": f"v{vlan}",
            "zone": "inside",
            "device": device,
            "vlan": vlan,
            "addresses": [f"10.{vlan}.0.1/24", f"fd00:{vlan}::1/64"],
        }
        for vlan in VLANS
    ]
    members = [f"pci:{nic.address}" for nic in MEMBERS]
    bonds = [{"name": "uplink", "members": members, **bond}] if bond else []
    return {"version": 1, "dataplane": {"cores": [2]}, "bonds": bonds, "ports": ports}


def ping_across(site, address="10.30.0.2", size=FULL_PING):
    command = f"ip netns exec host20 ping -c1 -W1 -M do -s {size} {address}"
    wait_calmly(lambda: "1 received" in site.guest.run(f"{command} || true"), f"{address}'s answer")


def await_members(site, *states):
    def members_in_those_states():
        ports = site.get("status")["ports"]
        members = ports[0]["members"] if ports else []
        return members if sorted(m["state"] for m in members) == sorted(states) else None

    return wait_calmly(members_in_those_states, f"members that are {' and '.join(states)}")


def pull_under_traffic(site, member):
    pinger = site.guest.run(
        f"ip netns exec host20 ping -q -i0.05 -w600 10.30.0.2 &>>{LOG} & echo $!"
    )
    try:
        set_cable(site, member, is_up=False)
        ping_across(site)
    finally:
        site.guest.run(f"kill {pinger}")


def test_lacp_agrees_with_linux_and_survives_a_pulled_member(site, switch):
    switch("lacp")
    site.apply(trunk("bond:uplink", mode="lacp"))
    members = await_members(site, "active", "active")  # with no traffic to carry the LACPDUs
    system = site.guest.run("ip netns exec switch cat /sys/class/net/trunk/address").strip()
    assert {member["lacp"]["partner_mac"].lower() for member in members} == {system}
    told = site.guest.run("ip netns exec switch cat /proc/net/bonding/trunk")
    assert "Number of ports: 2" in told
    assert f"Partner Mac Address: {MEMBERS[0].mac}" in told
    ping_across(site)
    ping_across(site, "fd00:30::2", FULL_PING - 20)

    pid = site.dataplane_pid()
    for member in (0, 1):  # one of them carries the pings
        pull_under_traffic(site, member)
        assert await_members(site, "active", "down")[member]["state"] == "down"
        set_cable(site, member, is_up=True)
        await_members(site, "active", "active")
    assert site.dataplane_pid() == pid


def test_a_backup_takes_over_and_the_switch_learns_it_unasked(site, switch):
    switch("active-backup")
    site.apply(trunk("bond:uplink", mode="active-backup"))
    states = [member["state"] for member in await_members(site, "active", "backup")]
    active, backup = states.index("active"), states.index("backup")
    ping_across(site)
    pull_under_traffic(site, active)
    set_cable(site, active, is_up=True)
    assert await_members(site, "active", "backup")[backup]["state"] == "active"

    # Only the gateway's end goes down, so the bridge would keep its entry for five minutes.
    site.guest.set_link(MEMBERS[backup], is_up=False)
    entry = f"ip netns exec switch bridge fdb get {MEMBERS[0].mac} br trunk || true"
    port = site.guest.run(f"""
        ip netns exec switch ls /sys/bus/pci/devices/{SWITCH_PORTS[active].address}/virtio*/net
    """).strip()
    wait_calmly(lambda: f"dev {port} " in site.guest.run(entry), "the bridge to learn")
    ping_across(site)


def test_a_linux_bond_is_a_linux_device(site, switch):
    switch("lacp")
    site.guest.run(f"""
        ip link add bond0 up type bond miimon 100 mode {LINUX_MODES["lacp"]}
        {enslave("", map(site.guest.interface, MEMBERS), "bond0")}
    """)
    site.apply(trunk("linux:bond0"))
    ping_across(site)
    ping_across(site, "fd00:30::2", FULL_PING - 20)
    pull_under_traffic(site, 0)
