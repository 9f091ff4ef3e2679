"""Changes through the API: only the difference is applied, and a failure restores."""

import copy
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from lab import addresses
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_LAN, GATEWAY_WAN, HOST, Dual
from lab.api import peers_path
from lab.bench import cable
from lab.flow import Flow
from lab.snapshot import snapshot
from lab.traffic import ping, reach
from lab.tunnel import Peer, Tunnel

pytestmark = pytest.mark.only_in("pipeline")

SECRET = b"this must not be seen on the other side"


@pytest.fixture
def api(gateway):
    """Each test leaves the document as it found it."""
    before = gateway.api.get("config")
    yield gateway.api
    gateway.api.call("PUT", "config", before)


def newcomer(site, number, tunnel=None):
    return Peer(tunnel or site.tunnel, number, addresses.branch_prefix(number).both())


def connect(site, peer):
    scripted = site.script(peer)
    scripted.connect()
    return Flow(site.host, scripted)


@contextmanager
def meanwhile(action):
    """Repeats the action in another thread for as long as the block runs."""
    done = threading.Event()

    def repeat():
        action()
        while not done.wait(0.0005):
            action()

    with ThreadPoolExecutor() as pool:
        repeated = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeated.result()


def test_a_peer_is_added_edited_disabled_and_deleted(site, gateway, api):
    before = snapshot(site.box)
    peer = newcomer(site, 201)
    path = peers_path(site.tunnel.name, "peer 201")
    assert api.request("POST", peers_path(site.tunnel.name), peer.document()).status_code == 201
    flow = connect(site, peer)
    assert flow.works()
    state = api.get(path)["state"]
    assert state["up"] and state["rx_bytes"] and state["last_handshake"] and state["endpoint"]

    edited = api.get(path) | {"persistent_keepalive": 600}
    edited["allowed_ips"].append("10.77.0.0/16")
    assert api.call("PUT", path, edited)["outcome"]["plan"]["interrupts"] == []
    assert flow.works()
    assert site.box.show("route get 10.77.0.1")[0]["dev"] == site.tunnel.name

    assert api.call("PATCH", path, {"enabled": False})["state"]["reason"] == "disabled"
    with gateway.dropping("no_peer"):
        flow.send_out(b"for a disabled peer")
    api.call("PATCH", path, {"enabled": True})
    flow.peer.connect()
    assert flow.works()

    api.call("DELETE", path)
    assert api.request("GET", path).status_code == 404
    with gateway.dropping("no_route"):
        flow.send_out(b"for a deleted peer")
    assert snapshot(site.box) == before


def test_other_peers_lose_no_packet_and_no_session(site, gateway, api, flow):
    handshakes, name = gateway.status()["handshakes"], site.tunnel.name
    other = Tunnel(site.bench.tunnel_name(), addresses.tunnel(1, 7), 51999)

    def every_packet_arrives():
        assert flow.works()

    with meanwhile(every_packet_arrives):
        for number in range(202, 208):
            path = peers_path(name, f"peer {number}")
            api.call("POST", peers_path(name), newcomer(site, number).document())
            api.call("PATCH", path, {"allowed_ips": [f"10.78.{number}.0/24"]})
            api.call("DELETE", path)
        api.call("PATCH", peers_path(name, flow.peer.peer.document()["name"]), {"name": "renamed"})
        api.call("POST", "wireguard", other.document())
        api.call("PATCH", f"wireguard/{other.name}", {"mtu": 1300, "listen_port": 51998})
        api.call("PUT", "routes", [*api.get("routes"), {"to": "10.79.0.0/16", "via": HOST[4]}])
        for more in (["10.80.0.1/24", "fd80::1/64"], []):
            api.call("PATCH", "ports/lan", {"addresses": GATEWAY_LAN.on_link() + more})
        api.call("DELETE", f"wireguard/{other.name}")
    assert gateway.status()["handshakes"] == handshakes


def test_an_edit_does_not_send_a_roamed_peer_back(site, api):
    peer = newcomer(site, 208)
    peer.endpoint = "198.51.100.250:9"
    path = peers_path(site.tunnel.name, "peer 208")
    api.call("POST", peers_path(site.tunnel.name), peer.document())
    flow = connect(site, peer)
    api.call("PATCH", path, {"persistent_keepalive": 600})
    assert flow.works()
    assert (
        api.call("PATCH", path, {"endpoint": "198.51.100.251:9"})["state"]["endpoint"]
        == "198.51.100.251:9"
    )


