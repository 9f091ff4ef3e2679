"""A far end that may use one tunnel gets into no other, and charon is shut in."""

import re
from pathlib import Path

import pytest
from ipsec_checks import carries, charon_pids, come_up

from lab.addresses import GATEWAY_WAN
from lab.certificates import issue

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far")]


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


def add(site, connection):
    connection.far.load()
    site.gateway.api.call("POST", "ipsec", connection.tunnel.document())
    site.gateway.wait_for_ipsec(connection.name, "waiting")


def is_refused(connection):
    return "received AUTHENTICATION_FAILED" in connection.initiate(check=False)


def test_a_pattern_as_a_name_does_not_carry_a_key_to_another_tunnel(site, gateway, far):
    anyones = site.add_ipsec(remote=None, remote_id="*.example.net")
    gateway.api.call("POST", "ipsec", anyones.document())
    connection = site.add_stock_ipsec(far, initiate=False, remote_id="branch.example.net")
    connection.ike["local"] = {"auth": "psk", "id": "*h.example.net"}
    add(site, connection)
    assert is_refused(connection)
    gateway.api.call("DELETE", f"ipsec/{anyones.name}")


@pytest.mark.parametrize("signer", ["named", "sibling", "root"])
def test_only_the_lowest_authority_of_a_chain_admits(site, far, signer):
    connection = site.add_stock_ipsec(far, initiate=False)
    root = issue(f"Root {signer}")
    cas = {name: issue(f"{name} below {signer}", root) for name in ("named", "sibling")}
    own = issue("Far end", cas.get(signer, root), connection.address)
    connection.use_certificates(issue(f"Gateway {signer}", root, GATEWAY_WAN[4]), own, root)
    (far.folder / "x509ca" / f"{signer}.pem").write_text(cas.get(signer, root).pem)
    connection.tunnel.settings["remote_ca"] = root.pem + cas["named"].pem
    add(site, connection)
    assert is_refused(connection) == (signer != "named")


@pytest.mark.parametrize(("may_sign", "days_left"), [(False, 30), (True, 30), (False, -1)])
def test_a_far_ends_own_certificate_serves_until_it_expires(site, far, may_sign, days_left):
    connection = site.add_stock_ipsec(far, initiate=False)
    root = issue(f"Root {connection.name}")
    own = issue(connection.name, None, connection.address, days_left=days_left, may_sign=may_sign)
    connection.use_certificates(issue(f"To {connection.name}", root, GATEWAY_WAN[4]), own, root)
    connection.tunnel.settings["remote_ca"] = own.pem
    if days_left < 0:  # which only a restore brings in
        backup = site.gateway.api.call("POST", "backup")
        backup["content"]["config"]["ipsec"].append(connection.tunnel.document())
        connection.far.load()
        site.gateway.api.call("POST", "backup/restore", {"backup": backup})
        site.gateway.wait_for_ipsec(connection.name, "waiting")
        assert is_refused(connection)
        site.gateway.wait_for_ipsec(connection.name, "bad_certificate")
    else:
        add(site, connection)
        assert come_up(site, connection) and carries(site, connection)


def test_an_authority_renewed_for_one_tunnel_still_admits_to_the_other(site, far):
    old = issue("Renewed root")
    connections = [site.add_stock_ipsec(far, initiate=False) for _ in range(2)]
    for connection, named in zip(
        connections, (old, issue("Renewed root", renews=old)), strict=True
    ):
        own = issue(connection.name, old, connection.address)
        connection.use_certificates(issue(f"To {connection.name}", old, GATEWAY_WAN[4]), own, old)
        connection.tunnel.settings["remote_ca"] = named.pem
        add(site, connection)
    assert not any(map(is_refused, connections))


def filter_count(task):
    return int(re.search(r"Seccomp_filters:\s+(\d+)", (task / "status").read_text())[1])


def test_every_thread_of_charon_is_filtered(site, far):
    add(site, site.add_stock_ipsec(far, initiate=False))
    process = Path(f"/proc/{charon_pids(site)[0]}")
    counts = set(map(filter_count, process.glob("task/*")))
    assert counts == {filter_count(Path("/proc/self")) + 1}
    assert f"Max file size {16 << 20}" in " ".join((process / "limits").read_text().split())
