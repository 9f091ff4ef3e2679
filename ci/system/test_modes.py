"""Where the stages run, what the telemetry says of it, and overload."""

import socket

import pytest
from scapy.layers.l2 import ARP

from lab import addresses, noise, wire
from lab.addresses import GATEWAY_LAN, GATEWAY_WAN
from lab.flow import Flow
from lab.process import held_still
from lab.wait import wait_for
from penstock.hardware.placement import STAGES
from penstock.telemetry.rates import balance_of, rates_between

pytestmark = pytest.mark.every_mode

UDP_SEGMENT = 103
SEGMENTS = 64


def settled_telemetry(gateway):
    """A stage meters a batch after it has sent it, so this waits for two readings that agree,
    with a round of every thread between them."""

    def work(reading):
        stages = [stage for thread in reading["threads"] for stage in thread["stages"].values()]
        return reading["packets"], reading["latency"], [stage["packets"] for stage in stages]

    def a_round_after(earlier):
        later = gateway.telemetry()
        pulses = zip(earlier["pulses"], later["pulses"], strict=True)
        return all(old["rounds"] < new["rounds"] for old, new in pulses) and later

    def attempt():
        first = gateway.telemetry()
        second = wait_for(lambda: a_round_after(first), "a round of every thread")
        return work(first) == work(second) and not balance_of(second).under_way and second

    return wait_for(attempt, "the gateway to be quiet")


def exchange_in_order(gateway, flows, count):
    """Interleaves the flows, both ways, and lets the gateway meet them as one burst."""
    payloads = [str(number).encode() for number in range(count)]
    with gateway.paused():
        for payload in payloads:
            for flow in flows:
                flow.send_in(payload)
                flow.send_out(payload)
    for flow in flows:
        assert flow.delivered() == payloads
        assert flow.tunnelled() == payloads


def test_serve_says_where_the_stages_run(gateway, mode):
    threads = gateway.telemetry()["threads"]
    cores = {thread["core"] for thread in threads}
    (line,) = [line for line in gateway.output().splitlines() if "Mode " in line]
    assert f"Mode {mode}: rx+classify+crypto+tx on core" in line
    assert len(threads) == {"single": 1, "rss": len(cores), "pipeline": 4}[mode]
    assert ("more threads than cores" in gateway.output()) == (mode == "pipeline")


@pytest.mark.only_in("rss")
def test_rss_uses_both_cores_and_keeps_each_flow_in_order(gateway, new_flow):
    if len(gateway.document["dataplane"]["cores"]) < 2:
        pytest.skip("This machine has one core.")
    assert [device["queues"] for device in gateway.status()["devices"]] == [2, 2]
    # Each is hashed once each way: the odds that all 40 meet in one queue are 2 in 10^12.
    flows = [new_flow() for _ in range(20)]
    assert flows[0].works()  # the host has its ARP answer before the pause
    before = settled_telemetry(gateway)
    exchange_in_order(gateway, flows, 40)
    rates = rates_between(before, settled_telemetry(gateway))
    assert len(rates.cores) == 2
    for core in rates.cores.values():
        for stage in STAGES:
            assert round(core.stages[stage].packets_per_second * rates.seconds) >= 40


