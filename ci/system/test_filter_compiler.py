"""What `penstock-filter` may do once it reads a user's text."""

import re
import subprocess
from pathlib import Path

from test_confinement import status_of

from lab import build
from lab.wait import wait_for

NOBODY = "65534"


def test_it_can_gain_no_privilege_and_start_no_process():
    command = [build.BUILD / "bin/penstock-filter", "ip"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as compiler:
        task = Path(f"/proc/{compiler.pid}")
        wait_for(lambda: status_of(task)["Uid"][0] == NOBODY, "it to give root up")
        status, limits = status_of(task), (task / "limits").read_text()
        program, _ = compiler.communicate(b"port domain")
    assert {*status["Uid"], *status["Gid"], *status["Groups"]} == {NOBODY}
    assert (int(status["CapPrm"][0], 16), status["NoNewPrivs"]) == (0, ["1"])
    assert re.search(r"Max processes +0 +0 ", limits) and re.search(r"Max cpu time +2 +2 ", limits)
    assert program and compiler.returncode == 0
