"""The management port: found, remembered, moved, and kept from the dataplane."""

import io
import json
import os
import time
import zipfile

import pytest
from api_checks import PASSWORD, problem
from appliance_lab import LEASED, MANAGER, VERSION, ApplianceLab, answers
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lab.api import Api
from lab.traffic import reach
from lab.wait import wait_for

STATIC, PUBLIC = "172.16.0.77", "198.51.100.9"
WAN = {"name": "wan", "zone": "outside", "device": "linux:eth2", "addresses": ["192.0.2.1/24"]}


@pytest.fixture
def lab(appliance_lab: ApplianceLab):
    appliance_lab.serve_dhcp(router=MANAGER, dns=MANAGER, ntpsrv=MANAGER)
    return appliance_lab


def test_the_nic_with_a_lease_is_the_management_port_and_no_other_leads_to_the_ui(lab):
    lab.start()
    api = lab.reach()
    state = api.get("appliance")
    assert state["management_port"]["mac"] == lab.macs["eth1"]
    assert [card["name"] for card in state["spare_cards"]] == ["eth0", "eth2"]
    assert lab.inner.show("route show default")[0]["gateway"] == MANAGER
    wait_for(lambda: MANAGER in lab.places.time_servers.read_text(), "the time server")
    assert lab.places.name_servers.read_text() == f"nameserver {MANAGER}\n"

    assert (
        "eth1"
        in problem(api.request("POST", "ports", WAN | {"device": "linux:eth1"}), 422)["detail"]
    )
    api.call("POST", "ports", WAN)
    outsider = lab.machines["eth2"]
    outsider.add_addresses("eth0", "192.0.2.2/24")
    outsider.ip("route add default via 192.0.2.1")
    reach(outsider, "192.0.2.1")
    for address in ("192.0.2.1", LEASED):
        assert not answers(Api(outsider, f"https://{address}", lab.token), "status")
    refusal = problem(api.request("PATCH", "system", {"management_port": lab.macs["eth2"]}), 422)
    assert lab.macs["eth0"] in refusal["detail"]


def test_it_is_remembered_and_a_machine_with_other_nics_still_comes_to_the_ui(lab):
    lab.start()
    lab.reach().call("POST", "ports", WAN)
    lab.cut_power()
    lab.manager.kill_processes()
    lab.machines["eth0"].add_addresses("eth0", "172.17.0.2/24")
    lab.serve_dhcp("eth0", "172.17.0.50")
    lab.start()
    assert lab.reach().get("appliance")["management_port"]["name"] == "eth1"

    lab.cut_power()
    lab.box.ip("link delete eth1", "link delete eth2")
    lab.start()
    api = lab.reach("172.17.0.50", "eth0")
    wait_for(lambda: "eth2" in api.get("status")["fault"], "the missing card to be named")
    api.call("DELETE", "ports/wan")
    assert api.status()["healthy"]


def test_a_new_address_is_rolled_back_unless_it_is_confirmed_there(lab):
    lab.start()
    moved = {"addresses": f"{STATIC}/24", "gateway": MANAGER}
    assert lab.reach().request("PATCH", "system?confirm_within=3", moved).status_code == 202
    wait_for(lambda: not lab.local.get("system")["addresses"], "the rollback")

    # From here on locally: a reply has only a second to leave by an address that is taken away.
    lab.reach()
    assert lab.local.request("PATCH", "system", moved).status_code == 202
    lab.reach(STATIC)
    lab.cut_power()
    lab.start()

    lab.reach()
    lab.local.call("PATCH", "system", moved)
    lab.reach(STATIC).call("POST", "config/confirm")
    lab.restart_agent()
    wait_for(lambda: lab.local.get("appliance")["management_port"], "the port")
    assert lab.reach(STATIC).get("appliance")["management_port"]["addresses"] == [f"{STATIC}/24"]


def test_a_backup_of_another_machine_leaves_the_way_in(lab):
    lab.start()
    api = lab.reach()
    backup = api.call("POST", "backup")
    theirs = {"management_port": "02:00:00:00:00:01", "addresses": [f"{STATIC}/24"]}
    backup["content"]["config"]["system"] |= theirs | {"host_name": "old"}
    before = api.get("system")
    assert api.request("POST", "backup/restore", {"backup": backup}).status_code == 200
    assert api.get("system") == before | {"host_name": "old"}


def test_a_router_that_linux_refuses_holds_nothing_up(lab):
    lab.start()
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    lab.reach()
    lab.local.call("PATCH", "system", {"addresses": f"{STATIC}/24", "gateway": "172.16.0.255"})
    lab.local.call("POST", "config/confirm")
    lab.local.call("PATCH", "system", {"ssh_keys": [key]})
    wait_for(lab.places.ssh_keys.exists, "the key")
    assert lab.reach(STATIC).get("appliance")["management_port"]["addresses"] == [f"{STATIC}/24"]


