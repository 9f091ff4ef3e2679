"""Which prefixes a plan says change hands, and where a change can be confirmed."""

import base64
import copy
import random
from ipaddress import ip_address, ip_network

import pytest

from penstock.config.blocks import block_text
from penstock.config.checks.bare_zeros import find_bare_zeros
from penstock.config.load import validate
from penstock.config.model import Document
from penstock.config.problems import ConfigError
from penstock.revisions import difference
from penstock.revisions.configuration import build
from penstock.revisions.handovers import find_handovers, in_words
from penstock.revisions.impact import Connection
from penstock.revisions.new_address import find_new_addresses
from penstock.revisions.store import EMPTY

BRANCH, DEPOT = (f"peer '{name}' of tunnel 'wg0'" for name in ("branch", "depot"))
LAN_ROUTER = "the router 10.1.0.9 on port 'lan'"


def peer_with(*prefixes, name="depot", number=1):
    key = base64.b64encode(number.to_bytes(31, "little") + b"\x01").decode()
    return {"name": name, "public_key": key, "allowed_ips": list(prefixes)}


@pytest.fixture
def change(store, data):
    """Makes an edit of `data`, and returns the old and new documents with the steps between."""

    def changed(edit):
        old = build(copy.deepcopy(data), store.vault, EMPTY)
        edit()
        new = build(copy.deepcopy(data), store.vault, EMPTY)
        return old.document, new.document, difference.compare(old.public, new.public)

    return changed


@pytest.fixture
def told(change):
    return lambda edit: list(in_words(find_handovers(*change(edit))))


@pytest.mark.parametrize(
    ("prefix", "owner"),
    [
        ("10.1.0.0/25", "port 'lan'"),
        ("fd00:1::/80", "port 'lan'"),
        ("10.2.0.0/24", BRANCH),
        ("10.3.7.0/24", "IPsec tunnel 'cloud'"),
        ("10.99.0.9/32", None),  # the tunnel's subnet leads only to its peers
        ("10.0.0.0/8", None),  # what is longer stays
        ("192.0.2.0/25", None),  # another zone's
    ],
)
def test_a_new_peer_takes_a_prefix(told, tunnel, cloud, prefix, owner):
    expected = [f"Traffic to {prefix} moves from {owner} to {DEPOT}."] if owner else []
    assert told(lambda: tunnel["peers"].append(peer_with(prefix))) == expected


def test_routes_take_and_give_back(told, data, peer):
    routes, inner = data["routes"], {"to": "10.2.3.0/24", "via": "10.1.0.9"}
    peer["enabled"] = False  # it keeps its prefixes
    assert told(lambda: routes.append(inner)) == [
        f"Traffic to 10.2.3.0/24 moves from {BRANCH} to {LAN_ROUTER}."
    ]
    assert told(routes.pop) == [f"Traffic to 10.2.3.0/24 moves from {LAN_ROUTER} to {BRANCH}."]
    assert told(lambda: routes.append({"to": "10.2.3.0/24", "via": "10.99.0.2"})) == []
    data["ports"][1]["dhcp"] = True
    assert told(lambda: routes.pop(0)) == [
        "Outside traffic to 0.0.0.0/0 moves from the router 192.0.2.254 on port 'wan' to the router"
        " from DHCP on port 'wan'."
    ]


def test_a_deleted_peer_is_told_of_only_if_its_prefix_falls_to_another(told, data, tunnel, peer):
    assert told(tunnel["peers"].clear) == []
    tunnel["peers"].append(peer)
    data["routes"].append({"to": "0.0.0.0/0", "via": "10.1.0.9"})
    assert told(tunnel["peers"].clear) == [
        f"Traffic to 10.2.0.0/16 moves from {BRANCH} to {LAN_ROUTER}."
    ]


def test_what_moves_nothing(told, data, tunnel, peer):
    assert told(lambda: peer.update(allowed_ips=["10.2.0.0/17", "10.2.128.0/17"])) == []
    assert told(lambda: peer.update(name="depot")) == []
    assert told(lambda: tunnel.update(name="hub")) == []
    assert told(lambda: data["ports"][0]["addresses"].append("10.1.0.2/24")) == []


def test_two_peers_that_swap_names_and_prefixes(told, tunnel, peer):
    tunnel["peers"].append(other := peer_with("10.5.0.0/16"))

    def swap():
        peer["public_key"], other["public_key"] = other["public_key"], peer["public_key"]

    assert len(told(swap)) == 2


def test_the_first_port_with_dhcp_has_the_default_route(told, data):
    ports, data["routes"] = data["ports"], []
    ports[1]["dhcp"] = True
    ports.append({"name": "lte", "zone": "outside", "device": "linux:eth3", "dhcp": True})
    assert told(ports.reverse) == [
        "Outside traffic to 0.0.0.0/0 moves from the router from DHCP on port 'wan' to the router"
        " from DHCP on port 'lte'."
    ]


def test_a_tunnel_that_takes_a_deleted_ones_name_keeps_its_peers_prefixes(told, data, peer):
    spare = {"name": "wg1", "listen_port": 51821, "private_key": peer_with(number=9)["public_key"]}
    data["wireguard"].append(spare | {"peers": [peer_with("10.5.0.0/16", name=peer["name"])]})

    def replace():
        del data["wireguard"][0]
        data["wireguard"][0]["name"] = "wg0"

    assert told(replace) == []


