"""Capture on several ports and tunnels, with a filter. tcpdump reads each file."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from api_checks import problem
from scapy.layers.inet import IP, TCP
from scapy.utils import RawPcapNgReader

from lab import addresses
from lab.addresses import HOST
from lab.namespace import run
from lab.traffic import ping, reach
from lab.wait import wait_for

CAPTURE = "diagnostics/capture/export"
RECEIVED, SENT = 1, 2


@pytest.fixture(scope="module", autouse=True)
def far(plan):
    return plan.add_stock_peer()


@pytest.fixture(scope="module", autouse=True)
def cloud(plan):
    return plan.add_stock_ipsec()


class Taken:
    """A capture's reply, once it has come."""

    def read(self, response, folder):
        assert response.status_code == 200, response.text
        self.headers, file = response.headers, folder / "taken.pcapng"
        file.write_bytes(response.content)
        self.lines = run("sh", "-c", 'tcpdump -ttnr - <"$0"', file).stdout.splitlines()
        with RawPcapNgReader(str(file)) as packets:
            self.packets = [(n.ifname.decode(), n.direction, packet) for packet, n in packets]


def progress(gateway):
    return gateway.api.get("diagnostics/capture")["running"]


@contextmanager
def capturing(gateway, folder, **body):
    """It is stopped at the end, if it is still running."""
    taken = Taken()
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(gateway.api.request, "POST", CAPTURE, {"seconds": 60, **body})
        wait_for(lambda: reply.done() or progress(gateway), "the capture to begin")
        try:
            yield taken
        finally:
            gateway.api.request("POST", "diagnostics/capture/stop")
        taken.read(reply.result(), folder)


@pytest.mark.every_mode
def test_one_file_follows_a_packet_through_ports_and_tunnels(site, gateway, far, cloud, tmp_path):
    ways = [(site.tunnel.name, far.host[4]), (cloud.name, cloud.host[6])]
    for _, host in ways:
        reach(site.host, host)
    names = ["lan", site.tunnel.name, cloud.name, "wan"]
    only_ours = "(icmp or icmp6 or udp port 51820 or udp port 4500) and greater 900"
    with capturing(gateway, tmp_path, interfaces=names, filter=only_ours) as taken:
        assert all(ping(site.host, host, "-s", 1000) for _, host in ways)
    assert [(name, direction) for name, direction, _ in taken.packets] == [
        step
        for tunnel, _ in ways
        for step in (
            *(("lan", RECEIVED), (tunnel, SENT), ("wan", SENT)),
            *(("wan", RECEIVED), (tunnel, RECEIVED), ("lan", SENT)),
        )
    ]
    times = [line.split()[0] for line in taken.lines]
    assert times == sorted(times)
    echoes = re.findall(r"echo (\w+), .*length 1008", "\n".join(taken.lines))
    assert echoes == ["request", "request", "reply", "reply"] * 2
    assert (taken.headers["Penstock-Packets"], taken.headers["Penstock-Ended-By"]) == ("12", "stop")


def test_a_tunnel_alone_is_raw_ip_as_the_far_end_gets_it(site, gateway, far, tmp_path):
    reach(site.host, far.host[4])
    with capturing(gateway, tmp_path, interfaces=[site.tunnel.name], filter="tcp port 9") as taken:
        caller = site.host.open_socket(socket.AF_INET, socket.SOCK_STREAM)
        with caller, pytest.raises(ConnectionRefusedError):
            caller.connect((far.host[4], 9))
    syn = IP(taken.packets[0][2])
    assert (syn.src, dict(syn[TCP].options)["MSS"]) == (HOST[4], site.tunnel.mtu - 40)
    assert "Flags [R.]" in taken.lines[-1]


def test_a_rare_packet_is_found_in_a_flood_and_losses_are_told(site, gateway, far, tmp_path):
    nowhere = addresses.branch(far.peer.number, 77)[4]
    reach(site.host, far.host[4])
    options = {"interfaces": ["lan", site.tunnel.name], "filter": "udp port 7777", "packets": 2}
    with site.host.udp(HOST[4]) as sender, capturing(gateway, tmp_path, **options) as taken:
        with gateway.paused():
            for _ in range(20_000):
                sender.sendto(bytes(1000), (nowhere, 9))
        wait_for(lambda: progress(gateway)["lost"], "the overflow to be counted")
        reach(site.host, far.host[4])
        sender.sendto(b"rare", (nowhere, 7777))
        wait_for(lambda: not progress(gateway), "the capture to end by itself")
    assert [packet[-4:] for *_, packet in taken.packets] == [b"rare"] * 2
    assert taken.headers["Penstock-Ended-By"] == "packets"
    lost = int(taken.headers["Penstock-Lost"])
    assert 0 < lost < 20_000
    details = [entry["detail"] for entry in gateway.api.get("audit", limit=2)["items"]]
    assert (
        f"On lan, {site.tunnel.name}, 2 packets matching 'udp port 7777', {lost:,} lost" in details
    )


def test_a_bad_filter_gets_its_reason_at_its_field(site, gateway):
    for text, reason in {
        "tcp prot 80": "syntax error",
        "--version": "syntax error",
        "port 70000": "70000",
        "host vpn.example.net": "unknown host 'vpn.example.net': names are not looked up",
        "inbound": "inbound/outbound not supported",
        "ip6 protochain 6": "needs a loop",
        "ip[0] / 0 = 1": "division by zero",
        "icmp\0 and junk": "printable ASCII",
        "ether host 02:00:00:00:00:01": "a tunnel has no Ethernet header",
        "ether[0] & 1 != 0": "a tunnel has no Ethernet header",
        " or ".join(f"port {n}" for n in range(999)): "1,?000",
    }.items():
        body = {"interfaces": ["lan", site.tunnel.name], "filter": text}
        (error,) = problem(gateway.api.request("POST", CAPTURE, body), 422)["errors"]
        assert error["field"] == "filter" and re.search(reason, error["detail"]), error


def test_a_filter_for_ethernet_matches_nothing_in_a_tunnel(site, gateway, far, tmp_path):
    names = ["lan", site.tunnel.name]
    with capturing(gateway, tmp_path, interfaces=names, filter="arp or\r\n rarp") as taken:
        site.host.ip("neighbour flush dev eth0")
        reach(site.host, far.host[4])
    assert taken.lines and all("ARP" in line for line in taken.lines)


def test_a_capture_ends_when_its_client_goes_away(gateway, tmp_path):
    body = {"port": "lan", "seconds": 60, "filter": "port domain"}
    with suppress(httpx.ReadTimeout):
        gateway.api.request("POST", CAPTURE, body, timeout=httpx.Timeout(30, read=0.2))

    def has_ended():
        return "abandoned" in (gateway.api.get("audit", limit=1)["items"][0]["detail"] or "")

    wait_for(has_ended, "the capture to end")
    problem(gateway.api.request("POST", "diagnostics/capture/stop"), 409)
    with capturing(gateway, tmp_path, port="wan"):
        problem(gateway.api.request("POST", CAPTURE, body), 409)
        assert progress(gateway)["interfaces"] == ["wan"]
