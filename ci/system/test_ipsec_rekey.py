"""Keys are replaced under traffic, by either end and for any cause, and no packet is lost."""

import re

import pytest
from ipsec_checks import come_up, rekey_from_afar, spis

from lab.stream import lossless
from lab.wait import PATIENCE, wait_for
from penstock.dataplane.client import DataplaneClient

pytestmark = pytest.mark.usefixtures("far")

PFS = {"esp_proposals": "aes256-sha256-ecp384"}
# The gateway's fields, the far end's for the ESP SAs, and who must ask for the new keys.
CAUSES = {
    "our_time": ({"rekey_seconds": 5}, {}, "gateway"),
    "our_time_as_responder_with_pfs": ({"rekey_seconds": 5, "initiate": False}, PFS, "gateway"),
    "our_volume": ({"rekey_megabytes": 1}, {}, "gateway"),
    "their_time": ({}, {"rekey_time": "3s", "life_time": "60s", "rand_time": "0s"} | PFS, "far"),
    "their_volume": (
        {"initiate": False},
        {"rekey_bytes": 500_000, "life_bytes": 10**8, "rand_bytes": 0},
        "far",
    ),
}


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


@pytest.fixture
def bring_up(site, far):
    """The tunnel is removed after the test, or it would go on being rekeyed."""
    made = []

    def make(settings, child):
        connection = site.add_stock_ipsec(far, **settings)
        connection.child |= child
        far.load()
        site.gateway.api.call("POST", "ipsec", connection.tunnel.document())
        made.append(connection.name)
        come_up(site, connection)
        return connection

    yield make
    for name in made:
        site.gateway.api.call("DELETE", f"ipsec/{name}")


def rekeys(connection, asker):
    """How many the far end has logged."""
    verb = "generating" if asker == "far" else "parsed"
    pattern = rf"<{connection.name}\|\d+> {verb} CREATE_CHILD_SA request \d+ \[ N\(REKEY_SA\)"
    return len(re.findall(pattern, connection.far.output()))


def wait_for_generations(connection, count):
    seen = spis(connection)
    wanted = len(seen) + count

    def enough():
        seen.update(spis(connection))
        return len(seen) >= wanted

    wait_for(enough, f"{count} new pairs of SAs", 2 * PATIENCE)


def ike_spi(connection):
    return wait_for(connection.ike_sas, "an IKE SA")[0]["initiator-spi"]


@pytest.mark.only_in("pipeline")
@pytest.mark.parametrize("cause", CAUSES)
def test_a_limit_brings_new_keys(site, far, bring_up, cause):
    settings, child, asker = CAUSES[cause]
    connection = bring_up(settings, child)
    first = ike_spi(connection)
    with lossless(site.host, far.namespace, connection.host[4], 1300):
        wait_for_generations(connection, 2)
    assert rekeys(connection, asker) >= 2 and ike_spi(connection) == first
    assert rekeys(connection, "far" if asker == "gateway" else "gateway") == 0


@pytest.mark.every_mode
def test_many_rekeys_in_a_row_leave_no_sa_behind(site, gateway, far, bring_up):
    connection = bring_up({}, {})
    with lossless(site.host, far.namespace, connection.host[6]):
        for _ in range(8):
            rekey_from_afar(connection)
    client = DataplaneClient(gateway.state_dir)
    wait_for(lambda: len(client.request("sas.list", name=connection.name)["sas"]) == 2, "one pair")


@pytest.mark.only_in("pipeline")
def test_ikes_own_keys_are_replaced_by_either_end(site, far, bring_up):
    connection = bring_up({"ike_rekey_seconds": 10}, {})
    children = spis(connection)
    with lossless(site.host, far.namespace, connection.host[4]):
        for by_far_end in (True, False):
            before = ike_spi(connection)
            if by_far_end:
                connection.rekey("ike")
            wait_for(lambda before=before: ike_spi(connection) != before, "a new IKE SA")
        assert wait_for(lambda: spis(connection), "the SAs to pass to it") == children
        rekey_from_afar(connection)
