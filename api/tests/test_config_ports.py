"""VLANs, bonds and one arm: in the checks, the plan, and Linux's routes."""

import copy
from ipaddress import ip_address, ip_interface

import pytest

from penstock.config.load import validate
from penstock.config.mtu import tunnel_mtus
from penstock.config.problems import ConfigError
from penstock.dhcp.leases import with_lease
from penstock.diagnostics.ping import ping
from penstock.host import routes
from penstock.host.route_plan import RoutePlan
from penstock.revisions.configuration import build
from penstock.revisions.difference import compare
from penstock.revisions.edits import Edit, apply_edit
from penstock.revisions.footing import footing_of, will_do
from penstock.revisions.impact import Connection, find_interruptions, find_lock_out
from penstock.revisions.store import EMPTY

NIC, OTHER_NIC = "pci:0000:3b:00.0", "pci:0000:5e:00.0"
UPLINK = {"name": "uplink", "members": [NIC, OTHER_NIC]}


def port(name="extra", device="linux:eth1", **fields):
    return {"name": name, "zone": "inside", "device": device, **fields}


def refusal(data):
    with pytest.raises(ConfigError) as caught:
        validate(data)
    return str(caught.value)


@pytest.fixture
def arm(data):
    data["ports"] = [port("arm", zone="both", addresses=["10.7.0.5/24"])]
    data["routes"] = [{"to": "0.0.0.0/0", "via": "10.7.0.1"}]
    return data["ports"][0]


@pytest.fixture
def change(store, data):
    def changed(edit):
        old = build(copy.deepcopy(data), store.vault, EMPTY)
        edit()
        return old, build(copy.deepcopy(data), store.vault, EMPTY)

    return changed


def test_a_thousand_vlans_share_a_bond_and_a_spare_bond_takes_nothing(data):
    data["bonds"] = [UPLINK, {"name": "spare", "members": ["pci:0000:01:00.0"]}]
    data["ports"] += [
        port(
            f"v{n}",
            "bond:uplink",
            vlan=n or None,
            addresses=[f"172.16.{n // 4}.{n % 4 * 64 + 1}/26"],
        )
        for n in range(1022)
    ]
    devices = footing_of(validate(data).model_dump(mode="json"))["devices"]
    assert list(devices) == ["linux:eth1", "linux:eth2", "bond:uplink"]
    assert devices["bond:uplink"]["bond"] == {"mode": "lacp", "members": [NIC, OTHER_NIC]}


@pytest.mark.parametrize(
    ("ports", "bonds", "words"),
    [
        ([port()], [], "ports[2].device: the device linux:eth1 of port 'extra' is already used"),
        ([port("a", vlan=5), port(vlan=5)], [], "ports[3].vlan: VLAN 5 on linux:eth1 of port"),
        ([port(f"p{n}", f"linux:x{n}") for n in range(15)], [], "ports[16].device: there would"),
        ([port(device="bond:uplink")], [], "needs a bond named 'uplink'"),
        ([], [UPLINK, {"name": "uplink", "members": ["pci:0000:01:00.0"]}], "bonds[1].name: "),
        ([], [UPLINK | {"members": []}], "needs at least one NIC"),
        ([], [UPLINK | {"members": ["linux:eth5"]}], "is not a `pci:` NIC"),
        ([], [UPLINK | {"members": [NIC, NIC]}], f"has the NIC {NIC} twice"),
        ([], [UPLINK, {"name": "b", "members": [NIC]}], "already used by bond 'uplink'"),
        ([port(device=NIC, vlan=3)], [UPLINK], "ports[2].device: the NIC"),
        ([port(device="bond:uplink", zone="both", ipsec_offload=True)], [UPLINK], "not for a bond"),
        ([port(device=NIC, zone="outside", vlan=3, ipsec_offload=True)], [], "untagged ports"),
        ([port(vlan=3, zone="both", addresses=["192.0.2.9/25"])], [], "overlaps 192.0.2.0/24"),
        ([port(vlan=3, zone="both", addresses=["10.1.0.9/25"])], [], "overlaps 10.1.0.0/24"),
    ],
)
def test_what_is_refused(data, ports, bonds, words):
    message = refusal(data | {"ports": data["ports"] + ports, "bonds": bonds})
    assert words in message and "\n" not in message


def test_a_changed_bond_is_blamed_for_taking_a_ports_nic(store, data):
    data["ports"][0]["device"] = NIC
    old = build(data, store.vault, EMPTY)
    with pytest.raises(ConfigError, match=r"^bonds\[0\].members\[0\]"):
        build(data | {"bonds": [UPLINK]}, store.vault, old)


