"""`penstock convert`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from penstock.cli.local.convert import convert

SAMPLES = Path(__file__).parent / "samples" / "wg-quick"


def run(*arguments, stdin=None):
    runner = CliRunner(mix_stderr=False)
    return runner.invoke(convert, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def test_the_entry_and_the_warnings_are_apart():
    result = run("--json", SAMPLES / "postup_hooks.conf")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["name"] == "postup-hooks"
    assert "postup_hooks.conf: line 6: PostUp: " in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input(encoding):
    data = (SAMPLES / "peer_names.conf").read_bytes().decode().encode(encoding)
    tunnel = json.loads(run("--name", "hub", "-", stdin=data).stdout)
    assert (tunnel["name"], tunnel["peers"][0]["name"]) == ("hub", "Depot Süd")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (SAMPLES / "truncated_key.conf", "truncated_key.conf: line 7: PublicKey: must be"),
        (SAMPLES / "absent.conf", "absent.conf: No such file"),
        (SAMPLES, "Is a directory"),
        ("/dev/zero", "larger than the limit of 32 MiB"),
        ("-", "standard input: line 2: is not UTF-8"),
    ],
)
def test_a_bad_file_exits_1(file, message):
    result = run(file, stdin=b"[Interface]\n# S\xfcd\n")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_bad_name_is_a_usage_error():
    result = run("--name", "Not Valid", SAMPLES / "bom.conf")
    assert result.exit_code == 2
    assert "cannot name an interface" in result.stderr


def test_help_loads_nothing_heavy():
    program = (
        "import sys, penstock.cli.local.convert; print({'pydantic', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
