"""The model of where a prefix leads, derived edit by edit, against a naive one made anew."""

import base64
import copy
import random
import sys
from collections import Counter
from ipaddress import collapse_addresses, ip_address, ip_network

import pytest

from penstock.config.blocks import block_of, block_text, host_block
from penstock.config.model import Document
from penstock.config.prefixes import ordered
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.problems import ConfigError
from penstock.host import routes
from penstock.host.layout import plan_layout
from penstock.host.rules import Slot
from penstock.host.tuntap import PortLink
from penstock.revisions.configuration import build
from penstock.revisions.difference import compare
from penstock.revisions.edits import Edit, apply_edit, locate
from penstock.revisions.handovers import find_handovers
from penstock.revisions.store import EMPTY
from penstock.revisions.vault import Vault

SLOT = Slot(0)
SPACE = ip_network("10.7.0.0/27")
POOL = [str(p) for length in range(27, 33) for p in SPACE.subnets(new_prefix=length)]
POOL += ["0.0.0.0/0", "10.0.0.0/8", "10.1.0.0/24", "10.99.0.0/24"] * 3
HOPS = {"10.1.0.8": "lan", "10.1.0.9": "lan", "10.99.0.2": "wg0", "192.0.2.9": "wan"}


def peer_of(number, *prefixes, **fields):
    key = base64.b64encode(number.to_bytes(31, "little") + b"\x01").decode()
    return {"name": f"p{number}", "public_key": key, "allowed_ips": list(prefixes), **fields}


class Builder:
    """With no store."""

    def __init__(self):
        self._secrets = {}
        self._vault = Vault(b"key", self._secrets.get)

    def __call__(self, data, previous):
        made = build(data, self._vault, previous)
        self._secrets.update(made.new_secrets)
        return made

    def outcome(self, data, previous):
        try:
            return self(data, previous), []
        except ConfigError as error:
            return None, error.problems


def layout_of(document, previous=None):
    links = {port.name: PortLink(1500, "02:00:00:00:00:01") for port in document.ports}
    return plan_layout(document, SLOT, links, previous)


def edited(public, chance):
    """As the API edits: in the middle of a list too, if that is put whole."""
    tunnel, port = chance.choice(public["wireguard"]), chance.choice(public["ports"])
    peer = peer_of(chance.randrange(30), *chance.sample(POOL, 2), enabled=chance.random() < 0.7)
    if chance.random() < 0.15:
        flaws = {"name": "p1"}, {"allowed_ips": "?"}, {"file_addresses": "10.1.0.2/24"}
        peer |= chance.choice(flaws)
    route = {"to": chance.choice(POOL), "via": chance.choice([*HOPS, *HOPS, "10.1.0.2"][:9])}
    at = ["wireguard", tunnel["name"]]
    path, entry = chance.choice([([*at, "peers"], peer), (["routes"], route)])
    entries = locate(public, path)[1]
    place = chance.randrange(len(entries) + 1)
    one = [*path, name_of(chance.choice(entries))] if entries else None
    match chance.randrange(16):
        case 0:
            edit = "merge", at, {"route_allowed_ips": not tunnel["route_allowed_ips"]}
        case 1:
            zone = chance.choice(["inside", "outside", "both"])
            edit = "merge", ["ports", port["name"]], {"zone": zone}
        case 2:
            edit = (
                "merge",
                ["ports", "lan"],
                {"addresses": [f"10.1.0.{chance.choice([1, 2, 8])}/24"]},
            )
        case 3:
            edit = "replace", path, chance.sample(entries, len(entries))
        case 4:
            edit = "replace", path, entries + entries[:1]
        case 5 | 6 | 7 if one:
            edit = "delete", one, None
        case 8 | 9 | 10 if one:
            edit = "merge", one, entry
        case 11 | 12:
            edit = "replace", path, [*entries[:place], entry, *entries[place:]]
        case 13:
            edit = "replace", ["wireguard"], public["wireguard"][::-1]
        case _:
            edit = "append", path, entry
    return apply_edit(public, Edit(action=edit[0], path=edit[1], value=edit[2]))[0]


