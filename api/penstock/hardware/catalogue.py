"""What is known of NICs by their PCI ids, which are written as `lspci -n` does."""

import re

from penstock.hardware.kernel import Kernel

XL710 = frozenset({"8086:1580", "8086:1581", "8086:1583", "8086:1584", "8086:1585"})
I40E = XL710 | {"8086:1572", "8086:158a", "8086:158b"}
FORTY_GIGABIT = frozenset({"8086:1580", "8086:1583", "8086:1584"})
LINE_GBPS = {
    **dict.fromkeys(("8086:1572", "8086:1581", "8086:1585", "8086:10fb", "8086:1528"), 10),
    **dict.fromkeys(("8086:158a", "8086:158b"), 25),
    **dict.fromkeys(FORTY_GIGABIT, 40),
}
MELLANOX = "15b3"

# The NVM version that each release of DPDK was tested with, by the release's ABI number.
_I40E_FIRMWARE = {"23": ("22.11", "9.01"), "25": ("24.11", "9.52"), "26": ("25.11", "9.55")}

_MODELS = {
    "8086:1572": "Intel X710, 10G SFP+",
    "8086:1580": "Intel XL710, 40G backplane",
    "8086:1581": "Intel X710, 10G backplane",
    "8086:1583": "Intel XL710, 40G QSFP+",
    "8086:1584": "Intel XL710, 40G QSFP+",
    "8086:1585": "Intel X710, 10G QSFP+",
    "8086:158a": "Intel XXV710, 25G backplane",
    "8086:158b": "Intel XXV710, 25G SFP28",
    "8086:154c": "Intel 700 series virtual function",
    "8086:10fb": "Intel 82599, 10G SFP+",
    "8086:1528": "Intel X540, 10GBASE-T",
    "8086:1521": "Intel I350, 1G",
    "8086:10d3": "Intel 82574L, 1G",
    "1af4:1000": "Virtio network device",
    "1af4:1041": "Virtio network device",
}


def model_name(kernel: Kernel, ids: str) -> str:
    return _MODELS.get(ids) or _look_up(kernel, ids) or f"PCI device {ids}"


def _look_up(kernel: Kernel, ids: str) -> str | None:
    """In the list that `lspci` uses, if the machine has it."""
    vendor, _, device = ids.partition(":")
    listing = kernel.read("usr/share/misc/pci.ids") or kernel.read("usr/share/hwdata/pci.ids")
    found = re.search(
        rf"^{vendor}  (.*)\n(?:[\t#].*\n)*?\t{device}  (.*)", listing, flags=re.MULTILINE
    )
    return " ".join(found.groups()) if found else None


def matching_i40e_firmware(kernel: Kernel) -> tuple[str, str] | None:
    """The installed release of DPDK and its firmware, if that release is a known one."""
    for folder in ("usr/local/lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu", "usr/lib"):
        for abi, match in reversed(_I40E_FIRMWARE.items()):
            if kernel.exists(f"{folder}/librte_eal.so.{abi}"):
                return match
    return None
