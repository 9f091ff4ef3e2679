"""Modes, cores and threads."""

import pytest

from penstock.config.load import load_text, validate
from penstock.config.problems import ConfigError
from penstock.hardware.checks import cpu_problems
from penstock.hardware.placement import STAGES, place_threads, placement_warnings, plan_cores
from penstock.host.cpu import parse_cpu, read_cpu

ALL = "rx+classify+crypto+tx"
BY_HAND = {"rx": 1, "classify": 2, "tx": 3, "crypto": [4, 5]}


def machine(cores, sockets=1, hyperthreads=1, allowed=None):
    """Numbered as Linux does: every physical core once, then their siblings."""
    places = [(s, c) for s in range(sockets) for c in range(cores)] * hyperthreads
    cpuinfo = "".join(
        f"processor\t: {n}\nphysical id\t: {s}\ncore id\t\t: {c}\nflags\t\t: sse avx2\n\n"
        for n, (s, c) in enumerate(places)
    )
    return parse_cpu(cpuinfo, frozenset(allowed or range(len(places))))


@pytest.fixture
def place(data):
    def run(cpu=None, **settings):
        document = validate({**data, "dataplane": settings})
        cpu = cpu or machine(256)
        placement = place_threads(document, cpu)
        warnings = placement_warnings(document.dataplane, placement, cpu)
        return placement, [warning.sentence for warning in warnings]

    return run


@pytest.mark.parametrize(
    ("cpu", "alone", "several"),
    [
        (machine(1), [0], [0]),
        (machine(2), [1], [0, 1]),
        (machine(1, hyperthreads=2), [1], [0, 1]),
        (machine(2, hyperthreads=2), [1], [1, 3]),
        (machine(3), [1, 2], None),
        (machine(4, hyperthreads=2), [1, 2, 3], None),
        (machine(4, sockets=2, hyperthreads=2), [4, 5, 6, 7], None),
        (machine(1, sockets=4), [1, 2, 3], None),
        (machine(64), list(range(1, 17)), None),
        (machine(8, allowed={2, 5}), [5], [2, 5]),
        (machine(4, hyperthreads=2, allowed={0, 1, 5, 6}), [1, 6], None),
    ],
)
def test_planned_cores(cpu, alone, several):
    assert plan_cores(cpu, wants_several=False) == alone
    assert plan_cores(cpu, wants_several=True) == (several or alone)


def test_a_machine_that_tells_no_topology_and_this_one():
    cpu = parse_cpu("processor: 0\n\nprocessor: 1\n\nprocessor: 2\n", frozenset(range(3)))
    assert plan_cores(cpu, wants_several=False) == [1, 2]
    assert read_cpu().allowed <= read_cpu().online


@pytest.mark.parametrize(
    ("cores", "workers", "expected"),
    [
        (1, None, f"{ALL} on core 0; crypto on core 0"),
        (2, None, f"{ALL} on core 0; crypto on core 1"),
        (3, None, f"{ALL} on core 0; crypto on cores 1, 2"),
        (5, None, "rx+classify+crypto on core 0; crypto+tx on core 1; crypto on cores 2, 3, 4"),
        (9, None, "rx+crypto on core 0; classify+crypto on core 1; crypto+tx on core 2; crypto on"),
        (2, 3, f"{ALL} on core 0; crypto on cores 1, 0, 1"),
        (3, 1, "rx+classify+crypto on core 0; crypto+tx on core 1; crypto on core 2"),
        (4, 1, "rx+crypto on core 0; classify+crypto on core 1; crypto+tx on core 2; crypto on"),
        (6, 5, f"{ALL} on core 0; crypto on cores 1, 2, 3, 4, 5"),
    ],
)
def test_the_pipeline_shares_out_its_cores(place, data, cores, workers, expected):
    for number, port in enumerate(data["ports"]):
        port["device"] = f"pci:0000:3b:00.{number}"
    placement, _ = place(mode="pipeline", cores=list(range(cores)), workers=workers)
    assert str(placement).startswith(f"pipeline: {expected}")


@pytest.mark.parametrize("workers", [None, 1, 2, 7, 112])
def test_every_pipeline_is_one_that_the_dataplane_takes(place, workers):
    for count in (*range(1, 12), 115, 116, 256):
        placement, warnings = place(mode="pipeline", cores=list(range(count)), workers=workers)
        threads = placement.threads
        only_crypto = [thread.stages == ("crypto",) for thread in threads]
        assert len(threads) <= 120
        assert only_crypto == sorted(only_crypto)
        assert sum(only_crypto) == workers if workers else any(only_crypto)
        assert {thread.lane for thread in threads} == {0}
        runners = [sum(stage in thread.stages for thread in threads) for stage in STAGES]
        assert runners == [1, 1, len(threads), 1]
        assert len({thread.core for thread in threads}) == min(count, len(threads))
        assert any("more threads than cores" in w for w in warnings) == (len(threads) > count)


