"""The sizing model, on constants that make its arithmetic plain."""

import json
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from xl710_server import NEAR, SINGLE, document, new_machine, server_fixture  # noqa: F401

from penstock.agent.services.capacity import CapacityService
from penstock.cli.main import main
from penstock.errors import PenstockError
from penstock.hardware.costs.calibration import Calibration, calibrate
from penstock.sizing import wires
from penstock.sizing.forecast import described, forecast, this_machine
from penstock.sizing.views import Server

MEMIF = ("memif:/run/lan.sock", "memif:/run/wan.sock")


def point(size, crypto, copy):
    return {
        "size": size,
        "stages": {"rx": 5, "classify": 10, "crypto": crypto, "tx": 5},
        "memif": {"rx": copy, "tx": copy},
        "crossing": {"rx": 0, "classify": 0, "crypto": 10, "tx": 10},
        "driver_crossing": {"rx": 0, "classify": 0, "crypto": 0, "tx": 0},
    }


# A packet of 46 bytes takes 100 ns, and one of 1420 takes 660.
ENDS = [point(46, 60, 10), point(1420, 500, 70)]
CONSTANTS = Calibration.model_validate(
    {
        "crypto": "avx512",
        "ghz": 2,
        "was_busy": False,
        "scaling": 0.9,
        "sodium": [200 + 16 * step for step in range(1, 97)],
        "sealing": ENDS,
        "opening": ENDS,
    }
)


@pytest.fixture
def predict(server):
    def run(size, devices=MEMIF, constants=CONSTANTS, **settings):
        machine, wanted = new_machine(server), document(*devices, **settings)
        outside = wanted.ports[1].model_copy(update={"zone": "outside"})
        wanted = wanted.model_copy(update={"ports": [wanted.ports[0], outside]})
        inventory, placement = machine.inventory(wanted), machine.place(wanted)
        return forecast(this_machine(wanted, inventory, placement, constants), size)

    return run


@pytest.mark.parametrize(
    ("size", "ns", "sodium_ns"),
    [(46, 100, 248), (1420, 660, 1624), (733, 20 + 280 + 80, 936), (8920, 20 + 2840 + 795, 9128)],
)
def test_one_core_pays_for_each_block_and_each_copied_byte(predict, size, ns, sodium_ns):
    answer = predict(size, mode="single")
    assert answer.mpps == pytest.approx(1000 / ns, rel=1e-3)
    assert answer.sodium_mpps == pytest.approx(1000 / sodium_ns, rel=1e-3)
    assert (answer.limit, answer.is_projection) == ("cores", False)


def test_rss_multiplies_sealing_but_not_one_peers_opening(predict):
    answer = predict(46, mode="rss", cores=[1, 2, 3, 4])
    assert (answer.mpps, answer.opening.mpps, answer.is_projection) == (36, 10, True)


def test_a_pipeline_is_bound_by_its_workers_and_then_by_a_serial_stage(predict):
    def with_workers(size, count):
        cores = {"rx": 0, "classify": 1, "tx": 2, "crypto": list(range(3, 3 + count))}
        return predict(size, mode="pipeline", stage_cores=cores)

    assert with_workers(1420, 1).mpps == pytest.approx(4 * 900 / (660 + 20), rel=1e-3)
    assert with_workers(1420, 1).limit == "cores"
    assert (with_workers(46, 5).limit, with_workers(46, 5).mpps) == ("tx", 900 / 25)


def test_a_port_that_copies_pays_at_both_ends_for_buffers_that_cross(predict):
    dearer = {"driver_crossing": {"rx": 40, "classify": 0, "crypto": 0, "tx": 0}}
    opening = [end.model_copy(update=dearer) for end in CONSTANTS.opening]
    constants = CONSTANTS.model_copy(update={"opening": opening})
    answer = predict(1420, constants=constants, mode="pipeline", cores=[1, 2])
    assert answer.mpps == pytest.approx(2 * 900 / (660 + 20 + 2 * 40), rel=1e-3)


def test_threads_that_share_a_core_add_nothing(predict):
    assert predict(46, mode="pipeline", cores=[1], workers=4).mpps == 10
    assert predict(46, mode="rss", cores=[1, 2, 17, 18]).mpps == 18  # two cores' hyperthreads


def test_an_xl710_brings_its_chip_its_slot_and_its_line(server, predict):
    def limit(size):
        answer = predict(size, (NEAR, SINGLE), mode="rss", cores=list(range(16)))
        assert "published figure" in answer.notes[0]
        return answer.limit, round(answer.mpps, 2)

    server.put("sys/class/net/ens1/speed", 40_000)
    server.put("sys/class/net/ens3/speed", 40_000)
    assert limit(20) == ("card", 37)
    assert limit(46) == ("line", 34.25)
    assert limit(1420) == ("line", 3.29)
    server.set_pcie(SINGLE, 8, 4)
    assert limit(1420) == ("pcie", 2.35)


