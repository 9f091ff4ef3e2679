"""A tiny run of the benchmark. It judges no speed: only that each part works and reports."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from itertools import product
from pathlib import Path

import pytest

from benchmark.generator import IMIX, Cores, Plan, Shape, generator
from benchmark.parts import PARTS, USUAL_PARTS
from benchmark.programs import EXPERIMENT, WGLOAD
from benchmark.targets import Local, Remote
from lab import build
from penstock.config.load import load_file

MANUAL = Path(__file__).parents[3] / "docs/benchmark.md"
BROKEN_VPP = """#!/bin/sh
[ "$1" = --version ] && echo "a stand-in" && exit
echo "It is broken." && exit 1
"""


@pytest.fixture(autouse=True)
def machine():
    lacking = [str(name) for name in (WGLOAD, EXPERIMENT, "openvpn") if not shutil.which(name)]
    if lacking or os.geteuid() != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"These tests need {', '.join(lacking) or 'root'}; `make test` sees to that.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a part once, however many tests look at it. With no VPP, it meets a broken one."""
    stand_ins = tmp_path_factory.mktemp("bin")
    for name in ("vpp", "vppctl"):
        (stand_ins / name).write_text(BROKEN_VPP)
        (stand_ins / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{os.environ['PATH']}:{stand_ins}"}

    @cache
    def run_part(part, _attempt=1):
        folder = tmp_path_factory.mktemp(part)
        command = sys.executable, "-m", "benchmark", part, "--tiny", "--output", folder
        ran = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        results = json.loads((folder / "results.json").read_text())
        assert part not in results["skipped"]
        assert {"CPU", "Linux", "libdpdk", "Penstock"} <= results["conditions"].keys()
        page = (folder / "report.html").read_text()
        assert ("<svg" in page) == any("point" in figure for figure in results["figures"])
        assert "src=" not in page and 'href="http' not in page
        return {f"{f['group']}: {f['name']}": f["value"] for f in results["figures"]}, results

    return run_part


@pytest.mark.parametrize("part", PARTS)
def test_every_part_runs_and_is_in_the_manual(run, part):
    figures, results = run(part)
    assert any(value > 0 for value in figures.values())
    assert part not in USUAL_PARTS or any("point" in figure for figure in results["figures"])
    assert f"\n| `{part}` |" in MANUAL.read_text(encoding="utf-8")


def test_the_ciphers_are_timed_beside_both_libraries(run):
    figures, _ = run("crypto")
    for action, library in product(("encrypting", "decrypting"), ("libsodium", "intel-ipsec-mb")):
        assert figures[f"Crypto, {action} a packet, by bytes and back end: 1420: {library}"] > 0


def test_every_ipsec_tunnel_carries_a_packet(run):
    figures, _ = run("tunnels")
    assert [count for name, count in figures.items() if "Carry a packet" in name] == [2]


def test_the_sweep_has_every_direction_with_imix_tunnels_jumbo_frames_and_esp(run):
    figures, results = run("sweep")
    for name in (
        "encrypting: 46 bytes: Penstock",
        "decrypting: 1420 bytes: Penstock over libsodium",
        "both ways: IMIX, 64 flows, 5 tunnels: Penstock",
        "both ways: 8920 bytes: Penstock",
    ):
        assert figures[f"The most that it takes, {name}"] > 0
    for way in ("encrypting", "decrypting"):
        assert (
            figures[f"The most that it takes with ESP from cold buffers, {way}: IMIX: Penstock"] > 0
        )
    assert not any(
        "reordered" in f.get("note", "") for f in results["figures"] if "Penstock" in f["name"]
    )


@pytest.mark.parametrize("part", ["sweep", "loss"])
def test_vpp_is_measured_or_its_failure_is_told(run, part):
    figures, results = run(part)
    is_broken = "stand-in" in results["conditions"]["VPP"]
    assert any("over VPP" in name for name in figures) != is_broken
    if is_broken:
        faults = results["rival_faults"]["VPP, ipsecmb"]
        assert all(each.startswith("to start") and "It is broken." in each for each in faults)


def test_set_rates_give_a_curve_delays_and_cycles(run):
    def of_penstock(figures, _results):
        prefix = "At set rates, both ways IMIX: Penstock"
        return {name.removeprefix(prefix): value for name, value in figures.items()}

    of = of_penstock(*run("loss"))
    if not of[" at 200% of its most: delivered"]:  # a busy host can take a tiny trial's whole time
        of = of_penstock(*run("loss", 2))
    assert {": the most with no loss", ": the most with 0.5% loss"} <= of.keys()
    assert of[" at 200% of its most: delivered"] > 0
    assert 0 < of[" at 10% of its most: delay, median"] <= of[" at 10% of its most: delay, 99%"]
    assert all(of[f": a packet in {stage}"] > 0 for stage in ("classify", "crypto", "memif"))


def test_every_rival_carries_traffic_or_is_listed_with_its_reason(run):
    figures, results = run("rivals")
    for rival in ("Kernel WireGuard", "Kernel IPsec"):
        assert (f"Over veth: One TCP stream: {rival}" in figures) != (rival in results["skipped"])
    for vpn in (
        "Plain routing",
        "Penstock, WireGuard",
        "Penstock, IPsec",
        "Penstock, IPsec in UDP",
        "wireguard-go",
        "strongSwan",
        "OpenVPN",
    ):
        assert vpn in results["conditions"]
        for measure in ("One TCP stream", "Round trip", "From launch to the first packet"):
            assert figures[f"Over veth: {measure}: {vpn}"] > 0


def test_each_setting_carries_traffic(run):
    figures, _ = run("settings")
    for setting in ("MTU 1280", "MTU 8920", "Unpinned", "Polling"):
        assert figures[f"Settings: One TCP stream: {setting}"] > 0


def test_each_experiment_runs(run):
    figures, _ = run("experiments")
    for variant in ("null", "libsodium", "1", "rss, 2 cores", "pipeline, 2 cores", "mutex"):
        assert [v > 0 for name, v in figures.items() if name.endswith(f"46 bytes: {variant}")] == [
            True
        ]


def test_the_model_is_set_against_measurements_and_the_study(run):
    figures, _ = run("model")
    assert "The model's error: single over memif, opening, 128 bytes" in figures
    assert "The model's error: pipeline on 2 cores, sealing, 128 bytes" in figures
    study = [round(value) for name, value in figures.items() if "MoonWire" in name]
    assert study == [9, 71, -24]


def test_a_tunnel_carries_traffic_under_each_flood(run):
    figures, _ = run("floods")
    assert [kept > 0 for kept in figures.values()] == [True] * 6


def test_the_null_cipher_is_in_no_program_that_is_installed():
    assert b"seal_nothing" in EXPERIMENT.read_bytes()
    for program in (build.RELEASE_DATAPLANE, build.BUILD / "bin/penstock-calibrate"):
        assert b"seal_nothing" not in program.read_bytes()
    asked = subprocess.run([program, "null", "0"], capture_output=True, text=True, check=False)
    assert (asked.returncode, "no such crypto back end" in asked.stderr) == (1, True)


def test_a_packet_that_leaves_by_another_peers_tunnel_is_noticed():
    class Crossed(Local):
        @contextmanager
        def running(self, plan, cores):
            with super().running(Plan(plan.peers[::-1], keys=plan.keys), cores) as gateway:
                yield gateway

    with (
        pytest.raises(ChildProcessError, match=r'"bad":[1-9]'),
        generator(Crossed(), Plan.of(2), Cores.apart(), 1, 20) as rig,
    ):
        rig.load(Shape("encrypt", IMIX, tunnels=2))


def test_a_remote_gateway_is_given_a_valid_file_once(tmp_path, monkeypatch):
    prompts = []
    monkeypatch.setattr("click.prompt", lambda text, **_: prompts.append(text))
    own, far = ("pci:0000:01:00.0", "pci:0000:01:00.1"), ("pci:0000:3b:00.0", "pci:0000:3b:00.1")
    remote, plan = Remote(own, far, tmp_path / "gateway.json"), Plan.of(1000)
    for _ in range(2):
        with remote.running(plan, Cores.apart()) as running:
            assert running[:2] == own
    document = load_file(tmp_path / "gateway.json")
    assert [port.device.name for port in document.ports] == ["0000:3b:00.0", "0000:3b:00.1"]
    assert str(document.wireguard[0].peers[999].allowed_ips[0]) == "10.2.249.192/26"
    assert len(prompts) == 1
