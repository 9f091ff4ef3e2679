"""One arm, VLANs and bonds in the browser, on a gateway that starts with no ports.

The lab has no PCI NIC, so a bond cannot run here. The NICs, a port on the bond and its members'
states are staged by rewriting replies; the bond itself is really stored, as no port uses it.
"""

import json
import re

import pytest
from api_checks import bring_up
from browsing import fill, finish, heading, look_at, press, saved, staged_nic
from playwright.sync_api import expect

from lab import addresses
from lab.addresses import GATEWAY_LAN, GATEWAY_WAN, HOST
from lab.traffic import reach
from penstock.views.status import BondMember

pytestmark = pytest.mark.usefixtures("browser")

TRUNK = "linux:eth-lan"
NICS = [f"pci:0000:fe:1f.{function}" for function in range(4)]


@pytest.fixture(scope="module")
def site(plan):
    plan.gateway.document |= {"ports": [], "routes": []}
    plan.gateway.tunnels.clear()
    plan.start()
    return plan


def configure(gateway, **sections):
    empty = {"bonds": [], "ports": [], "routes": [], "wireguard": []}
    gateway.api.call("PUT", "config", gateway.api.get("config") | empty | sections)
    gateway.wait_until_healthy()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def row(within, text):
    return within.get_by_role("row").filter(has_text=text)


def stage(page, path, rewrite):
    """The browser fetches the real reply, as only it can reach the gateway."""
    page.expose_function(name := f"rewrite_{re.sub(r'[^a-z]', '', path)}", rewrite)
    page.add_init_script(
        f"""{{
        const send = fetch;
        fetch = async (request, options) => {{
            const reply = await send(request, options);
            if (!request.url?.endsWith("/api/v1/{path}") || !reply.ok) return reply;
            return Response.json(await {name}(await reply.json()));
        }};
    }}"""
    )


def test_the_guided_one_arm_ends_in_a_working_tunnel(site, gateway, page):
    """The LAN's host plays the site's router and firewall, and does what the last page says."""
    router, public, tunnel = site.host, GATEWAY_WAN[4], site.bench.tunnel_name()
    site.plug(router, "eth1", "firewall")
    router.add_addresses("eth1", f"{public}/24")
    router.run("sysctl", "-qw", "net.ipv4.ip_forward=1")
    router.ip("route del default")

    expect(page.get_by_text("First, give the gateway its ports")).to_be_visible()
    look_at(page, "no ports yet")
    press(page, "Use one arm")
    fill(page, {"Device": TRUNK, "Addresses": f"{GATEWAY_LAN[4]}/24", "Router": "10.77.0.1"})
    press(page, "Add the port")
    next_hop = page.get_by_label("Router", exact=True)
    expect(next_hop).to_have_accessible_description(re.compile("No port reach"))
    assert gateway.api.get("ports") == []
    look_at(page, "one arm refused")
    fill(page, {"Router": HOST[4]})
    press(page, "Add the port")
    finish(page, "Apply and restart")
    tasks = region(page, "On your router and firewall")
    expect(tasks).to_contain_text("source/destination check")
    gateway.wait_until_healthy()
    look_at(page, "one arm made")

    page.get_by_role("link", name="Overview").click()
    press(page, "Make the first tunnel")
    expect(page.get_by_text("This gateway has one arm")).to_be_visible()
    expect(page.get_by_text("No outside port")).to_have_count(0)
    fill(page, {"Name": tunnel, "UDP port": "51900", "Public endpoint": f"{public}:51900"})
    press(page, "Create and continue")
    finish(page, "Apply")  # its prefixes are taken from the arm's default route
    expect(heading(page, "The far side")).to_be_visible()
    fill(page, {"Name": "Lisbon", "Networks behind it": "10.96.0.0/24"})
    press(page, "Add the peer")
    finish(page, "Apply")
    expect(tasks).to_contain_text(f"ip route add 10.96.0.0/24 via {GATEWAY_LAN[4]}")
    expect(tasks).to_contain_text("Forward UDP port 51900")
    look_at(page, "one arm tasks")

    router.ip(*(line.removeprefix("ip ") for line in tasks.locator("pre").inner_text().split("\n")))
    forward = f"iifname eth1 udp dport 51900 dnat to {GATEWAY_LAN[4]}"
    hook = "type nat hook prerouting priority dstnat"
    router.run("nft", "-f", "-", stdin=f"table ip site {{\nchain in {{ {hook}; {forward}; }}\n}}\n")
    reach(bring_up(site, 200, saved(page, f"Download {tunnel}.conf").decode()), HOST[4])
    expect(page.get_by_text("Connected.")).to_be_visible()

    page.goto("/new-tunnel/ipsec")
    expect(page.get_by_label("Networks here")).to_have_value(addresses.LAN_PREFIX[4])
    expect(page.get_by_label("This side's identity")).to_have_value("")  # it goes by its address
    page.goto("/network")
    expect(row(region(page, "Routes"), "0.0.0.0/0")).to_contain_text("One arm")


