"""The check of the dataplane's layers, on small trees."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

layers = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "ci/include_layers.py")))


def write(root, name, text=""):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


@pytest.mark.parametrize(
    ("source", "header", "objection"),
    [
        ("main.c", "control/loop.h", None),
        ("control/commands/port.c", "control/loop.h", None),
        ("routing/table.c", "pipeline/batch.h", "pipeline/ is not below routing/"),
        ("routing/table.c", "../pipeline/batch.h", "pipeline/ is not below routing/"),
        ("routing/tests/table.c", "pipeline/batch.h", None),
        ("net/ip.c", "crypto/aead.h", "crypto/ is not below net/"),
        ("tunnels/esp/sa.c", "tunnels/tunnel.h", None),
        ("tunnels/esp/sa.c", "tunnels/wireguard/peer.h", "esp and wireguard are independent"),
        ("devices/pci/nic.c", "devices/linux/ring.h", "pci and linux are independent"),
        ("pipeline/rx.c", "tunnels/tunnel.h", None),
        ("pipeline/rx.c", "tunnels/esp/sa.h", "only pipeline/protocols may know a protocol"),
        ("pipeline/protocols.h", "tunnels/esp/sa.h", None),
        ("attic/old.c", "base/memory.h", "attic/: give it a row"),
    ],
)
def test_an_include_is_judged_by_its_folders(tmp_path, source, header, objection):
    write(tmp_path, source, f'#include <stdio.h>\n#include "generated.h"\n#include "{header}"\n')
    write(tmp_path, header.removeprefix("../"))
    found = list(layers.misplaced_includes(tmp_path))
    assert [objection in finding for finding in found] == ([True] if objection else [])


def test_a_folder_is_counted_in_modules_without_its_tests(tmp_path):
    for number in range(layers.MOST_MODULES):
        for name in ("base/m{}.c", "base/m{}.h", "base/tests/a{}.c", "base/tests/b{}.c"):
            write(tmp_path, name.format(number))
    assert layers.main(tmp_path, tmp_path) == 0
    write(tmp_path, "base/another.h")
    assert layers.main(tmp_path, tmp_path) == 1
