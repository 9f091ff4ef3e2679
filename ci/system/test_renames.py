"""A rename disturbs nothing, by whichever way it comes. The far ends are stock programs."""

import json
import signal
from contextlib import suppress
from copy import deepcopy

import httpx
import pytest
from cli_support import Cli
from ipsec_checks import come_up
from test_api_changes import launch_noting_routes

from lab import addresses
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_LAN, HOST
from lab.api import peers_path
from lab.bench import wg_socket
from lab.stream import lossless
from lab.traffic import ping, reach
from lab.tunnel import peer_state
from lab.wait import wait_for
from penstock.host.renaming import can_rename_while_up

pytestmark = pytest.mark.only_in("single")

BEYOND = "10.77.0.0/16"  # by a route that names its tunnel


def add_far_ends(site):
    """A peer whose endpoint is only learned, in a tunnel that a route names."""
    stock = site.add_stock_peer()
    stock.peer.endpoint = None
    route = {"to": BEYOND, "via": addresses.tunnel(2)[4], "interface": site.tunnel.name}
    site.gateway.document["routes"].append(route)
    for family in FAMILIES:
        site.add_route(EVERYWHERE[family], HOST[family])
    return stock


def start_noting_routes(site, *hosts):
    for far in (*site.stock_peers, *site.strongswans):
        far.start()
    questions = [f"{host[f]} from {GATEWAY_LAN[f]}" for host in hosts for f in FAMILIES]
    answers = launch_noting_routes(site, f"10.77.0.1 from {GATEWAY_LAN[4]}", *questions)
    answers.write_text("")
    return answers


def interrupt_at(site, name, action):
    """Once, when Linux has an interface of that name and the dataplane has yet to hear of it."""
    flag = site.bench.folder / f"armed-{name}"
    # Only a batch changes anything. The agent also reads with `ip`, at moments of its own.
    is_due = f'[ "$1" = -batch ] && [ -e /sys/class/net/{name} ]'
    flag.touch()
    step = site.bench.folder / "tools/next-step"
    step.write_text(f"{is_due} && rm {flag} 2>/dev/null && {action}\n")
    step.replace(step.with_name("last-step"))


def linux_by_index(site):
    """Its addresses, routes and rules, with each interface's index in place of its name."""
    queries = ["address", "route show table all", "-6 route show table all", "rule", "-6 rule"]
    listed = [site.box.run("ip", "-json", *query.split()).stdout for query in queries]
    for link in site.box.show("link"):
        listed = [text.replace(f'"{link["ifname"]}"', str(link["ifindex"])) for text in listed]
    return [sorted(map(str, json.loads(text))) for text in listed]


def renamed(document, names):
    text = json.dumps(document)
    for number, old in enumerate(names):
        text = text.replace(f'"{old}"', f"<{number}>")
    for number, new in enumerate(names.values()):
        text = text.replace(f"<{number}>", f'"{new}"')
    return json.loads(text)