def name_of(entry):
    return entry.get("name") or f"{entry['to']} {entry['via']}"


def naive_claims(document):
    """Each as a zone, a prefix, an interface and a kind; the best first."""
    zones = {port.name: port.zones for port in document.ports}
    claims = [
        (zone, address.network, each.name, "subnet")
        for each in (*document.ports, *document.wireguard)
        for address in each.addresses
        for zone in zones.get(each.name, ["inside"])
    ]
    last = []
    for route in document.routes:
        by = HOPS.get(str(route.via), "lan")
        for zone in zones.get(by, ["inside"]):
            if zone == "inside" and len(zones.get(by, ())) == 2 and not route.to.prefixlen:
                last.append((zone, route.to, by, "last"))
            else:
                claims.append((zone, route.to, by, "route"))
    for tunnel in (tunnel for tunnel in document.wireguard if tunnel.route_allowed_ips):
        allowed = (prefix for peer in tunnel.peers for prefix in peer.allowed_ips)
        claims += [("inside", prefix, tunnel.name, "allowed") for prefix in allowed]
    return claims + last


def naive_owner(document, claims, address):
    held = [(p.prefixlen, by) for zone, p, by, _ in claims if zone == "inside" and address in p]
    by = max(held, key=lambda claim: claim[0], default=(0, None))[1]
    if tunnel := next((tunnel for tunnel in document.wireguard if tunnel.name == by), None):
        peers = [(p.prefixlen, x.name) for x in tunnel.peers for p in x.allowed_ips if address in p]
        return (by, max(peers)[1]) if peers else None
    return by and (by, None)


def naive_is_valid(document):
    for peers in (tunnel.peers for tunnel in document.wireguard):
        uses = [use for p in peers for use in (p.name, p.public_key, *set(p.allowed_ips))]
        if len(set(uses)) < len(uses):
            return False
    own = document.ports[0].addresses[0].ip
    given = [a.ip for t in document.wireguard for p in t.peers for a in p.file_addresses or ()]
    if own in [*given, *(route.via for route in document.routes)]:
        return False
    claims = [claim for claim in naive_claims(document) if claim[3] != "last"]
    places = Counter(claim[:2] for claim in {claim[:3] for claim in claims})
    exclusive = Counter(claim[:2] for claim in claims if claim[3] != "allowed")
    return max([*places.values(), *exclusive.values()]) == 1


def check_against_the_naive_model(document, layout):
    claims, destinations = naive_claims(document), destinations_of(document)
    for address in SPACE:
        owner = destinations.owner_of("inside", host_block(address))
        found = owner and (owner.interface, owner.detail if owner.kind == "peer" else None)
        assert found == naive_owner(document, claims, address)
    best = {(zone, prefix): by for zone, prefix, by, _ in reversed(claims)}
    assert best == {
        (zone, ip_network(block_text(block))): target.device
        for zone, number in SLOT.tables.items()
        for block, target in layout.routes[number].items()
    }
    tunnelled = [p for (_, p), by in best.items() if by.startswith("wg") and p.prefixlen > 7]
    backstop = sorted(layout.routes[SLOT.backstop_table])
    assert backstop == list(map(block_of, collapse_addresses(tunnelled)))
    held = {p for zone, p, _, kind in claims if zone == "inside" and kind != "allowed"}
    assert set(layout.held) == set(map(block_of, held))
    for tunnel in document.wireguard:
        index = destinations.peers[tunnel.name]
        enabled = [(peer.public_key, peer) for peer in tunnel.peers if peer.enabled]
        assert [*tunnel.active_peers.items()] == enabled and len(tunnel.active_peers) == len(
            enabled
        )
        assert [*index.names_by_block.blocks] == sorted(b for p in tunnel.peers for b in p.blocks)
        assert index.allowed_ip_count == sum(len(peer.allowed_ips) for peer in tunnel.peers)


def without_keys(data):
    tunnels = [tunnel | {"private_key": None} for tunnel in data["wireguard"]]
    return Document.model_validate(data | {"wireguard": tunnels})


