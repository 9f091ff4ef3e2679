"""Fixtures for the system tests.

`site` is a running gateway that a module's tests share; each takes unused peers from it. A test
that changes or stops the gateway asks for `new_site`, and starts that itself. After every test,
each gateway must be the same process, with no sanitizer report and with balanced counters.

A gateway runs in `single` mode, unless its test is marked `only_in` others or `every_mode`. The
stages are the same code in every mode, so only a test of what passes between threads, or of what
they share, needs more than one: order, held packets, fragments, keys, overload, live changes.
"""

import os
import shutil
import signal
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import pytest
from appliance_lab import ApplianceLab
from browsing import browser_for, log_in, new_page

from lab import build, stock
from lab.addresses import FAMILIES
from lab.bench import Bench
from lab.flow import Flow
from lab.site import Site
from lab.traffic import reach
from lab.wire import lan_wire, wan_wire

# The same on every machine: two cores, if it has them, and in `pipeline` more threads than that.
CORES = sorted(os.sched_getaffinity(0))[-2:]
MODES = {
    "single": {},
    "rss": {"cores": CORES},
    "pipeline": {"cores": CORES, "workers": 3},
}
COSTLY_FIXTURES = {"make_site", "appliance_lab", "browser"}
SPARE_PEERS = 100
PROGRAMS = ["ip", "ss", "ping", "traceroute", "iperf3", "wg", "nft", "ethtool", "setpriv"]
PROGRAMS += ["busybox", "rauc", "mksquashfs"]

live_sites = []


def pytest_configure(config):
    config.addinivalue_line("markers", "long: mostly waits, for minutes; is started first")
    config.addinivalue_line("markers", "holds_packets: leaves packets waiting in the gateway")
    config.addinivalue_line("markers", "only_in(*modes): runs in these modes, in place of `single`")
    config.addinivalue_line("markers", "every_mode: is repeated in each mode")
    # So that a terminated run still removes its namespaces.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def batch_of(nodeid):
    """A module in one mode stays on one worker, or each would start its own copy of `site`."""
    parameters = nodeid.partition("[")[2].rstrip("]").split("-")
    return " ".join([nodeid.partition("::")[0], *sorted({*MODES} & {*parameters})])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadScopeScheduling

    class BySite(LoadScopeScheduling):
        _split_scope = staticmethod(batch_of)

    config.option.loadscopereorder = False
    return BySite(config, log)


def is_in_its_mode(item):
    """A test's own marker overrides its module's."""
    if "mode" not in item.fixturenames:
        return True
    mode = item.callspec.params["mode"]
    for marker in item.iter_markers():
        if marker.name in ("every_mode", "only_in"):
            return marker.name == "every_mode" or mode in marker.args
    return mode == "single"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Slow batches come first, so that no core is idle at the end."""
    items[:] = filter(is_in_its_mode, items)
    long = {batch_of(item.nodeid) for item in items if item.get_closest_marker("long")}
    cost = Counter(
        batch_of(item.nodeid) for item in items if COSTLY_FIXTURES & {*item.fixturenames}
    )

    def place(item):
        batch = batch_of(item.nodeid)
        return batch not in long, -cost[batch], batch

    items.sort(key=place)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        result = yield
        for site in live_sites:
            site.gateway.check(may_hold_packets=bool(item.get_closest_marker("holds_packets")))
        return result
    except BaseException:
        for site in live_sites:
            item.add_report_section("call", "gateway", site.gateway.describe())
            for far in site.strongswans:
                item.add_report_section("call", "strongSwan", far.output())
        if lab := item.funcargs.get("appliance_lab"):
            item.add_report_section("call", "appliance", lab.describe())
        raise


@pytest.fixture(scope="session", autouse=True)
def machine():
    needed = [*PROGRAMS, stock.program(), build.PENSTOCK, build.SANITIZED_DATAPLANE]
    needed += [build.CHARON, build.SWANCTL]
    lacking = [str(program) for program in needed if not shutil.which(program)]
    if os.geteuid() != 0:
        lacking.append("root")
    if lacking:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The system tests need {', '.join(lacking)}; `make test` sees to that.")


@pytest.fixture(scope="session", params=list(MODES))
def mode(request):
    return request.param


@pytest.fixture(params=FAMILIES, ids="ipv{}".format)
def family(request):
    """Of the cleartext."""
    return request.param


@pytest.fixture(params=FAMILIES, ids="over-ipv{}".format)
def outer(request):
    """The family of the encrypted packets."""
    return request.param


@contextmanager
def watched_site(mode, mtu=1500):
    with Bench() as bench:
        site = Site(bench, build.SANITIZED_DATAPLANE, mode, mtu)
        site.gateway.document["dataplane"] |= MODES[mode]
        live_sites.append(site)
        bench.callback(live_sites.remove, site)
        yield site
        # An orderly end gives the sanitizers a look at the shutdown too.
        if site.gateway.expected_pid is not None:
            assert site.gateway.stop() == 0, site.gateway.describe()
            site.gateway.check()


@pytest.fixture
def make_site(mode):
    with Bench() as bench:
        yield lambda **options: bench.enter_context(watched_site(mode, **options))


@pytest.fixture
def appliance_lab():
    with Bench() as bench:
        yield ApplianceLab(bench)


@pytest.fixture
def new_site(make_site):
    return make_site()


@pytest.fixture
def stock_ipsec(new_site):
    """strongSwan's end of a tunnel that is up, on `new_site`, which has been started for it."""
    connection = new_site.add_stock_ipsec()
    new_site.start()
    reach(new_site.host, connection.host[4])
    return connection