def test_a_one_armed_default_route_gives_way_inside_only(data, arm, peer):
    def default_routes():
        tables = RoutePlan().followed_by(validate(data)).tables
        return [tables[zone][0] for zone in ("inside", "outside")]

    router = routes.Target("arm", "10.7.0.1")
    assert default_routes() == [router, router]
    peer.update(allowed_ips=["0.0.0.0/0"], enabled=False)
    assert default_routes() == [routes.Target("wg0"), router]
    peer["allowed_ips"] = ["10.7.0.0/24"]
    assert "is already the subnet of port 'arm'" in refusal(data)


def test_one_arm_is_an_outside_port_to_tunnels(data, arm, cloud):
    cloud["local_address"], arm["dhcp"] = "10.7.0.5", True
    assert tunnel_mtus(validate(data), {"arm": 1400})["wg0"] == 1340


def test_a_lease_cannot_give_one_arm_a_peers_prefix(data, arm):
    class Lease:
        address, router = ip_interface("10.2.0.9/16"), None

    document = validate(data)
    leased, advice = with_lease(document, "arm", Lease)
    assert leased is document and "peer 'branch'" in advice.sentence


def test_no_ping_for_a_tunnel_is_sent_by_one_arm(data, arm):
    with pytest.raises(ConfigError, match="would leave as cleartext"):
        ping(ip_address("10.2.0.5"), None, "arm", 1, validate(data), {}, None)


@pytest.mark.parametrize(
    ("edit", "restarts"),
    [
        (lambda ports: ports.append(port(vlan=7)), False),
        (lambda ports: ports[0].update(name="office", zone="both", vlan=9, mtu=1400), False),
        (lambda ports: ports.append(port(vlan=7, mtu=9000)), True),
        (lambda ports: ports.append(port(device="linux:eth3")), True),
        (lambda ports: ports[0].update(device="linux:eth2", vlan=7), True),
        (lambda ports: ports[1].update(ipsec_offload=True), True),
    ],
)
def test_only_devices_restart_the_dataplane(change, data, edit, restarts):
    old, new = change(lambda: edit(data["ports"]))
    assert will_do(footing_of(old.public), footing_of(new.public)) != restarts


def test_a_linux_devices_own_mtu_counts(change, data):
    data["ports"][0]["mtu"] = 1500
    sides = change(lambda: data["ports"][0].pop("mtu"))
    assert not will_do(*(footing_of(side.public, {"linux:eth1": 9000}) for side in sides))


def test_a_ports_change_says_whom_it_interrupts_and_cuts_off(change, data):
    from_lan = Connection(client="10.1.0.9", server="10.1.0.1")
    from_branch = Connection(client="10.2.0.9", server="10.99.0.1")

    def effects(edit):
        old, new = change(edit)
        cut_off = [bool(find_lock_out(old, new, via)) for via in (from_lan, from_branch)]
        return find_interruptions(compare(old.public, new.public)), cut_off

    assert effects(lambda: data["ports"].append(port(vlan=7))) == ([], [False, False])
    assert effects(lambda: data["ports"][0].update(vlan=8)) == (
        ["The traffic of port 'lan' may stop, with the change of VLAN."],
        [True, False],
    )
    told, cut_off = effects(lambda: data["ports"][1].update(vlan=8))
    assert "reached by port 'wan' may be cut off" in told[1] and cut_off == [False, True]
    sides = change(lambda: data["ports"][2].update(mtu=9000))
    for via in (from_lan, from_branch):
        assert find_lock_out(*sides, via, restarts=True) and not find_lock_out(*sides, via)


def test_a_request_to_a_lease_depends_on_its_one_armed_port(change, arm):
    arm["dhcp"] = True
    via = Connection(client="10.8.0.9", server="10.8.0.77")
    assert "port 'arm'" in find_lock_out(*change(lambda: arm.update(vlan=3)), via)


@pytest.mark.parametrize("action", ["merge", "replace"])
def test_a_renamed_port_takes_its_routes_along_and_a_bond_its_ports(store, data, arm, action):
    data["bonds"], arm["device"] = [UPLINK], "bond:uplink"
    data["routes"].append({"to": "10.50.0.0/16", "via": "10.7.0.9", "interface": "arm"})
    old = build(data, store.vault, EMPTY)

    def renamed(section, entry):
        edit = Edit(action=action, path=[section, entry["name"]], value=entry | {"name": "trunk"})
        return build(apply_edit(old.public, edit)[0], store.vault, old).document

    assert [route.interface for route in renamed("ports", arm).routes] == [None, "trunk"]
    assert str(renamed("bonds", UPLINK).ports[0].device) == "bond:trunk"
    assert old.public["routes"][1]["interface"] == "arm"
