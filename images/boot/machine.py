"""The server that QEMU plays: UEFI, an IOMMU, two cores, 2 GiB and three NICs."""

import gzip
import shutil
from pathlib import Path

from guest.emulator import Nic

FIRMWARE = Path("/usr/share/OVMF/OVMF_CODE_4M.fd")
DISK_BYTES = 10 * 10**9

_VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform=on"
LAN = Nic("lan", "0000:00:04.0", "52:54:00:00:00:01", "e1000e", "addr=4")
WAN = Nic("wan", "0000:00:05.0", "52:54:00:00:00:02", _VIRTIO, "addr=5")
# The last, so that it is not chosen for being the first.
MANAGEMENT = Nic("mgmt", "0000:00:06.0", "52:54:00:00:00:03", _VIRTIO, "addr=6")
NICS = (LAN, WAN, MANAGEMENT)
# Empty disks, behind VMware's LSI SAS controller and the kind of controller that eMMC has.
OTHER_DISKS = (
    *("-blockdev", f"null-co,node-name=sas,size={64 << 20},read-zeroes=on"),
    *("-device", "mptsas1068,id=lsi,addr=8"),
    *("-device", "scsi-hd,bus=lsi.0,drive=sas,wwn=0x5000000000000001"),  # Linux needs its address
    *("-blockdev", f"null-co,node-name=mmc,size={64 << 20},read-zeroes=on"),
    *("-device", "sdhci-pci,addr=9", "-device", "sd-card,drive=mmc"),
)


def tap_for(nic: Nic) -> str:
    """A cable for `qemu_command`: the TAP device that has the NIC's name."""
    return f"tap,ifname={nic.name},script=no,downscript=no"


def write_disk(disk: Path, image: Path | None = None) -> Path:
    """As an operator would write it, or else blank."""
    with disk.open("wb") as file:
        if image:
            with gzip.open(image) as content:
                shutil.copyfileobj(content, file)
        file.truncate(DISK_BYTES)
    return disk


def _drive(name: str, path: Path) -> list[str]:
    return ["-drive", f"if=none,id={name},format=raw,file={str(path).replace(',', ',,')}"]


def qemu_command(
    disk: Path, cables: dict[Nic, str], stick: Path | None = None, gibibytes: int = 2
) -> list[str]:
    """`cables` are the options of `-netdev`. A reboot ends QEMU, which would crawl after one."""
    options = [
        "qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none",
        "-machine q35,kernel-irqchip=split -accel tcg,thread=multi",
        f"-cpu max,la57=off -smp 2 -m {gibibytes}G",
        "-device intel-iommu,intremap=on,aw-bits=48",
        f"-drive if=pflash,format=raw,readonly=on,file={FIRMWARE}",
        "-device VGA,addr=1 -device virtio-rng-pci,addr=2,disable-legacy=on,iommu_platform=on",
        "-device nvme,addr=3,drive=disk,serial=penstock,bootindex=1",
    ]
    for nic, cable in cables.items():
        options += [
            f"-netdev {cable},id={nic.name}",
            f"-device {nic.model},netdev={nic.name},mac={nic.mac},{nic.place},romfile=",
        ]
    drives = _drive("disk", disk)
    if stick:
        options += ["-device qemu-xhci,addr=7 -device usb-storage,drive=stick,bootindex=0"]
        drives += _drive("stick", stick)
    return " ".join(options).split() + drives