def test_a_seed_file_gives_the_nic_the_address_and_the_secret(lab):
    seed = lab.places.boot_partition / "penstock.yaml"
    card = lab.macs["eth0"].upper().replace(":", "-")
    seed.write_text(
        f"management_port: {card}\naddresses: 172.17.0.9/24\nsecret: known in advance\n"
    )
    lab.machines["eth0"].add_addresses("eth0", "172.17.0.2/24")
    lab.start()
    api = lab.reach("172.17.0.9", "eth0")
    api.call("POST", "setup", {"secret": "known in advance", "name": "ann", "password": PASSWORD})

    # The file stays, and does not undo what is changed later.
    lab.local.call("PATCH", "system", {"management_port": lab.macs["eth1"], "addresses": []})
    lab.reach().call("POST", "config/confirm")
    assert "eth0" in [card["name"] for card in lab.reach().get("appliance")["spare_cards"]]
    lab.cut_power()
    lab.start()
    again = {"secret": "known in advance", "name": "bob", "password": PASSWORD}
    problem(lab.reach().request("POST", "setup", again), 409)

    lab.cut_power()
    seed.write_text("adresses: 172.17.0.9/24\n")
    lab.start()
    assert "did you mean “addresses”" in lab.reach().get("appliance")["seed_fault"]


def test_ssh_has_keys_only_while_the_document_has(lab):
    lab.start()
    api, keys = lab.reach(), lab.places.ssh_keys
    assert not keys.exists()
    public = Ed25519PrivateKey.generate().public_key()
    key = public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    for given in ([key.decode()], []):
        lab.calls.write_text("")
        reply = api.request("PATCH", "system", {"ssh_keys": given, "host_name": "Branch-7"})
        assert reply.status_code == 200
        wait_for(lambda: "dropbear" in lab.calls.read_text(), "SSH to be restarted")
        assert keys.read_text().splitlines() == given
    agent = lab.processes["agent"].pid
    assert lab.box.run("nsenter", "--uts", "--target", agent, "uname", "-n").stdout == "branch-7\n"


class Typist:
    def __init__(self, console):
        self._console, self._unread = console, ""
        os.set_blocking(console.stdout.fileno(), False)

    def expect(self, text):
        def has_come():
            self._unread += (self._console.stdout.read() or b"").decode()
            return text in self._unread

        wait_for(has_come, f"{text!r} on the console")
        before, _, self._unread = self._unread.partition(text)
        return before

    def answer(self, *dialogue):
        for prompt, line in dialogue:
            self.expect(prompt)
            os.write(self._console.stdin.fileno(), f"{line}\n".encode())


def test_the_console(lab):
    lab.start()
    fingerprint = lab.reach().get("certificate")["details"]["sha256"]
    disk = lab.places.disks / "sdb"
    (disk / "device").mkdir(parents=True)
    (disk / "size").write_text(str(10**8))
    menu, back = "then Enter: ", ("Press Enter", "")
    with lab.console() as console:
        typist = Typist(console)
        screen = typist.expect("Power off")
        secret = (lab.places.state / "setup-secret").read_text().strip()
        for text in (VERSION, f"https://{LEASED}/", fingerprint[:47], fingerprint[48:], secret):
            assert text in screen
        assert "Health           There are no ports yet" in screen

        typist.answer((menu, 2), ("Name", ""), ("password", PASSWORD), ("Repeat", PASSWORD), back)
        lab.reach().call("POST", "login", {"name": "admin", "password": PASSWORD})
        assert secret not in typist.expect("Power off")

        for word in ("", "yes", "erase sda", "erase sdb"):
            assert "install" not in lab.calls.read_text()
            typist.answer((menu, 3), ("Which disk", 1), ("go ahead", word), back)
        assert "install sdb" in lab.calls.read_text()

        (seed := lab.places.boot_partition / "Penstock.yaml").write_text("")
        for word in ("no", "reset"):
            assert lab.record.reset == "0" and seed.exists()
            typist.answer((menu, 4), ("go ahead", word), back)
        assert lab.record.reset == "1" and not seed.exists()

        typist.answer((menu, 1), ("Which NIC", 1), ("Its address", STATIC))
        typist.answer(("The router", ""), ("Name servers", ""))
        typist.expect("needs its prefix length")
        typist.answer(back, (menu, 1), ("Which NIC", 1), ("Its address", f"{STATIC}/24"))
        typist.answer(("The router", MANAGER), ("Name servers", MANAGER), back)
        assert lab.reach(STATIC).get("status")["pending"] is None


def serve_as_the_isp(lab, card, address=PUBLIC):
    lab.machines[card].add_addresses("eth0", f"{address.rpartition('.')[0]}.1/24")
    return lab.serve_dhcp(card, address)


def public_leases(lab):
    return {card["public_lease"] for card in lab.local.get("appliance")["spare_cards"]} - {None}


