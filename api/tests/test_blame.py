"""A clash is reported at what was changed, and one too many is refused for the limit."""

import json

import pytest
from test_revisions import commit, key, new_peer

from penstock.config.keys import public_key_of
from penstock.config.load import load_text
from penstock.config.problems import ConfigError, field_path
from penstock.revisions.configuration import build
from penstock.revisions.edits import Edit, apply_edit, locate
from penstock.revisions.refusals import refusing_part

LAN, WAN, DMZ = ["ports", "lan"], ["ports", "wan"], ["ports", "dmz"]
WG0, WG1 = ["wireguard", "wg0"], ["wireguard", "wg1"]
BRANCH, DEPOT, SHOP = [*WG0, "peers", "branch"], [*WG0, "peers", "depot"], [*WG1, "peers", "shop"]
CLOUD, OTHER = ["ipsec", "cloud"], ["ipsec", "other"]


@pytest.fixture(params=["in_order", "reversed"])
def first(request, store, data, tunnel, cloud):
    dmz = {"name": "dmz", "zone": "inside", "device": "linux:eth3", "addresses": ["10.8.0.1/24"]}
    data["ports"].append(dmz)
    data["routes"] += [
        {"to": "10.4.0.0/16", "via": "10.1.0.9", "interface": "lan"},
        {"to": "10.5.0.0/24", "via": "10.8.0.9"},
        {"to": "10.6.0.0/16", "via": "10.99.0.9"},
    ]
    tunnel["peers"].append(new_peer(1, name="depot", allowed_ips=["10.7.0.0/16"]))
    shop = new_peer(2, name="shop", allowed_ips=["10.9.0.0/16"])
    data["wireguard"].append({"name": "wg1", "listen_port": 51821, "mtu": 1000, "peers": [shop]})
    shy = {"name": "shy", "listen_port": 51822, "route_allowed_ips": False}
    data["wireguard"].append(shy | {"peers": [new_peer(3, allowed_ips=["10.9.0.0/16"])]})
    other = {"name": "other", "remote": "198.51.100.8", "remote_subnets": ["10.30.0.0/16"]}
    data["ipsec"].append(cloud | other)
    cloud["local_address"] = "192.0.2.1"
    if request.param == "reversed":
        for items in (
            *(data[k] for k in ("ports", "routes", "wireguard", "ipsec")),
            tunnel["peers"],
        ):
            items.reverse()
    return commit(store, data)


def refusals(store, first, action, path, value=None):
    changed, part = apply_edit(first.public, Edit(action=action, path=path, value=value))
    with pytest.raises(ConfigError) as caught, refusing_part(changed, part):
        build(changed, store.vault, first)
    return caught.value.problems


@pytest.mark.parametrize(
    ("path", "field", "value", "names"),
    [
        (LAN, "addresses", ["10.11.0.1/24"], "the route to 10.4.0.0/16 needs the address"),
        (LAN, "addresses", ["10.1.0.9/24"], "the next hop of the route to 10.4.0.0/16"),
        (LAN, "addresses", ["10.1.0.1/24", "10.8.0.130/25"], "port 'dmz'"),
        (LAN, "addresses", ["10.1.0.1/24", "10.2.0.1/16"], "peer 'branch'"),
        (LAN, "addresses", ["10.1.0.1/24", "10.3.0.1/16"], "IPsec tunnel 'cloud'"),
        (LAN, "addresses", ["10.1.0.1/24", "10.6.0.1/16"], "the route via 10.99.0.9"),
        (LAN, "addresses", ["10.1.0.1/24", "198.51.100.8/24"], "IPsec tunnel 'other'"),
        (LAN, "device", "linux:eth3", "port 'dmz'"),
        (WAN, "addresses", ["192.0.2.2/24"], "IPsec tunnel 'cloud' needs the address"),
        (WAN, "zone", "inside", "IPsec tunnel 'cloud' needs the zone"),
        (DMZ, "name", "wg1", "tunnel 'wg1'"),
        (DMZ, "name", "wan", "port 'wan'"),
        (WG0, "addresses", [], "the route to 10.6.0.0/16"),
        (WG0, "listen_port", 51821, "tunnel 'wg1'"),
        (WG1, "listen_port", 500, "which IPsec tunnel"),
        (WG1, "name", "wg0", "tunnel 'wg0'"),
        (["wireguard", "shy"], "route_allowed_ips", True, "peer 'shop'"),
        (BRANCH, "allowed_ips", ["10.2.0.0/16", "10.7.0.0/16"], "peer 'depot'"),
        (BRANCH, "allowed_ips", ["10.9.0.0/16"], "peer 'shop' of tunnel 'wg1'"),
        (BRANCH, "public_key", key(1), "peer 'depot'"),
        (DEPOT, "name", "branch", "another peer"),
        (SHOP, "allowed_ips", ["fd00:9::/64"], "tunnel 'wg1' has 1000"),
        (CLOUD, "remote_subnets", ["10.7.0.0/16"], "peer 'depot'"),
        (CLOUD, "remote_subnets", ["10.30.0.0/16"], "IPsec tunnel 'other'"),
        (OTHER, "remote", "198.51.100.7", "'cloud'"),
    ],
)
def test_the_changed_field_is_blamed_and_the_other_party_named(
    store, first, path, field, value, names
):
    (problem,) = refusals(store, first, "merge", path, {field: value})
    assert (problem.location[0], problem.is_elsewhere) == (field, False)
    assert names in problem.cause

    whole = json.loads(json.dumps(first.public))
    location, item = locate(whole, path)
    item[field] = value
    (problem,) = refusals(store, first, "replace", [], whole)
    assert problem.location[: len(location) + 1] == (*location, field)
    assert names in problem.cause