def test_a_removed_endpoint_gets_no_more_initiations(site, api):
    peer = newcomer(site, 209)
    api.call("POST", peers_path(site.tunnel.name), peer.document() | {"endpoint": "192.0.2.9:9"})
    state = api.call("PATCH", peers_path(site.tunnel.name, "peer 209"), {"endpoint": None})["state"]
    assert (state["endpoint"], state["reason"]) == (None, "waiting")


def test_putting_the_document_back_does_nothing(site, api):
    read = api.request("GET", "config")
    assert site.tunnel.document()["private_key"] not in read.text
    keyless = read.json()
    del keyless["wireguard"][0]["private_key"]
    for document in (read.json(), keyless):
        outcome = api.call("PUT", "config", document, headers={"If-Match": read.headers["ETag"]})
        assert not outcome["applied"] and outcome["plan"]["changes"] == []
    assert api.request("GET", "config").headers["ETag"] == read.headers["ETag"]


def test_a_dry_run_says_what_would_be_interrupted(api):
    document = api.get("config")
    changed = copy.deepcopy(document)
    del changed["wireguard"][0]["peers"][0]
    plan = api.call("PUT", "config?dry_run=true", changed)["plan"]
    assert [(c["action"], c["name"]) for c in plan["changes"]] == [("remove", "peer 2")]
    assert "peer 2" in plan["interrupts"][0] and not plan["restarts_dataplane"]
    plan = api.call("PATCH", "dataplane?dry_run=true", {"idle": "poll"})["plan"]
    assert plan["restarts_dataplane"] and "restarts" in plan["interrupts"][0]
    assert api.get("config") == document


def test_a_renamed_tunnel_keeps_its_key_and_leaks_nothing(site, api, new_flow, lan, family):
    flow = new_flow(family)
    default = [{"to": EVERYWHERE[f], "via": HOST[f]} for f in FAMILIES]
    api.call("PUT", "routes", api.get("routes") + default)
    flow.socket.sendto(b"by the default route", (Dual("203.0.113.1", "2001:db8:99::1")[family], 7))
    lan.expect(b"by the default route")
    document = api.get("config")
    name = document["wireguard"][0]["name"] = site.bench.tunnel_name()
    key = api.get(f"wireguard/{site.tunnel.name}")["state"]["public_key"]
    with meanwhile(lambda: flow.send_out(SECRET)):
        api.call("PUT", "config", document)
    assert api.get(f"wireguard/{name}")["state"]["public_key"] == key
    assert ping(site.host, GATEWAY_LAN[family])
    # An ICMP error quotes the packet, and goes only to its sender.
    assert not [f for f in lan.parsed() if SECRET in bytes(f) and f.payload.dst == flow.far[0]]


def test_tunnels_trade_ports_and_a_prefix_changes_tunnel(site, api):
    tunnels = [Tunnel(site.bench.tunnel_name(), addresses.tunnel(1, n), 52000 + n) for n in (5, 6)]
    peer = newcomer(site, 210, tunnels[0])
    tunnels[0].peers.append(peer)
    document = api.get("config")

    def apply():
        api.call(
            "PUT",
            "config",
            document | {"wireguard": document["wireguard"] + [t.document() for t in tunnels]},
        )

    apply()
    tunnels[0].listen_port, tunnels[1].listen_port = 52006, 52005
    peer.tunnel, tunnels[0].peers, tunnels[1].peers = tunnels[1], [], [peer]
    apply()
    assert connect(site, peer).works()
    assert site.box.show(f"route get {peer.host[6]}")[0]["dev"] == tunnels[1].name


def test_a_port_is_renumbered_with_its_routes(site, api, family):
    before, document = snapshot(site.box), api.get("config")
    own, router = Dual("10.81.0.1", "fd81::1"), Dual("10.81.0.2", "fd81::2")
    beyond = Dual("10.82.0.1", "fd82::1")
    site.host.add_addresses("eth0", *router.on_link(), *beyond.alone())
    changed = copy.deepcopy(document)
    changed["ports"][0]["addresses"] = [own.on_link()[family == 6]]
    changed["routes"].append({"to": beyond[family], "via": router[family]})
    assert not api.call("PUT", "config", changed)["plan"]["restarts_dataplane"]
    reach(site.box, beyond[family])
    assert GATEWAY_LAN[4] not in "".join(snapshot(site.box))
    api.call("PUT", "config", document)
    assert snapshot(site.box) == before


def test_routes_that_others_made_are_left_and_ours_are_mended(site, gateway, api):
    table = gateway.route_table("lan")
    site.box.ip(f"route add blackhole 10.83.0.0/16 table {table}")
    api.call("POST", peers_path(site.tunnel.name), newcomer(site, 211).document())
    site.box.ip(
        f"route delete 10.2.211.0/24 table {table}", f"route delete 10.2.2.0/24 table {table}"
    )
    api.call("DELETE", peers_path(site.tunnel.name, "peer 211"))
    routes = {route["dst"] for route in site.box.show(f"route show table {table}")}
    assert {"10.83.0.0/16", "10.2.2.0/24"} <= routes


