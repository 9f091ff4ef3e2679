"""Which way Linux sends its own packets from a one-armed port. No gateway runs here."""

import pytest

from lab.bench import Bench
from penstock.config.load import validate
from penstock.errors import PenstockError
from penstock.host import layout, rules
from penstock.host.commands import ip_json
from penstock.host.rules import Slot
from penstock.host.tuntap import PortLink

OWN = {4: "10.7.0.5", 6: "fd00:7::5"}
BRANCH = {4: "10.2.0.5", 6: "fd00:2::5"}
NEIGHBOUR = {4: "10.7.0.9", 6: "fd00:7::9"}
FAR_END = {4: "198.51.100.7", 6: "2001:db8::7"}


def plan(*remote_subnets):
    arm = {"name": "arm", "zone": "both", "device": "memif:/run/arm.sock"}
    tunnel = {"name": "cloud", "remote": FAR_END[4], "psk": "a shared key"}
    tunnel |= {"local_subnets": "10.7.0.0/24, fd00:7::/64", "remote_subnets": [*remote_subnets]}
    data = {
        "version": 1,
        "ports": [arm | {"addresses": [f"{OWN[4]}/24", f"{OWN[6]}/64"]}],
        "routes": [{"to": "0.0.0.0/0", "via": "10.7.0.1"}, {"to": "::/0", "via": "fd00:7::1"}],
        "ipsec": [tunnel],
    }
    return layout.plan_layout(validate(data), Slot(0), {"arm": PortLink(1500, "02:00:00:00:00:01")})


def ways(addresses, *terms):
    def way(family):
        try:
            return ip_json("route", "get", addresses[family], "from", OWN[family], *terms)[0]["dev"]
        except PenstockError:
            return None

    return {way(4), way(6)}


def bring_about(planned):
    layout.guard(planned)
    layout.reconcile(planned)
    assert {f: rules.read_rules(f)[Slot(0)] for f in planned.rules} == planned.rules


@pytest.fixture
def box():
    with Bench() as bench:
        box = bench.namespace("box")
        box.ip("link add arm type veth peer name switch", "link set switch up")
        box.ip("link add cloud type veth peer name beyond", "link set beyond up")
        with box.entered():
            yield box


def test_cleartext_takes_the_tunnel_and_ike_never_does(box):
    bring_about(plan("10.2.0.0/16", "fd00:2::/64"))
    assert (ways(BRANCH), ways(FAR_END), ways(NEIGHBOUR)) == ({"cloud"}, {"arm"}, {"arm"})
    box.ip("link set cloud down")
    assert (ways(BRANCH), ways(FAR_END)) == ({None}, {"arm"})

    bring_about(plan("0.0.0.0/0", "::/0"))
    assert (ways(BRANCH), ways(FAR_END), ways(NEIGHBOUR)) == ({"cloud"}, {"cloud"}, {"arm"})
    for port in ("500", "4500"):
        assert ways(FAR_END, "ipproto", "udp", "sport", port) == {"arm"}
    box.ip("link set cloud down")
    assert ways(BRANCH) == {None}
