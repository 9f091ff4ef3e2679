"""From the first boot to the reset."""

import io
import json
import re
import ssl
import threading
import time
import zipfile
from contextlib import suppress
from hashlib import sha256
from itertools import count
from urllib.parse import quote

import httpx
import pytest
from api_checks import PASSWORD, problem
from browsing import heading, keep_picture, log_in, new_page
from grafana_checks import FORGED, identity_in, live_socket
from playwright.sync_api import expect

from boot.machine import LAN, MANAGEMENT, WAN, write_disk
from boot.server import Server
from boot.site import LEASED
from guest.emulator import SLOW_PATIENCE
from guest.site import wait_calmly
from lab import addresses
from lab.api import peers_path
from lab.bundles import Signer, flipped
from lab.keys import KeyPair, text
from lab.namespace import run
from lab.wait import PATIENCE, wait_for

pytestmark = pytest.mark.timeout(1800)

MENU = "Type a number, then Enter: "
KEYRING = "/etc/rauc/keyring.pem"
SECTOR = 512
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S*"


def is_listening(machine, address, port):
    command = ("bash", "-c", f"timeout 5 bash -c '</dev/tcp/{address}/{port}'")
    return machine.run(*command, check=False).returncode == 0


def test_the_first_boot_shows_the_way_in(site, first_screen):
    assert f"https://{LEASED}/" in first_screen[0] and MANAGEMENT.mac in first_screen[0]
    with site.cables.entered():
        certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((LEASED, 443)))
    fingerprint = sha256(certificate).digest().hex(":").upper()
    assert fingerprint[:48] in first_screen[0] and fingerprint[48:] in first_screen[0]
    guess = {"secret": "not the one", "name": "admin", "password": PASSWORD}
    assert site.api.request("POST", "setup", guess).is_client_error
    assert [
        p for p in (22, 443, 3000, 9090, 9100, 9480) if is_listening(site.cables, LEASED, p)
    ] == [443]


def test_no_unit_failed_and_the_disk_is_laid_out(gateway):
    assert gateway.api.get("appliance")["failed_units"] == []
    assert gateway.ssh("journalctl --boot --quiet --grep='restart counter' || true") == ""
    assert gateway.ssh("awk '$2 == \"/\" { print $3 }' /proc/mounts") == "squashfs"
    assert int(gateway.ssh("df -m /data | awk 'END { print $2 }'")) > 7000
    assert gateway.ssh("cat /sys/class/watchdog/watchdog0/state") == "active"


def test_the_image_has_the_drivers_and_tools_that_the_manual_names(gateway):
    assert {"sda", "mmcblk0"} <= set(gateway.ssh("ls /sys/block").split())
    # QEMU emulates none of these devices.
    built_in = gateway.ssh("cat /lib/modules/*/modules.builtin")
    for driver in ("hv_storvsc", "pci-hyperv", "xen-blkfront", "mptspi", "aacraid", "sdhci-acpi"):
        assert f"/{driver}.ko" in built_in
    gateway.ssh("modinfo hv_netvsc mana xen-netfront ena gve")
    in_dataplane = gateway.ssh("for pid in $(pidof penstockd); do cat /proc/$pid/maps; done")
    for driver in ("igc", "vmxnet3", "bnxt", "ena"):
        assert f"/librte_net_{driver}.so" in in_dataplane
    assert "driver: tun" in gateway.ssh("nsenter -t 1 -n ethtool -i lan")


def test_cards_are_bound_and_traffic_reaches_stock_wireguard(gateway):
    hardware = gateway.api.get("hardware")
    drivers = {nic["address"]: nic["driver"] for nic in hardware["nics"]}
    assert hardware["has_iommu"]
    assert (drivers[LAN.address], drivers[WAN.address]) == ("vfio-pci", "vfio-pci")
    assert int(gateway.ssh("cat /proc/sys/vm/nr_hugepages")) > 0
    gateway.cables.run("ping", "-c20", "-i0.1", "-w30", "-s1392", "-Mdo", gateway.peer.host[4])
    assert gateway.peer.document()["public_key"] in gateway.ssh("wg show wg0 transfer")


def test_traffic_reaches_stock_strongswan(gateway):
    gateway.cables.run("ping", "-c20", "-i0.1", "-w30", "-s1392", "-Mdo", gateway.ipsec.host[4])
    assert gateway.api.get("status")["ipsec"][0]["rx_packets"] >= 20
    status = gateway.ssh("cat /proc/$(pidof charon)/status")
    assert "CapEff:\t0000000000000000" in status and "Uid:\t0" not in status