def test_concurrent_writers_lose_nothing(site, api):
    read = api.request("GET", "config")
    with ThreadPoolExecutor(8) as pool:
        bodies = [newcomer(site, number).document() for number in range(220, 236)]
        list(pool.map(lambda body: api.call("POST", peers_path(site.tunnel.name), body), bodies))
    assert len(api.get("config")["wireguard"][0]["peers"]) == len(site.tunnel.peers) + 16
    stale = api.request("PUT", "config", read.json(), headers={"If-Match": read.headers["ETag"]})
    assert stale.status_code == 412

    path = peers_path(site.tunnel.name, "peer 220")
    tag = {"If-Match": api.request("GET", path).headers["ETag"]}
    api.call("DELETE", peers_path(site.tunnel.name, "peer 221"))  # which is no conflict

    def edit(seconds):
        return api.request(
            "PATCH", path, {"persistent_keepalive": seconds}, headers=tag
        ).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(edit, range(100, 108))) == [200] + 7 * [412]


def test_pages_miss_nothing_while_peers_are_deleted(site, api):
    expected = [peer.document()["name"] for peer in site.tunnel.peers]
    page, seen = api.get(peers_path(site.tunnel.name), limit=30), []
    while seen.extend(item["name"] for item in page["items"]) or page["next"]:
        api.call("DELETE", peers_path(site.tunnel.name, seen[-1 if len(seen) == 30 else -5]))
        page = api.get(page["next"])
    assert seen == expected
    found = api.get(peers_path(site.tunnel.name), search="10.2.17.")["items"]
    assert [peer["name"] for peer in found] == ["peer 17"]


def test_history_and_rollback(site, api):
    first, document = api.get("status")["revision"], api.get("config")
    peer = newcomer(site, 212)
    peer.preshared_key = bytes(range(32))
    api.call("POST", peers_path(site.tunnel.name), peer.document())
    api.call("DELETE", peers_path(site.tunnel.name, "peer 212"))
    latest, added = api.get("revisions", limit=2)["items"]
    assert (latest["summary"], latest["author"]) == (
        "Removed peer 'peer 212'",
        "token lab admin",
    )
    (change,) = api.get(f"revisions/{added['number']}")["difference"]["changes"]
    assert (change["action"], change["kind"], change["name"]) == ("add", "peer", "peer 212")
    assert api.get(f"revisions/{first}/config") == document
    assert api.call("POST", f"revisions/{added['number']}/rollback")["revision"] == first + 3
    assert connect(site, peer).works()


def test_a_port_is_added_and_removed_by_a_restart(new_site):
    site, gateway = new_site, new_site.gateway
    stock = site.add_stock_peer()
    host = site.bench.host("second")
    cable(host, "eth0", site.box, "eth-more")
    host.add_addresses("eth0", "10.84.0.2/24")
    site.start()
    tables = site.box.run("nft", "list", "ruleset").stdout
    port = {
        "name": "more",
        "zone": "inside",
        "device": "linux:eth-more",
        "addresses": ["10.84.0.1/24"],
    }
    assert gateway.api.call("POST", "ports", port)["plan"]["restarts_dataplane"]
    assert gateway.health() == 200 and ping(host, "10.84.0.1")
    gateway.api.call("DELETE", "ports/more")
    assert sorted(site.box.run("nft", "list", "ruleset").stdout.splitlines()) == sorted(
        tables.splitlines()
    )
    reach(stock.namespace, HOST[4])
    refusal = gateway.api.request("POST", "ports", port | {"device": "linux:absent"})
    assert refusal.status_code == 409 and "does not exist" in refusal.text
    gateway.wait_until_healthy()


