"""The advice on a wrong identity names its type, and following it brings the tunnel up."""

import re

import pytest
from ipsec_checks import carries, come_up

from lab.addresses import GATEWAY_WAN

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far")]

# What the far end is told to send, what the tunnel expects, and the two types in words.
SENT = {
    "key_id": ("keyid:{name}", "{name}", "a key ID", "an FQDN"),
    "address_as_fqdn": ("fqdn:{address}", None, "an FQDN", "an IP address"),
    "binary_key_id": ("keyid:#00ff{number:02x}", None, "a key ID", "an IP address"),
    "email_without_at": ("email:{name}", "{name}", "an e-mail address", "an FQDN"),
    "address": ("{address}", "@{address}", "an IP address", "an FQDN"),
}


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


def advice_on(site, connection):
    connection.far.load()
    site.gateway.api.call("POST", "ipsec", connection.tunnel.document())
    if not connection.tunnel.settings["initiate"]:
        connection.initiate(check=False)
    return site.gateway.wait_for_ipsec(connection.name, "wrong_identity")["advice"]


def comes_up_with(site, connection, **fields):
    site.gateway.api.call("PATCH", f"ipsec/{connection.name}", fields)
    return come_up(site, connection) and carries(site, connection)


def proposed_in(advice):
    return dict(re.findall(r"set `(\w+)` to '([^']*)'", advice))


@pytest.mark.parametrize("case", SENT)
def test_the_initiators_identity(site, far, case):
    sent, expected, its_type, our_type = SENT[case]
    connection = site.add_stock_ipsec(far, initiate=False)
    facts = {"name": connection.name, "address": connection.address}
    facts["number"] = connection.tunnel.number
    connection.ike["local"] = {"auth": "psk", "id": sent.format(**facts)}
    connection.tunnel.settings["remote_id"] = expected and expected.format(**facts)
    advice = advice_on(site, connection)
    assert re.search(rf"itself '.*' \({its_type}\). This tunnel expects .*\({our_type}\)", advice)
    assert proposed_in(advice) == {"remote_id": sent.format(**facts)}
    assert comes_up_with(site, connection, **proposed_in(advice))


def test_the_responders_identity(site):
    """It names itself when we do not say whom we expect, if it finds its key by our identity."""
    connection = site.add_stock_ipsec(initiate=True)
    connection.ike["local"] = {"auth": "psk", "id": "keyid:branch"}
    connection.psk_owner = GATEWAY_WAN[4]
    connection.far.start()
    advice = advice_on(site, connection)
    assert "'branch' (a key ID)" in advice and proposed_in(advice) == {"remote_id": "keyid:branch"}
    assert comes_up_with(site, connection, **proposed_in(advice))


@pytest.mark.parametrize("is_theirs_wrong_too", [False, True])
def test_the_identity_that_the_far_end_asks_for(site, far, is_theirs_wrong_too):
    connection = site.add_stock_ipsec(far, initiate=False)
    wanted = {"local_id": f"fqdn:{GATEWAY_WAN[4]}"}
    connection.ike["remote"] = {"auth": "psk", "id": wanted["local_id"]}
    if is_theirs_wrong_too:
        wanted["remote_id"] = "other.example.org"
        connection.ike["local"] = {"auth": "psk", "id": wanted["remote_id"]}
    advice = advice_on(site, connection)
    assert f"(an FQDN). This end is '{GATEWAY_WAN[4]}' (an IP address)" in advice
    assert proposed_in(advice) == wanted and comes_up_with(site, connection, **wanted)


def test_a_far_end_that_proves_the_key_and_then_refuses_us_wants_another_local_id(site, far):
    """With a pattern it does not say whom it asks for, as most makers' gateways do not."""
    connection = site.add_stock_ipsec(far, initiate=False)
    connection.ike["remote"] = {"auth": "psk", "id": "*.example.net"}
    advice = advice_on(site, connection)
    assert "the right pre-shared key" in advice and "`local_id`" in advice
    assert comes_up_with(site, connection, local_id="gateway.example.net")
