"""Which of Linux's changes make the agent compare, and how much. No gateway runs here."""

from contextlib import closing
from ipaddress import ip_network

import pytest

from lab.bench import Bench
from penstock.config.blocks import block_of
from penstock.host.layout import Layout
from penstock.host.repairs.drift import Intent
from penstock.host.repairs.notifications import Doubt, Notifications
from penstock.host.routes import BLACKHOLE, Target
from penstock.host.rules import Slot

OURS = "blackhole 10.2.0.0/16 table 770000 protocol 112"


def many(verb, table):
    """More than the socket holds."""
    return [f"route {verb} blackhole 10.9.{n >> 8}.{n & 255} table {table}" for n in range(8000)]


@pytest.fixture
def doubt_after():
    with Bench() as bench:
        box = bench.namespace("box")
        box.ip("tuntap add dev wg0 mode tun", "link set wg0 up")
        routes = {770000: {block_of(ip_network("10.2.0.0/16")): BLACKHOLE}}
        routes[770000][block_of(ip_network("10.4.0.0/16"))] = Target("wg0", "10.5.0.3")
        index = box.show("link show wg0")[0]["ifindex"]
        intent = Intent(Layout(Slot(0), {}, {}, routes), {"wg0": index}, {})
        with box.entered():
            notifications = Notifications()

        def run(*commands):
            box.ip(*commands)
            return notifications.read(intent)

        with closing(notifications):
            yield run


def test_the_agents_own_routes_and_others_work_cost_no_comparison(doubt_after):
    assert doubt_after(f"route replace {OURS}", *many("replace", 770000)) == Doubt.NONE
    assert doubt_after("route delete 10.9.0.1 table 770000") == Doubt.NONE
    assert doubt_after(*many("add", "main"), *many("delete", "main")) == Doubt.NONE
    assert doubt_after("tuntap add dev theirs mode tap", "link delete theirs") == Doubt.NONE


def test_a_replaced_route_is_in_doubt_unless_it_is_as_wanted(doubt_after):
    route = "route replace 10.4.0.0/16 table 770000 dev wg0"
    doubt_after("address add 10.5.0.1/24 dev wg0", f"{route} via 10.5.0.2 protocol 112")
    assert doubt_after(f"{route} via 10.5.0.3 protocol 112") == Doubt.NONE
    for other in ("via 10.5.0.3", "via 10.5.0.2 protocol 112", "protocol 112"):
        assert doubt_after(f"{route} {other}") == Doubt.ALL


def test_routes_are_compared_only_if_some_may_have_gone(doubt_after):
    assert doubt_after("address add 10.3.0.1/32 dev wg0") == Doubt.ALL_BUT_ROUTES
    assert doubt_after("address delete 10.3.0.1/32 dev wg0") == Doubt.ALL
    assert doubt_after(f"route add {OURS}", f"route delete {OURS}") == Doubt.ALL
    assert doubt_after(*many("add", 770000), *many("delete", 770000)) == Doubt.ALL
    assert doubt_after("link set wg0 down", "link set wg0 up") == Doubt.ALL
