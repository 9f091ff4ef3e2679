"""`make run-image` with a blank disk. images/boot/test_by_hand.py runs it with an image."""

import gzip
import re
import socket
import subprocess
from pathlib import Path

from lab.namespace import run
from lab.wait import PATIENCE, wait_for

MAKE = ["make", "--silent", "-C", str(Path(__file__).parents[2]), "run-image"]


def test_it_lays_out_the_network_and_keeps_its_keys_for_the_next_run(tmp_path):
    (image := tmp_path / "blank.img.gz").write_bytes(gzip.compress(b""))
    command, screen = [*MAKE, f"IMAGE={image}", "PORT=0", f"FOLDER={tmp_path}"], tmp_path / "screen"

    def run_until_the_power_is_cut():
        with (
            screen.open("w") as output,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as make,
        ):
            try:
                banner = r"127\.0\.0\.1:(\d+)/(?s:.*) key (\w+)\n.* netns exec (\S+) ping"
                found = wait_for(lambda: re.search(banner, screen.read_text()), "the banner")
                port, psk, namespace = found.groups()
                socket.create_connection(("127.0.0.1", port)).close()
                for far_end in ("198.51.100.1", "203.0.113.1"):
                    run("ip", "netns", "exec", namespace, "ping", "-c1", far_end)
            finally:
                make.communicate(b"\x01x", 2 * PATIENCE)
        assert make.returncode == 0
        assert namespace.split("-")[1] not in run("ip", "netns", "list").stdout
        return psk, (tmp_path / "wg0.conf").read_text()

    assert run_until_the_power_is_cut() == run_until_the_power_is_cut()


def test_a_file_that_is_no_image_is_refused(tmp_path):
    (image := tmp_path / "penstock.img").write_text("not compressed")
    result = run(*MAKE, f"IMAGE={image}", f"FOLDER={tmp_path}", check=False)
    assert result.returncode != 0 and "is not a whole penstock.img.gz" in result.stderr
    assert not list(tmp_path.glob("*.disk")) + list(tmp_path.glob("*.new"))