def test_a_vlan_port_joins_many_with_no_restart(gateway, page):
    def port(vlan):
        own = {"name": f"floor{vlan}", "vlan": vlan, "addresses": [f"10.30.{vlan}.1/24"]}
        return own | {"zone": "inside", "device": TRUNK}

    routes = [{"to": "10.40.0.0/16", "via": "10.30.2.9"}]
    configure(gateway, ports=[port(vlan) for vlan in range(2, 62)], routes=routes)
    dataplane, ports, dialog = (
        gateway.dataplane_pid(),
        region(page, "Ports"),
        page.get_by_role("dialog"),
    )
    page.goto("/network")
    expect(ports).to_contain_text("1 to 50 of 60")
    press(ports, "Add a port")
    expect(dialog.locator(f"datalist option[value='{TRUNK}']")).to_be_attached()
    fill(dialog, {"Name": "guests", "Device": TRUNK, "VLAN": "20", "Addresses": "10.31.0.1/24"})
    dialog.get_by_label("Zone").select_option("both")
    expect(dialog).to_contain_text("Shared with floor2 (VLAN 2), floor3 (VLAN 3)")
    press(dialog, "Add the port")
    expect(dialog.get_by_role("alert")).to_contain_text("floor20")
    look_at(page, "a VLAN that is taken")
    fill(dialog, {"VLAN": "200"})
    finish(page, "Add the port")
    press(ports, "Next")
    expect(row(ports, "guests")).to_contain_text(re.compile(f"One arm.*Up.*{TRUNK}.*VLAN 200"))
    look_at(page, "many ports")
    assert gateway.dataplane_pid() == dataplane

    fill(ports, {"Search ports": "VLAN 20"})
    expect(ports.locator("tbody b")).to_have_text(["floor20"])
    # Each list keeps its own search and its own page.
    press(region(page, "Routes"), "Remove 10.40.0.0/16")
    finish(page, "Apply")
    expect(region(page, "Routes")).to_contain_text("No routes")
    assert gateway.api.get("routes") == []

    page.goto("/")
    expect(page.get_by_text("floor2, floor3, floor4, floor5 and 57 more")).to_be_visible()
    look_at(page, "overview of many ports")
    page.goto("/pipeline")
    received = page.get_by_role("list", name="Received").get_by_role("listitem")
    expect(received).to_have_count(4)
    expect(received.first).to_contain_text("All ports in")
    look_at(page, "pipeline of many ports")

    page.goto("/diagnostics")
    capture, ping = region(page, "Packet capture"), region(page, "Ping")
    fill(capture, {"Search ports and tunnels": "guests"})
    capture.get_by_label("guests (port, one arm)").check()
    fill(capture, {"Search ports and tunnels": "floor61", "Seconds, at most": "1"})
    expect(capture.get_by_role("checkbox")).to_have_count(3)  # with the two that are chosen
    with page.expect_request("**/capture/export") as sent:
        saved(page, "Capture")
    assert sorted(sent.value.post_data_json["interfaces"]) == ["floor2", "guests"]
    fill(ping, {"Search the gateway's addresses": "10.31.", "Address": "10.31.0.1"})
    expect(ping.get_by_role("option")).to_have_count(2)
    ping.get_by_label("From", exact=True).select_option("10.31.0.1")
    look_at(page, "diagnostics of many ports")


def member(device, state, lacp=None):
    link = {"link_up": state != "down", "speed_mbps": None if state == "down" else 10_000}
    idle = {"driver": "net_i40e", "counters": {}, "driver_counters": {}}
    return BondMember(device=device, state=state, lacp=lacp, **link, **idle).model_dump()


