"""Tunnels that take initiators from the same address: none's settings or place breaks another."""

import re

import pytest
from ipsec_checks import carries, spis

from lab.addresses import GATEWAY_WAN
from lab.certificates import issue
from lab.strongswan import CRYPTO_PLUGINS
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far")]

both_orders = pytest.mark.parametrize("order", [1, -1], ids=["in_order", "reversed"])
GCM_256, CBC_128 = {"ciphers": ["aes256gcm"]}, {"ciphers": ["aes128cbc"]}
WORDS = {
    "aes256gcm": "AES-256-GCM",
    "aes128cbc": "AES-128-CBC",
    "ecp384": "ECP-384",
    "modp2048": "MODP-2048",
}


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


@pytest.fixture
def roaming(site, far):
    """Makes a tunnel with no `remote`, whose far end offers strongSwan's defaults."""

    def make(far=far, **settings):
        connection = site.add_stock_ipsec(far, remote=None)
        connection.tunnel.settings |= {"remote_id": f"{connection.name}.example.org"} | settings
        connection.ike["proposals"] = connection.child["esp_proposals"] = "default"
        return connection

    return make


@pytest.fixture
def add(site):
    """In this order, and until the end of the test."""
    added = []

    def add_all(connections):
        connections[0].far.load()
        for connection in connections:
            site.gateway.api.call("POST", "ipsec", connection.tunnel.document())
            added.append(connection.name)

    yield add_all
    for name in added:
        site.gateway.api.call("DELETE", f"ipsec/{name}")


def runs_within_its_limits(site, connection):
    state, settings = site.gateway.wait_for_ipsec(connection.name), connection.tunnel.settings
    for cipher in settings.get("ciphers", ()):
        assert WORDS[cipher] in state["ike_proposal"]
        assert WORDS[cipher] in state["children"][0]["cipher"]
    for group in settings.get("groups", ()):
        assert WORDS[group] in state["ike_proposal"]
    wait_for(connection.child_sas, "the far end to have keys")
    return carries(site, connection)


def come_up_by_a_rekey(site, connection):
    first_spi = re.search(r"established with SPIs \w+ ([0-9a-f]+)_o", connection.initiate())[1]
    wait_for(lambda: (now := spis(connection)) and first_spi not in now, "a child with new keys")
    assert runs_within_its_limits(site, connection)


@both_orders
def test_what_all_take_is_chosen_at_the_first_attempt(site, roaming, add, order):
    connections = [roaming(), roaming(**GCM_256), roaming(groups=["ecp384"])]
    add(connections[::order])
    for connection in connections:
        connection.initiate()
        assert runs_within_its_limits(site, connection)


def test_with_nothing_in_common_the_first_sas_are_replaced(site, gateway, roaming, add):
    first, later = roaming(**GCM_256, groups=["ecp384"]), roaming(**CBC_128, groups=["modp2048"])
    add([first, later])
    come_up_by_a_rekey(site, later)
    first.initiate()
    assert runs_within_its_limits(site, first)

    # What was learned of the address must not outlast the settings.
    later.tunnel.settings |= GCM_256
    gateway.api.call("PATCH", f"ipsec/{later.name}", GCM_256)
    wait_for(lambda: not later.ike_sas(), "the far end to hear of the change")
    later.initiate()
    assert runs_within_its_limits(site, later)

    gateway.stop()
    gateway.start_stored()
    for connection in (later, first):
        wait_for(lambda c=connection: not c.ike_sas(), "the far end to hear of the stop")
        connection.initiate()
        assert runs_within_its_limits(site, connection)


def test_a_limit_holds_against_an_offer_that_another_tunnel_takes(gateway, roaming, add):
    anything, limited = roaming(), roaming(**GCM_256)
    limited.ike["proposals"] = "aes128gcm16-prfsha256-ecp256"
    add([anything, limited])
    assert "established" not in limited.initiate(check=False)
    advice = gateway.wait_for_ipsec(limited.name, "no_common_proposal")["advice"]
    assert "for IKE. The far end offers AES-128-GCM" in advice
    assert gateway.ipsec_state(anything.name)["reason"] == "waiting"


def test_a_tunnel_with_this_address_does_not_shut_out_one_without(site, roaming, add):
    fixed, beside = roaming(**GCM_256, initiate=False), roaming(**CBC_128)
    fixed.tunnel.settings["remote"] = beside.address = fixed.address
    add([fixed, beside])
    come_up_by_a_rekey(site, beside)


@both_orders
def test_its_proof_picks_among_patterns_that_an_initiator_fits(site, roaming, add, order):
    patterns = "*.example.org", "*.eu.example.org", "*h.eu.example.org"
    connections = [roaming(remote_id=pattern) for pattern in patterns]
    for connection in connections:
        connection.ike["local"] = {"auth": "psk", "id": f"{connection.name}-branch.eu.example.org"}
    certified, authority = roaming(remote_id="*.org"), issue("Authority")
    certified.tunnel.settings |= {
        "psk": None,
        "certificate": (own := issue("Gateway", authority, GATEWAY_WAN[4])).pem,
        "private_key": own.key_pem,
        "local_id": GATEWAY_WAN[4],
        "remote_ca": authority.pem,
    }
    add([certified, *connections][::order])
    for connection in connections:
        connection.initiate()
        assert runs_within_its_limits(site, connection)


@both_orders
def test_udp_is_forced_until_an_initiator_is_known_not_to_need_it(site, roaming, add, order):
    """This far end has no ESP, and so does not force UDP itself."""
    far = site.add_strongswan()
    far.settings["load"] = f"{CRYPTO_PLUGINS} kdf kernel-netlink socket-default vici"
    connections = [roaming(far, force_nat_t=forces) for forces in (False, True)]
    for connection in connections:
        connection.ike |= {"childless": "force", "children": {}}
    far.start()
    add(connections[::order])
    for connection in connections:
        far.swanctl("--initiate", "--ike", connection.name)
    assert all("nat-any" in connection.ike_sas()[0] for connection in connections)
    far.swanctl("--terminate", "--ike", connections[0].name)
    far.swanctl("--initiate", "--ike", connections[0].name)
    assert "nat-any" not in connections[0].ike_sas()[0]
