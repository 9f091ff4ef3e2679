"""Each way in which the two ends can disagree is told in plain words."""

import re

import pytest
from ipsec_checks import carries

from lab.addresses import GATEWAY_WAN
from lab.certificates import issue
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("connections")]

ROLES = ("initiator", "responder")


def far_ends(**ike):
    return lambda connection: connection.ike.update(ike)


def far_childs(**child):
    return lambda connection: connection.child.update(child)


def another_key(connection):
    connection.psk = "not the key that the gateway has"


def another_identity(connection):
    connection.ike["local"] = {"auth": "psk", "id": f"{connection.name}.example.org"}


def certified(*, by_stranger=False, days_left=30):
    def change(connection):
        authority = issue(f"Authority {connection.name}")
        issuer = issue("Stranger") if by_stranger else authority
        own = issue("Far end", issuer, connection.address, days_left=days_left)
        gateways = issue(f"Gateway {connection.name}", authority, GATEWAY_WAN[4])
        connection.use_certificates(gateways, own, authority)

    return change


# What is wrong at the far end, the reason, and what the gateway can name as the responder.
FAULTS = {
    "ike_cipher": (
        far_ends(proposals="camellia128-sha256-ecp256"),
        "no_common_proposal",
        "camellia",
    ),
    "weak_cipher": (far_ends(proposals="3des-sha256-ecp256"), "no_common_proposal", "3des"),
    "weak_hash": (far_ends(proposals="aes128-sha1-ecp256"), "no_common_proposal", "sha1"),
    "weak_group": (far_ends(proposals="aes128-sha256-modp1024"), "no_common_proposal", "1024"),
    "weak_esp": (far_childs(esp_proposals="aes128-md5"), "no_common_proposal", "md5"),
    "null_esp": (far_childs(esp_proposals="null-sha256"), "no_common_proposal", "null"),
    "key": (another_key, "wrong_key", "key"),
    "identity": (another_identity, "wrong_identity", ".example.org"),
    "our_identity": (
        far_ends(remote={"auth": "psk", "id": "us.example.net"}),
        "wrong_identity",
        "us.example.net",
    ),
    "subnets": (far_childs(local_ts="10.77.0.0/24"), "subnets_differ", "10.77.0.0/24"),
    "strangers_certificate": (certified(by_stranger=True), "bad_certificate", "certificate"),
    "expired_certificate": (certified(days_left=-1), "bad_certificate", "certificate"),
}


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


@pytest.fixture(scope="module")
def connections(plan, far):
    made = {}
    for role in ROLES:
        for fault, (spoil, _, _) in FAULTS.items():
            made[role, fault] = plan.add_stock_ipsec(far, initiate=role == "initiator")
            spoil(made[role, fault])
    return made


def plain(text):
    return text.lower().replace("-", "")


def metric(gateway, name):
    lines = gateway.api.request("GET", "/metrics").text.splitlines()
    return [line for line in lines if line.startswith("penstock_ipsec_") and f'"{name}"' in line]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("role", ROLES)
def test_the_reason_is_told(gateway, connections, role, fault):
    connection, (_, reason, detail) = connections[role, fault], FAULTS[fault]
    if role == "responder":
        gateway.wait_for_ipsec(connection.name, "waiting")
        connection.initiate(check=False)
    elif reason == "wrong_identity":  # IKE has one refusal for both, so both are named
        reason, detail = "wrong_key", "our identity"
    else:
        detail = ""  # a refusal does not say what the far end wants
    state = gateway.wait_for_ipsec(connection.name, reason)
    assert not state["up"] and not state["children"]
    # At each attempt, a far end that accepts us has keys until it hears that we refuse it.
    wait_for(lambda: not connection.child_sas(), "the far end to have no keys")
    assert state["advice"].endswith(".") and connection.tunnel.psk not in state["advice"]
    assert plain(detail) in plain(state["advice"])


def test_no_reply(site, gateway):
    tunnel = site.add_ipsec()
    gateway.api.call("POST", "ipsec", tunnel.document())
    assert tunnel.remote in gateway.wait_for_ipsec(tunnel.name, "no_reply")["advice"]
    wait_for(lambda: 'reason="no_reply"' in "".join(metric(gateway, tunnel.name)), "the metric")
    gateway.api.call("DELETE", f"ipsec/{tunnel.name}")


def test_a_tunnel_comes_up_by_itself_once_the_far_end_is_mended(site, gateway, far):
    connection = site.add_stock_ipsec(far)
    another_key(connection)
    far.load()
    gateway.api.call("POST", "ipsec", connection.tunnel.document())
    gateway.wait_for_ipsec(connection.name, "wrong_key")
    connection.psk = None
    far.load()
    state = gateway.wait_for_ipsec(connection.name)
    assert (state["reason"], state["advice"]) == (None, None) and carries(site, connection)
    up = [f'penstock_ipsec_up{{tunnel="{connection.name}"}} 1']
    wait_for(lambda: metric(gateway, connection.name) == up, "the metrics to follow")


def test_required_pfs_refuses_a_rekey_without(site, gateway, far):
    connection = site.add_stock_ipsec(far, pfs="required")
    far.load()
    gateway.api.call("POST", "ipsec", connection.tunnel.document())
    gateway.wait_for_ipsec(connection.name)
    connection.rekey("child")
    refusal = rf"<{connection.name}\|\d+> received NO_PROPOSAL_CHOSEN"
    wait_for(lambda: re.search(refusal, far.output()), "the refusal")


@pytest.mark.parametrize(("field", "weak"), [("ciphers", "3des"), ("groups", "modp1024")])
def test_a_weak_algorithm_in_the_document_is_refused_by_name(site, gateway, field, weak):
    refusal = gateway.api.request("POST", "ipsec", site.add_ipsec(**{field: [weak]}).document())
    assert refusal.is_client_error and weak in plain(refusal.text)
