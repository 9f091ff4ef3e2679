"""`site` is one guest for all tests. Each begins by applying the document that it needs."""

import os
import shutil
import signal
import warnings

import pytest

from guest.emulator import INITRAMFS, KERNEL, QEMU
from guest.site import LOG, Site
from lab import build
from lab.bench import Bench
from lab.gateway import REFUSED_CALL


def pytest_configure():
    # So that a terminated run still ends its guest.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


class EmulatorCrash(BaseException):
    """Passes through whatever was waiting for the guest."""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """QEMU 7.2 can crash on a busy host while a NIC changes its driver. The test is run again."""
    site = item.funcargs["site"]

    def notice_crash(*_):
        if site.guest.has_crashed:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            raise EmulatorCrash

    signal.signal(signal.SIGCHLD, notice_crash)
    try:
        result = yield
        assert REFUSED_CALL not in site.guest.read(LOG)
        return result
    except (EmulatorCrash, Exception, pytest.fail.Exception):  # the last is a timeout
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if not site.guest.has_crashed:
            item.add_report_section("call", "guest", site.describe())
            raise
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    warnings.warn("QEMU crashed; the test is run again in a new guest.", stacklevel=1)
    site.guest.cut_power()
    site.boot()
    site.start()
    item.runtest()
    return []


@pytest.fixture(scope="session")
def site():
    programs = [QEMU, "ip", "wg", "nft", "ping", "pgrep", "mkfs.ext4", "modprobe", build.PENSTOCK]
    lacking = [str(program) for program in programs if not shutil.which(program)]
    lacking += [str(path) for path in (KERNEL, INITRAMFS) if not path.exists()]
    if os.geteuid() != 0:
        lacking.append("root")
    if lacking:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The guest tests need {', '.join(lacking)}; ci/guest.sh sees to that.")
    with Bench() as bench:
        site = Site(bench)
        site.boot()
        site.start()
        yield site
