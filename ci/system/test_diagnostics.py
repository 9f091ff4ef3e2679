"""Ping, the log, packet capture, the support bundle, and a test build's slow stage."""

import base64
import io
import json
import re
import signal
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from api_checks import PASSWORD, certificate_pair, peer_named, problem
from churning import repeating
from scapy.layers.inet import ICMP
from scapy.utils import RawPcapNgReader
from test_memif import Client

from lab import addresses
from lab.addresses import HOST, ROUTER
from lab.api import peers_path
from lab.keys import KeyPair, text
from lab.namespace import run
from lab.traffic import reach
from lab.wait import PATIENCE, wait_for
from penstock.dataplane.client import DataplaneClient, DataplaneError

CAPTURE = "diagnostics/capture/export"
PATTERN = b"in the clear"


@pytest.fixture(scope="module", autouse=True)
def far(plan):
    return plan.add_stock_peer()


@pytest.fixture(scope="module", autouse=True)
def memif(plan):
    path, own = plan.bench.folder / "fast.sock", addresses.lan(1, network=1).on_link()
    plan.gateway.add_port("fast", "inside", f"memif:{path}", own, 1500)
    return Client(plan, path)


@contextmanager
def pinging(host, address):
    """Each request awaits its reply, or a far end that stalls would leave a capture with none."""
    reach(host, address)
    request = bytes(ICMP() / PATTERN.ljust(56))
    with host.open_socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as icmp:
        icmp.connect((address, 0))
        with repeating(lambda: icmp.send(request) and icmp.recv(256), 0.01):
            yield


@pytest.fixture
def traffic(site, far):
    with pinging(site.host, far.host[4]):
        yield


def ping(gateway, address, interface=None, count=2):
    body = {"address": address, "interface": interface, "count": count}
    return gateway.api.call("POST", "diagnostics/ping", body)


def capture(gateway, folder, **body):
    """The file's path, and the lines that tcpdump makes of it."""
    response = gateway.api.request("POST", CAPTURE, {"seconds": 50, **body})
    assert response.status_code == 200, response.text
    name = re.fullmatch(r'attachment; filename="(.+)"', response.headers["content-disposition"])[1]
    (folder / name).write_bytes(response.content)
    return folder / name, run(
        "sh", "-c", 'tcpdump -ttnr - <"$0"', folder / name
    ).stdout.splitlines()


def begin_capture(gateway):
    """As the agent does, once no other is running. Returns the socket for the records."""
    ours, theirs = socket.socketpair()
    limits = {"interfaces": ["lan"], "seconds": 60, "packets": 100_000, "snap_length": 256}

    def has_begun():
        with suppress(DataplaneError):
            client = DataplaneClient(gateway.state_dir)
            return client.request("capture", descriptors=[theirs.fileno()], **limits)

    with theirs:
        wait_for(has_begun, "the capture to begin")
    return ours


def logged(gateway, source, words):
    items = gateway.api.get("diagnostics/logs")["items"]
    return [entry for entry in items if entry["source"] == source and words in entry["message"]]


def test_ping_goes_through_a_port_or_a_tunnel_or_by_the_route(site, gateway, far, family):
    for address, interface in ((HOST, "lan"), (ROUTER, "wan"), (far.host, site.tunnel.name)):
        reach(site.box, address[family])
        for way in (interface, None):
            result = ping(gateway, address[family], way)
            assert (result["sent"], result["received"], result["detail"]) == (2, 2, None)
            assert all(time_ms > 0 for time_ms in result["times_ms"])


