"""How many hugepages a document needs, and on which nodes."""

from typing import Literal

from penstock.config.model import MAX_PORT_MTU, Document, Port
from penstock.hardware.kernel import Kernel
from penstock.hardware.placement import Placement
from penstock.hardware.ports import pci_ports
from penstock.host.cpu import Cpu

PageSize = Literal["2MiB", "1GiB"]
PAGE_MEGABYTES: dict[PageSize, int] = {"2MiB": 2, "1GiB": 1024}

# Upper bounds on what buffers_per_node() counts, in dataplane/control/commands/start.c.
_SHARED_BUFFERS = 8192
_BUFFERS_PER_THREAD = 1280
_BUFFERS_PER_LANE = 10_240
_BUFFERS_PER_QUEUE = 256
_BUFFERS_PER_CARD_QUEUE = 3328

_SMALLEST_FRAME_ROOM = 2048
_FRAME_ROOM_OVER_MTU = 320
_BUFFER_OVERHEAD = 576  # its headers, its padding, and its places in the pool's ring
_MEGABYTES_FOR_THE_REST = 24  # the large buffers, and DPDK's own
_MEGABYTES_PER_CARD = 8
_MEGABYTES_PER_CARD_QUEUE = 0.5


def page_size(document: Document) -> PageSize | None:
    if document.dataplane.hugepages != "auto":
        return document.dataplane.hugepages
    return "2MiB" if any(port.device.kind == "pci" for port in document.ports) else None


def plan_pages(
    kernel: Kernel, document: Document, placement: Placement, cpu: Cpu
) -> dict[int, int]:
    """By node. The dataplane has a pool on that of its lowest core, and on that of each card."""
    if not (size := page_size(document)):
        return {}
    card_nodes = {device.node for device in pci_ports(kernel, document).values()}
    nodes = {cpu.node(placement.cores[0]), *(node for node in card_nodes if node is not None)}
    pages = -(-_megabytes_per_node(kernel, document, placement) // PAGE_MEGABYTES[size])
    return dict.fromkeys(sorted(nodes), pages)


def _megabytes_per_node(kernel: Kernel, document: Document, placement: Placement) -> int:
    lanes = len({thread.lane for thread in placement.threads})
    cards = sum(port.device.kind == "pci" for port in document.ports)
    queued = cards * _BUFFERS_PER_CARD_QUEUE + (len(document.ports) - cards) * _BUFFERS_PER_QUEUE
    buffers = (
        _SHARED_BUFFERS
        + len(placement.threads) * _BUFFERS_PER_THREAD
        + lanes * (_BUFFERS_PER_LANE + queued)
    )
    mtu = max((_mtu(kernel, port) for port in document.ports), default=0)
    buffer_bytes = max(mtu + _FRAME_ROOM_OVER_MTU, _SMALLEST_FRAME_ROOM) + _BUFFER_OVERHEAD
    for_cards = cards * (_MEGABYTES_PER_CARD + lanes * _MEGABYTES_PER_CARD_QUEUE)
    # No buffer lies across two pages, which wastes under a hundredth.
    return int(buffers * buffer_bytes * 1.01 / 2**20 + for_cards) + _MEGABYTES_FOR_THE_REST


def _mtu(kernel: Kernel, port: Port) -> int:
    """0 stands for one that fits the smallest buffer."""
    if port.mtu or port.device.kind != "linux":
        return port.mtu or 0
    return min(kernel.number(f"sys/class/net/{port.device.name}/mtu") or MAX_PORT_MTU, MAX_PORT_MTU)
