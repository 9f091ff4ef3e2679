"""Every back end that this CPU can run, against an independent implementation."""

import random
from pathlib import Path

import pytest

from lab.flow import Flow
from lab.traffic import tcp_is_intact

pytestmark = pytest.mark.only_in("single")

# The best first.
NEEDS = {"avx512": {"avx512f", "avx512bw", "avx512vl"}, "avx2": {"avx2"}, "libsodium": set()}
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
RUNNABLE = [name for name, flags in NEEDS.items() if flags <= FLAGS]


@pytest.mark.parametrize("back_end", NEEDS)
def test_mixed_keys_and_lengths_in_bursts(new_site, back_end):
    site = new_site
    if back_end not in RUNNABLE:
        pytest.skip(f"This CPU cannot run {back_end}.")
    if back_end != RUNNABLE[0]:  # the best one must be chosen unasked
        site.gateway.document["dataplane"]["crypto"] = back_end
    far = site.add_stock_peer()
    peers = [site.script(site.add_peer()) for _ in range(5)]
    site.start()
    assert site.gateway.status()["crypto"].startswith(back_end)

    for peer in peers:
        peer.connect()
    flows = [Flow(site.host, peer) for peer in peers]
    assert flows[0].works()  # or the host would wait for ARP from a gateway that is paused
    chance = random.Random(4)
    for size in (1, 2, 7, 8, 9, 16, 17, 33, 64, 200):
        lengths = [chance.choice([20, 548, 1392, chance.randrange(1392)]) for _ in range(size)]
        burst = [(chance.choice(flows), chance.randbytes(length)) for length in lengths]
        sealed = [(flow, flow.sealed(payload)) for flow, payload in burst]
        with site.gateway.paused():  # so that they are all waiting, and make full batches
            for flow, message in sealed:
                flow.peer.send(message)
            for flow, payload in burst:
                flow.send_out(payload)
        for flow in flows:
            own = [payload for owner, payload in burst if owner is flow]
            assert flow.delivered() == own
            assert flow.tunnelled() == own
    assert tcp_is_intact(site.host, far.namespace, far.host[4])