@pytest.fixture(scope="module")
def mtu():
    """Of the cables in `site`."""
    return 1500


@pytest.fixture(scope="module")
def plan(mode, mtu):
    """`site` before it starts. A module adds to it in fixtures that are `autouse`."""
    with watched_site(mode, mtu) as site:
        yield site


@pytest.fixture(scope="module")
def browser(plan):
    """A module that wants it has it in `pytestmark`, so that it comes before `site` starts."""
    with browser_for(plan) as started:
        yield started


@pytest.fixture
def page(gateway, browser):
    """With an admin logged in."""
    with new_page(browser) as opened:
        log_in(opened, gateway)
        yield opened


@pytest.fixture(scope="module")
def spare_peers(plan):
    return [plan.add_peer() for _ in range(SPARE_PEERS)]


@pytest.fixture(scope="module")
def site(plan, spare_peers):
    plan.start()
    return plan


@pytest.fixture
def gateway(site):
    return site.gateway


@pytest.fixture
def new_peer(site, spare_peers):
    """Makes a scripted peer that the gateway has never heard from."""
    return lambda outer=4: site.script(spare_peers.pop(), outer)


@pytest.fixture
def new_flow(site, new_peer):
    """Makes a flow through a peer of its own, with a session."""

    def make(family=4, outer=4):
        peer = new_peer(outer)
        peer.connect()
        return Flow(site.host, peer, family)

    return make


@pytest.fixture
def flow(new_flow):
    return new_flow()


@pytest.fixture(params=[False, True], ids=["raw", "in_udp"])
def in_udp(request):
    """How ESP travels."""
    return request.param


@pytest.fixture(scope="module")
def esp_tunnels(plan):
    """Two for each outer family. A module that wants `new_esp_flow` has it in `pytestmark`."""
    return {outer: [plan.add_ipsec(outer, initiate=False) for _ in range(2)] for outer in FAMILIES}


@pytest.fixture
def new_esp_flow(esp_tunnels, site):
    """Makes a flow through an IPsec tunnel that has no other, with SAs that end with the test."""
    unused = {outer: list(tunnels) for outer, tunnels in esp_tunnels.items()}
    with ExitStack() as peers:

        def make(family=4, outer=4, in_udp=False, tunnel=None, **sa):
            peer = site.script_esp(tunnel or unused[outer].pop(), in_udp=in_udp)
            peers.callback(peer.close)
            peer.connect(**sa)
            return Flow(site.host, peer, family)

        yield make


@pytest.fixture
def lan(site):
    with closing(lan_wire(site)) as wire:
        yield wire


@pytest.fixture
def wan(site):
    with closing(wan_wire(site)) as wire:
        yield wire