def test_a_capture_is_filtered(gateway):
    far = gateway.peer.host[4]
    pings = gateway.cables.spawn("ping", "-i0.2", "-w300", far)
    try:
        for wanted, seconds, packets in ((f"icmp and host {far}", 60, 4), ("udp port 9", 2, 0)):
            body = {
                "interfaces": ["lan", "wg0"],
                "filter": wanted,
                "seconds": seconds,
                "packets": 4,
            }
            reply = gateway.api.request("POST", "diagnostics/capture/export", body)
            assert reply.headers["Penstock-Packets"] == str(packets), reply.text
    finally:
        pings.stop()


def test_the_management_port_is_apart(gateway):
    document = gateway.api.get("config")
    document["ports"][0]["device"] = f"pci:{MANAGEMENT.address}"
    assert "management port" in gateway.api.request("PUT", "config", document).text
    gateway.far.run("ping", "-c1", "-w30", addresses.GATEWAY_WAN[4])
    for machine, address in (
        (gateway.far, addresses.GATEWAY_WAN[4]),
        (gateway.cables, addresses.GATEWAY_LAN[4]),
    ):
        assert not any(is_listening(machine, address, port) for port in (22, 443))


def samples(gateway, query):
    url = f"http://127.0.0.1:9090/api/v1/query?query={quote(query)}"
    reply = gateway.ssh(f"ip netns exec management wget -qO- '{url}' || true")
    return [float(row["value"][1]) for row in json.loads(reply)["data"]["result"]] if reply else []


def test_prometheus_holds_samples(gateway):
    wait_calmly(lambda: samples(gateway, "up") == [1, 1], "both targets")
    wait_calmly(
        lambda: sum(samples(gateway, "penstock_peer_transmit_bytes_total")) > 0, "the traffic"
    )
    assert samples(gateway, "node_memory_HugePages_Total")[0] > 0
    (available,) = samples(gateway, "node_memory_MemAvailable_bytes")
    gateway.figures.append(f"{available / 2**20:4.0f} MiB of memory available, with the tunnel up")


def test_no_error_is_logged(gateway):
    log = gateway.ssh("journalctl --boot --output=cat _TRANSPORT=stdout")
    assert "Mode single" in log
    assert [line for line in log.splitlines() if "error" in line.lower()] == []


def test_the_support_bundle_has_the_journal_and_the_kernels_log(gateway, first_screen):
    reply = gateway.api.request("POST", "diagnostics/support-bundle")
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        journal, kernel = (archive.read(f"{name}.txt").decode() for name in ("journal", "kernel"))
    assert re.search(rf"{TIME} penstock-agent\[\d+\]: Running at", journal)
    assert re.search(rf"{TIME} kernel: Linux version", kernel) and "penstock-agent[" not in kernel
    document = gateway.document()
    secrets = [document["ipsec"][0]["psk"], document["wireguard"][0]["private_key"]]
    secrets += [first_screen["secret"], gateway.api.token, PASSWORD]
    assert [secret for secret in secrets if secret in journal] == []


def test_the_console_says_why_the_agent_does_not_start(gateway):
    """As on a Python that was built with old kernel headers."""
    folder = "/run/systemd/system/penstock-agent.service.d"
    gateway.ssh(f"mkdir {folder} && cat >{folder}/sitecustomize.py", "import os\ndel os.pidfd_open")
    gateway.ssh(f"cat >{folder}/old.conf", f"[Service]\nEnvironment=PYTHONPATH={folder}\n")
    restart = "systemctl daemon-reload && systemctl restart penstock-agent"
    gateway.ssh(restart)
    gateway.server.expect(r"The agent has failed \(exit-code\):\n(  .*\n)*.*attribute 'pidfd_open'")
    gateway.server.answer(MENU, "5")
    gateway.server.expect(rf"{TIME} penstock-agent\[\d+\]: ")
    gateway.server.answer("Press Enter", "")
    gateway.ssh(f"rm -r {folder} && {restart}")
    gateway.server.expect("Dataplane +running")
    gateway.wait_for_tunnel()


def test_the_web_ui(gateway, browser):
    with new_page(browser, base_url=gateway.api.url) as page:
        log_in(page, gateway)
        for name in ("Pipeline", "Tunnels", "Hardware"):
            page.get_by_role("navigation").get_by_role("link", name=name).click()
            expect(heading(page, name)).to_be_visible()
            expect(page.get_by_label("Loading")).to_have_count(0)
            keep_picture(page, f"image {name}")
        expect(page.get_by_text("vfio-pci")).to_have_count(2)