def test_a_nic_that_faces_the_isp_is_chosen_only_when_asked(appliance_lab):
    lab = appliance_lab
    serve_as_the_isp(lab, "eth0")
    serve_as_the_isp(lab, "eth2", "100.64.0.9")
    lab.start()
    wait_for(lambda: public_leases(lab) == {f"{PUBLIC}/24", "100.64.0.9/24"}, "both leases")
    assert lab.local.get("appliance")["management_port"] is None
    with lab.console() as console:
        typist = Typist(console)
        assert f"offered the public address {PUBLIC}/24" in typist.expect("Power off")
        lab.serve_dhcp()
        assert lab.reach().get("appliance")["management_port"]["name"] == "eth1"
        typist.answer(("then Enter: ", 1), ("Which NIC", 2), ("Its address", ""))
        lab.reach(PUBLIC, "eth0")


def test_given_addresses_do_not_go_to_the_isps_nic_for_having_the_first_link(lab):
    (lab.places.boot_partition / "penstock.yaml").write_text(f"addresses: {STATIC}/24\n")
    serve_as_the_isp(lab, "eth0")
    lab.manager.kill_processes()
    lab.start()
    assert lab.reach(STATIC).get("appliance")["management_port"]["name"] == "eth1"


def test_a_chosen_port_whose_cable_now_leads_to_the_isp_takes_no_address(lab):
    lab.start()
    lab.reach()
    lab.cut_power()
    lab.manager.kill_processes()
    serve_as_the_isp(lab, "eth1")
    lab.start()

    def port():
        return lab.local.get("appliance")["management_port"] or {}

    wait_for(lambda: port().get("public_lease") == f"{PUBLIC}/24", "the lease to be refused")
    assert lab.inner.show("address show dev eth1")[0]["addr_info"] == []
    lab.local.call("PATCH", "system", {"management_port": lab.macs["eth1"]})
    lab.reach(PUBLIC)
    wait_for(lambda: lab.inner.show("-6 address show dev eth1"), "IPv6 to be back")


def test_a_public_port_that_the_first_release_chose_stays_the_way_in(appliance_lab):
    lab = appliance_lab
    (folder := lab.places.state / "management").mkdir(parents=True)
    lab.places.state.chmod(0o700)
    (folder / "elected").write_text(lab.macs["eth0"] + "\n")
    serve_as_the_isp(lab, "eth0")
    lab.start()
    lab.reach(PUBLIC, "eth0")


def test_a_virtual_function_beneath_a_nic_does_not_take_its_place(lab):
    mac = "02:00:00:00:00:07"
    lab.box.ip(f"link add synthetic address {mac} type bridge")
    lab.box.ip(f"link add name beneath address {mac} master synthetic type veth")
    lab.start()
    spare = lab.reach().get("appliance")["spare_cards"]
    assert [card["name"] for card in spare if card["mac"] == mac] == ["synthetic"]


def stand_in_for_journalctl(lab):
    """It gives the returned file when asked for JSON, and else its own arguments."""
    journal, tool = lab.root / "journal.json", lab.root / "bin/journalctl"
    tool.write_text(f'#!/bin/sh\ncase "$*" in *=json*) cat {journal};; *) echo "$*";; esac\n')
    tool.chmod(0o755)
    journal.touch()
    return journal


def test_the_console_says_why_a_start_fails(lab):
    journal, agent = stand_in_for_journalctl(lab), "penstock-agent.service"

    def fail(message):
        result = {"MESSAGE_ID": "d9b373ed55a64feb8242e02dbe79a49c", "UNIT_RESULT": "exit-code"}
        entries = [
            {"_SYSTEMD_UNIT": agent, "_PID": "7", "MESSAGE": message},
            {"UNIT": agent, "_PID": "1", "MESSAGE": "Main process exited"},
            {"UNIT": agent, "__MONOTONIC_TIMESTAMP": str(time.monotonic_ns() // 1000), **result},
        ]
        with journal.open("a") as file:
            file.write("".join(f"{json.dumps(entry)}\n" for entry in entries))

    with lab.console() as console:
        typist = Typist(console)
        typist.expect("Starting.")
        fail("Error: the disk is full")
        typist.expect("The agent has failed (exit-code):\n  Error: the disk is full\n5 shows")
        fail(list(b"not \x1b[2J printable"))
        typist.expect("(exit-code):\n  not \\x1b[2J printable\n")
        typist.answer(("then Enter: ", 5))
        typist.expect("--output=short-iso")
        typist.answer(("Press Enter", ""))
        lab.start()
        typist.expect("Dataplane")
        lab.processes["agent"].stop()
        assert "has failed" not in typist.expect("Starting.")


def test_the_support_bundle_has_the_journal_and_the_kernels_log(lab):
    stand_in_for_journalctl(lab)
    lab.start()
    reply = lab.local.request("POST", "diagnostics/support-bundle")
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        assert b"--output=short-iso" in archive.read("journal.txt")
        assert b"--dmesg" in archive.read("kernel.txt")
