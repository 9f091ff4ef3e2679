"""A switch of Linux's own bonding, bridging and 802.1Q, cabled to the guest's two member NICs.

    Penstock ==MEMBERS==  ==SWITCH_PORTS== `switch` --VLAN 20-- host20, on the LAN
                                                    --VLAN 30-- host30, with Linux's WireGuard
                                                    --VLAN 40-- host40, on a second LAN

Each name on the right is a namespace in the guest. The host on VLAN N is 10.N.0.2.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from guest.emulator import MEMBERS, SWITCH_PORTS, Guest
from guest.site import Json, wait_calmly
from lab.keys import KeyPair, text

LAN_VLAN, WAN_VLAN, SPARE_VLAN = VLANS = (20, 30, 40)
REMOTE, REMOTE_V6 = "10.3.0.1", "fd00:3::1"  # behind the tunnel
LINUX_LACP = "bond miimon 100 mode 802.3ad lacp_rate fast xmit_hash_policy layer3+4"
_PINGS = "/run/pings"


def enslave(interfaces: Iterable[str], master: str, ip: str = "ip") -> str:
    steps = ("down", f"master {master}", "up")
    return "\n".join(f"{ip} link set {name} {step}" for name in interfaces for step in steps)


def vlan_port(device: str, vlan: int) -> Json:
    return {
        "name": f"v{vlan}",
        "zone": "outside" if vlan == WAN_VLAN else "inside",
        "device": device,
        "vlan": vlan,
        "addresses": [f"10.{vlan}.0.1/24", f"fd00:{vlan}::1/64"],
    }


class Switch:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._gateway_keys, self._host_keys = KeyPair(), KeyPair()
        self.ports = [guest.interface(nic) for nic in SWITCH_PORTS]

    def make(self, kind: str) -> None:
        """`kind` is what joins its ports, as `ip link add` takes it."""
        self._guest.run(f"""
            modprobe -a 8021q bridge
            modprobe bonding max_bonds=0
            ip netns add switch
            for name in {" ".join(self.ports)}; do ip link set $name netns switch; done
            ip -n switch link add trunk up type {kind}
            {enslave(self.ports, "trunk", "ip -n switch")}
            for vlan in {" ".join(map(str, VLANS))}; do
                ip netns add host$vlan
                ip -n switch link add link trunk name v$vlan netns host$vlan type vlan id $vlan
                ip -n host$vlan -batch - <<< "
                    link set v$vlan up
                    address add 10.$vlan.0.2/24 dev v$vlan
                    address add fd00:$vlan::2/64 dev v$vlan nodad
                    route add default via 10.$vlan.0.1
                    route add ::/0 via fd00:$vlan::1"
            done
            ip -n host{WAN_VLAN} -batch - <<< '
                link add tunnel up type wireguard
                address add {REMOTE}/16 dev tunnel
                address add {REMOTE_V6}/64 dev tunnel nodad
                route add 10.{LAN_VLAN}.0.0/24 dev tunnel
                route add 10.{SPARE_VLAN}.0.0/24 dev tunnel
                route add fd00:{LAN_VLAN}::/64 dev tunnel'
            ip netns exec host{WAN_VLAN} wg set tunnel listen-port 51820 \\
                private-key <(echo {text(self._host_keys.private)}) \\
                peer {text(self._gateway_keys.public)} allowed-ips 0.0.0.0/0,::/0
        """)

    def remove(self) -> None:
        for member in range(len(MEMBERS)):
            self.set_cable(member, is_up=True)
        self._guest.run(f"""
            for name in {" ".join(self.ports)}; do ip -n switch link set $name netns 1; done
            for name in switch {" ".join(f"host{vlan}" for vlan in VLANS)}; do
                ip netns del $name
            done
        """)

    def run(self, command: str) -> str:
        return self._guest.run(f"ip netns exec switch {command}")

    def set_cable(self, member: int, *, is_up: bool) -> None:
        for end in (MEMBERS[member], SWITCH_PORTS[member]):
            self._guest.set_link(end, is_up=is_up)

    def document(self, device: str, **dataplane: object) -> Json:
        """A gateway whose LAN and tunnel are both on this device."""
        peer = {
            "name": "linux",
            "public_key": text(self._host_keys.public),
            "endpoint": f"10.{WAN_VLAN}.0.2:51820",
            "allowed_ips": ["10.3.0.0/16", "fd00:3::/64"],
        }
        tunnel = {"name": "wg0", "private_key": text(self._gateway_keys.private), "peers": [peer]}
        return {
            "version": 1,
            "dataplane": dataplane,
            "ports": [vlan_port(device, vlan) for vlan in (LAN_VLAN, WAN_VLAN)],
            "wireguard": [tunnel],
        }

    def ping(self, address: str = REMOTE, size: int = 56, vlan: int = LAN_VLAN) -> None:
        """From that VLAN's host, until one is answered."""
        command = f"ip netns exec host{vlan} ping -c1 -W1 -M do -s {size} {address} || true"
        wait_calmly(lambda: "1 received" in self._guest.run(command), f"a reply from {address}")

    @contextmanager
    def traffic(self) -> Iterator[None]:
        """Pings through the tunnel, ten a second."""
        pid = self._guest.run(f"""
            : >{_PINGS}
            ip netns exec host{LAN_VLAN} ping -n -i0.1 {REMOTE} &>>{_PINGS} &
            echo $!
        """)
        try:
            self.await_traffic()
            yield
        finally:
            self._guest.run(f"kill {pid}")

    def replies(self) -> list[int]:
        """The sequence numbers of the traffic that has come back."""
        return [int(n) for n in re.findall(r"icmp_seq=(\d+) ttl", self._guest.read(_PINGS))]

    def await_traffic(self) -> None:
        """More of it than can have been on its way."""
        enough = len(self.replies()) + 5
        wait_calmly(lambda: len(self.replies()) >= enough, "traffic through the tunnel")
