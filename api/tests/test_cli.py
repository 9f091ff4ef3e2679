"""The command, up to the point where it needs privilege."""

import json
import os
import signal
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from penstock.cli.document import as_yaml
from penstock.cli.local.hardware import inventory_lines
from penstock.cli.main import main
from penstock.cli.output import harmless, table
from penstock.config.reading.syntax import parse
from penstock.hardware.inventory import Inventory


def serve(tmp_path, *options):
    program = [sys.executable, "-c", "from penstock.cli.main import main; main()"]
    where = ["--state-dir", tmp_path / "state", "--listen", "127.0.0.1:0"]
    return subprocess.Popen(
        [*program, "serve", *where, *options], stderr=subprocess.PIPE, text=True
    )


def test_a_bad_config_touches_nothing(tmp_path, text):
    path = tmp_path / "c.yaml"
    path.write_text(text.replace("mode: single", "workers: 113"))
    process = serve(tmp_path, "--config", path)
    assert process.communicate()[1] == (
        f"Error: {path}: line 3: dataplane.workers: must be at most 112\n"
    )
    assert process.returncode == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_while_the_config_is_read(tmp_path, number):
    os.mkfifo(tmp_path / "pipe")
    process = serve(tmp_path, "--config", tmp_path / "pipe")
    with (tmp_path / "pipe").open("w"):  # returns once the command has opened it too
        process.send_signal(number)
        assert process.communicate()[1] == ""
    assert process.returncode == 0


def run(*words, env=None):
    unset = dict.fromkeys(name for name in os.environ if name.startswith("PENSTOCK_"))
    runner = CliRunner(env=unset | (env or {}), mix_stderr=False)
    return runner.invoke(main, list(map(str, words)), catch_exceptions=False)


def commands(command=main, path=()):
    if not isinstance(command, click.Group):
        return [(path, command)]
    context = click.Context(command)
    children = {name: command.get_command(context, name) for name in command.list_commands(context)}
    return [c for name, child in children.items() for c in commands(child, (*path, name))]


def test_every_command_has_help_and_json_and_takes_no_secret():
    for path, command in commands():
        shown = run(*path, "--help").stdout
        assert command.help
        assert "\b" not in shown
        assert "--json" in shown or path[0] in ("serve", "appliance")
        names = {parameter.name for parameter in command.params}
        assert not names & {"password", "passphrase", "token", "private_key", "preshared_key"}


def test_help_loads_no_large_library():
    script = "import sys, penstock.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"httpx", "pydantic", "yaml", "fastapi", "cryptography"} & set(loaded)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_scripts(shell):
    assert f"_PENSTOCK_COMPLETE={shell}_complete" in run("completion", shell).stdout


def test_a_gateway_that_is_not_running(tmp_path):
    result = run("status", env={"PENSTOCK_STATE_DIR": str(tmp_path)})
    assert result.exit_code == 1
    assert result.stderr == (
        f"Error: Cannot reach the gateway in {tmp_path}: start `penstock serve`, or name another"
        " with --state-dir or --url.\n"
    )


def test_a_token_needs_no_running_gateway(tmp_path):
    create = "token", "create", "--state-dir", tmp_path / "state", "--role", "admin", "ci"
    (token,) = run(*create).stdout.splitlines()
    assert token.startswith("pst_")
    assert json.loads(run(*create, "--json").stdout)["id"] == 2


def test_names_cannot_drive_the_terminal():
    assert harmless("a\x1b[2J\x9b\u202eb\n") == r"a\x1b[2J\x9b\u202eb\n"
    assert harmless("می\u200cخواهم Köln") == "می\u200cخواهم Köln"


def test_tables_allow_for_wide_and_combining_characters():
    rows = [{"name": name, "n": 1} for name in ("東京都", "e\u0301", "a")]
    assert table(rows, "") == ["NAME    N", "東京都  1", "e\u0301       1", "a       1"]


def test_yaml_reads_back_as_it_was():
    names = ["null", "no", "007", "a: b # c", "*x", "東京 🙂", "a\u202eb", "a\u2028b", "\U000e0041"]
    names += ["::/0", "[fd00::2]:51820", "a\\u202e\u200b", "x " * 200 + "y", "A\n # B\n", "a\xa0b"]
    text = as_yaml({"names": names}).decode()
    assert parse(text) == {"names": names}
    assert "東京" in text
    assert all(line.replace("\xa0", " ").isprintable() for line in text.split("\n"))


def test_a_card_is_shown_with_its_findings():
    nic = dict.fromkeys(["interface", "mac", "kernel_driver", "firmware", "refusal"]) | {
        "address": "0000:3b:00.0",
        "model": "XL710",
        "ids": "8086:1583",
        "driver": "vfio-pci",
        "link_up": True,
        "speed_mbps": 40_000,
        "node": 0,
        "iommu_group": 7,
        "port": "wan",
        "is_management": False,
        "pcie": {"speed_gts": 8, "width": 4, "gbps": 31.5},
        "pcie_best": {"speed_gts": 8, "width": 8, "gbps": 63},
        "findings": [{"kind": "pcie_link", "text": "The slot is narrow."}],
    }
    inventory = Inventory(
        cpu_model="Xeon",
        crypto_features=[],
        sockets=[],
        cores=[],
        nics=[nic],
        nodes=[{"id": 0, "cores": [0, 1, 2, 8], "memory_mib": 2048, "hugepages": []}],
        has_iommu=True,
        plan={"mode": "single", "cores": [1], "summary": "All on core 1"},
    )
    text = "\n".join(inventory_lines(inventory.model_dump(mode="json")))
    for fact in ("0-2,8", "up, 40 Gbit/s", "x4; the NIC can do 8 GT/s x8", "The slot is narrow."):
        assert fact in text