@pytest.mark.parametrize(
    ("packet_cores", "alone", "beside_traffic"),
    [([1, 17, 2], [1, 2], [0, 3]), (range(16), [0, 1], [16]), (range(32), [0, 1], [31])],
)
def test_the_calibration_keeps_off_siblings_and_packet_cores(
    server, packet_cores, alone, beside_traffic
):
    machine = new_machine(server)
    placement = machine.place(document(mode="rss", cores=list(packet_cores)))
    assert machine.calibration_cores(placement, beside_traffic=False)[:2] == alone
    assert machine.calibration_cores(placement, beside_traffic=True)[:2] == beside_traffic


def test_askers_neither_queue_for_a_calibration_nor_repeat_one_that_failed(server, monkeypatch):
    refusals, agent = [], Mock(machine=new_machine(server))
    agent.current.configuration.document = document()
    capacity = CapacityService(agent, Mock(), Mock())

    def ask():
        with pytest.raises(PenstockError) as refusal:
            capacity.capacity(64)
        refusals.append(str(refusal.value)[:22])

    def fail_while_another_asks(*_):
        ask()
        raise PenstockError("It failed.")

    monkeypatch.setattr("penstock.agent.services.capacity.find_penstockd", str)
    monkeypatch.setattr("penstock.agent.services.capacity.calibrate", fail_while_another_asks)
    ask()
    ask()
    assert refusals == ["The machine is being c", "It failed.", "It failed."]


@pytest.mark.parametrize("size", [46, 256, 576, 1420])
def test_a_server_with_the_cores_that_a_line_needs_fills_it(size):
    for need in forecast(described(Server(cores=1)), size).needs:
        if need.one_tunnel:
            assert forecast(described(Server(cores=need.one_tunnel)), size).mpps >= need.mpps


def test_line_rates_are_ethernets():
    assert round(wires.line_mpps(10, wires.inside_frame(20)), 2) == 14.88
    assert wires.outside_frame(1440) == 1514


def test_the_cores_that_each_line_needs(predict):
    needs = [(n.line_gbps, n.one_tunnel, n.many_tunnels) for n in predict(46, mode="single").needs]
    assert needs == [(10, 1, 1), (40, 5, 4), (100, None, 10)]


@pytest.mark.parametrize(("line_ns", "is_told"), [(None, False), (50, False), (190, True)])
def test_a_calibration_on_far_cores_is_told_of(predict, line_ns, is_told):
    ends = [CONSTANTS.opening[0], CONSTANTS.opening[1].model_copy(update={"line_ns": line_ns})]
    answer = predict(46, constants=CONSTANTS.model_copy(update={"opening": ends}), cores=[1, 2])
    assert any("cache line took up to 190 ns" in note for note in answer.notes) == is_told


def test_a_busy_machine_says_so_and_borrows_the_costs_of_crossing(predict):
    ends = [end.model_copy(update={"crossing": None}) for end in CONSTANTS.sealing]
    update = {"was_busy": True, "scaling": None, "sealing": ends, "opening": ends}
    answer = predict(46, constants=CONSTANTS.model_copy(update=update), cores=[1, 2])
    assert (answer.measured_cores, answer.is_projection) == (1, True)
    assert "Other programs" in answer.notes[0]


@pytest.mark.parametrize("crypto", ["avx512", "avx2", "libsodium"])
def test_a_described_server_follows_its_clock_and_its_cores(crypto):
    def rate(size=1420, **server):
        return forecast(described(Server(crypto=crypto, **server)), size).mpps

    assert rate(cores=1, ghz=4) == pytest.approx(2 * rate(cores=1, ghz=2), rel=1e-3)
    by_cores = [rate(cores=count) for count in (1, 2, 4, 8)]
    by_size = [rate(size, cores=4) for size in (9000, 1420, 576, 20)]
    assert by_cores == sorted(set(by_cores)) and by_size == sorted(set(by_size))


def plan(*arguments):
    return CliRunner().invoke(main, ["plan", *arguments])


def test_the_command_calls_a_described_server_a_projection():
    answer = json.loads(plan("--cores", "16", "--line-gbps", "10", "--json").output)
    assert (answer["limit"], answer["mpps"], answer["is_projection"]) == ("line", 0.8213, True)
    said = plan("--cores", "16", "--line-gbps", "10").output
    assert said.startswith("Projected to encrypt 0.821 Mpps") and "1 (projection)" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size 5", "--size is from 20 to 9000"),
        ("--ghz 0", "--ghz: Input should be greater than or equal to 0.5"),
        ("--cores 65", "--cores: Input should be less than or equal to 64"),
        ("--cores 2 --ghz nan", "--ghz: "),
        ("--cores 2 --crypto null", "--crypto: "),
        ("--cores 2 --config a.yaml", "leave it out"),
        ("--config /nonexistent.yaml", "Cannot read /nonexistent.yaml"),
    ],
)
def test_what_the_command_refuses(arguments, message):
    result = plan(*arguments.split())
    assert result.exit_code != 0 and message in result.output


def test_a_missing_calibrator_is_named(tmp_path):
    with pytest.raises(PenstockError, match=r"There is no .*/penstock-calibrate: run `make build`"):
        calibrate(str(tmp_path / "penstockd"), "auto", [0])
