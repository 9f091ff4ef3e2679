"""What is planned for Linux, and what is refused. The system tests apply it."""

import random
import re
import socket
from dataclasses import replace
from ipaddress import collapse_addresses, ip_address, ip_network

import pytest

from penstock.config.blocks import block_of, block_text, collapse
from penstock.config.load import validate
from penstock.config.topology import interfaces_of
from penstock.errors import PenstockError
from penstock.host import devices, preflight, routes, rules, sockets, tuntap
from penstock.host.layout import lasting_routes, plan_layout
from penstock.host.links import Link
from penstock.host.rules import SLOTS, Slot

INSIDE, OUTSIDE, BACKSTOP = 770_000, 770_001, 770_128
ETH1 = Link("eth1", 7, True, True, "02:00:00:00:00:01", 1500, 9000, None, None, [])


def layout_of(data, slot=0):
    ports = {port["name"]: tuntap.PortLink(1500, ETH1.mac) for port in data["ports"]}
    return plan_layout(validate(data), Slot(slot), ports)


def routes_of(data, *tables):
    planned = layout_of(data).routes
    commands = routes.additions({}, {table: planned[table] for table in tables})
    return [re.sub(r"route replace (unicast )?| protocol 112| table \d+", "", c) for c in commands]


def test_each_route_is_in_its_zone(data, peer):
    peer["allowed_ips"] += ["10.99.0.0/24", "0.0.0.0/0", "fd00:2::/64"]
    assert routes_of(data, INSIDE) == [
        "0.0.0.0/0 dev wg0",
        "10.1.0.0/24 dev lan src 10.1.0.1",
        "10.2.0.0/16 dev wg0",
        "10.99.0.0/24 dev wg0 src 10.99.0.1",
        "fd00:1::/64 dev lan src fd00:1::1",
        "fd00:2::/64 dev wg0 src fd00:1::1",
    ]
    assert routes_of(data, OUTSIDE) == [
        "192.0.2.0/24 dev wan src 192.0.2.1",
        "0.0.0.0/0 dev wan via 192.0.2.254",
    ]


def test_an_ipsec_tunnels_subnets_stay_claimed_and_are_reached_from_a_protected_address(data):
    subnets = {"local_subnets": ["10.99.0.0/24"], "remote_subnets": ["10.3.0.0/16"]}
    tunnel = {"name": "cloud", "remote": "198.51.100.7", "psk": "text", "enabled": False}
    data["ipsec"] = [tunnel | subnets]
    assert "10.3.0.0/16 dev cloud src 10.99.0.1" in routes_of(data, INSIDE)
    assert routes_of(data, BACKSTOP)[0] == "unreachable 10.2.0.0/15"
    assert layout_of(data).tuntaps["cloud"].mtu == 1406


def test_a_tunnel_may_be_routed_by_hand(data, tunnel):
    tunnel["route_allowed_ips"] = False
    data["routes"] = [{"to": "10.2.5.0/24", "via": "10.99.0.2"}]
    assert [r for r in routes_of(data, INSIDE) if "10.2." in r] == ["10.2.5.0/24 dev wg0"]


def test_gateways_share_no_priority_and_no_table(data):
    seen = set()
    for slot in range(SLOTS):
        planned = layout_of(data, slot)
        own = {at for family in planned.rules.values() for at, _ in family} | set(planned.routes)
        assert not own & (seen | {32766, 32767})
        seen |= own


@pytest.mark.parametrize(
    ("allowed", "is_lifted"),
    [
        (["192.0.0.0/8"], True),
        (["192.0.0.0/8", "192.0.2.255"], False),
        (["192.0.2.0/25"], False),
        (["192.0.2.0/24"], False),
        (["0.0.0.0/0"], False),
    ],
)
def test_an_outside_subnet_wins_only_over_a_wider_inside_route(data, peer, allowed, is_lifted):
    peer["allowed_ips"] = allowed
    assert any("192.0.2.0/24" in words for _, words in layout_of(data).rules[4]) == is_lifted


def test_a_tunnels_prefixes_stay_claimed_without_its_twin(data, peer):
    peer["allowed_ips"] += ["10.2.0.0/24", "10.99.0.7", "0.0.0.0/1", "::/0", "fd00:2::/64"]
    assert routes_of(data, BACKSTOP) == [
        "unreachable 10.2.0.0/16",
        "unreachable 10.99.0.0/24",
        "unreachable fd00:2::/64",
    ]
    assert (32005, ("iif", "lo", "lookup", str(BACKSTOP))) in layout_of(data).rules[6]


