"""A gateway's interfaces go together, which is quick, and take no other's with them."""

import signal
import socket
import struct
from collections import Counter
from contextlib import suppress

import pytest

from benchmark.topology import idle_tunnels
from lab.crowd import crash_dataplane
from lab.namespace import SO_RCVBUFFORCE

pytestmark = pytest.mark.only_in("single")

KEPT, REMOVED, USERS_GROUP = 200, 16, "7"
RTMGRP_LINK, RTM_DELLINK, IFLA_GROUP = 1, 17, struct.pack("HH", 8, 27)


def most_deleted_together(box, action):
    """The size of the largest group, other than the default one, that went meanwhile."""
    groups = Counter()
    with box.open_socket(socket.AF_NETLINK, socket.SOCK_RAW) as news:
        news.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        news.bind((0, RTMGRP_LINK))
        action()
        news.setblocking(False)
        with suppress(BlockingIOError):
            while message := news.recv(1 << 16):
                if struct.unpack_from("4xH", message) == (RTM_DELLINK,):
                    groups[message[32:].partition(IFLA_GROUP)[2][:4]] += 1
    del groups[bytes(4)]
    return max(groups.values(), default=0)


def test_they_go_together_on_a_change_and_a_crash(new_site):
    gateway, box = new_site.gateway, new_site.box
    gateway.tunnels += idle_tunnels(KEPT + REMOVED)
    new_site.start()
    box.run("ip", "tuntap", "add", "mode", "tun", "name", "theirs")
    for name in ("theirs", "idle0", f"idle{KEPT}"):
        box.run("ip", "link", "set", name, "group", USERS_GROUP)

    def links():
        return {link["ifname"]: link["group"] for link in box.show("link show")}

    def adopt():
        dataplane = gateway.expected_pid
        gateway.process.stop(signal.SIGKILL)
        gateway.start_stored()
        assert gateway.expected_pid == dataplane

    adopt()
    document = gateway.api.get("config")
    del document["wireguard"][-REMOVED:]
    assert (
        most_deleted_together(box, lambda: gateway.api.call("PUT", "config", document)) == REMOVED
    )
    assert links()["idle0"] == USERS_GROUP and f"idle{KEPT}" not in links()

    # Linux has begun on them one by one before the agent knows.
    assert most_deleted_together(box, lambda: crash_dataplane(gateway)) > 1
    adopt()
    gateway.stop()  # the dataplane closes them side by side
    assert not box.pids()
    assert links()["theirs"] == USERS_GROUP and "idle0" not in links()