def test_a_bond_is_made_watched_changed_and_removed(gateway, page):
    configure(gateway, ports=[{"name": "lan", "zone": "inside", "device": TRUNK}])
    nics = [*map(staged_nic, NICS[:3]), staged_nic(NICS[3], refusal="It has no driver")]
    on_bond, members = {}, []
    stage(page, "hardware", lambda real: real | {"nics": nics})
    stage(page, "ports", lambda real: [port | on_bond for port in real])
    stage(
        page,
        "status",
        lambda real: real | {"ports": [p | on_bond | {"members": members} for p in real["ports"]]},
    )
    page.goto("/network")
    dialog, bond = page.get_by_role("dialog"), page.get_by_role("group", name="Bond uplink")
    press(page, "Add a bond")
    fill(dialog, {"Name": "uplink"})
    expect(dialog.get_by_role("checkbox")).to_have_count(3)
    press(dialog, "Add the bond")
    expect(dialog.get_by_role("alert")).to_have_text("Choose a NIC")
    for device in NICS[:3]:
        dialog.get_by_label(device).check()
    look_at(page, "a new bond")
    finish(page, "Add the bond")
    expect(row(bond, NICS[0])).to_contain_text("Not in use")
    assert gateway.api.get("bonds") == [{"name": "uplink", "mode": "lacp", "members": NICS[:3]}]

    partner = {"partner_mac": "02:00:00:00:00:fe", "partner_key": 9, "partner_port": 1}
    partner |= {"actor_state": [], "partner_state": []}
    on_bond |= {"device": "bond:uplink", "vlan": 20}
    members += [member(NICS[0], "active", partner), member(NICS[1], "negotiating")]
    members += [member(NICS[2], "down")]
    page.reload()
    expect(row(bond, NICS[0])).to_contain_text(re.compile("Active.*10 Gbit/s.*02:00:00:00:00:fe"))
    expect(row(bond, NICS[1])).to_contain_text(re.compile("Negotiating.*No LACPDU arrives"))
    expect(row(bond, NICS[2])).to_contain_text(re.compile("Down.*No link.*check the cable"))
    expect(row(region(page, "Ports"), "bond:uplink")).to_contain_text("Degraded")
    expect(bond.get_by_role("button", name="Remove")).to_be_disabled()
    look_at(page, "a bond in trouble")

    press(bond, "Edit the bond uplink")
    dialog.get_by_label("Mode").select_option("active-backup")
    dialog.get_by_label(NICS[2]).uncheck()
    finish(page, "Save")
    members[:] = [member(NICS[0], "active"), member(NICS[1], "backup")]
    expect(row(bond, NICS[1])).to_contain_text(re.compile("Backup.*takes over"))
    expect(row(region(page, "Ports"), "bond:uplink")).not_to_contain_text("Degraded")
    look_at(page, "a healthy bond")
    page.goto(f"/changes/{gateway.api.get('status')['revision']}")
    change = page.get_by_role("main").get_by_role("listitem").filter(has_text="bond uplink")
    expect(change.locator("ins")).to_have_text(["active-backup", ", ".join(NICS[:2])])
    look_at(page, "a bond's change")

    nics[:2] = (
        staged_nic(device, bond="uplink", ports=["lan", "wan", "dmz"]) for device in NICS[:2]
    )
    page.goto("/hardware")
    first = region(page, "NICs").get_by_role("listitem").first
    expect(first).to_contain_text(re.compile("Bond uplink.*Ports lan, wan and 1 more"))
    look_at(page, "NICs in a bond")
    on_bond.clear()
    press(first, "See its bond")
    press(bond, "Remove the bond uplink")
    expect(bond).to_have_count(0)
    assert gateway.api.get("bonds") == []


def test_a_restore_moves_a_bond_to_other_nics_or_its_ports_off_it(gateway, page, tmp_path):
    configure(gateway, bonds=[{"name": "spare", "members": NICS[2:]}])  # so its NICs are offered
    backup = gateway.api.call("POST", "backup")
    tagged = [{"name": "lan", "zone": "inside", "vlan": 20}]
    tagged += [{"name": "wan", "zone": "outside", "vlan": 30}]
    backup["content"]["config"] |= {
        "bonds": [
            {"name": name, "members": [NICS[n]]} for n, name in enumerate(["uplink", "next"])
        ],
        "ports": [port | {"device": "bond:uplink"} for port in tagged],
    }
    (file := tmp_path / "other.backup").write_text(json.dumps(backup))
    page.goto("/system/backup")
    restore = region(page, "Restore")
    restore.get_by_label("Backup file").set_input_files(file)
    for name in ("uplink", "next"):
        restore.get_by_label(f"NIC for member 1 of {name}").select_option(NICS[3])
    press(restore, "Review")
    expect(restore.get_by_role("alert")).to_have_text("The bond uplink has this device already")
    look_at(page, "restoring bonds")

    restore.get_by_label("Device for lan, wan").select_option(TRUNK)
    expect(restore).to_contain_text("The bond uplink is left out")
    press(restore, "Review")
    expect(page.get_by_role("dialog")).to_contain_text("bond spare to next")
    look_at(page, "reviewing bonds")
    finish(page, "Apply and restart")
    expect(restore.get_by_role("button", name="Review")).to_have_count(0)
    gateway.wait_until_healthy()
    config = gateway.api.get("config")
    assert [(bond["name"], bond["members"]) for bond in config["bonds"]] == [("next", NICS[3:])]
    assert [(port["device"], port["vlan"]) for port in config["ports"]] == [
        (TRUNK, 20),
        (TRUNK, 30),
    ]