@pytest.mark.parametrize("seed", range(4))
def test_edits_give_what_a_fresh_build_and_a_naive_model_do(data, seed, monkeypatch):
    monkeypatch.setattr(ordered, "_RUN", 2)
    chance, refused, builder = random.Random(seed), 0, Builder()
    data["routes"], data["ports"][0]["addresses"] = [], ["10.1.0.1/24"]
    data["wireguard"][0]["peers"] = []
    data["wireguard"].append({"name": "wg1", "listen_port": 1})
    old = builder(data, EMPTY)
    before = layout_of(old.document)
    for _ in range(150):
        data = old.public
        for _ in range(chance.choice([1, 1, 3])):
            data = edited(data, chance)
        new, problems = builder.outcome(data, old)
        anew, expected = builder.outcome(copy.deepcopy(data), copy.deepcopy(old.public))
        assert problems == expected
        if not any("'?'" in problem.cause for problem in problems):
            assert naive_is_valid(without_keys(data)) == (not problems)
        if problems:
            refused += 1
            continue
        after, whole = layout_of(new.document, before), layout_of(anew.document)
        assert (new.document, new.public, after) == (anew.document, anew.public, whole)
        check_against_the_naive_model(new.document, after)
        for path in (["routes"], ["wireguard", "wg0", "peers"]):
            for place, entry in enumerate(locate(new.public, path)[1]):
                found = locate(new.public, [*path, name_of(entry)])
                assert found[0][-1] == place or found[1] == entry
        plain = [{n: dict(table) for n, table in side.routes.items()} for side in (before, whole)]
        for commands in (routes.additions, routes.removals):
            assert sorted(commands(before.routes, after.routes)) == sorted(commands(*plain))
        check_against_the_naive_model(old.document, before)  # which nothing may have changed
        old, before = new, after
    assert 15 < refused < 120


def lines_run_by_a_change(data, count, change):
    hosts = (str(ip_address("10.128.0.1") + n) for n in range(count))
    data["wireguard"][0]["peers"] = [peer_of(n, host) for n, host in enumerate(hosts)]
    data["routes"] = [
        {"to": f"10.{50 + n // 256}.{n % 256}.0/24", "via": "10.1.0.9"} for n in range(count)
    ]
    data["wireguard"][1:] = [{"name": f"t{n}", "listen_port": n} for n in range(1, count // 10)]
    vlan = {"zone": "inside", "device": "linux:trunk"}
    data["ports"][2:] = [vlan | {"name": f"v{n}", "vlan": n} for n in range(1, count // 10)]
    builder, lines = Builder(), Counter()
    old = builder(data, EMPTY)
    links = {port.name: PortLink(1500, "02:00:00:00:00:01") for port in old.document.ports}
    before = plan_layout(old.document, SLOT, links)

    def count_line(frame, *_):
        lines[frame.f_code.co_filename] += 1
        return count_line

    tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        new = builder(apply_edit(old.public, change)[0], old)
        after = plan_layout(new.document, SLOT, links, before)
        find_handovers(old.document, new.document, compare(old.public, new.public))
        commands = routes.additions(before.routes, after.routes)
        commands += routes.removals(before.routes, after.routes)
    finally:
        sys.settrace(tracer)
    assert commands
    return lines.total()


@pytest.mark.parametrize(
    "change",
    [
        Edit(action="delete", path=["wireguard", "wg0", "peers", "p50"]),
        Edit(
            action="append", path=["wireguard", "wg0", "peers"], value=peer_of(9999, "10.0.0.0/8")
        ),
        Edit(action="append", path=["routes"], value={"to": "10.128.0.0/9", "via": "10.1.0.9"}),
    ],
)
def test_a_change_walks_neither_the_peers_nor_the_routes(data, change):
    """Nor, but for a few sums, the tunnels and the ports."""
    fewer, more = (lines_run_by_a_change(data, count, change) for count in (200, 2200))
    assert more - fewer < 2000
