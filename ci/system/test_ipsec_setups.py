"""The ways in which a tunnel to strongSwan may be set up: subnets, identities, keys, the export."""

import itertools

import pytest
from ipsec_checks import carries, come_up, spis

from lab import addresses
from lab.addresses import GATEWAY_WAN, HOST
from lab.certificates import issue
from lab.traffic import ping, reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far", "second_lan")]

AWKWARD_KEY = '0x "quoted" #{braces} back\\slash = ключ'
both_roles = pytest.mark.parametrize("initiate", [True, False], ids=["initiator", "responder"])


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


@pytest.fixture(scope="module")
def second_lan(plan):
    return plan.add_lan("second", 1)


def add(site, connection):
    """To both running ends."""
    connection.far.load()
    site.gateway.api.call("POST", "ipsec", connection.tunnel.document())


def bring_up(site, connection):
    add(site, connection)
    return come_up(site, connection)


@both_roles
@pytest.mark.parametrize("apart", [False, True], ids=["one_sa", "sa_per_subnet"])
def test_several_subnets_on_each_side(site, far, second_lan, initiate, apart):
    connection = site.add_stock_ipsec(far, initiate=initiate, sa_per_subnet=apart)
    number = connection.tunnel.number
    near = {"10.1.0.0/24": site.host, "10.1.1.0/24": second_lan}
    beyond = {f"10.{n}.{number}.0/24": f"10.{n}.{number}.2" for n in (2, 3)}
    far.namespace.add_addresses("lo", *beyond.values())
    connection.tunnel.settings |= {"local_subnets": [*near], "remote_subnets": [*beyond]}
    pairs = list(itertools.product(near, beyond))
    if apart:  # like a firewall that takes one pair of subnets in an SA
        connection.ike["children"] = {
            f"{connection.name}-{n}": {
                "local_ts": own,
                "remote_ts": ours,
                "esp_proposals": "aes128gcm16",
            }
            for n, (ours, own) in enumerate(pairs)
        }
    add(site, connection)
    if not initiate:
        for child in connection.section()["children"]:
            far.swanctl("--initiate", "--child", child)

    def negotiated():
        children = site.gateway.ipsec_state(connection.name)["children"]
        found = [itertools.product(c["local_subnets"], c["remote_subnets"]) for c in children]
        return sorted(itertools.chain(*found)) == pairs and children

    assert len(wait_for(negotiated, "keys for every pair of subnets")) == (4 if apart else 1)
    for ours, own in pairs:
        assert ping(near[ours], beyond[own])


def test_subnets_that_the_far_end_narrows_carry_only_what_was_agreed(site, gateway, far):
    connection = site.add_stock_ipsec(far)
    network = f"10.2.{connection.tunnel.number}"
    connection.child["local_ts"] = f"{network}.0/25"
    (child,) = bring_up(site, connection)["children"]
    assert child["remote_subnets"] == [f"{network}.0/25"]
    assert ping(site.host, connection.host[4])
    with gateway.dropping("no_selector"):
        site.host.udp(HOST[4]).sendto(b"beyond what was agreed", (f"{network}.200", 7))


@both_roles
@pytest.mark.parametrize("with_rsa", [False, True], ids=["ecdsa", "rsa"])
def test_certificates(site, far, initiate, with_rsa):
    connection = site.add_stock_ipsec(far, initiate=initiate)
    authority = issue(f"Authority {connection.name}", with_rsa=with_rsa)
    gateways = issue(f"Gateway {connection.name}", authority, GATEWAY_WAN[4], with_rsa=with_rsa)
    own = issue("Far end", authority, connection.address, with_rsa=with_rsa)
    connection.use_certificates(gateways, own, authority)
    bring_up(site, connection)
    assert connection.ike_sas()[0]["remote-id"] == f"CN=Gateway {connection.name}"
    assert carries(site, connection)


def test_a_certificate_is_sent_with_its_chain(site, far):
    connection = site.add_stock_ipsec(far)
    root = issue("Root")
    intermediate = issue("Intermediate", root)
    gateways = issue("Gateway with a chain", intermediate, GATEWAY_WAN[4])
    connection.use_certificates(gateways, issue("Far end", root, connection.address), root)
    connection.tunnel.settings["certificate"] += intermediate.pem
    bring_up(site, connection)
    assert carries(site, connection)


@both_roles
def test_names_as_identities_and_any_text_as_the_key(site, far, initiate):
    ids = {"local_id": "gateway.example.net", "remote_id": f"far-{initiate}@example.org".lower()}
    connection = site.add_stock_ipsec(far, initiate=initiate, **ids)
    connection.tunnel.psk = AWKWARD_KEY
    bring_up(site, connection)
    assert connection.ike_sas()[0]["remote-id"] == "gateway.example.net"
    assert carries(site, connection)


def test_a_far_end_without_a_fixed_address_initiates(site, gateway, far):
    connection = site.add_stock_ipsec(far, remote=None, remote_id="roaming.example.org")
    add(site, connection)
    gateway.wait_for_ipsec(connection.name, "waiting")
    connection.initiate()
    assert gateway.wait_for_ipsec(connection.name)["endpoint"] == f"{connection.address}:4500"
    assert carries(site, connection)


def test_a_far_end_that_authenticates_anew_is_left_with_one_tunnel(site, far):
    connection = site.add_stock_ipsec(far)
    bring_up(site, connection)
    before = spis(connection)
    far.swanctl("--rekey", "--ike", connection.name, "--reauth")

    def has_settled():
        children = site.gateway.ipsec_state(connection.name)["children"]
        ours = {child["spi_in"] for child in children}
        return len(ours) == 1 and ours != before and ours == spis(connection)

    wait_for(has_settled, "one new pair of SAs")
    reach(site.host, connection.host[4])


def test_a_restart_on_request_makes_new_keys(site, gateway, far):
    connection = site.add_stock_ipsec(far)
    bring_up(site, connection)
    before = spis(connection)
    gateway.api.call("POST", f"ipsec/{connection.name}/restart")
    wait_for(lambda: (now := spis(connection)) and not now & before, "new keys alone")
    reach(site.host, connection.host[4])


@pytest.mark.parametrize(
    ("outer", "settings"),
    [
        (4, {}),
        (6, {"initiate": False, "psk": AWKWARD_KEY, "local_id": "gateway.example.net"}),
        (4, {"ciphers": ["aes256cbc"], "groups": ["modp2048"], "pfs": "required"}),
    ],
    ids=["plain", "responder", "narrow"],
)
def test_the_exported_swanctl_conf_is_loaded_as_it_is(site, gateway, outer, settings):
    connection = site.add_stock_ipsec(outer=outer, **settings)
    far = connection.far
    far.connections.clear()
    far.start()
    gateway.api.call("POST", "ipsec", connection.tunnel.document())
    far.load(gateway.api.call("POST", f"ipsec/{connection.name}/export")["file"])
    gateway.wait_for_ipsec(connection.name)
    for family in addresses.FAMILIES:
        reach(site.host, connection.host[family])