@pytest.mark.parametrize("pool", ["10.200.0.0/22", "fd00:200::/118", "0.0.0.0/0", "::/0"])
@pytest.mark.parametrize("count", [1, 30, 300, 1500])
def test_blocks_collapse_to_the_fewest_for_the_same_addresses(pool, count):
    pool = ip_network(pool)
    choices = [prefix for longer in (7, 9, 10) for prefix in pool.subnets(longer)]
    allowed = random.Random(count).sample(choices, count)
    collapsed = collapse(pool.version, map(block_of, allowed))
    assert [ip_network(block_text(b)) for b in collapsed] == list(collapse_addresses(allowed))


def test_a_devices_name_reaches_its_rule_as_one_argument(monkeypatch):
    calls = []
    monkeypatch.setattr("penstock.host.commands.ip", lambda *arguments: calls.append(arguments))
    rules.add_rules(4, [(2010, ("iif", "e#'1", "blackhole"))])
    assert calls == [
        ("-4", "rule", "add", "priority", "2010", "protocol", "112", "iif", "e#'1", "blackhole")
    ]


def test_addresses_made_for_a_twin():
    assert str(tuntap.link_local_address("00:11:22:33:44:55")) == "fe80::211:22ff:fe33:4455/64"
    assert str(tuntap.link_local_address("00:11:22:33:44:55", 20)) == "fe80::211:2200:1433:4455/64"
    assert tuntap.stable_mac("a") == "02:ca:97:81:12:ca"


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([], "does not exist"),
        ([replace(ETH1, is_ethernet=False)], "not an Ethernet device"),
        ([replace(ETH1, master="br0")], "member of 'br0'"),
        ([replace(ETH1, global_addresses=[ip_address("10.9.0.1")])], "address 10.9.0.1"),
        ([ETH1, replace(ETH1, name="eth1.5", stacked_on="eth1")], "carrying 'eth1.5'"),
        ([replace(ETH1, max_mtu=1500)], "at most 1500"),
    ],
)
def test_a_device_that_cannot_be_taken(data, links, message):
    data["ports"][0]["mtu"] = 9000
    with pytest.raises(PenstockError, match=f"Device 'eth1' of port 'lan' .*{message}"):
        preflight.check_device(validate(data).ports[0], {link.name: link for link in links})


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (replace(ETH1, name="wg0"), "'wg0' already exists"),
        (replace(ETH1, global_addresses=[ip_address("192.0.2.1")]), "already on device 'eth1'"),
    ],
)
def test_a_clash_with_the_host(data, link, message):
    with pytest.raises(PenstockError, match=message):
        preflight.check_interfaces(interfaces_of(validate(data))[1:], {link.name: link})


def test_a_claim_keeps_the_state_before_a_crash():
    earlier = devices.Claim("old", ETH1.index, up=False, mtu=1400, disable_ipv6=0)
    assert devices.plan_claim(ETH1, "new", earlier) == replace(earlier, owner="new")
    assert devices.plan_claim(replace(ETH1, index=8), "new", earlier).mtu == 1500


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_SEQPACKET])
def test_only_a_stale_socket_is_removed(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    path = (tmp_path / "s").relative_to(tmp_path)
    with socket.socket(socket.AF_UNIX, kind) as listener:
        listener.bind(str(path))
        listener.listen()
        sockets.remove_if_stale(path)
        assert path.exists()
    sockets.remove_if_stale(path)
    assert not path.exists()
    path.write_text("precious")
    sockets.remove_if_stale(path)
    assert path.read_text() == "precious"


def test_routes_are_taken_as_known_only_while_linux_would_drop_none(data, tunnel):
    old = layout_of(data)
    name = tunnel["name"]

    def after(**changes):
        tuntaps = old.tuntaps | {name: replace(old.tuntaps[name], **changes)}
        return lasting_routes(old, replace(old, tuntaps=tuntaps))

    assert after(mtu=1280) is old.routes
    assert after(mtu=1279) is None
    assert after(interface=replace(old.tuntaps[name].interface, addresses=[])) is None
    fewer = replace(old, tuntaps={n: each for n, each in old.tuntaps.items() if n != name})
    assert (lasting_routes(old, fewer), lasting_routes(fewer, old)) == (None, old.routes)
