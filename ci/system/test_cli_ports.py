"""An operator sets up VLANs, a bond and one arm with the commands, and looks into them."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_address, ip_network

import pytest
from api_checks import problem
from cli_support import Cli
from scapy.layers.inet import IP
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import rdpcap

from lab.addresses import lan
from lab.traffic import reach
from lab.wait import wait_for
from lab.wire import Wire

TRUNK, ABSENT_NIC = "linux:eth-trunk", "pci:ffff:ff:1f.7"
CAPTURE = "diagnostics/capture/export"


@pytest.fixture(scope="module", autouse=True)
def hosts(plan):
    return plan.add_vlan("staff", 1, 20), plan.add_vlan("guests", 2, 30)


@pytest.fixture
def cli(gateway):
    return Cli.beside(gateway)


@contextmanager
def capturing_icmp(api, port):
    """Its first two frames."""
    request, frames = {"port": port, "filter": "icmp", "packets": 2, "seconds": 60}, []
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(api.request, "POST", CAPTURE, request)
        wait_for(lambda: reply.done() or api.get("diagnostics/capture")["running"], "the capture")
        yield frames
    assert reply.result().status_code == 200, reply.result().text
    frames += rdpcap(io.BytesIO(reply.result().content))


def test_ports_bonds_and_routes_come_change_and_go(gateway, cli, tmp_path):
    api, before = gateway.api, gateway.api.get("config")
    place = "--device", TRUNK, "--zone", "both"
    assert "VLAN 20" in cli.refusal("port", "add", "arm", *place, "--vlan", 20)
    cli("port", "add", "arm", *place, "--vlan", 40, "--address", "10.7.0.5/24", "--yes")
    cli("port", "edit", "arm", "--vlan", "", "--yes")
    listed = [line.split()[:5] for line in cli("port", "list", "--device", TRUNK).splitlines()]
    assert listed[2:] == [
        ["guests", TRUNK, "30", "inside", "up"],
        ["arm", TRUNK, "-", "both", "up"],
    ]
    assert f'port_info{{port="staff",device="{TRUNK}",vlan="20",zone="inside"}} 1\n' in (
        api.request("GET", "/metrics").text
    )
    assert api.call("PUT", "ports/arm", api.get("ports/arm") | {"vlan": 41})["applied"]

    cli("route", "add", "10.77.0.0/16", "--via", "10.7.0.1", "--yes")
    cli("route", "edit", "10.77.0.0/16", "--zone", "inside", "--via", "10.7.0.2", "--yes")
    assert api.get("routes")[-1] == {"to": "10.77.0.0/16", "via": "10.7.0.2"}
    assert "[" not in cli.refusal("route", "add", "10.8.0.0/16", "--via", "203.0.113.1")
    cli("route", "delete", "10.77.0.0/16", "--yes")

    cli("bond", "add", "spare", "--member", ABSENT_NIC)
    cli("bond", "edit", "spare", "--mode", "active-backup", "--rename", "idle")
    assert cli("bond", "list").split()[4:] == ["idle", "active-backup", "-", ABSENT_NIC]
    assert api.call("PUT", "bonds/idle", api.get("bonds/idle") | {"mode": "lacp"})["applied"]
    offered = {device["device"]: device for device in cli.json("port", "devices")}
    assert (offered[TRUNK]["vlans"], offered[TRUNK]["in_use"]) == ([20, 30, 41], True)
    assert not {TRUNK, "bond:idle"} & {device["device"] for device in api.get("devices")["items"]}
    asked = {"COMP_WORDS": "penstock port add x --device b", "COMP_CWORD": 5}
    completing = Cli(
        gateway.namespace,
        PENSTOCK_STATE_DIR=gateway.state_dir,
        _PENSTOCK_COMPLETE="bash_complete",
        **asked,
    )
    assert completing().split() == ["plain,bond:idle"]

    cli("backup", "create", backup := tmp_path / "backup", "--no-encrypt")
    moved = "--members", "idle=pci:ffff:ff:1f.6", "--no-accounts", "--yes"
    cli("backup", "restore", backup, *moved)
    assert api.get("bonds/idle")["members"] == ["pci:ffff:ff:1f.6"]
    assert "give --members idle=NIC,NIC" in cli("backup", "inspect", backup)

    cli("bond", "delete", "idle")
    cli("port", "delete", "arm", "--yes")
    assert api.get("config") == before


def test_one_arms_file_does_not_route_its_own_endpoint_into_the_tunnel(site, gateway):
    api, tunnel, revision = gateway.api, site.tunnel.name, gateway.api.status()["revision"]
    api.call("PATCH", "ports/wan", {"zone": "both"})
    peer = api.get(f"wireguard/{tunnel}/peers", limit=1)["items"][0]["name"]

    def exported():
        export = api.call("POST", f"wireguard/{tunnel}/export", {"name": peer})
        (line,) = (line for line in export["file"].splitlines() if line.startswith("AllowedIPs"))
        routes = [ip_network(prefix.strip()) for prefix in line.partition("=")[2].split(",")]
        held = [any(ip_address(f"192.0.2.{host}") in route for route in routes) for host in (1, 2)]
        return export["endpoint"].partition(":")[0], held, len(export["warnings"])

    assert exported() == ("192.0.2.1", [False, True], 1)
    api.call("PATCH", f"wireguard/{tunnel}", {"public_endpoint": "203.0.113.9:51820"})
    assert exported() == ("203.0.113.9", [True, True], 0)

    with capturing_icmp(api, "wan") as frames:
        ping = {"address": "192.0.2.254", "source": "192.0.2.1", "count": 1}
        assert api.call("POST", "diagnostics/ping", ping)["received"]
    assert [frame.payload.dst for frame in frames] == ["192.0.2.254", "192.0.2.1"]
    api.call("POST", f"revisions/{revision}/rollback")


def test_ping_and_capture_keep_to_their_vlan(gateway, hosts):
    api = gateway.api
    assert "without their tag" in str(
        problem(api.request("POST", CAPTURE, {"port": "staff", "filter": "vlan 20"}), 422)
    )
    with capturing_icmp(api, "staff") as frames:
        reach(hosts[1], lan(1, 2)[4])
        result = api.call("POST", "diagnostics/ping", {"address": lan(2, 1)[4], "count": 1})
    assert (result["received"], result["path"]) == (1, "through port staff")
    assert [frame.payload.dst for frame in frames] == [lan(2, 1)[4], lan(1, 1)[4]]


def test_stray_tags_are_named_and_a_trunk_that_fails_is_one_item(site, gateway, cli):
    switch = site.trunk.switch
    wire, frame = Wire(switch, "trunk"), Ether(src="02:00:00:00:00:07", dst="ff:ff:ff:ff:ff:ff")
    for reason, tags, words in (
        ("unknown_vlan", Dot1Q(vlan=99), "VLAN 99"),
        ("second_vlan_tag", Dot1Q(vlan=20) / Dot1Q(vlan=30), "VLAN 20"),
    ):
        with gateway.dropping(reason):
            wire.send_frame(bytes(frame / tags / IP()))
        (report,) = (each for each in gateway.api.get("drops")["items"] if each["name"] == reason)
        assert report["samples"][0]["description"].endswith(f"on {TRUNK}, {words}")

    def links_down():
        return [item for item in gateway.api.status()["health"] if item["kind"] == "link_down"]

    assert "VLAN 30 guests" in cli("top")
    switch.ip("link set dev trunk down")
    (item,) = wait_for(links_down, "the item")
    assert (item["subject"], item["tunnels"]) == (TRUNK, [])
    assert "so its ports are down: staff, guests." in cli("status")