def test_a_long_plan_counts_what_it_does_not_name(told, tunnel):
    hosts = [f"10.2.{n // 256}.{n % 256}/32" for n in range(1200)]
    named, rest = told(lambda: tunnel["peers"].append(peer_with(*hosts)))
    assert named.count("/32") == 1000 and rest.endswith("not named here: 200.")


def test_an_edited_route_is_one_change(change, data):
    for edit in ({"via": "192.0.2.253"}, {"to": "198.51.100.0/24"}):
        (step,) = change(lambda edit=edit: data["routes"][0].update(edit))[2]
        assert (step.action, step.fields) == ("change", [*edit])


def owner_by_search(document, address):
    def longest(claims):
        held = [(prefix.prefixlen, owner) for prefix, owner in claims if address in prefix]
        return max(held, key=lambda claim: claim[0], default=(0, None))[1]

    tunnels = {
        t.name: [(p, x.name) for x in t.peers for p in x.allowed_ips] for t in document.wireguard
    }
    claims = [(r.to, "wg0" if r.via.packed[1] == 99 else r.via) for r in document.routes]
    for tunnel in (tunnel for tunnel in document.wireguard if tunnel.route_allowed_ips):
        claims += [(prefix, tunnel.name) for prefix, _ in tunnels[tunnel.name]]
    owner = longest(claims)
    return longest(tunnels[owner]) if owner in tunnels else owner


@pytest.mark.parametrize("seed", range(4))
def test_against_a_search_of_every_address(change, data, tunnel, seed):
    chance, space = random.Random(seed), ip_network("10.7.0.0/28")
    prefixes = [str(p) for length in range(28, 33) for p in space.subnets(new_prefix=length)]

    def deal():
        free = chance.sample(prefixes, 8)
        tunnel["route_allowed_ips"] = chance.random() < 0.7
        tunnel["peers"] = [
            peer_with(*(free.pop() for _ in range(chance.randrange(3))), name=f"p{n}", number=n)
            for n in (1, 2, 3)
        ]
        hops = ["10.1.0.8", "10.1.0.9", "10.99.0.2"]
        data["routes"] = [{"to": free.pop(), "via": chance.choice(hops)} for _ in range(2)]

    deal()
    for _ in range(60):
        old, new, steps = change(deal)
        told = [
            (
                ip_network(block_text(h.block)),
                h.before.detail,
                h.after.detail if h.after else "None",
            )
            for h in find_handovers(old, new, steps)
        ]
        moved = {
            (address, str(before), str(after))
            for address in space
            if (before := owner_by_search(old, address))
            and before != (after := owner_by_search(new, address))
        }
        for address, *owners in moved:
            assert any(address in prefix and owners == rest for prefix, *rest in told)
        for prefix, *owners in told:
            assert any(address in prefix and owners == rest for address, *rest in moved)


@pytest.mark.parametrize(
    ("server", "listener", "addresses", "expected"),
    [
        ("10.1.0.1", "0.0.0.0", ["fd00:5::1/64", "10.5.0.1/24"], ["10.5.0.1"]),
        ("10.1.0.1", "::", ["fd00:5::1/64", "10.5.0.1/24"], ["10.5.0.1", "fd00:5::1"]),
        ("10.1.0.1", "10.1.0.1", ["10.5.0.1/24"], []),
        ("10.1.0.1", "0.0.0.0", ["10.5.0.1/24", "10.1.0.1/25"], None),
        ("172.16.0.1", "0.0.0.0", ["10.5.0.1/24"], None),
    ],
)
def test_where_a_port_moves_to(change, data, server, listener, addresses, expected):
    via = Connection(client=ip_address(server) + 1, server=server, listener=listener)
    moved = change(lambda: data["ports"][0].update(addresses=addresses))
    assert find_new_addresses(*moved, via) == expected


def test_where_the_management_port_moves_to(change, data):
    via = Connection(client="172.16.0.2", server="172.16.0.1", listener="::")
    for addresses, expected in (
        (["172.16.0.1/24"], None),
        (["172.16.0.7/24"], ["172.16.0.7"]),
        ([], []),  # DHCP will tell
    ):
        moved = change(lambda own=addresses: data.update(system={"addresses": own}))
        assert find_new_addresses(*moved, via) == expected


def test_a_bare_zero_is_asked_about_wherever_a_prefix_is_typed(data, peer, cloud):
    assert not list(find_bare_zeros(data, validate(data), Document(version=1)))
    data["routes"][0]["to"], cloud["local_subnets"] = " 0.0.0.0", ["0.0.0.0"]
    peer["allowed_ips"] = "10.2.0.0/16, ::, 0.0.0.0/32"
    problems = list(find_bare_zeros(data, validate(data), Document(version=1)))
    assert [p.location[-1] for p in problems] == ["to", "local_subnets", "allowed_ips"]
    assert "Did you mean 0.0.0.0/0" in str(ConfigError(problems)) and "::/0" in problems[2].cause
