"""Every way in which this package reads or changes the kernel. Tests replace it with a model."""

import errno
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from penstock.errors import PenstockError
from penstock.hardware import ethtool
from penstock.hardware.interfaces import InterfaceState, find_in_namespaces
from penstock.host.commands import ip_json, run_tool
from penstock.supervision.process import find_penstockd

_NAMESPACES = "run/netns"


@cache
def _driver_folder_of(penstockd: str) -> Path:
    return Path(run_tool(penstockd, "--driver-folder").strip())


class Kernel:
    """Paths are relative to `root`, as in `sys/bus/pci`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def exists(self, path: str) -> bool:
        return (self.root / path).exists()

    def read(self, path: str) -> str:
        """Empty if the file is absent or has no value now, as a link's speed while it is down."""
        try:
            return (self.root / path).read_text(errors="replace").strip()
        except OSError:
            return ""

    def number(self, path: str) -> int | None:
        """None also for a negative one, which is how the kernel says that it does not know."""
        try:
            value = int(self.read(path), 0)
        except ValueError:
            return None
        return value if value >= 0 else None

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.root / folder))
        except OSError:
            return []

    def link(self, path: str) -> str | None:
        """The last part of a symbolic link's target."""
        try:
            return (self.root / path).readlink().name
        except OSError:
            return None

    def write(self, path: str, value: object) -> None:
        try:
            with open(os.open(self.root / path, os.O_WRONLY | os.O_TRUNC), "wb", 0) as file:
                file.write(f"{value}\n".encode())
        except OSError as error:
            is_denied = error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
            advice = "run Penstock as root, outside a container" if is_denied else "see `dmesg`"
            raise PenstockError(f"Cannot write /{path} ({error.strerror}): {advice}.") from None

    def load_module(self, name: str) -> None:
        """The caller looks for the result."""
        if modprobe := shutil.which("modprobe") or shutil.which("modprobe", path="/usr/sbin:/sbin"):
            subprocess.run(
                [modprobe, name], capture_output=True, start_new_session=True, check=False
            )

    def is_group_open(self, group: str) -> bool:
        """Whether a process is driving a device of this IOMMU group through VFIO."""
        for name in (group, f"noiommu-{group}"):
            try:
                os.close(os.open(self.root / "dev/vfio" / name, os.O_RDWR))
            except OSError as error:
                if error.errno == errno.EBUSY:
                    return True
        return False

    def firmware(self, interface: str) -> str | None:
        return ethtool.driver_info(interface).firmware

    def interface_elsewhere(self, address: str) -> InterfaceState | None:
        """That of the NIC at this PCI address, if it is in a network namespace with a name."""
        namespaces = (self.root / _NAMESPACES / name for name in self.names(_NAMESPACES))
        return find_in_namespaces(namespaces, address)

    def dpdk_driver_folder(self) -> Path:
        """Where the DPDK that penstockd was built with loads its drivers from."""
        return _driver_folder_of(find_penstockd())

    def interfaces(self) -> list[dict[str, Any]]:
        return ip_json("address", "show")

    def routes(self, interface: str) -> list[dict[str, Any]]:
        """In any table, and of both families."""
        return ip_json("route", "show", "table", "all", "dev", interface)

    def affinity(self, task: int) -> frozenset[int]:
        return frozenset(os.sched_getaffinity(task))

    def set_affinity(self, task: int, cores: frozenset[int]) -> None:
        os.sched_setaffinity(task, cores)
