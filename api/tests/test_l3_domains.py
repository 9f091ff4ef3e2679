"""L3 domains: in sysfs, in the plan and in the model."""

import shutil

import pytest
from xl710_server import NEAR, SINGLE, document, new_machine, server_fixture, warnings  # noqa: F401

from penstock.cli.local.hardware import inventory_lines
from penstock.hardware.costs import cores as model
from penstock.hardware.costs.calibration import reference
from penstock.host.cpu import read_cpu
from penstock.sizing.forecast import described, forecast, this_machine
from penstock.sizing.views import Server

CPUS = "sys/devices/system/cpu"


def add_caches(server, physical, sharing, size):
    """A core's second hyperthread is numbered `physical` higher."""
    for core in range(2 * physical):
        for index, (level, width) in enumerate([(1, 1), (1, 1), (2, 1), (3, sharing)]):
            first = core % physical // width * width
            shared = ",".join(f"{n}-{n + width - 1}" for n in (first, first + physical))
            for name, value in {"level": level, "size": size, "shared_cpu_list": shared}.items():
                server.put(f"{CPUS}/cpu{core}/cache/index{index}/{name}", value)


def make_epyc(server, nodes=1):
    """One socket of 64 cores with 2 hyperthreads, in 8 domains."""
    server.put(
        "proc/cpuinfo",
        "\n".join(
            f"processor\t: {n}\nphysical id\t: 0\ncore id\t\t: {n % 64}\nflags\t\t: avx2 avx512f\n"
            for n in range(128)
        ),
    )
    server.put(f"{CPUS}/online", "0-127")
    shutil.rmtree(server.root / "sys/devices/system/node/node1")
    for node, first in enumerate(range(0, 64, 64 // nodes)):
        cores = ",".join(f"{n}-{n + 64 // nodes - 1}" for n in (first, first + 64))
        server.put(f"sys/devices/system/node/node{node}/cpulist", cores)
    add_caches(server, 64, 8, "32768K")
    return server


@pytest.fixture
def epyc(server):
    return make_epyc(server)


@pytest.fixture
def xeon(server):
    add_caches(server, 16, 8, "11264K")
    return server


def seat(server, device=NEAR, **settings):
    """The serial stages' cores, and the workers in the order in which they are woken."""
    placement = new_machine(server).place(document(device, **settings))
    assert placement.mode == "pipeline"
    serial = [thread.core for thread in placement.threads if thread.stages != ("crypto",)]
    return serial, [thread.core for thread in placement.threads[len(serial) :]][::-1]


def test_an_epyc_has_eight_domains(epyc):
    inventory = new_machine(epyc).inventory(document())
    assert [domain.id for domain in inventory.l3_domains] == list(range(8))
    assert inventory.l3_domains[1].cores == [*range(8, 16), *range(72, 80)]
    assert [core.l3_domain for core in inventory.cores] == [n % 64 // 8 for n in range(128)]
    lines = [line.split() for line in inventory_lines(inventory.model_dump())]
    assert ["7", "0", "32.0", "MiB", "56-63,120-127"] in lines


@pytest.mark.parametrize("cache_kib", [11264, None])
def test_a_xeon_has_one_for_each_socket_even_if_no_cache_is_told(server, cache_kib):
    if cache_kib:
        add_caches(server, 16, 8, f"{cache_kib}K")
    domains = new_machine(server).inventory(document()).l3_domains
    assert [(d.socket, d.node, d.cores[0], len(d.cores), d.cache_kib) for d in domains] == [
        (0, 0, 0, 16, cache_kib),
        (1, 1, 8, 16, cache_kib),
    ]
    serial, workers = seat(server, SINGLE)
    assert sorted(serial + workers) == list(range(8, 16))


@pytest.mark.parametrize(
    ("sharing", "domains"), [(1, 2), (4, 4), (16, 2)], ids=["invented", "real", "over two nodes"]
)
def test_which_caches_are_borders(server, sharing, domains):
    add_caches(server, 16, sharing, "")
    cpu = read_cpu(server.root)
    assert len(cpu.by_domain(cpu.online)) == domains


def test_auto_takes_a_whole_domain_that_linux_is_not_in(epyc):
    serial, workers = seat(epyc)
    assert sorted(serial + workers) == list(range(8, 16))
    assert warnings(epyc, NEAR) == []


def test_the_domain_is_on_the_nics_node(server):
    serial, workers = seat(make_epyc(server, nodes=4), SINGLE)
    assert sorted(serial + workers) == list(range(16, 24))


def test_a_slow_cipher_is_worth_far_workers_which_are_woken_last(epyc):
    serial, workers = seat(epyc, crypto="libsodium")
    assert sorted(serial + workers[: 8 - len(serial)]) == list(range(8, 16))
    assert sorted(workers[8 - len(serial) :]) == list(range(16, 24))
    assert warnings(epyc, NEAR, crypto="libsodium") == []


def test_workers_span_domains_only_if_they_must(epyc):
    assert seat(epyc, workers=7) == ([8], [15, 14, 13, 12, 11, 10, 9])
    assert warnings(epyc, NEAR, workers=7) == []
    (warning,) = warnings(epyc, NEAR, workers=13)
    assert "spans L3 domains: crypto on cores 16, 17, 18, 19, 20, 21, 22, 23 shares" in warning


def test_rss_fills_whole_domains_and_is_not_warned_of(epyc):
    assert new_machine(epyc).place(document(NEAR, mode="rss")).cores == list(range(8, 24))
    assert warnings(epyc, NEAR, mode="rss", cores=[1, 9, 17]) == []


def test_named_cores_are_seated_by_the_same_rule(epyc):
    serial, workers = seat(epyc, cores=list(range(6, 14)), workers=5)
    assert (serial, workers) == ([8, 9, 10], [13, 12, 11, 7, 6])
    assert seat(epyc, mode="pipeline", cores=[1, 9, 17, 25], workers=1)[0] == [1]
    assert seat(epyc, mode="pipeline", cores=[1, 65, 9, 10], workers=2)[0] == [9, 10]
    (warning,) = warnings(epyc, NEAR, cores=list(range(6, 14)))
    assert "crypto on cores 6, 7 shares no cache" in warning


def test_named_cores_of_two_sockets_give_the_serial_stages_to_the_nics(xeon):
    named = {"mode": "pipeline", "cores": [1, 2, 3, 4, 9, 10]}
    assert set(seat(xeon, SINGLE, **named)[0]) <= {9, 10}
    assert set(seat(xeon, NEAR, **named)[0]) <= {1, 2, 3, 4}


def test_stages_placed_by_hand_stay_and_are_warned_of(epyc):
    by_hand = {"mode": "pipeline", "stage_cores": {"rx": 1, "classify": 1, "tx": 9, "crypto": [2]}}
    assert seat(epyc, **by_hand) == ([1, 9], [2])
    assert "on cores 1, 9, are in different L3 domains" in warnings(epyc, NEAR, **by_hand)[0]


@pytest.mark.parametrize("beside_traffic", [False, True])
def test_the_calibration_stays_in_one_domain(epyc, beside_traffic):
    machine = new_machine(epyc)
    placement = machine.place(document(mode="rss", cores=[*range(1, 8), 9]))
    first, second, *_ = machine.calibration_cores(placement, beside_traffic=beside_traffic)
    assert first // 8 == second // 8


def test_a_far_worker_pays_more_and_so_do_the_serial_stages_for_its_packets(monkeypatch):
    monkeypatch.setattr(model, "FAR_CROSSING", 4)
    stages = {"rx": 5, "classify": 10, "crypto": 160, "tx": 5}
    costs = model.Costs(stages, {"rx": 0, "classify": 0, "crypto": 10, "tx": 10}, 1)

    def limits(*domains):
        seats = zip([("rx", "classify"), ("tx",), ()], domains, strict=True)
        return model.pipeline_limits(costs, [model.Seat(*seat) for seat in seats])

    assert limits(0, 0, 0) == pytest.approx({"cores": 15, "classify": 1000 / 15, "tx": 1000 / 15})
    # It does 5 Mpps at 200 ns, for which the others spend 60 ns each; that leaves them 8.5.
    assert limits(0, 0, 1)["cores"] == pytest.approx(5 + 8.5)
    assert limits(0, 0, 1)["tx"] == pytest.approx(1000 / (15 + 30 * 5 / 13.5))
    assert limits(0, 1, 1)["cores"] == pytest.approx(3000 / 260)


def test_a_nics_driver_pays_nothing_for_far_workers():
    def rx_slowdown(kind):
        costs = model.costs_of(reference("avx512"), 1420, "sealing", (kind, kind))
        near, far = (model.pipeline_limits(costs, model.seats_for(16, 3, n)) for n in (0, 8))
        return near["rx"] / far["rx"]

    assert rx_slowdown("pci") == pytest.approx(1, abs=0.05)
    assert rx_slowdown("memif") > 1.2


def test_the_forecast_knows_the_domains(epyc):
    def here(cores):
        machine, wanted = new_machine(epyc), document(NEAR, mode="pipeline", cores=list(cores))
        found = machine.inventory(wanted), machine.place(wanted)
        return forecast(this_machine(wanted, *found, reference("avx512")), 1420)

    def elsewhere(**more):
        return forecast(described(Server(cores=8, **more)), 1420)

    for near, far in (
        (here(range(8, 16)), here(range(4, 12))),
        (elsewhere(), elsewhere(l3_cores=4)),
    ):
        assert near.limits["cores"] > far.limits["cores"]
        assert ["L3 domains" in "".join(each.notes) for each in (near, far)] == [False, True]
