"""What an interface's driver tells. Unlike sysfs, it answers for this thread's namespace."""

import array
import fcntl
import os
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_SIOCETHTOOL = 0x8946
_ETHTOOL_GSET = 1
_ETHTOOL_GDRVINFO = 3
# Each begins with the command.
_SETTINGS = struct.Struct("I 8x H 14x H 14x")  # the low and the high half of the speed
_DRIVER_INFO = struct.Struct("I 32x 32x 32s 32s 64x")  # the firmware's version, the bus address
_UNKNOWN_SPEED = 0xFFFFFFFF


@dataclass(frozen=True)
class DriverInfo:
    firmware: str | None
    bus_address: str | None


def driver_info(interface: str) -> DriverInfo:
    """As `ethtool -i` shows it."""
    texts = _ask(interface, _ETHTOOL_GDRVINFO, _DRIVER_INFO)
    return DriverInfo(*(t.partition(b"\0")[0].decode(errors="replace") or None for t in texts))


def speed_mbps(interface: str) -> int | None:
    low, high = _ask(interface, _ETHTOOL_GSET, _SETTINGS)
    speed: int = high << 16 | low
    return None if speed in (0, _UNKNOWN_SPEED) else speed


def _ask(interface: str, command: int, layout: struct.Struct) -> tuple[Any, ...]:
    """The fields stay zero if the driver does not answer."""
    answer = array.array("B", struct.pack("I", command).ljust(layout.size, b"\0"))
    request = struct.pack("16sP16x", os.fsencode(interface), answer.buffer_info()[0])
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SIOCETHTOOL, request)
    return layout.unpack(answer)[1:]
