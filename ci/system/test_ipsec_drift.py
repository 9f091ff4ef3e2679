"""charon's SAs and the dataplane's come apart, and the tunnel carries traffic again by itself."""

import pytest
from ipsec_checks import carries, come_up, spis

from lab.addresses import HOST
from lab.ipsec import gateways_charon
from lab.stream import lossless
from lab.wait import wait_for
from penstock.dataplane.client import DataplaneClient

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far")]

CREATE_CHILD_SA, INFORMATIONAL = 36, 37


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


def bring_up(site, far, **settings):
    connection = site.add_stock_ipsec(far, **settings)
    far.load()
    site.gateway.api.call("POST", "ipsec", connection.tunnel.document())
    if not settings.get("initiate", True):
        site.gateway.wait_for_ipsec(connection.name, "waiting")
    come_up(site, connection)
    return connection


def drop_requests(far, hook, exchange):
    """Returns the function that lets them through again. IKE follows four zeros on port 4500."""
    is_request = f"udp dport 4500 @th,64,32 0 @th,240,8 {exchange} @th,248,8 & 0x20 == 0"
    chain = f"chain lose {{ type filter hook {hook} priority 0; {is_request} counter drop; }}"
    far.namespace.run("nft", "-f", "-", stdin=f"table inet {hook}s {{\n{chain}\n}}\n")
    return lambda: far.namespace.run("nft", f"delete table inet {hook}s")


def has_dropped(far, hook):
    return "packets 0 " not in far.namespace.run("nft", f"list table inet {hook}s").stdout


def rekey_from_here(gateway, connection):
    with gateways_charon(gateway.state_dir) as session:
        (sa,) = (sa for sa in session.sas() if sa.connection.startswith(f"{connection.name}_"))
        session.rekey(*sa.children)


def name_of(gateway, connection, sa):
    (number,) = (t["number"] for t in gateway.status()["ipsec"] if t["name"] == connection.name)
    return {"tunnel": number, "spi": sa["spi"], "destination": sa["destination"]}


def remove(gateway, connection, direction):
    installed = connection.tunnel.installed_sas(gateway.state_dir)
    (sa,) = (each for each in installed if each["inbound"] == (direction == "inbound"))
    DataplaneClient(gateway.state_dir).request("sa.remove", **name_of(gateway, connection, sa))


def mendings(gateway, connection):
    lines = gateway.output().splitlines()
    return [line for line in lines if f"'{connection.name}': " in line and "dataplane" in line]


def test_a_rekey_collision_with_a_late_delete_loses_nothing(site, gateway, far):
    connection = bring_up(site, far)
    (old,) = spis(connection)

    def has_old_child_gone():
        installed = connection.tunnel.installed_sas(gateway.state_dir)
        return int(old, 16) not in [sa["spi"] for sa in installed]

    with lossless(site.host, far.namespace, connection.host[4]):
        let_ours_in = drop_requests(far, "input", CREATE_CHILD_SA)
        let_delete_out = drop_requests(far, "output", INFORMATIONAL)
        rekey_from_here(gateway, connection)
        wait_for(lambda: has_dropped(far, "input"), "our request to be lost")
        connection.rekey("child")
        wait_for(lambda: has_dropped(far, "output"), "the far end's DELETE to be lost")
        new = spis(connection)
        let_ours_in()
        wait_for(lambda: "N(TEMP_FAIL)" in far.output(), "our request to be put off")
        let_delete_out()
        wait_for(has_old_child_gone, "the old child to go")
        assert carries(site, connection)
    assert spis(connection) == new and not mendings(gateway, connection)


@pytest.mark.parametrize("direction", ["outbound", "inbound"])
def test_a_lost_sa_is_replaced_even_if_this_end_only_responds(site, gateway, far, direction):
    connection = bring_up(site, far, initiate=False)
    before, ike = spis(connection), connection.ike_sas()[0]["uniqueid"]
    remove(gateway, connection, direction)
    wait_for(lambda: (now := spis(connection)) and not now & before, "new keys")
    assert carries(site, connection) and connection.ike_sas()[0]["uniqueid"] == ike
    (line,) = mendings(gateway, connection)
    assert f"an {direction} SA that the dataplane lacks" in line


def test_the_tunnel_is_negotiated_anew_if_no_rekey_gets_through(site, gateway, far):
    connection = bring_up(site, far)
    before = spis(connection)
    let_in = drop_requests(far, "input", CREATE_CHILD_SA)
    remove(gateway, connection, "outbound")
    wait_for(lambda: spis(connection) - before, "new keys")
    let_in()
    gateway.wait_for_ipsec(connection.name)
    assert carries(site, connection) and "anew" in mendings(gateway, connection)[-1]


def test_an_sa_that_charon_does_not_know_is_removed(site, gateway, far):
    """Being the newest, it takes all the traffic."""
    connection = bring_up(site, far)
    before, stray = spis(connection), {"spi": 0x7E57, "destination": connection.address}
    DataplaneClient(gateway.state_dir).request(
        "sa.add",
        **name_of(gateway, connection, stray),
        inbound=False,
        source=connection.tunnel.local,
        cipher="aes-gcm",
        key="A" * 48,
        esn=False,
        local=[{"first": HOST[4], "last": HOST[4]}],
        remote=[{"first": connection.host[4], "last": connection.host[4]}],
        **dict.fromkeys(("rekey_seconds", "life_seconds", "rekey_bytes", "life_bytes"), 0),
    )
    (line,) = wait_for(lambda: mendings(gateway, connection), "the mending")
    assert "00007e57" in line and len(connection.tunnel.installed_sas(gateway.state_dir)) == 2
    assert carries(site, connection) and spis(connection) == before


def test_esp_from_the_far_end_spares_it_the_probes(site, far):
    """From strongSwan 5.9.10, only if the plugin says that its SAs know their last use."""
    connection = bring_up(site, far, dpd_seconds=3)

    def probes():
        lines = far.output().splitlines()
        return sum(f"<{connection.name}|" in x and "parsed INFORMATIONAL req" in x for x in lines)

    with lossless(site.host, far.namespace, connection.host[4]):
        before, age = probes(), int(connection.ike_sas()[0]["established"])
        wait_for(lambda: int(connection.ike_sas()[0]["established"]) > age + 6, "two periods")
        assert probes() == before
    wait_for(lambda: probes() > before, "a probe in the silence")