def test_an_edited_route_is_blamed_at_its_row(store, first):
    routes = first.public["routes"]
    inside = [row for row, route in enumerate(routes) if route["via"].startswith("10.")]
    for row in inside:
        other = routes[next(n for n in inside if n != row)]
        for edited in (routes[row] | {"to": other["to"]}, other):
            body = [*routes[:row], edited, *routes[row + 1 :]]
            (problem,) = refusals(store, first, "replace", ["routes"], body)
            assert problem.location == (row, "to")
            assert f"is already the route via {other['via']}" in problem.cause


def test_a_secret_is_blamed_though_it_cannot_be_compared(store, data, tunnel):
    tunnel["peers"].append(new_peer(1, public_key=public_key_of(key(99))))
    (problem,) = refusals(store, commit(store, data), "merge", WG0, {"private_key": key(99)})
    assert (problem.location, problem.cause[:24]) == (("private_key",), "belongs to peer 'peer 1'")


def test_what_needs_a_deleted_port_is_named(store, first):
    (problem,) = refusals(store, first, "delete", DMZ)
    assert problem.message == (
        "Port 'dmz' cannot be removed while the route to 10.5.0.0/24 needs it to reach its next"
        " hop 10.8.0.9."
    )


def test_a_problem_outside_the_body_says_so_and_keeps_its_path(store, data, cloud):
    data["ports"][1]["addresses"].append("192.0.3.1/24")
    twin = {"name": "twin", "local_address": "192.0.3.1", "remote_subnets": ["10.30.0.0/16"]}
    twin |= {"remote": "198.51.100.8", "remote_id": cloud["remote"], "psk": "another key"}
    data["ipsec"].append(cloud | twin)
    data["routes"].append({"to": "198.51.100.0/24", "via": "192.0.2.9"})
    routes = [{"to": "198.51.100.0/24", "via": "192.0.3.9"}]
    (problem,) = refusals(store, commit(store, data), "replace", ["routes"], routes)
    assert (field_path(problem.location), problem.is_elsewhere) == ("ipsec[1].remote_id", True)
    assert problem.message.startswith("IPsec tunnel 'twin', the far side's identity: ")


def test_a_file_by_itself_blames_the_later_one_by_line_and_field(text):
    with pytest.raises(ConfigError) as caught:
        load_text(text + "  - name: wg1\n")
    assert str(caught.value) == (
        "line 26: wireguard[1].listen_port: UDP port 51820 of tunnel 'wg1' is already used by"
        " tunnel 'wg0'"
    )


@pytest.mark.parametrize(
    ("path", "count", "what"),
    [
        (["ports"], 1025, "ports"),
        (["routes"], 10_001, "routes"),
        (["wireguard"], 1025, "tunnels"),
        (["ipsec"], 1025, "tunnels"),
        ([*WG0, "peers"], 65_001, "peers in all"),
        ([*LAN, "addresses"], 65, "addresses"),
        ([*WG0, "addresses"], 65, "addresses"),
        ([*CLOUD, "remote_subnets"], 65, "subnets"),
        ([*BRANCH, "allowed_ips"], 250_001, "allowed IPs in all"),
    ],
)
def test_one_too_many_is_refused_for_the_limit_before_any_is_read(
    store, data, cloud, path, count, what
):
    first = commit(store, data)
    for items in (["unreadable"] * count, ",".join(["unreadable"] * count)):
        if isinstance(items, list) or (len(path) > 1 and path[-1] != "peers"):
            (problem,) = refusals(store, first, "replace", path, items)
            assert problem.cause == f"there would be {count:,} {what}; the limit is {count - 1:,}"


@pytest.mark.parametrize("kind", ["wireguard", "ipsec"])
def test_the_tunnel_after_the_last_is_refused_for_the_limit(store, data, cloud, kind):
    del data["ipsec"]
    another = cloud if kind == "ipsec" else {"name": "more"}
    data["wireguard"] += [{"name": f"t{n}", "listen_port": 1000 + n} for n in range(1023)]
    (problem,) = refusals(store, commit(store, data), "append", [kind], another)
    assert "would be 1,025 tunnels" in problem.message
    assert problem.message.endswith("; the limit is 1,024.")