@pytest.mark.holds_packets
def test_ping_says_why_there_was_no_reply(site, gateway, far, family):
    refused = addresses.branch(far.peer.number, 9)[family]
    far.namespace.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
    far.namespace.ip(f"route add prohibit {refused}")
    reach(site.box, far.host[family])
    result = ping(gateway, refused, site.tunnel.name, count=1)
    assert (result["received"], result["times_ms"]) == (0, [None])
    assert result["detail"].startswith(f"{far.host[family]} reports: ")
    wrong_way = ping(gateway, far.host[family], "lan", count=1)
    assert (wrong_way["received"], bool(wrong_way["detail"])) == (0, True)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("diagnostics/ping", {"address": "a.invalid"}, "address"),
        ("diagnostics/ping", {"address": "ff02::1", "interface": "lan"}, "address"),
        ("diagnostics/ping", {"address": "fe80::1"}, "interface"),
        ("diagnostics/ping", {"address": HOST[4], "interface": "eth-lan"}, "interface"),
        ("diagnostics/ping", {"address": HOST[4], "count": 11}, "count"),
        (CAPTURE, {"port": "eth-lan"}, "port"),
        (CAPTURE, {"port": "lan", "seconds": 61}, "seconds"),
        (CAPTURE, {"port": "lan", "packets": 0}, "packets"),
        (CAPTURE, {"port": "lan", "snap_length": 65536}, "snap_length"),
    ],
)
def test_a_bad_field_is_named(gateway, path, body, field):
    refusal = problem(gateway.api.request("POST", path, body), 422)
    assert [error["field"] for error in refusal["errors"]] == [field]


def test_an_inside_capture_has_cleartext_with_times_and_directions(gateway, traffic, tmp_path):
    began = time.time()
    file, lines = capture(gateway, tmp_path, port="lan", packets=40, snap_length=None)
    times = [float(line.split()[0]) for line in lines]
    assert len(lines) == 40
    assert [began, *times] == sorted([began, *times])
    assert times[-1] < time.time()
    with RawPcapNgReader(str(file)) as frames:
        directions = [notes.direction for _, notes in frames]
    echoes = zip((re.search(r"echo (\w+)", line) for line in lines), directions, strict=True)
    assert {(echo[1], way) for echo, way in echoes if echo} == {("request", 1), ("reply", 2)}
    assert PATTERN in file.read_bytes()
    (entry,) = gateway.api.get("audit", limit=1)["items"]
    assert (entry["action"], entry["detail"]) == (f"POST /api/v1/{CAPTURE}", "Port lan, 40 packets")


def test_an_outside_capture_has_ciphertext(gateway, traffic, tmp_path):
    file, lines = capture(gateway, tmp_path, port="wan", packets=40, snap_length=65535)
    for way in ("192.0.2.1.51820 > 192.0.2.2.51820", "192.0.2.2.51820 > 192.0.2.1.51820"):
        assert any(way in line for line in lines)
    assert PATTERN not in file.read_bytes()


@pytest.mark.every_mode
def test_a_memif_port_is_captured_too(gateway, memif, far, tmp_path):
    memif.come()
    with pinging(memif.host, far.host[4]):
        _, lines = capture(gateway, tmp_path, port="fast", packets=40)
    memif.go(signal.SIGTERM)
    assert set(re.findall(r"ICMP echo (\w+)", "\n".join(lines))) == {"request", "reply"}


def test_a_capture_ends_with_its_time_and_cuts_frames_short(gateway, traffic, tmp_path):
    file, _ = capture(gateway, tmp_path, port="lan", seconds=4, packets=100_000, snap_length=35)
    with RawPcapNgReader(str(file)) as frames:
        lengths = {(len(frame), notes.wirelen) for frame, notes in frames}
    assert (35, 98) in lengths
    assert {kept for kept, _ in lengths} == {35}


@pytest.mark.only_in("rss")
def test_a_capture_under_load_ends_when_its_memory_is_full(site, gateway, tmp_path):
    with ThreadPoolExecutor(1) as pool, site.host.udp(HOST[4]) as sender:
        options = {"port": "lan", "packets": 100_000, "snap_length": 2000}
        captured = pool.submit(capture, gateway, tmp_path, **options)
        while not captured.done():
            for port in range(1000, 1064):
                sender.sendto(bytes(1300), (addresses.branch(2, 77)[4], port))
            time.sleep(0.002)
    file, lines = captured.result()
    assert 16 << 20 < file.stat().st_size < 17 << 20
    assert sum("length 1300" in line for line in lines) > 12_000