def test_telemetry_adds_up(gateway, flow):
    sent, copies = 500, 7
    assert flow.works()
    before = settled_telemetry(gateway)
    with gateway.dropping("replayed", copies):
        message = flow.sealed(b"once")
        for _ in range(copies + 1):
            flow.peer.send(message)
    assert flow.next_in() == b"once"
    exchange_in_order(gateway, [flow], sent)
    after = settled_telemetry(gateway)
    rates = rates_between(before, after)

    def total(rate):
        return round(rate * rates.seconds)

    (tunnel,) = rates.tunnels.values()
    assert total(tunnel.tx_packets_per_second) == sent + 1
    assert total(tunnel.rx_packets_per_second) == sent + 2
    assert total(rates.drops_per_second["replayed"]) == copies
    assert rates.balance.dropped == sum(after["drops"].values())

    # ARP and ND come on top of what was sent.
    entered = rates.balance.entered - balance_of(before).entered
    for stage in rates.stages.values():
        assert 2 * sent <= total(stage.packets_per_second) <= entered
        assert 0 < stage.batches_per_second < stage.packets_per_second
        assert stage.time.busy > 0
        assert stage.cost.ns > 0
    with_driver = [name for name, stage in rates.stages.items() if stage.cost.driver_ns]
    assert with_driver == ["rx", "tx"]
    for thread in after["threads"]:
        assert thread["busy"] == sum(stage["busy"] for stage in thread["stages"].values())

    timed = sum(after["latency"]["packets"]) - sum(before["latency"]["packets"])
    assert timed == total(rates.stages["tx"].packets_per_second)
    assert 0 < rates.latency.mean_us < rates.latency.max_us
    for queue in rates.queues.values():
        assert queue.fill <= queue.peak <= queue.room


def test_a_queue_keeps_its_peak_until_a_reader_takes_it(gateway, flow, mode):
    burst = 16

    def peaks(*, keep):
        queues = gateway.telemetry(keep_peaks=keep)["queues"]
        return {queue["name"]: queue["peak"] for queue in queues}

    assert flow.works()
    with held_still(gateway.process.pid):  # or the agent's sampler would take them
        peaks(keep=False)
        exchange_in_order(gateway, [flow], burst)
        settled_telemetry(gateway)
        for seen in peaks(keep=True), peaks(keep=False):
            assert min(seen["device:linux:eth-lan"], seen["device:linux:eth-wan"]) >= burst
            used = [name for name in STAGES if seen.get(name)]
            assert used == (["classify", "crypto", "tx"] if mode == "pipeline" else [])
        assert peaks(keep=True)["device:linux:eth-lan"] < burst


def send_super_frames(sender, payload, target, count):
    """Each takes one place in the port's queue, and is a whole batch of work."""
    segment_size = [(socket.IPPROTO_UDP, UDP_SEGMENT, len(payload).to_bytes(2, "little"))]
    for _ in range(count):
        sender.sendmsg([payload * SEGMENTS], segment_size, 0, target)


@pytest.mark.parametrize("zone", ["inside", "outside"])
def test_overload_sheds_data_but_not_arp_or_handshakes(site, flow, new_peer, lan, wan, zone):
    """The queue holds 2,048 frames, and is shed down to half once it has stood over that for 3 ms.

    Here 50,000 packets lie over the half, with the ones that must survive in their midst.
    """
    gateway, newcomer = site.gateway, new_peer()
    assert flow.works()
    if zone == "inside":
        port, own, asker = lan, GATEWAY_LAN[4], addresses.lan(201, 0)[4]
        data = flow.socket, b"data", flow.far
    else:
        port, own, asker = wan, GATEWAY_WAN[4], addresses.wan(201)[4]
        data = flow.peer.socket, flow.peer.session.seal(b""), flow.peer.gateway
        newcomer.socket = flow.peer.socket  # so that `rss` puts it in the same queue
    handshake, initiation = newcomer.initiation()

    with gateway.dropping("overload", or_more=True), gateway.paused():
        send_super_frames(*data, 700)
        port.send(ARP(hwsrc=port.source, psrc=asker, pdst=own), wire.ARP, wire.BROADCAST)
        newcomer.send(initiation)
        send_super_frames(*data, 1100)

    port.expect(lambda frame: ARP in frame and (frame[ARP].op, frame[ARP].pdst) == (2, asker))
    newcomer.session = handshake.finish(newcomer.receive(noise.RESPONSE).data)
    newcomer.confirm()
    settled_telemetry(gateway)
    assert Flow(site.host, newcomer).works()