def test_grafana_is_behind_the_login(gateway):
    if not gateway.api.get("status")["appliance"]["has_grafana"]:
        pytest.skip("this image was built without Grafana")
    wait_calmly(lambda: bool(gateway.ask("/grafana/api/user")), "Grafana")
    problem(gateway.api_at(LEASED).request("GET", "/grafana/api/user", headers=FORGED), 401)
    reply = gateway.api.call("GET", "/grafana/api/user", headers=FORGED)
    if "headers" not in reply:  # it is not the stand-in
        assert reply["login"] == "token:admin:tests"
        assert len(gateway.api.get("/grafana/api/search", type="dash-db")) == 3
        return
    identity = [("x-webauth-role", "Admin"), ("x-webauth-user", "token:admin:tests")]
    assert identity_in(reply) == identity
    assert (reply["datasources"], len(reply["dashboards"])) == (["http://127.0.0.1:9090"], 3)
    bearer = {"Authorization": f"Bearer {gateway.api.token}"}
    with live_socket(gateway.api, bearer | FORGED) as (live, asked):
        live.send("hello")
        assert (identity_in(asked), live.recv(PATIENCE)) == (identity, "hello")


def test_a_reboot_brings_the_kernels_arguments(gateway):
    gateway.api.call("PATCH", "dataplane", {"isolate": True, "hugepages": "1GiB"})
    assert len(gateway.api.get("appliance")["reboot_pending"]) == 2
    gateway.wait_for_tunnel()  # on small pages, meanwhile
    wait_calmly(lambda: samples(gateway, "up") == [1, 1], "a sample")
    then = gateway.ssh("date +%s")
    gateway.reboot(gibibytes=4)  # the firmware leaves no whole one of two
    assert gateway.wait_until_back("a reboot")["reboot_pending"] == []
    assert gateway.ssh("cat /sys/devices/system/cpu/nohz_full") == "1"
    pages = "cd /sys/kernel/mm/hugepages/hugepages-1048576kB && cat nr_hugepages free_hugepages"
    assert gateway.ssh(pages).split() == ["1", "0"]
    wait_calmly(lambda: samples(gateway, f"up @ {then}") == [1, 1], "the old samples")
    gateway.api.call("PATCH", "dataplane", {"isolate": False, "hugepages": "auto"})
    gateway.wait_for_tunnel()


def test_a_power_cut_loses_no_acknowledged_change(gateway):
    acknowledged = []

    def add_peers():
        with suppress(httpx.TransportError):
            for number in count():
                peer = {"name": f"added {number}", "public_key": text(KeyPair().public)}
                peer["allowed_ips"] = [f"10.3.{number}.0/24"]
                gateway.api.call("POST", peers_path("wg0"), peer)
                acknowledged.append(peer["name"])

    threading.Thread(target=add_peers, daemon=True).start()
    wait_for(lambda: len(acknowledged) >= 5, "some changes", 10 * PATIENCE)
    gateway.server.cut_power()
    before = set(acknowledged)
    gateway.power_on()
    gateway.wait_until_back("a power cut in a change")
    assert before <= {peer["name"] for peer in gateway.api.get(peers_path("wg0"))["items"]}


@pytest.fixture(scope="module")
def signer(site):
    return Signer(site.bench.folder, "tests")


def slot_on(disk, name):
    """Its `start` and `size`, in sectors."""
    table = json.loads(run("sfdisk", "--json", disk).stdout)["partitiontable"]
    return table["partitions"][{"A": 1, "B": 2}[name]]


@pytest.fixture(scope="module")
def root(site):
    """The image's root file system."""
    disk, root = write_disk(site.disk.with_name("new"), site.image), site.disk.with_name("root")
    slot = slot_on(disk, "A")
    run("dd", f"if={disk}", f"of={root}", f"skip={slot['start']}", f"count={slot['size']}")
    return root


def trust(gateway, signer):
    """Until the next boot. Through systemd, since no other unit sees what SSH's mounts."""
    gateway.ssh("cat >/run/keyring.pem", signer.certificate.read_text())
    gateway.ssh(f"systemd-run --wait mount --bind /run/keyring.pem {KEYRING}")


def upload(gateway, content):
    return gateway.api.request("PUT", "appliance/update", content=content)


