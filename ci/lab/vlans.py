"""A switch's trunk port, with a machine on each VLAN. Not every kernel has 802.1Q.

The gateway's device ====== trunk --- tags and untags --- a TAP interface in each machine
"""

import io
import selectors
import socket
import struct
import threading
from contextlib import suppress

from lab.bench import Bench, cable
from lab.namespace import SO_RCVBUFFORCE, Namespace
from penstock.host import tuntap

_ETH_P_ALL, _SOL_PACKET, _PACKET_AUXDATA, _PACKET_IGNORE_OUTGOING = 3, 263, 8, 23
_AUXDATA = struct.Struct("=I12xH2x")  # the status, and the tag that Linux has taken off
_HAS_TAG, _MACS, _LONGEST_FRAME = 0x10, 12, 65535


def tagged(frame: bytes, vlan: int | None) -> bytes:
    return frame[:_MACS] + struct.pack("!HH", 0x8100, vlan) + frame[_MACS:] if vlan else frame


def idle_vlans(device: str, count: int) -> list[dict[str, object]]:
    """Ports from VLAN 100 on, each with a subnet in both families and nobody in it."""
    return [
        {"name": f"vlan{n}", "zone": "inside", "device": device, "vlan": n}
        | {"addresses": [f"172.{16 + n // 256}.{n % 256}.1/24", f"fd00:77:{n}::1/64"]}
        for n in range(100, 100 + count)
    ]


def plug(switch: Namespace, box: Namespace, device: str, mtu: int = 1500) -> None:
    """Frames must be as on a wire, since the relay keeps no note of unfinished work."""
    cable(switch, "trunk", box, device, mtu)
    box.run("ethtool", "--offload", device, "tx", "off")


class Trunk:
    """It relays from a thread of this process, until the bench is cleared."""

    def __init__(self, bench: Bench, switch: Namespace, device: str) -> None:
        """`device` is the switch's end of the cable."""
        self.switch, self.device = switch, device
        self._bench = bench
        self._taps: dict[int | None, io.FileIO] = {}
        self._socket = switch.open_socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        self._selector = bench.enter_context(selectors.DefaultSelector())
        self._selector.register(self._socket, selectors.EVENT_READ)
        self.replug()
        over = threading.Event()
        thread = threading.Thread(target=self._relay, args=(over,), daemon=True)
        thread.start()
        bench.callback(thread.join)
        bench.callback(over.set)

    @classmethod
    def to(cls, bench: Bench, box: Namespace, device: str, mtu: int = 1500) -> "Trunk":
        """A new switch, with a cable to a new device of that machine."""
        switch = bench.host("trunk")
        switch.sysctl({"ipv6/conf/default/disable_ipv6": 1})
        plug(switch, box, device, mtu)
        return cls(bench, switch, "trunk")

    def replug(self) -> None:
        """After the cable has been made again."""
        with self.switch.entered():
            self._socket.bind((self.device, _ETH_P_ALL))

    def attach(self, machine: Namespace, device: str, vlan: int | None) -> None:
        """Gives the machine a new device on that VLAN, or on the untagged one."""
        with machine.entered():
            tap = self._bench.enter_context(tuntap.create(device, is_tunnel=False))
        machine.ip(f"link set dev {device} up")
        self._taps[vlan] = tap
        self._selector.register(tap, selectors.EVENT_READ)

    def renumber(self, vlans: dict[int | None, int | None]) -> None:
        """Moves machines to other VLANs, all at once."""
        self._taps = {vlans.get(vlan, vlan): tap for vlan, tap in self._taps.items()}

    def _relay(self, over: threading.Event) -> None:
        while not over.is_set():
            for key, _ in self._selector.select(0.05):
                with suppress(OSError, ValueError):  # a link is down, or a machine has gone
                    if key.fileobj is self._socket:
                        self._from_trunk()
                    else:
                        self._to_trunk(key.fileobj)

    def _from_trunk(self) -> None:
        frame, notes, _, _ = self._socket.recvmsg(_LONGEST_FRAME, socket.CMSG_SPACE(_AUXDATA.size))
        status, tag = _AUXDATA.unpack(notes[0][2])
        if tap := self._taps.get(tag & 0xFFF if status & _HAS_TAG else None):
            tap.write(frame)

    def _to_trunk(self, source: object) -> None:
        for vlan, tap in list(self._taps.items()):
            if tap is source:
                self._socket.send(tagged(tap.read(_LONGEST_FRAME), vlan))
