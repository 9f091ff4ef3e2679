"""A hub's wide prefix gets no traffic, and may send from no address, that is someone else's."""

import signal
from urllib.parse import quote

import pytest

from lab import addresses, packets
from lab.addresses import (
    EVERYWHERE,
    FAMILIES,
    GATEWAY_LAN,
    GATEWAY_TUNNEL,
    GATEWAY_WAN,
    HOST,
    PRIVATE,
)
from lab.flow import Flow
from lab.process import held_still
from lab.scripted_esp import selector

pytestmark = pytest.mark.only_in("pipeline")

SECRET = b"for the branch alone"
NOBODYS = addresses.branch(250, 1)
ROUTED = addresses.branch(240, 1)


class Network:
    """A hub that has everything, beside a branch in its tunnel and one in another of each kind."""

    def __init__(self, site, hub_kind):
        self.site, self.gateway = site, site.gateway
        self.branch = site.add_peer()
        self.other = site.add_peer(site.add_tunnel())
        self.ipsec = site.add_ipsec(initiate=False)
        if hub_kind == "wireguard":
            entry = site.add_peer()
            entry.allowed_ips = EVERYWHERE.both()
            self.path = f"wireguard/{site.tunnel.name}"
        else:
            subnets = {"remote_subnets": EVERYWHERE.both(), "local_subnets": PRIVATE.both()}
            entry = site.add_ipsec(initiate=False, **subnets)
            self.path = f"ipsec/{entry.name}"
        self.kind, self.entry = hub_kind, entry

    def connect(self):
        if self.kind == "wireguard":
            self.hub = self.site.script(self.entry)
            self.hub.connect()
        else:
            self.hub = self.site.script_esp(self.entry)
            self.hub.connect(remote=[selector(prefix) for prefix in EVERYWHERE.both()])
        self.flows = {family: Flow(self.site.host, self.hub, family) for family in FAMILIES}
        return self

    def check_hub_gets(self, address, reason=None):
        """Or, with a reason, that it does not."""
        for family, flow in self.flows.items():
            with self.gateway.dropping(reason or "no_peer", int(bool(reason))):
                flow.socket.sendto(SECRET, (address[family], 7))
            assert flow.tunnelled() == ([] if reason else [SECRET])

    def check_hub_may_send_from(self, address, *, may):
        for family, flow in self.flows.items():
            with self.gateway.dropping("source_not_allowed", int(not may)):
                self.hub.send_packet(packets.udp((address[family], 7), flow.near, b"posing"))
            assert flow.delivered() == ([b"posing"] if may else [])


@pytest.fixture(params=["wireguard", "ipsec"])
def network(new_site, request):
    return Network(new_site, request.param)


def test_a_disabled_branch_keeps_its_prefixes(network):
    site, branch = network.site, network.branch
    site.start()
    network.connect()
    path = f"wireguard/{site.tunnel.name}/peers/{quote(branch.document()['name'])}"

    def check_kept():
        for peer in (branch, network.other):
            network.check_hub_gets(peer.host, "no_peer")
            network.check_hub_may_send_from(peer.host, may=False)
        network.check_hub_gets(network.ipsec.host, "ipsec_down")

    for each in (path, f"wireguard/{network.other.tunnel.name}", f"ipsec/{network.ipsec.name}"):
        site.gateway.api.call("PATCH", each, {"enabled": False})
    check_kept()
    site.gateway.stop()
    site.gateway.start_stored()
    network.connect()
    check_kept()

    site.gateway.api.call("PATCH", path, {"enabled": True})
    (peer := site.script(branch)).connect()
    assert Flow(site.host, peer).works()
    site.gateway.api.call("PATCH", path, {"enabled": False})
    site.gateway.api.call("DELETE", path)
    network.check_hub_gets(branch.host)
    network.check_hub_may_send_from(branch.host, may=True)


def test_a_hub_sends_from_no_address_that_is_anothers(network):
    network.site.start()
    network.connect()
    own = HOST, GATEWAY_LAN, GATEWAY_TUNNEL, GATEWAY_WAN
    tunnels = network.other.host, network.ipsec.host
    network.check_hub_may_send_from(NOBODYS, may=True)
    for address in (*own, *tunnels, network.branch.host):
        network.check_hub_may_send_from(address, may=False)

    network.gateway.api.call("PATCH", network.path, {"asymmetric_transit": True})
    for address in own:
        network.check_hub_may_send_from(address, may=False)
    for address in tunnels:
        network.check_hub_may_send_from(address, may=True)
    # Within one WireGuard tunnel, an address has one peer.
    network.check_hub_may_send_from(network.branch.host, may=network.kind == "ipsec")


def test_a_subnet_or_route_outlasts_its_interface(new_site):
    site, network = new_site, Network(new_site, "wireguard")
    annex = addresses.lan(2, network=1)
    site.add_lan("annex", 1)
    tunnel = network.other.tunnel
    for family in FAMILIES:
        site.add_route(addresses.branch_prefix(240)[family], addresses.tunnel(2, 1)[family])
    site.start()
    network.connect()
    with held_still(site.gateway.process.pid):  # or the agent would mend them
        site.box.ip("link set dev annex down", f"link set dev {tunnel.name} down")
        site.wait_for_mirror()
        for address in (annex, ROUTED):
            network.check_hub_gets(address, "no_route")
            network.check_hub_may_send_from(address, may=False)
        site.box.ip("link set dev annex up", f"link set dev {tunnel.name} up")


def test_a_new_agent_releases_what_its_revision_does_not_claim(new_site):
    site, network = new_site, Network(new_site, "wireguard")
    gateway = site.gateway
    site.tunnel.settings["peers"] = [
        network.branch.document() | {"enabled": False},
        network.entry.document(),
    ]
    for family in FAMILIES:
        site.add_route(addresses.branch_prefix(240)[family], HOST[family])
    site.start()
    network.connect().check_hub_gets(network.branch.host, "no_peer")
    dataplane = gateway.expected_pid
    gateway.process.stop(signal.SIGKILL)
    del site.tunnel.settings["peers"][0], gateway.document["routes"][-2:]
    gateway.start()
    assert gateway.expected_pid == dataplane
    network.check_hub_gets(network.branch.host)
    network.check_hub_gets(ROUTED)