def test_a_foreign_or_tampered_update_changes_nothing(gateway, signer, root):
    bundle = signer.bundle(root, "2.0").read_bytes()
    disk = "cat /efi/EFI/BOOT/boot.env; head -c 1048576 /run/penstock/disk/B | sha256sum"
    before = gateway.ssh(disk)
    assert "not an update bundle signed with this image's key" in upload(gateway, bundle).text
    trust(gateway, signer)
    assert "damaged or altered" in upload(gateway, flipped(bundle, len(bundle) // 2)).text
    assert gateway.ssh(f"systemd-run --wait umount {KEYRING} && {disk}") == before


def test_the_builds_own_bundle_is_accepted(gateway):
    if not (bundle := gateway.image.with_name("penstock.raucb")).exists():
        pytest.skip("there is no penstock.raucb beside the image")
    state = upload(gateway, bundle.read_bytes()).json()
    assert state.get("other_is_next") and state["other_version"] == state["version"], state
    gateway.api.call("DELETE", "appliance/switch")


def test_a_power_cut_in_an_update(gateway, signer, root):
    def send(bundle):
        with suppress(httpx.TransportError):
            upload(gateway, bundle)

    def is_being_written():
        """Seen from outside: asking the guest would starve the upload."""
        time.sleep(0.1)
        with gateway.disk.open("rb") as disk:
            disk.seek(start)
            return disk.read(4) == b"hsqs"

    start = SECTOR * slot_on(gateway.disk, "B")["start"]
    trust(gateway, signer)
    gateway.ssh("dd if=/dev/zero of=/run/penstock/disk/B count=1 conv=fsync")
    bundle = signer.bundle(root, "2.0").read_bytes()
    threading.Thread(target=send, args=(bundle,), daemon=True).start()
    wait_for(is_being_written, "the update to reach the disk", 2 * SLOW_PATIENCE)
    gateway.server.cut_power()
    gateway.power_on()
    state = gateway.wait_until_back("a power cut in an update")
    assert (state["slot"], state["other_version"], state["update"]) == ("A", None, None)


def test_a_good_update_stays(gateway, signer, root):
    trust(gateway, signer)
    upload(gateway, signer.bundle(root, "2.0").read_bytes()).raise_for_status()
    document = gateway.api.get("config")
    gateway.reboot()
    state = gateway.wait_until_back("an update")
    gateway.note_time("the end of its trial")
    assert (state["slot"], state["is_on_trial"]) == ("B", False)
    assert gateway.api.get("config") == document


def test_an_unhealthy_update_falls_back_to_a_state_that_can_be_read(gateway, signer, root):
    tree, broken = root.with_name("tree"), root.with_name("broken")
    run("unsquashfs", "-d", tree, root, seconds=600)
    with (tree / "usr/lib/systemd/system/penstock-agent.service").open("a") as unit:
        for name in ("config.db", "config.spare.db"):
            unit.write(f"[Service]\nExecStartPre=/bin/cp /etc/passwd /var/lib/penstock/{name}\n")
    run("mksquashfs", tree, broken, "-Xcompression-level", 1, seconds=600)
    trust(gateway, signer)
    upload(gateway, signer.bundle(broken, "3.0").read_bytes()).raise_for_status()
    before, document = gateway.api.get("appliance"), gateway.api.get("config")
    gateway.reboot()
    assert gateway.server.expect(r"from slot (\w)")[1] != before["slot"]
    gateway.server.wait_until_off()
    gateway.note_time("giving an unhealthy update up")
    gateway.power_on()
    state = gateway.wait_until_back("falling back")
    assert (state["slot"], state["other_has_failed"]) == (before["slot"], True)
    assert gateway.api.get("config") == document


def test_with_a_card_gone_the_api_says_why_nothing_runs(gateway):
    gateway.server.cut_power()
    gateway.server = Server(gateway.cables, gateway.disk, nics=(WAN, MANAGEMENT))
    wait_calmly(lambda: LAN.address in str((gateway.ask("status") or {}).get("fault")), "the fault")
    gateway.server.expect(f"Dataplane +.*{LAN.address}")


def test_the_console_resets_the_machine(gateway, first_screen):
    gateway.server.answer(MENU, "4")
    gateway.server.answer("Type `reset`", "reset")
    gateway.server.wait_until_off()
    gateway.power_on()
    assert gateway.server.expect(r"One-time secret +(\S+)\n")[1] != first_screen["secret"]
    wait_calmly(lambda: is_listening(gateway.cables, LEASED, 443), "the api")
    problem(gateway.api.request("GET", "status"), 401)
    assert not is_listening(gateway.cables, LEASED, 22)


def test_a_seeded_usb_stick_installs_only_when_asked(site):
    def is_blank():
        with site.disk.open("rb") as disk:
            return not any(disk.read(1 << 20))

    if hasattr(site, "server"):
        site.server.cut_power()
    stick, seed = write_disk(site.disk.with_name("stick"), site.image), site.disk.with_name("seed")
    seed.write_text(f"management_port: {MANAGEMENT.mac}\r\naddresses: 172.16.0.60/24\r\n")
    run("mcopy", "-i", f"{stick}@@1M", seed, "::penstock.yaml")
    site.server = server = Server(site.cables, write_disk(site.disk), stick)
    server.expect(r"https://172\.16\.0\.60/(.*\n)+?This runs from a USB stick")
    for word in ("yes", "erase nvme0n1"):
        assert is_blank()
        server.answer(MENU, "3")
        server.answer("Which disk", "1")
        server.answer("to go ahead", word)
        server.expect("Nothing was changed" if word == "yes" else "Installed")
        server.answer("Press Enter", "")
    server.answer(MENU, "7")
    server.answer("to go ahead", "yes")
    server.wait_until_off()
    site.power_on()
    assert "USB" not in site.server.expect(r"https://172\.16\.0\.60/(.*\n)+?Type a number")[0]