@pytest.mark.skipif(not can_rename_while_up(), reason="needs Linux 6.2")
def test_renames_keep_sessions_counters_and_every_packet(new_site):
    site, gateway = new_site, new_site.gateway
    stock, other, cloud = (
        add_far_ends(site),
        site.add_tunnel(),
        site.add_stock_ipsec(name=site.bench.tunnel_name()),
    )
    refused = site.add_stock_ipsec(cloud.far)
    refused.tunnel.settings["psk"] = "not the far end's key, but long enough"
    answers = start_noting_routes(site, stock.host, cloud.host)
    api, cli = gateway.api, Cli.beside(gateway)
    come_up(site, cloud)
    reach(stock.namespace, HOST[4])
    first, second, third = site.tunnel.name, site.bench.tunnel_name(), site.bench.tunnel_name()
    document, linux = api.get("config"), linux_by_index(site)
    peer = stock.peer.state()
    handshakes, children = gateway.status()["handshakes"], cloud.child_sas()
    received = [0, 0]

    def goes_on_as(wireguard, ipsec):
        seen = peer_state(wireguard, stock.peer.keys.public)
        assert (seen.endpoint, seen.last_handshake) == (peer.endpoint, peer.last_handshake)
        state = gateway.ipsec_state(ipsec)
        assert [child["spi_in"] for child in state["children"]] == [children[0]["spi-out"]]
        counts = [api.get(f"wireguard/{wireguard}")["state"]["rx_packets"], state["rx_packets"]]
        assert all(now >= before for now, before in zip(counts, received, strict=True))
        received[:] = counts
        assert gateway.status()["handshakes"] == handshakes
        assert ping(site.box, stock.host[6]) and ping(site.box, cloud.host[4])

    with (
        lossless(site.host, stock.namespace, stock.host[4]),
        lossless(site.host, cloud.far.namespace, cloud.host[4]),
    ):
        goes_on_as(first, cloud.name)
        said = cli("tunnel", "edit", first, "--rename", second)
        assert said.startswith(f"Revision 2: Renamed tunnel '{first}' to '{second}'.")
        assert not wg_socket(first).exists()
        assert [route["interface"] for route in api.get("routes") if "interface" in route] == [
            second
        ]
        plan = cli("ipsec", "edit", cloud.name, "--rename", "cloud", "--dry-run")
        assert plan.startswith(f"~ rename IPsec tunnel {cloud.name} to cloud\nRenamed IPsec")
        api.call("PUT", f"ipsec/{cloud.name}", document["ipsec"][0] | {"name": "cloud"})
        api.call("PATCH", peers_path(second, stock.peer.document()["name"]), {"name": "depot"})
        goes_on_as(second, "cloud")
        assert linux_by_index(site) == linux
        gateway.wait_for_ipsec(refused.name, "wrong_key")
        reply = api.call("PATCH", f"ipsec/{refused.name}", {"name": "refused"})
        assert reply["state"]["reason"] == "wrong_key"

        api.call("POST", "revisions/1/rollback")
        goes_on_as(first, cloud.name)

        # All three pass their names on, and that is never confirmed.
        circle = {first: other.name, other.name: cloud.name, cloud.name: first}
        outcome = api.call("PUT", "config", renamed(document, circle), params={"confirm_within": 1})
        assert {c["renamed_from"]: c["name"] for c in outcome["plan"]["changes"]} == circle
        assert outcome["plan"]["interrupts"] == []
        wait_for(lambda: not (status := api.status())["pending"] and status["healthy"], "the lapse")
        api.call("PUT", "config", document)  # which waits for the rollback to end
        goes_on_as(first, cloud.name)
        assert linux_by_index(site) == linux

        # It takes the name of a tunnel that goes, and has other changes.
        changed = deepcopy(document)
        del changed["wireguard"][1]
        changed["wireguard"][0]["mtu"] = changed["ipsec"][0]["mtu"] = 1300
        api.call("PUT", "config", renamed(changed, {first: other.name, cloud.name: "cloud"}))
        goes_on_as(other.name, "cloud")
        api.call("PUT", "config", document)
        assert "dev lan" not in answers.read_text() and "unreachable" not in answers.read_text()

        interrupt_at(site, third, "exit 1")
        failed = api.request("PATCH", f"wireguard/{first}", {"name": third})
        assert "is in force again" in failed.text
        goes_on_as(first, cloud.name)

        # The agent dies in the middle of a rename, and the file then asks for others.
        interrupt_at(site, second, f"kill -KILL {gateway.process.pid}")
        with suppress(httpx.TransportError):
            api.request("PATCH", f"wireguard/{first}", {"name": second})
        assert gateway.process.wait() == -signal.SIGKILL
        gateway.write_config()
        in_file = json.loads(gateway.config_file.read_text())
        names = {first: third, cloud.name: "azure"}
        gateway.config_file.write_text(json.dumps(renamed(in_file, names)))
        pid = gateway.expected_pid
        gateway.launch()
        gateway.wait_until_healthy()
        assert gateway.expected_pid == pid
        goes_on_as(third, "azure")
    assert [sa["uniqueid"] for sa in cloud.child_sas()] == [children[0]["uniqueid"]]
    assert not any(api.status()["repairs"].values())
    assert "detached" not in site.box.run("ip", "rule").stdout
    cloud.rekey("child")  # IKE still finds the tunnel, and its key
    gateway.api.call("POST", "ipsec/azure/restart")
    reach(site.host, cloud.host[4])

    # What was learned under one name leads a new dataplane to the peer under the next.
    assert gateway.stop() == 0
    gateway.start()
    assert stock.peer.state().endpoint == peer.endpoint


def test_an_older_linux_pauses_only_what_the_plan_says(new_site):
    site, stock = new_site, add_far_ends(new_site)
    launch = site.gateway.launch
    site.gateway.launch = lambda *wrapper: launch(*wrapper, "setarch", "--uname-2.6")
    answers = start_noting_routes(site, stock.host)
    reach(stock.namespace, HOST[4])
    linux, name = linux_by_index(site), site.bench.tunnel_name()
    with lossless(site.host, stock.namespace, stock.host[4]):
        reply = site.gateway.api.call("PATCH", f"wireguard/{site.tunnel.name}", {"name": name})
    (pause,) = reply["outcome"]["plan"]["interrupts"]
    assert "own traffic" in pause and "Linux before 6.2" in pause
    assert "Invalid argument" in answers.read_text(), "it was never taken down"
    assert "dev lan" not in answers.read_text()
    assert linux_by_index(site) == linux
    assert all(ping(site.box, stock.host[family]) for family in FAMILIES)
