"""The guest: two sockets of two cores, each a NUMA node, under software emulation.

Each NIC's cable is a TAP device of the same name in a namespace that has no way out.
"""

import json
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

from lab.build import BUILD
from lab.namespace import Namespace, run
from lab.wait import PATIENCE, wait_for

QEMU = "qemu-system-x86_64"
KERNEL = BUILD / "guest/vmlinuz"
INITRAMFS = BUILD / "guest/initramfs.cpio"
# Emulation is some tens of times slower than the machine.
SLOW_PATIENCE = 15 * PATIENCE
BOOT_PATIENCE = 4 * PATIENCE


class BootHangError(ChildProcessError):
    """The guest never reached its shell, so nothing of Penstock's has run in it."""


@dataclass(frozen=True)
class Nic:
    name: str
    address: str
    mac: str
    model: str
    place: str
    queues: int = 1


_VIRTIO = "virtio-net-pci,disable-legacy=on"
# Only for a NIC that is bound. While one is released, QEMU 10 can lose another's ring for good.
_BEHIND_IOMMU = f"{_VIRTIO},iommu_platform=on"
_SPEED = ",speed=10000,duplex=full"  # LACP runs on no other kind of link
# Functions of one device, which makes them one IOMMU group.
MANAGEMENT = Nic("mgmt", "0000:00:08.0", "52:54:00:00:00:01", _VIRTIO, "addr=8.0,multifunction=on")
BESIDE_MANAGEMENT = Nic("beside", "0000:00:08.1", "52:54:00:00:00:02", _VIRTIO, "addr=8.1")
# One queue and no interrupts, on node 0; and RSS and interrupts, on node 1.
LAN = Nic("lan", "0000:41:00.0", "52:54:00:00:00:03", "e1000e", "bus=slot0")
WAN = Nic(
    "wan", "0000:81:00.0", "52:54:00:00:00:04", f"{_BEHIND_IOMMU},mq=on,rss=on", "bus=slot1", 2
)
# For the far end, which is the guest's own kernel.
FAR = Nic("far", "0000:00:09.0", "52:54:00:00:00:05", _VIRTIO, "addr=9.0")
VMWARE = Nic("vmware", "0000:00:0a.0", "52:54:00:00:00:06", "vmxnet3", "addr=a.0")
# DPDK has no driver for it.
REALTEK = Nic("realtek", "0000:00:0b.0", "52:54:00:00:00:07", "rtl8139", "addr=b.0")
NICS = (MANAGEMENT, BESIDE_MANAGEMENT, LAN, WAN, FAR, VMWARE, REALTEK)
# Each member is cabled to its switch port inside QEMU. Virtio must be told its VLANs.
MEMBERS = (
    Nic("member0", "0000:00:0c.0", "52:54:00:00:00:08", _BEHIND_IOMMU + _SPEED, "addr=c.0"),
    Nic("member1", "0000:00:0d.0", "52:54:00:00:00:09", _BEHIND_IOMMU + _SPEED, "addr=d.0"),
)
SWITCH_PORTS = (
    Nic("switch0", "0000:00:0e.0", "52:54:00:00:00:0a", _VIRTIO + _SPEED, "addr=e.0"),
    Nic("switch1", "0000:00:0f.0", "52:54:00:00:00:0b", _VIRTIO + _SPEED, "addr=f.0"),
)


def lay_cables(namespace: Namespace) -> None:
    for nic in NICS:
        queues = " multi_queue" if nic.queues > 1 else ""
        namespace.ip(f"tuntap add dev {nic.name} mode tap{queues}", f"link set {nic.name} up")


def make_disk(path: Path) -> Path:
    run("mkfs.ext4", "-q", path, "64M")
    return path


def _device(nic: Nic) -> str:
    bus = "" if nic.place.startswith("bus=") else "bus=pcie.0,"
    return f"-device {nic.model},netdev={nic.name},mac={nic.mac},{bus}{nic.place},romfile="


def _hardware() -> list[str]:
    options = [
        "-machine q35,kernel-irqchip=split",
        "-accel tcg,thread=multi",
        "-cpu max,la57=off",
        "-smp 4,sockets=2,cores=2",
        "-m 4G",
        "-device intel-iommu,intremap=on,aw-bits=48",
    ]
    for node, (gigabytes, first_bus) in enumerate([(1, 0x40), (3, 0x80)]):
        options += [
            f"-object memory-backend-ram,id=memory{node},size={gigabytes}G",
            f"-numa node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=memory{node}",
            f"-device pxb-pcie,id=root{node},bus=pcie.0,bus_nr={first_bus},numa_node={node}",
            f"-device pcie-root-port,id=slot{node},bus=root{node},chassis={node + 1}",
        ]
    for nic in NICS:
        options += [
            f"-netdev tap,id={nic.name},ifname={nic.name},script=no,downscript=no"
            + (f",queues={nic.queues}" if nic.queues > 1 else ""),
            _device(nic),
        ]
    for hub, cable in enumerate(zip(MEMBERS, SWITCH_PORTS, strict=True)):
        for nic in cable:
            options += [
                f"-netdev hubport,id={nic.name},hubid={hub}",
                _device(nic),
            ]
    return " ".join(options).split()


