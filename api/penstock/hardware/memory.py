"""How many hugepages a document needs, and on which nodes."""

from typing import Literal

from penstock.config.model import MAX_PORT_MTU, Document, Port
from penstock.config.values import Device
from penstock.hardware.kernel import Kernel
from penstock.hardware.nics import dpdk_nics, ports_by_device
from penstock.hardware.placement import Placement
from penstock.host.cpu import Cpu

PageSize = Literal["2MiB", "1GiB"]
PAGE_MEGABYTES: dict[PageSize, int] = {"2MiB": 2, "1GiB": 1024}

# Upper bounds on what buffers_per_node() counts, in dataplane/control/commands/start.c.
_SHARED_BUFFERS = 8192
_BUFFERS_PER_THREAD = 1280
_BUFFERS_PER_INSTANCE = 10_240
_BUFFERS_PER_QUEUE = 256
_BUFFERS_PER_NIC_QUEUE = 3072  # on its rings

_SMALLEST_FRAME_ROOM = 2048
_FRAME_ROOM_OVER_MTU = 320
_BUFFER_OVERHEAD = 576  # its headers, its padding, and its places in the pool's ring
_MEGABYTES_FOR_THE_REST = 24  # the large buffers, and DPDK's own
_MEGABYTES_PER_NIC = 8
_MEGABYTES_PER_NIC_QUEUE = 0.5
# The bonding driver makes a pool of LACPDUs as a link comes up, and aborts if it cannot.
_MEGABYTES_PER_MEMBER_QUEUE = 1


def page_size(document: Document) -> PageSize | None:
    if document.dataplane.hugepages != "auto":
        return document.dataplane.hugepages
    return "2MiB" if any(port.device.kind in ("pci", "bond") for port in document.ports) else None


def plan_pages(
    kernel: Kernel, document: Document, placement: Placement, cpu: Cpu
) -> dict[int, int]:
    """By node. The dataplane has a pool on that of its lowest core, and on that of each NIC."""
    if not (size := page_size(document)):
        return {}
    nic_nodes = {nic.pci.node for nic in dpdk_nics(kernel, document)}
    nodes = {cpu.node(placement.cores[0]), *(node for node in nic_nodes if node is not None)}
    pages = -(-_megabytes_per_node(kernel, document, placement) // PAGE_MEGABYTES[size])
    return dict.fromkeys(sorted(nodes), pages)


def _megabytes_per_node(kernel: Kernel, document: Document, placement: Placement) -> int:
    instances = len({thread.lane for thread in placement.threads})
    devices, nics = ports_by_device(document), dpdk_nics(kernel, document)
    queued = len(devices) * _BUFFERS_PER_QUEUE + len(nics) * _BUFFERS_PER_NIC_QUEUE
    buffers = (
        _SHARED_BUFFERS
        + len(placement.threads) * _BUFFERS_PER_THREAD
        + instances * (_BUFFERS_PER_INSTANCE + queued)
    )
    mtu = max((_mtu(kernel, device, ports) for device, ports in devices.items()), default=0)
    buffer_bytes = max(mtu + _FRAME_ROOM_OVER_MTU, _SMALLEST_FRAME_ROOM) + _BUFFER_OVERHEAD
    for_nics = len(nics) * (_MEGABYTES_PER_NIC + instances * _MEGABYTES_PER_NIC_QUEUE)
    for_nics += sum(bool(nic.bond) for nic in nics) * instances * _MEGABYTES_PER_MEMBER_QUEUE
    # No buffer lies across two pages, which wastes under a hundredth.
    return int(buffers * buffer_bytes * 1.01 / 2**20 + for_nics) + _MEGABYTES_FOR_THE_REST


def _mtu(kernel: Kernel, device: Device, ports: list[Port]) -> int:
    """The largest of its ports'. 0 stands for one that fits the smallest buffer."""
    unnamed = 0
    if device.kind == "linux":
        own = kernel.number(f"sys/class/net/{device.name}/mtu")
        unnamed = min(own or MAX_PORT_MTU, MAX_PORT_MTU)
    return max(port.mtu or unnamed for port in ports)
