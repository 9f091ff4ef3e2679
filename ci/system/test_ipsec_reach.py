"""How a tunnel finds its far end: by the outside ports and routes alone, and by its own key."""

import pytest
from ipsec_checks import carries, come_up

from lab.addresses import GATEWAY_WAN

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("far")]


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


def add(site, *connections):
    connections[0].far.load()
    for connection in connections:
        site.gateway.api.call("POST", "ipsec", connection.tunnel.document())


def test_one_tunnels_key_does_not_open_another(site, gateway, far):
    one, other = (site.add_stock_ipsec(far, initiate=False) for _ in range(2))
    other.psk = one.tunnel.psk
    add(site, one, other)
    come_up(site, one)
    other.initiate(check=False)
    gateway.wait_for_ipsec(other.name, "wrong_key")


def test_ike_listens_on_the_outside_tap_alone(site, far):
    connection = site.add_stock_ipsec(far)
    add(site, connection)
    come_up(site, connection)
    listed = site.box.run("ss", "--udp", "--all", "--numeric", "--no-header").stdout
    bound = {line.split()[3] for line in listed.splitlines()}
    addresses = {"0.0.0.0%wan", "[::]%wan", "192.0.0.8", "[100::]"}
    assert bound == {f"{address}:{port}" for address in addresses for port in (500, 4500)}


def test_a_tunnel_may_hold_its_own_far_ends_address(site, far):
    connection = site.add_stock_ipsec(far)
    subnets = connection.tunnel.document()["remote_subnets"]
    connection.tunnel.settings["remote_subnets"] = [*subnets, f"{connection.address}/32"]
    connection.child["local_ts"] = subnets
    add(site, connection)
    state = come_up(site, connection)
    assert state["local"].startswith(GATEWAY_WAN[4]) and carries(site, connection)
    assert f"has not agreed to {connection.address}/32" in state["advice"]


def test_a_host_name_is_followed_to_the_far_end(new_site):
    site, gateway = new_site, new_site.gateway
    connection = site.add_stock_ipsec(remote="far.test", remote_id="far.test")
    hosts, resolver = site.bench.folder / "hosts", site.bench.folder / "resolv.conf"
    hosts.write_text("")
    resolver.write_text("nameserver 127.0.0.1\n")
    connection.far.start()
    gateway.write_config()
    mounts = f"mount --bind {hosts} /etc/hosts && mount --bind {resolver} /etc/resolv.conf"
    gateway.launch("unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh")
    gateway.wait_until_healthy()
    gateway.wait_for_ipsec(connection.name, "name_not_resolved")
    hosts.write_text("198.51.100.99 far.test\n")
    gateway.wait_for_ipsec(connection.name, "no_reply")
    hosts.write_text(f"{connection.address} far.test\n")
    come_up(site, connection)
    assert carries(site, connection)