@pytest.mark.every_mode
def test_one_capture_runs_at_a_time_and_ends_with_its_reader(gateway, traffic):
    with begin_capture(gateway):
        refusal = problem(gateway.api.request("POST", CAPTURE, {"port": "wan"}), 409)
        assert "Another capture" in refusal["detail"]
    body = {"port": "wan", "packets": 1}
    wait_for(lambda: gateway.api.request("POST", CAPTURE, body).is_success, "the next capture")


def test_the_log_has_all_three_processes_and_outlasts_the_agent(new_site):
    gateway, path = new_site.gateway, new_site.bench.folder / "fast.sock"
    gateway.add_port("fast", "inside", f"memif:{path}", [], 1500)
    new_site.start()

    def upset_the_dataplane():
        before = gateway.output().count("refused a client")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(str(path))
            client.send(b"\xff" * 128)
            wait_for(lambda: gateway.output().count("refused a client") > before, "its complaint")

    assert logged(gateway, "api", "no account yet")[0]["level"] == "info"
    wait_for(lambda: logged(gateway, "agent", "Running at"), "the agent's line")
    assert logged(gateway, "agent", "Mode "), "from before the dataplane forwarded"
    gateway.process.stop(signal.SIGKILL)
    upset_the_dataplane()
    gateway.start_stored()
    upset_the_dataplane()
    wait_for(lambda: len(logged(gateway, "penstockd", "refused a client")) == 2, "both lines")
    page = gateway.api.get("diagnostics/logs")
    assert page["next"] is None
    assert page["items"][-1]["source"] == "penstockd"  # the oldest: from before this agent

    with begin_capture(gateway) as reader:
        assert gateway.stop() == 0
        reader.settimeout(PATIENCE)
        with reader.makefile("rb") as reports:
            assert not any(json.loads(line)["ended_by"] for line in reports)


def test_the_support_bundle_tells_much_and_holds_no_secret(site, gateway):
    api, preshared, pair = gateway.api, KeyPair().private, certificate_pair()
    token = api.call("POST", "tokens/export", {"name": "planted", "role": "viewer"})["token"]
    peer = peer_named("planted", preshared_key=text(preshared))
    api.call("POST", peers_path(site.tunnel.name), peer)
    api.call("POST", "users", {"name": "ada", "role": "admin", "password": PASSWORD})
    api.call("PUT", "certificate", pair)
    api.request("POST", "config/confirm")
    reach(site.box, HOST[4])

    response = api.request("POST", "diagnostics/support-bundle")
    assert re.fullmatch(r'attachment; filename=".+\.zip"', response.headers["content-disposition"])
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    for name, words in {
        "versions": "penstock",
        "config": peer["public_key"],
        "status": '"healthy": true',
        "telemetry": "classify",
        "dataplane": "cycles_per_second",
        "drops": "samples",
        "hardware": "hugepages",
        "revisions": "planted",
        "log": "Running at",
        "routing": "10.2.2.0/24",
        "neighbours": HOST[4],
    }.items():
        assert words in files[f"{name}.json"], name
    assert json.loads(files["routing.json"])["ipv6"]["rules"]

    secrets = [token, api.token, PASSWORD, "$argon2id$", pair["private_key"].splitlines()[2]]
    for key in (preshared, site.tunnel.keys.private):
        secrets += [base64.b64encode(key).decode()[4:24], key.hex()[4:24]]
    assert [secret for secret in secrets if secret in "".join(files.values())] == []


@pytest.mark.only_in("single", "pipeline")
def test_a_slowed_stage_is_busy_for_that_long(new_site):
    gateway, far = new_site.gateway, new_site.add_stock_peer()
    far.start()
    gateway.write_config()
    gateway.launch("env", "PENSTOCK_SLOW_STAGE=crypto:20000")
    gateway.wait_until_healthy()
    reach(new_site.host, far.host[4])
    telemetry = gateway.telemetry()
    meters = [t["stages"]["crypto"] for t in telemetry["threads"] if "crypto" in t["stages"]]
    busy, batches = (sum(meter[name] for meter in meters) for name in ("busy", "batches"))
    assert batches >= 2
    assert busy / telemetry["cycles_per_second"] >= 0.019 * (batches - 1)
