"""Which NICs the installed DPDK can drive, by its drivers' own word.

Each driver's library holds its table of PCI ids as text, for tools such as `dpdk-pmdinfo.py`.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from penstock.hardware.kernel import Kernel
from penstock.hardware.pci import PciDevice

_DESCRIPTION = re.compile(rb"PMD_INFO_STRING= (\{[^\0]*\})\0")
_ANY = 0xFFFF

Ids = tuple[int, ...]  # of the vendor, the device, the subsystem's vendor and the subsystem


def has_driver(kernel: Kernel, device: PciDevice) -> bool:
    folder = kernel.dpdk_driver_folder()
    if not folder.is_dir():
        return False
    own = device.all_ids
    return any(
        all(wanted in (_ANY, number) for wanted, number in zip(entry, own, strict=True))
        for entry in _driven(folder, folder.stat().st_mtime_ns)
    )


@lru_cache(maxsize=1)
def _driven(folder: Path, _changed_at: int) -> frozenset[Ids]:
    """Only network drivers count: a vDPA driver, say, lists a NIC's ids and gives no port."""
    libraries = {path.resolve() for path in folder.glob("librte_net_*.so*") if path.is_file()}
    return frozenset(ids for library in libraries for ids in _listed(library))


def _listed(library: Path) -> Iterator[Ids]:
    for description in _DESCRIPTION.findall(library.read_bytes()):
        yield from map(tuple, json.loads(description).get("pci_ids", []))
