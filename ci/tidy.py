"""Run clang-tidy on every C file of a built Meson folder, but for those that passed unchanged.

Ninja rebuilds an object when its source, a header or a flag changes, so the times of a file's
objects say whether an earlier pass still holds.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"
DATABASE = "compile_commands.json"
# The flags in the compilation database are GCC's.
COMMAND = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
# Each check visits all of <immintrin.h>, which DPDK includes: half of a usual run. With this,
# Clang declares only the instructions that the file is compiled for.
FEWER_INTRINSICS = "--extra-arg=-D__SCE__"


def objects_by_source(build: Path) -> dict[Path, list[Path]]:
    objects = defaultdict(list)
    for entry in json.loads((build / DATABASE).read_bytes()):
        objects[(build / entry["file"]).resolve()].append(build / entry["output"])
    return objects


def write_distinct_commands(build: Path) -> None:
    """clang-tidy checks a file once for each program that has it, even if they compile it alike."""
    distinct = {}
    for entry in json.loads((build / DATABASE).read_bytes()):
        variant = [word for word in shlex.split(entry["command"]) if word.startswith(("-D", "-m"))]
        distinct[(build / entry["file"]).resolve(), *variant] = entry
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy" / DATABASE).write_text(json.dumps(list(distinct.values())))


def passes(build: Path, source: Path, objects: list[Path]) -> bool:
    if not objects:
        print(f"{source}: no Meson target compiles this file, so it cannot be checked")
        return False
    stamp = objects[0].with_suffix(".tidy")
    inputs = str([path.stat().st_mtime_ns for path in (CONFIG, Path(__file__), *objects)])
    if stamp.exists() and stamp.read_text() == inputs:
        return True
    for options in ([FEWER_INTRINSICS], []):  # a failure may be for lack of one
        command = [*COMMAND, *options, "-p", str(build / "tidy"), str(source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            stamp.write_text(inputs)
            return True
    print(result.stdout or result.stderr, end="", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("sources", type=Path)
    parser.add_argument("--without", action="append", default=[], help="a project within them")
    arguments = parser.parse_args()
    objects = objects_by_source(arguments.build)
    write_distinct_commands(arguments.build)
    others = [arguments.sources.resolve() / name for name in arguments.without]
    found = arguments.sources.resolve().rglob("*.c")
    sources = sorted(path for path in found if not any(map(path.is_relative_to, others)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda path: passes(arguments.build, path, objects[path]), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
