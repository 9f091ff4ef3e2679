"""A dataplane without an agent: a tagged, one-armed port comes, changes and goes."""

import os
import socket

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from lab.bench import cable
from lab.wait import wait_for
from lab.wire import Wire
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.configure import DATAPLANE_USER
from penstock.host import tuntap
from penstock.state import StateDirectory

pytestmark = pytest.mark.only_in("single")

DEVICE = "linux:eth-arm"
OWN, FIREWALL, REMOTE = "10.7.0.5", "10.7.0.1", "10.9.0.1"
OWN_MAC, FIREWALL_MAC = "02:00:00:00:07:05", "02:00:00:00:07:01"
INSIDE, OUTSIDE = 1001, 1002


class OneArm:
    def __init__(self, site):
        self.box, self.switch = site.box, site.bench.host("switch")
        cable(self.switch, "eth0", self.box, "eth-arm")
        self.box.ip(f"link set dev eth-arm address {OWN_MAC} up")
        self.wire = Wire(self.switch, "eth0")
        folder = site.gateway.state_dir
        control = StateDirectory(folder).control_socket
        control.parent.mkdir(parents=True, exist_ok=True)
        self.process = self.box.spawn(site.gateway.dataplane, "--control", control)
        client = DataplaneClient(folder)
        self.request = client.request
        wait_for(client.is_listening, "the dataplane")
        stages = ["rx", "classify", "crypto", "tx"]
        self.request(
            "start",
            crypto="auto",
            idle="adaptive",
            inside_table=INSIDE,
            outside_table=OUTSIDE,
            timestamp_floor_ms=0,
            user={"uid": DATAPLANE_USER, "gid": DATAPLANE_USER},
            threads=[{"core": min(os.sched_getaffinity(0)), "lane": 0, "stages": stages}],
            devices=[{"name": DEVICE, "mac": OWN_MAC, "mtu": 1500}],
        )

    def add(self, op, name, **fields):
        with self.box.entered(), tuntap.create(name, is_tunnel=op != "port.set") as descriptor:
            self.request(op, descriptors=[descriptor.fileno()], name=name, **fields)

    def port(self):
        (port,) = self.request("status")["ports"]
        return port

    def has_carrier(self):
        return "LOWER_UP" in self.box.show("link show dev arm")[0]["flags"]

    def send(self, vlan, packet):
        self.wire.send_frame(
            bytes(Ether(src=FIREWALL_MAC, dst=OWN_MAC) / Dot1Q(vlan=vlan) / packet)
        )

    def drops(self, reason, act):
        before = self.request("status")["drops"][reason]
        act()
        wait_for(lambda: self.request("status")["drops"][reason] > before, reason)

    def resolves(self, vlan, host):
        """A packet that is routed to the host has Linux ask for it."""
        self.send(vlan, IP(src=FIREWALL, dst=host) / UDP())
        self.wire.expect(lambda frame: ARP in frame and frame[ARP].pdst == host)


def test_a_port_from_first_to_last(new_site):
    arm = OneArm(new_site)
    box, settings = arm.box, {"device": DEVICE, "zone": "both", "mtu": 1500}
    arm.add("port.set", "arm", vlan=30, **settings)
    subnets = {"local_subnets": ["10.7.0.0/24"], "remote_subnets": ["10.9.0.0/16"]}
    arm.add("ipsec.set", "cloud", mtu=1400, clamp_mss=True, **subnets)
    box.ip(f"link set dev arm address {OWN_MAC} up", f"address add {OWN}/24 dev arm")
    box.ip(f"neigh add {FIREWALL} lladdr {FIREWALL_MAC} dev arm nud permanent")
    box.ip(f"route add default via {FIREWALL} dev arm")
    for table in (INSIDE, OUTSIDE):
        box.ip(f"route add 10.7.0.0/24 dev arm table {table}")
        box.ip(f"route add default via {FIREWALL} dev arm table {table}")
    arm.request("commit", revision=1)
    wait_for(arm.has_carrier, "a carrier")
    arm.resolves(30, "10.7.0.30")

    # Neither the LAN's packets for the tunnel nor Linux's take the default route.
    secret = IP(src=FIREWALL, dst=REMOTE) / UDP() / b"from the LAN"
    arm.drops("ipsec_down", lambda: arm.send(30, secret))
    arm.drops("ipsec_down", lambda: box.udp(OWN).sendto(b"from Linux", (REMOTE, 9)))
    hopper = box.open_socket(socket.AF_PACKET, socket.SOCK_RAW)
    hop = bytes(Ether(src=OWN_MAC, dst=FIREWALL_MAC) / Dot1Q(vlan=31) / IP() / b"hopping")
    arm.drops("second_vlan_tag", lambda: hopper.sendto(hop, ("arm", 0)))
    box.udp(OWN, 500).sendto(b"this is IKE", (REMOTE, 500))
    arm.wire.expect(b"this is IKE")
    assert not arm.wire.saw(b"from Linux") and not arm.wire.saw(b"hopping")
    assert not any(
        IP in frame and frame[IP].dst == REMOTE and frame[UDP].sport != 500
        for frame in arm.wire.parsed()
    )

    for refused in ({"vlan": 30}, {"vlan": 4095}, {"mtu": 1501}, {"device": "linux:other"}):
        with pytest.raises(DataplaneError):
            arm.add("port.set", "second", **settings | refused)

    received = arm.port()["rx_packets"]
    arm.request("port.set", name="arm", vlan=31, **settings)
    arm.request("commit", revision=2)
    assert arm.port()["vlan"] == 31 and arm.port()["rx_packets"] == received > 0
    arm.drops("unknown_vlan", lambda: arm.send(30, secret))
    arm.resolves(31, "10.7.0.31")

    # Without a carrier, Linux takes and keeps addresses and routes of both families.
    arm.switch.ip("link set dev eth0 down")
    wait_for(lambda: not arm.has_carrier(), "the carrier to go")
    box.add_addresses("arm", "fd00:7::5/64")
    box.wait_for_addresses("fd00:7::5")
    box.ip(f"route add fd00:8::/64 via fd00:7::1 dev arm table {INSIDE}")
    assert len(box.show(f"route show table {INSIDE}")) == 2
    arm.switch.ip("link set dev eth0 up")
    wait_for(arm.has_carrier, "the carrier to return")
    wait_for(lambda: arm.switch.show("link show dev eth0")[0]["operstate"] == "UP", "the switch")
    arm.wire = Wire(arm.switch, "eth0")  # the old one would report the outage
    arm.drops("ipsec_down", lambda: arm.send(31, secret))

    arm.request("port.remove", name="arm")
    arm.add("port.set", "arm", **settings)  # the name is free at once
    assert arm.port()["vlan"] is None
    assert arm.process.stop() == 0
    assert "refused system call" not in arm.process.output()
