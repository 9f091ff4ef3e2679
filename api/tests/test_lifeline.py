"""A tethered child ends with its parent."""

import signal
import subprocess
import sys

PARENT = """
import os, signal, subprocess, sys
from pathlib import Path
from penstock.supervision.lifeline import TetheredChild

def start_and_die(*arguments, start=subprocess.Popen, **options):
    start(*arguments, **options)
    os.kill(os.getpid(), signal.SIGKILL)

subprocess.Popen = start_and_die
TetheredChild([sys.executable, "-c", "import time; time.sleep(20); print('orphan')"], Path("/"), [])
"""


def test_even_if_the_parent_is_killed_the_moment_that_it_has_started():
    result = subprocess.run([sys.executable, "-c", PARENT], capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (-signal.SIGKILL, b"")