def test_rss_has_a_lane_on_each_core(place):
    placement, warnings = place(mode="rss", cores=[5, 3, 9])
    assert [(t.core, t.lane, t.stages) for t in placement.threads] == [
        (5, 0, STAGES),
        (3, 1, STAGES),
        (9, 2, STAGES),
    ]
    assert not warnings
    assert len(place(cores=list(range(70)))[0].threads) == 64


@pytest.mark.parametrize(
    ("cores", "with_linux", "without"),
    [
        (1, "single", "single"),
        (2, "single", "single"),
        (3, "pipeline", "pipeline"),
        (4, "pipeline", "pipeline"),
        (5, "rss", "pipeline"),
        (17, "rss", "pipeline"),
    ],
)
def test_auto_follows_the_cores_and_ports_alone(place, data, cores, with_linux, without):
    data["ports"][0]["device"] = "memif:/run/lan.sock"
    placement, warnings = place(machine(cores))
    assert (placement.mode, warnings) == (with_linux, [])
    del data["wireguard"]
    assert place(machine(cores))[0] == placement
    data["ports"][1]["device"] = "memif:/run/wan.sock"
    assert place(machine(cores))[0].mode == without


def test_stages_placed_by_hand(place):
    cores = {"rx": 7, "classify": 2, "tx": 7, "crypto": "4, 5"}
    placement, warnings = place(mode="pipeline", stage_cores=cores)
    assert str(placement) == (
        "pipeline: rx+crypto+tx on core 7; classify+crypto on core 2; crypto on cores 4, 5"
    )
    assert not warnings
    _, (warning,) = place(mode="pipeline", stage_cores={**cores, "crypto": 2})
    assert "more threads than cores (3 on 2): they take turns on core 2," in warning


def test_stage_cores_survive_being_stored(data):
    document = validate({**data, "dataplane": {"mode": "pipeline", "stage_cores": BY_HAND}})
    assert load_text(document.to_json_with_secrets()) == document


def test_settings_without_effect_are_warned_of(place):
    assert place(mode="single", cores=[3, 1, 2], workers=2)[1] == [
        "In single mode the dataplane leaves cores 1, 2 unused.",
        "The number of crypto workers has no effect in single mode.",
    ]
    assert place(mode="pipeline", cores=list(range(5)), workers=1)[1] == [
        "In pipeline mode the dataplane leaves core 4 unused."
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cores": [1, 2, 1]}, "cores[2]: core 1 is already listed"),
        ({"workers": 113}, "workers: must be at most 112"),
        ({"mode": "rss", "cores": list(range(65))}, "cores: rss mode takes at most 64 cores"),
        (
            {"mode": "auto", "stage_cores": BY_HAND},
            "stage_cores: stages are placed by hand only in pipeline",
        ),
        ({"stage_cores": BY_HAND, "cores": [1]}, "cores: `stage_cores` already gives"),
        ({"stage_cores": BY_HAND, "workers": 2}, "workers: `stage_cores` already gives"),
        ({"stage_cores": [1, 2]}, "stage_cores: must be a group of fields"),
        ({"stage_cores": {**BY_HAND, "tx": None}}, "stage_cores.tx: is required"),
        ({"stage_cores": {**BY_HAND, "clasify": 1}}, "did you mean `classify`?"),
        ({"stage_cores": {**BY_HAND, "crypto": []}}, "crypto: needs at least one core"),
        ({"stage_cores": {**BY_HAND, "crypto": [4, 4]}}, "crypto[1]: core 4 is already listed"),
        ({"stage_cores": {**BY_HAND, "crypto": list(range(113))}}, "the limit is 112"),
        ({"stage_cores": {**BY_HAND, "crypto": [8]}}, "crypto[0]: core 8 is not online"),
        ({"stage_cores": {**BY_HAND, "rx": 8}}, "stage_cores.rx: core 8 is not online"),
    ],
)
def test_what_is_refused(data, settings, message):
    data["dataplane"] = {"mode": "pipeline", **settings}
    with pytest.raises(ConfigError) as refusal:
        validate(data, lambda document: cpu_problems(document.dataplane, machine(8)))
    assert message in str(refusal.value)
