"""include_layers.py DATAPLANE PACKAGE: holds the C to its layers, and folders to their size."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# From the top. A folder includes its own headers and those on lower rows. A subfolder that is not
# named here belongs to its parent. The top of the tree, with main.c, is ".".
ROWS = (
    (".", "programs", "strongswan"),
    ("tools",),
    ("control",),
    ("pipeline",),
    ("tunnels",),
    ("packet",),
    ("policy",),
    ("routing",),
    ("interfaces",),
    ("devices",),
    ("net", "crypto"),
    ("base",),
)
# In these, each subfolder is one implementation, which includes none of the others.
PLUGGABLE = {"tunnels": ("wireguard", "esp"), "devices": ("pci", "linux", "memif")}
# The stages know that there are tunnels. Only this module knows which protocols.
PROTOCOL_TABLE = Path("pipeline/protocols")
MOST_MODULES = 22  # about twenty

_ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


def _sources(root: Path, *suffixes: str) -> list[Path]:
    found = (path.relative_to(root) for path in root.rglob("*") if path.suffix in suffixes)
    return sorted(path for path in found if "tests" not in path.parts)


def _folder(path: Path) -> str:
    return path.parts[0] if len(path.parts) > 1 else "."


def _implementation(path: Path) -> str | None:
    folder = _folder(path)
    return path.parts[1] if folder in PLUGGABLE and path.parts[1] in PLUGGABLE[folder] else None


def _objection(source: Path, header: Path) -> str | None:
    own, other = _folder(source), _folder(header)
    if own == other:
        ours, theirs = _implementation(source), _implementation(header)
        return (
            f"{ours} and {theirs} are independent" if ours and theirs and ours != theirs else None
        )
    if _ROW_OF[other] <= _ROW_OF[own]:
        return f"{other}/ is not below {own}/"
    names_protocol = (own, other) == ("pipeline", "tunnels") and _implementation(header)
    if names_protocol and source.with_suffix("") != PROTOCOL_TABLE:
        return f"of the stages, only {PROTOCOL_TABLE} may know a protocol"
    return None


def misplaced_includes(root: Path) -> Iterator[str]:
    sources = _sources(root, ".c", ".h")
    for folder in sorted({_folder(source) for source in sources} - _ROW_OF.keys()):
        yield f"{folder}/: give it a row in ci/include_layers.py"
    for source in sources:
        for name in _INCLUDE.findall((root / source).read_text()):
            beside = source.parent / name  # where the compiler looks first
            header = Path(os.path.normpath(beside if (root / beside).exists() else name))
            is_ours = (root / header).exists() and {*map(_folder, (source, header))} <= {*_ROW_OF}
            if is_ours and (objection := _objection(source, header)):
                yield f"{source}: includes {header}, but {objection}"


def crowded_folders(root: Path) -> Iterator[str]:
    """A C file and its header are one module."""
    modules: dict[Path, set[str]] = defaultdict(set)
    for source in _sources(root, ".c", ".h", ".py"):
        if source.stem != "__init__":
            modules[source.parent].add(source.stem)
    for folder, names in modules.items():
        if len(names) > MOST_MODULES:
            yield f"{root / folder}/: has {len(names)} modules, of at most {MOST_MODULES}: split it"


def main(dataplane: Path, package: Path) -> int:
    found = [*misplaced_includes(dataplane), *crowded_folders(dataplane), *crowded_folders(package)]
    for finding in found:
        print(finding)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