class Guest:
    """Boots when it is made, and ends with the namespace at the latest."""

    def __init__(self, namespace: Namespace, disk: Path, kernel_options: str) -> None:
        channel = disk.with_name("shell.sock")
        channel.unlink(missing_ok=True)
        self._monitor = disk.with_name("monitor.sock")
        shell = Path(__file__).with_name("shell.sh")
        self._process = namespace.spawn(
            *(QEMU, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *_hardware(),
            *("-serial", "stdio", "-kernel", KERNEL, "-initrd", INITRAMFS),
            "-append",
            # A starved emulator must not look like broken hardware, or like an unstable clock.
            "console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable mitigations=off"
            f' cryptomgr.notests intel_iommu=on PENSTOCK_SHELL="{shell}" {kernel_options}',
            *("-fsdev", "local,id=host,path=/,security_model=none,readonly=on,multidevs=remap"),
            *("-device", "virtio-9p-pci,bus=pcie.0,fsdev=host,mount_tag=host"),
            *("-drive", f"if=none,id=disk,format=raw,file={disk}"),
            *("-device", "virtio-blk-pci,bus=pcie.0,drive=disk"),
            *("-qmp", f"unix:{self._monitor},server=on,wait=off"),
            *("-chardev", f"socket,id=shell,path={channel},server=on,wait=on"),
            *("-device", "virtio-serial-pci,bus=pcie.0", "-device", "virtserialport,chardev=shell"),
        )
        self._shell = socket.socket(socket.AF_UNIX)

        def connect() -> bool:
            self._process.require_running()
            return self._shell.connect_ex(str(channel)) == 0

        wait_for(connect, "QEMU to start")
        self._shell.settimeout(BOOT_PATIENCE)
        try:
            self._answer()
        except TimeoutError:
            self.cut_power()
            raise BootHangError(f"The guest hung while it booted:\n{self.console()}") from None
        self._shell.settimeout(SLOW_PATIENCE)

    def _answer(self) -> tuple[str, int]:
        received = b""
        while received.count(b"\0") < 2:
            if not (more := self._shell.recv(65536)):
                raise ChildProcessError(f"The guest has ended:\n{self.console()}")
            received += more
        output, status, _ = received.split(b"\0")
        return output.decode(errors="replace"), int(status)

    def run(self, script: str) -> str:
        """In bash, as root, up to the first command that fails."""
        self._shell.sendall(script.encode() + b"\0")
        output, status = self._answer()
        if status:
            raise ChildProcessError(f"In the guest, status {status} from:\n{script}\n{output}")
        return output

    def read(self, path: str) -> str:
        return self.run(f'echo "$(<{path})"')

    def interface(self, nic: Nic) -> str:
        folder = f"/sys/bus/pci/devices/{nic.address}/"
        return self.run(f"find {folder} -path '*/net/*' -prune -printf %f")

    def driver(self, nic: Nic) -> str:
        return self.run(f"readlink /sys/bus/pci/devices/{nic.address}/driver").split("/")[-1]

    def set_link(self, nic: Nic, *, is_up: bool) -> None:
        """Plugs its cable in, or pulls it."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(SLOW_PATIENCE)
            monitor.connect(str(self._monitor))
            with monitor.makefile("rw") as stream:
                for command, arguments in (
                    ("qmp_capabilities", {}),
                    ("set_link", {"name": nic.name, "up": is_up}),
                ):
                    print(json.dumps({"execute": command, "arguments": arguments}), file=stream)
                    stream.flush()
                    replies = map(json.loads, stream)
                    reply = next(r for r in replies if "return" in r or "error" in r)
                    if "error" in reply:
                        raise ChildProcessError(f"QEMU refuses {command}: {reply}")

    def console(self) -> str:
        return self._process.output()

    @property
    def has_crashed(self) -> bool:
        """QEMU itself, and not what runs in it."""
        return not self._process.running and self._process.wait() == -signal.SIGSEGV

    def cut_power(self) -> None:
        self._shell.close()
        self._process.stop(signal.SIGKILL)
