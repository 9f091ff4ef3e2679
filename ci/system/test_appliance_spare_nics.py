"""NICs that nothing uses show their link, and are silent."""

import socket

import pytest
from appliance_lab import ApplianceLab

from lab.traffic import reach
from lab.wait import wait_for

WAN = {"name": "wan", "zone": "outside", "device": "linux:eth2", "addresses": ["192.0.2.1/24"]}
PORT = 5000


@pytest.fixture
def lab(appliance_lab: ApplianceLab):
    """With a named management port, so that no NIC asks for a lease but that one."""
    seed = appliance_lab.places.boot_partition / "penstock.yaml"
    seed.write_text(f"management_port: '{appliance_lab.macs['eth1']}'\n")
    appliance_lab.serve_dhcp()
    return appliance_lab


def packets(lab, direction):
    return lab.box.show("-stats link show eth0")[0]["stats64"][direction]["packets"]


def wait_for_links(api, **wanted):
    def links():
        return {card["name"]: card["has_link"] for card in api.get("appliance")["spare_cards"]}

    wait_for(lambda: links() == wanted, f"the links to be {wanted}")


def test_a_spare_nic_shows_its_cable_and_neither_sends_nor_answers(lab):
    sent_by_the_lab = packets(lab, "tx")
    lab.start()
    api, stranger, outsider = lab.reach(), lab.machines["eth0"], lab.machines["eth2"]
    wait_for_links(api, eth0=True, eth2=True)
    stranger.ip("link set eth0 down")
    wait_for_links(api, eth0=False, eth2=True)
    stranger.ip("link set eth0 up")
    wait_for_links(api, eth0=True, eth2=True)

    # It still makes a port, whose address Linux would then answer for on any interface.
    api.call("POST", "ports", WAN)
    outsider.add_addresses("eth0", "192.0.2.2/24")
    reach(outsider, "192.0.2.1")
    stranger.add_addresses("eth0", "192.0.2.3/24")
    with lab.box.udp("0.0.0.0", PORT) as service, stranger.udp("192.0.2.3", PORT) as sender:
        assert stranger.run("ping", "-c1", "-W1", "192.0.2.1", check=False).returncode
        stranger.ip(f"neigh replace 192.0.2.1 lladdr {lab.macs['eth0']} dev eth0")
        sender.sendto(b"by the spare NIC", ("192.0.2.1", PORT))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sender.sendto(b"to all", ("255.255.255.255", PORT))
        assert stranger.run("ping", "-c1", "-W1", "192.0.2.1", check=False).returncode
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.recv(100)
    assert packets(lab, "rx") > 0
    assert packets(lab, "tx") == sent_by_the_lab