@pytest.mark.parametrize("restarts", [False, True], ids=["live", "by-restart"])
def test_a_failed_change_restores_the_previous_state(new_site, restarts):
    """Linux is made to refuse one route, which comes late in a change."""
    site, gateway = new_site, new_site.gateway
    peer = site.add_peer()
    tools = site.bench.folder / "tools"
    tools.mkdir()
    (tools / "ip").write_text(
        f"#!/bin/sh\nsed 's|10.85.0.0/16 .* via .*|& dev absent|' | {shutil.which('ip')} \"$@\"\n"
    )
    (tools / "ip").chmod(0o755)
    gateway.write_config()
    gateway.launch("env", f"PATH={tools}:/usr/sbin:/usr/bin")
    gateway.wait_until_healthy()
    flow, document = connect(site, peer), gateway.api.get("config")

    def routes_and_rules():
        queries = [
            f"-{family} {what}" for family in FAMILIES for what in ("rule", "route show table all")
        ]
        rows = (row for query in queries for row in site.box.show(query))
        return sorted(str(row | {"metric": None}) for row in rows)  # some go by a TAP's index

    snapshot(site.box)  # which waits until Linux has settled
    before, changed = routes_and_rules(), copy.deepcopy(document)
    changed["wireguard"][0]["peers"].append(newcomer(site, 50).document())
    changed["wireguard"].append({"name": site.bench.tunnel_name(), "listen_port": 5})
    changed["ports"][1]["addresses"].append("203.0.113.1/24")
    changed["routes"].append({"to": "10.85.0.0/16", "via": HOST[4]})
    changed["dataplane"]["crypto"] = "libsodium" if restarts else "auto"
    response = gateway.api.request("PUT", "config", changed)

    assert response.status_code == 409 and "Revision 1 is in force again" in response.text
    assert gateway.health() == 200 and gateway.api.get("config") == document
    assert [tunnel["peers"] for tunnel in gateway.status()["tunnels"]] == [1]
    assert routes_and_rules() == before
    if restarts:
        gateway.wait_until_healthy()
        flow.peer.connect()
    assert flow.works() and ping(site.router, GATEWAY_WAN[4])


def launch_noting_routes(site, *questions):
    """Returns a file of Linux's answers to `ip route get`, from after each step of the agent."""
    tools, answers, ip = (
        site.bench.folder / "tools",
        site.bench.folder / "answers",
        shutil.which("ip"),
    )
    tools.mkdir()
    asking = "".join(f"{ip} route get {question} >>{answers} 2>&1\n" for question in questions)
    # A test may replace the last step; `ip` itself may be running, and so cannot be written to.
    (step := tools / "last-step").touch()
    (tools / "ip").write_text(f'#!/bin/sh\n{ip} "$@" || exit\n{asking}. {step}\nexit 0\n')
    (tools / "ip").chmod(0o755)
    site.gateway.write_config()
    site.gateway.launch("env", f"PATH={tools}:/usr/sbin:/usr/bin")
    site.gateway.wait_until_healthy()
    return answers


def test_no_wider_route_takes_a_peers_prefix_during_a_start(new_site):
    site, peer = new_site, new_site.add_peer()
    peer.allowed_ips.append("10.1.0.128/25")
    for family in FAMILIES:
        site.add_route(EVERYWHERE[family], HOST[family])
    questions = [f"{peer.host[f]} from {GATEWAY_LAN[f]}" for f in FAMILIES] + ["10.1.0.129"]
    answers = launch_noting_routes(site, *questions).read_text()
    assert f"dev {site.tunnel.name}" in answers and "dev lan" not in answers
    for family, far in ((4, "203.0.113.1"), (6, "2001:db8:99::1")):
        assert site.box.show(f"route get {far} from {GATEWAY_LAN[family]}")[0]["dev"] == "lan"


@pytest.mark.parametrize("prefix", ["10.2.0.0/16", "10.2.2.0/25"], ids=["wider", "narrower"])
def test_a_prefix_that_is_resized_as_its_tunnel_is_replaced(new_site, prefix):
    site, peer = new_site, new_site.add_peer()
    site.add_route(EVERYWHERE[4], HOST[4])
    answers = launch_noting_routes(site, f"{peer.host[4]} from {GATEWAY_LAN[4]}")
    answers.write_text("")
    document = site.gateway.api.get("config")
    name = document["wireguard"][0]["name"] = site.bench.tunnel_name()
    del document["wireguard"][0]["private_key"]
    document["wireguard"][0]["peers"] = [Peer(site.tunnel, 200, [prefix]).document()]
    site.gateway.api.call("PUT", "config", document)
    assert f"dev {name}" in answers.read_text() and "dev lan" not in answers.read_text()


def test_a_tunnel_keeps_its_prefixes_as_it_loses_its_addresses(new_site):
    site, peer = new_site, new_site.add_peer()
    site.add_route(EVERYWHERE[4], HOST[4])
    question = f"{peer.host[4]} from {GATEWAY_LAN[4]}"
    answers = launch_noting_routes(site, question)
    answers.write_text("")
    site.gateway.api.call("PATCH", f"wireguard/{site.tunnel.name}", {"addresses": []})
    assert "dev lan" not in answers.read_text()
    assert site.box.show(f"route get {question}")[0]["dev"] == site.tunnel.name
