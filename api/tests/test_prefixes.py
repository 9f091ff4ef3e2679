"""The model of where a prefix leads, derived edit by edit, against a naive one made anew."""

import base64
import random
import sys
from collections import Counter
from ipaddress import collapse_addresses, ip_address, ip_network

import pytest

from penstock.config.blocks import block_of, block_text, host_block
from penstock.config.load import validate
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.problems import ConfigError
from penstock.host import routes
from penstock.host.layout import plan_layout
from penstock.host.rules import Slot
from penstock.host.tuntap import PortLink
from penstock.revisions.difference import Step
from penstock.revisions.handovers import find_handovers

SLOT = Slot(0)
SPACE = ip_network("10.7.0.0/27")
POOL = [str(p) for length in range(27, 33) for p in SPACE.subnets(new_prefix=length)]
POOL += ["0.0.0.0/0", "10.0.0.0/8", "10.1.0.0/24", "10.99.0.0/24"] * 3
HOPS = {"10.1.0.8": "lan", "10.1.0.9": "lan", "10.99.0.2": "wg0", "192.0.2.9": "wan"}


def peer_of(number, *prefixes, **fields):
    key = base64.b64encode(number.to_bytes(31, "little") + b"\x01").decode()
    return {"name": f"p{number}", "public_key": key, "allowed_ips": list(prefixes), **fields}


def sharing(document):
    """As data, with the document's own routes and peers in it."""
    data = {"version": 1, "routes": [*document.routes]}
    data["ports"] = [port.model_dump(mode="json") for port in document.ports]
    data["wireguard"] = [
        tunnel.model_dump(mode="json", exclude={"peers", "private_key"})
        | {"peers": [*tunnel.peers]}
        for tunnel in document.wireguard
    ]
    return data


def layout_of(document, previous=None):
    links = {port.name: PortLink(1500, "02:00:00:00:00:01") for port in document.ports}
    return plan_layout(document, SLOT, links, previous)


def edit(data, chance):
    tunnel = chance.choice(data["wireguard"])
    peer = peer_of(chance.randrange(30), *chance.sample(POOL, 2), enabled=chance.random() < 0.7)
    if chance.random() < 0.15:
        flaws = {"name": "p1"}, {"allowed_ips": "?"}, {"file_addresses": "10.1.0.2/24"}
        peer |= chance.choice(flaws)
    route = {"to": chance.choice(POOL), "via": chance.choice([*HOPS, *HOPS, "10.1.0.2"][:9])}
    entries, entry = chance.choice([(tunnel["peers"], peer), (data["routes"], route)])
    place = chance.randrange(len(entries) + 1)
    match chance.randrange(14):
        case 0:
            tunnel["route_allowed_ips"] = not tunnel["route_allowed_ips"]
        case 1:
            chance.choice(data["ports"])["zone"] = chance.choice(["inside", "outside", "both"])
        case 2:
            data["ports"][0]["addresses"] = [f"10.1.0.{chance.choice([1, 2, 8])}/24"]
        case 3:
            chance.shuffle(entries)
        case 4:
            entries += entries[:1]
        case 5 | 6 | 7:
            del entries[place : place + 1]
        case kind:
            entries[place : place + kind % 2] = [entry]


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
    assert layout.held == set(map(block_of, held))
    for tunnel in document.wireguard:
        index = destinations.peers[tunnel.name]
        assert index.enabled == {peer.public_key: peer for peer in tunnel.peers if peer.enabled}
        assert index.disabled_blocks == {b for p in tunnel.peers if not p.enabled for b in p.blocks}
        assert index.allowed_ip_count == sum(len(peer.allowed_ips) for peer in tunnel.peers)


def outcome(data, previous=None):
    try:
        return validate(data, previous=previous), []
    except ConfigError as error:
        return None, error.problems


def as_text(data):
    """With nothing in it that has been seen before."""

    def dumped(entries):
        return [e if isinstance(e, dict) else e.model_dump(mode="json") for e in entries]

    tunnels = [tunnel | {"peers": dumped(tunnel["peers"])} for tunnel in data["wireguard"]]
    return data | {"routes": dumped(data["routes"]), "wireguard": tunnels}


@pytest.mark.parametrize("seed", range(4))
def test_edits_give_what_a_naive_model_does(data, seed):
    chance, refused = random.Random(seed), 0
    data["routes"], data["ports"][0]["addresses"] = [], ["10.1.0.1/24"]
    data["wireguard"].append({"name": "wg1", "listen_port": 1})
    old = validate(data)
    before = layout_of(old)
    for _ in range(150):
        data = sharing(old)
        for _ in range(chance.choice([1, 1, 3])):
            edit(data, chance)
        (new, problems), (anew, expected) = outcome(data, old), outcome(as_text(data))
        assert problems == expected
        if not any("'?'" in problem.cause for problem in problems):
            assert naive_is_valid(type(old).model_validate(as_text(data))) == (not problems)
        if problems:
            refused += 1
            continue
        after, whole = layout_of(new, before), layout_of(anew)
        assert new == anew and after == whole
        check_against_the_naive_model(new, after)
        plain = [{n: dict(table) for n, table in side.routes.items()} for side in (before, whole)]
        for commands in (routes.additions, routes.removals):
            assert sorted(commands(before.routes, after.routes)) == sorted(commands(*plain))
        check_against_the_naive_model(old, before)  # which nothing may have changed
        old, before = new, after
    assert 15 < refused < 120


def lines_run_by_a_change(data, count, change):
    hosts = (str(ip_address("10.128.0.1") + n) for n in range(count))
    data["wireguard"][0]["peers"] = [peer_of(n, host) for n, host in enumerate(hosts)]
    data["routes"] = [
        {"to": f"10.{50 + n // 256}.{n % 256}.0/24", "via": "10.1.0.9"} for n in range(count)
    ]
    old = validate(data)
    before, data, lines = layout_of(old), sharing(old), Counter()
    change(data["wireguard"][0]["peers"], data["routes"])

    def count_line(frame, *_):
        lines[frame.f_code.co_filename] += 1
        return count_line

    tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        new = validate(data, previous=old)
        after = layout_of(new, before)
        find_handovers(old, new, [Step("change", "port", {}, {})])
        commands = routes.additions(before.routes, after.routes)
        commands += routes.removals(before.routes, after.routes)
    finally:
        sys.settrace(tracer)
    assert commands
    return lines.total()


@pytest.mark.parametrize(
    "change",
    [
        lambda peers, _: peers.pop(50),
        lambda peers, _: peers.append(peer_of(9999, "10.0.0.0/8")),
        lambda _, routes: routes.insert(50, {"to": "10.128.0.0/9", "via": "10.1.0.9"}),
    ],
)
def test_a_change_walks_neither_the_peers_nor_the_routes(data, change):
    """The maps' shards are visited, and by 1,500 entries nearly all exist."""
    fewer, more = (lines_run_by_a_change(data, count, change) for count in (1500, 3500))
    assert more - fewer < 2000
