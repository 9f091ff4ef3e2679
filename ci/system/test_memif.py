"""`memif:` ports, reached through a client that bridges them to a TAP device."""

import signal

import pytest

from lab import addresses, build
from lab.site import join_lan
from lab.traffic import reach, tcp_is_intact
from lab.wait import wait_for


class Client:
    """A host on the gateway's memif port."""

    def __init__(self, site, socket):
        self.site, self.socket = site, socket
        self.host = site.bench.host("memif")

    def call(self, *options):
        self.process = self.host.spawn(build.MEMIF_BRIDGE, self.socket, "tap0", *options)

    def come(self, *options):
        self.call(*options)

        def connected():
            self.process.require_running()
            return "connected" in self.process.output()

        wait_for(connected, "the memif client to connect")
        self.host.ip("link set dev tap0 address 02:00:00:00:03:01")
        join_lan(self.host, "tap0", network=1)
        wait_for(self.link_is_up, "the link to come up")

    def go(self, signal_number):
        self.process.stop(signal_number)
        wait_for(lambda: not self.link_is_up(), "the link to go down")

    def port(self):
        return next(
            port for port in self.site.gateway.api.status()["ports"] if port["name"] == "fast"
        )

    def link_is_up(self):
        return self.port()["link_up"]


@pytest.fixture(scope="module", autouse=True)
def far(plan):
    return plan.add_stock_peer()


@pytest.fixture(scope="module", autouse=True)
def client(plan):
    socket = plan.bench.folder / "fast.sock"
    own = addresses.lan(1, network=1).on_link()
    plan.gateway.add_port("fast", "inside", f"memif:{socket}", own, 1500)
    return Client(plan, socket)


def test_the_gateway_is_healthy_without_a_client(site, client):
    assert not client.link_is_up()
    assert site.gateway.health() == 200


def test_a_client_that_does_not_fit_is_refused_with_the_reason(gateway, client):
    def is_refused(reason, *options):
        client.call(*options)
        try:
            wait_for(lambda: reason in gateway.output(), "the refusal")
            return not client.link_is_up()
        finally:
            client.process.stop()

    assert is_refused("more queues than the port", "--queues", client.port()["queues"] + 1)
    assert is_refused("its buffers hold 512 bytes", "--buffer-size", 512)


@pytest.mark.parametrize("buffer_size", [2048, 9216])
@pytest.mark.every_mode
def test_tcp_between_memif_and_wireguard_go(site, client, far, buffer_size):
    client.come("--queues", client.port()["queues"], "--buffer-size", buffer_size)
    try:
        for family in addresses.FAMILIES:
            reach(client.host, far.host[family])
            assert tcp_is_intact(client.host, far.namespace, far.host[family], size=1 << 20)
    finally:
        client.go(signal.SIGTERM)


@pytest.mark.only_in("rss")
def test_rss_serves_a_client_with_one_queue_and_says_so(gateway, client, far):
    if client.port()["queues"] < 2:
        pytest.skip("This machine has one core.")
    notice = "has a client with fewer queues than the port, so 1 of 2 cores will receive from it"
    before = gateway.output().count(notice)
    client.come("--queues", 1)
    try:
        wait_for(lambda: gateway.output().count(notice) == before + 1, "the notice")
        for family in addresses.FAMILIES:
            reach(client.host, far.host[family])
            assert tcp_is_intact(client.host, far.namespace, far.host[family], size=1 << 20)
    finally:
        client.go(signal.SIGTERM)


@pytest.mark.every_mode
def test_clients_come_and_go_under_traffic(site, client, far, flow):
    address = addresses.lan(2, network=1)[4]
    traffic = far.namespace.spawn("ping", "-q", "-i0.002", "-l8", "-w120", address)
    for signal_number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        client.come()
        reach(client.host, far.host[4])
        client.go(signal_number)
        assert flow.works()
    traffic.stop()
