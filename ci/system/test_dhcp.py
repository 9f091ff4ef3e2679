"""An outside port with no address but what a real DHCP server gives it."""

import signal

import pytest

from lab import addresses
from lab.addresses import ROUTER
from lab.dhcp import serve_dhcp
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")


@pytest.fixture
def site(new_site):
    document = new_site.gateway.document
    document["routes"] = []
    next(p for p in document["ports"] if p["name"] == "wan").update(addresses=[], dhcp=True)
    new_site.add_stock_peer().calls = None
    new_site.start()
    return new_site


def serve(site, address, seconds=600):
    return serve_dhcp(site.router, site.bench.folder, "switch", address, seconds, router=ROUTER[4])


def lease(gateway):
    ports = gateway.api.status()["ports"]
    return next((port["lease"] for port in ports if port["name"] == "wan"), None)


def test_a_tunnel_runs_on_the_lease_and_it_outlasts_the_agent_and_the_server(site):
    gateway, (far,), given = site.gateway, site.stock_peers, addresses.wan(60)[4]
    assert "Port 'wan' has no DHCP lease yet." in " ".join(gateway.api.get("status")["warnings"])
    server = serve(site, given)
    wait_for(lambda: lease(gateway) == f"{given}/24", "the lease")
    reach(site.host, far.host[4])
    assert far.state().endpoint.startswith(f"{given}:")
    query = f"route show default table {gateway.route_table('wan')}"
    (route,) = wait_for(lambda: site.box.show(query), "the route")  # it follows the address
    assert route["gateway"] == ROUTER[4]
    assert gateway.api.get("status")["revision"] == 1

    clients = site.box.run("pgrep", "--ns", gateway.process.pid, "--nslist", "net", "-f", "udhcpc")
    status = site.box.run("cat", f"/proc/{clients.stdout.split()[0]}/status").stdout
    assert "Uid:\t65532\t65532" in status and "CapEff:\t0000000000002400" in status

    server.stop(signal.SIGKILL)
    gateway.stop()
    gateway.start_stored()
    assert lease(gateway) == f"{given}/24"
    reach(site.host, far.host[4])


@pytest.mark.long
def test_a_lease_is_renewed_and_replaced(site):
    gateway, (far,) = site.gateway, site.stock_peers
    server = serve(site, addresses.wan(60)[4], seconds=30)
    wait_for(lambda: server.output().count("sending ACK") >= 2, "a renewal", seconds=150)
    server.stop(signal.SIGKILL)
    serve(site, moved := addresses.wan(61)[4])
    wait_for(lambda: lease(gateway) == f"{moved}/24", "the new lease", seconds=200)

    def has_moved():  # a lease shows before it is in force
        reach(site.host, far.host[4])
        return far.state().endpoint.startswith(f"{moved}:")

    wait_for(has_moved, "the tunnel to use the new address")
