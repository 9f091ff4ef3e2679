"""`make run-image`, by someone who has only the screen to go by."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from api_checks import PASSWORD

from guest.emulator import SLOW_PATIENCE
from guest.site import wait_calmly
from lab.bench import Bench
from lab.namespace import run
from lab.process import Process

pytestmark = pytest.mark.timeout(1800)

PROJECT = Path(__file__).parents[2]
SCREEN = re.compile(
    r"\x1b\[1;1HWeb UI +(?P<url>\S+) .*\n"
    r"Ports +inside (?P<lan>\S+), (?P<address>\S+); outside (?P<wan>\S+), DHCP\n"
    r"WireGuard +import (?P<file>.+)\n"
    r"IPsec +to (?P<remote>\S+), for (?P<subnet>\S+), key (?P<psk>\S+)\n"
    r"Try +sudo (?P<ping>.+ ping) (?P<one>\S+) +# or (?P<other>\S+)\n"
    r"[^\x1b]*Open +(?P=url)\n[^\x1b]*One-time secret +(?P<secret>\S+)\n"
)


@pytest.fixture
def make(pytestconfig):
    with Bench() as bench:
        image = pytestconfig.getoption("image").absolute()
        settings = [f"IMAGE={image}", "PORT=0", f"FOLDER={bench.folder / 'kept'}"]
        command = ["make", "-C", str(PROJECT), "run-image", *settings]
        process = Process(command, bench.folder / "screen", {})
        yield process
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def test_both_tunnels_come_up_from_what_the_screen_says(make):
    def look():
        make.require_running()
        return SCREEN.search(make.output())

    screen = wait_calmly(look, "the secret, below the URL")
    options = {"verify": False, "trust_env": False, "timeout": SLOW_PATIENCE}
    with httpx.Client(base_url=f"{screen['url']}api/v1", **options) as browser:

        def post(path, **body):
            reply = browser.post(path, json=body)
            assert reply.is_success, reply.text
            return reply

        post("setup", secret=screen["secret"], name="admin", password=PASSWORD)
        session = post("login", name="admin", password=PASSWORD).json()
        browser.headers["X-CSRF-Token"] = session["csrf_token"]
        lan, wan = f"pci:{screen['lan']}", f"pci:{screen['wan']}"
        post("ports", name="lan", zone="inside", device=lan, addresses=[screen["address"]])
        post("ports", name="wan", zone="outside", device=wan, dhcp=True)
        post("import/wg-quick", name="wg0", text=Path(screen["file"]).read_text())
        subnets = {"local_subnets": ["10.1.0.0/24"], "remote_subnets": [screen["subnet"]]}
        post("ipsec", name="cloud", remote=screen["remote"], psk=screen["psk"], **subnets)
        for host in (screen["one"], screen["other"]):
            ping = [*screen["ping"].split(), "-c1", "-W2", host]
            wait_calmly(lambda ping=ping: not run(*ping, check=False).returncode, host)
        post("appliance/power-off")
    assert make.wait(SLOW_PATIENCE) == 0
