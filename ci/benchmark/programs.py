"""The benchmark programs of the release build."""

import subprocess
from pathlib import Path

from lab.build import BUILD

AEAD_BENCH = BUILD / "release/tools/aead_bench/aead-bench"
EXPERIMENT = BUILD / "release/tools/bench/experiment"
PIPELINE_BENCH = BUILD / "release/tools/bench/pipeline-bench"
WIREGUARD_GO = BUILD / "tools/wireguard"
WGLOAD = BUILD / "release/tools/wgload/wgload"

LONGEST_RUN = 900


def output_of(program: Path, *arguments: str) -> str:
    """What it prints as it goes, on standard error, reaches the terminal."""
    return subprocess.run(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        timeout=LONGEST_RUN,
        check=True,
    ).stdout
