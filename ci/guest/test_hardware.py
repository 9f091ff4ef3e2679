"""Real binding, hugepages and isolation, on emulated hardware, through the API."""

import json
import re

import pytest

from guest.emulator import BESIDE_MANAGEMENT, LAN, MANAGEMENT, WAN
from guest.site import JUMBO_MTU, STATE, wait_calmly
from lab import build

DATAPLANE_USER = 65530

pytestmark = pytest.mark.timeout(1200)  # a test may include a boot, on a machine that is busy


def listed(site, nic):
    return next(each for each in site.get("hardware")["nics"] if each["address"] == nic.address)


def port(site, nic):
    """The status has no ports whenever the dataplane takes 1.5 s to answer."""
    ports = wait_calmly(lambda: site.get("status")["ports"], "the ports")
    return next(port for port in ports if port["name"] == nic.name)


def drivers(site):
    return [site.guest.driver(nic) for nic in (LAN, WAN)]


def pages(site, count="nr", kilobytes=2048):
    """On each node."""
    pools = f"/sys/devices/system/node/node*/hugepages/hugepages-{kilobytes}kB"
    return [int(n) for n in site.guest.run(f"cat {pools}/{count}_hugepages").split()]


def affinities(site, tasks):
    lines = site.guest.run(f"grep -h Cpus_allowed_list /proc/{tasks}/status")
    return sorted(re.findall(r"\t(\S+)", lines))


def test_the_inventory_describes_the_guest(site):
    site.apply({"version": 1})
    inventory = site.get("hardware")
    assert [node["cores"] for node in inventory["nodes"]] == [[0, 1], [2, 3]]
    assert len(inventory["sockets"]) == 2
    assert inventory["has_iommu"]
    lan, wan, management = (listed(site, nic) for nic in (LAN, WAN, MANAGEMENT))
    assert (lan["model"], lan["driver"], lan["mac"]) == ("Intel 82574L, 1G", "e1000e", LAN.mac)
    assert f"firmware-version: {lan['firmware']}\n" in site.guest.run(
        f"ethtool -i {lan['interface']}"
    )
    assert lan["pcie"] == {"speed_gts": 2.5, "width": 1, "gbps": 2}
    assert (lan["node"], wan["node"], wan["mac"]) == (0, 1, WAN.mac)
    assert (management["is_management"], management["link_up"]) == (True, True)
    assert pages(site) == [0, 0]


def test_nics_that_the_host_uses_are_refused_by_name(site):
    site.apply({"version": 1})
    guest, document = site.guest, site.document()
    management = f"{guest.interface(MANAGEMENT)} ({MANAGEMENT.address})"
    document["ports"][0]["device"] = f"pci:{MANAGEMENT.address}"
    assert f"{management} is a management port" in site.refusal(document)
    document["ports"][0]["device"] = f"pci:{BESIDE_MANAGEMENT.address}"
    assert f"with the management port {management}" in site.refusal(document)

    lan = guest.interface(LAN)
    guest.run(f"""
        ip link set {lan} up
        ip link add link {lan} name office up type vlan id 7
        ip route add 10.7.0.0/16 dev office table 7
    """)
    refusal = site.refusal(site.document())
    guest.run(f"ip link delete office; ip link set {lan} down")
    assert "is a management port (office has a route to 10.7.0.0/16)" in refusal
    assert drivers(site) == ["e1000e", "virtio-pci"]


@pytest.mark.parametrize(
    ("mode", "mtu"), [("single", 1500), ("pipeline", JUMBO_MTU), ("rss", 1500)]
)
def test_traffic_reaches_the_kernels_wireguard(site, mode, mtu):
    site.apply(site.document(mtu, mode=mode, cores=[2] if mode == "single" else [2, 3]))
    assert drivers(site) == ["vfio-pci"] * 2
    site.ping(size=mtu - 80 - 28)
    site.ping("fd00:2::1")
    site.echo_over_tcp(1 << 20)
    for nic in (LAN, WAN):
        counters = port(site, nic)["card"]["counters"]
        assert min(counters["rx_bytes"], counters["tx_bytes"]) > 1 << 20
        assert site.cables.show(f"neigh show dev {nic.name}")[0]["lladdr"] == nic.mac


def test_rss_spreads_flows_and_interrupts_wake_the_cores(site):
    site.apply(site.document(mode="rss", cores=[2, 3]))
    lan, wan = port(site, LAN), port(site, WAN)
    assert (lan["queues"], lan["card"]["interrupts"]) == (1, False)
    assert (wan["queues"], wan["card"]["interrupts"]) == (2, True)
    senders = [site.cables.udp("192.0.2.254", 40000 + flow) for flow in range(32)]

    def counts():
        """For each queue its packets, and then for each its interrupts."""
        counters = port(site, WAN)["card"]["driver_counters"]
        lines = site.guest.run(rf"grep 'vfio-msix\[[12]\]({WAN.address})' /proc/interrupts")
        return [counters.get(f"rx_q{queue}_good_packets", 0) for queue in (0, 1)] + [
            sum(map(int, line.split()[1:5])) for line in lines.splitlines()
        ]

    def have_all_grown():
        for sender in senders:
            sender.sendto(b"no message of WireGuard's", ("192.0.2.1", 51820))
        return all(now > then + 3 for now, then in zip(counts(), before, strict=True))

    before = counts()
    assert len(before) == 4
    wait_calmly(have_all_grown, "packets and interrupts on both queues")


def test_the_dataplane_has_hugepages_on_each_node_and_no_privilege(site):
    site.apply(site.document(mode="rss", cores=[2, 3]))
    guest, pid = site.guest, site.dataplane_pid()
    needed = [node["hugepages"][0]["needed"] for node in site.get("hardware")["nodes"]]
    assert min(needed) > 0
    assert (pages(site), pages(site, "free")) == (needed, [0, 0])
    maps = guest.read(f"/proc/{pid}/numa_maps").splitlines()
    assert " prefer:1 " in next(line for line in maps if " heap " in line)
    assert all("file=/memfd:" in line for line in maps if " huge " in line)
    users = guest.run(f"grep -h ^Uid /proc/{pid}/task/*/status")
    assert set(re.findall(r"\d+", users)) == {str(DATAPLANE_USER)}
    confinement = guest.run(f"grep -hE '^(CapPrm|Seccomp):' /proc/{pid}/task/*/status")
    assert set(confinement.split()) == {"CapPrm:", "0" * 16, "Seccomp:", "2"}
    assert any(
        "is on NUMA node 0, away from packet cores 2, 3" in warning
        for warning in site.get("status")["warnings"]
    )


def test_a_pulled_cable_shows(site):
    site.apply(site.document(mode="rss", cores=[2, 3]))
    for is_up in (False, True):
        for nic in (LAN, WAN):
            site.guest.set_link(nic, is_up=is_up)

        def have_changed(is_up=is_up):
            shown = [*site.get("status")["ports"], *site.get("hardware")["nics"]]
            links = [each["link_up"] for each in shown if each.get("port") or "queues" in each]
            return links == [is_up] * 4

        wait_calmly(have_changed, "both links")
    site.ping()


def test_a_killed_dataplane_gets_its_nics_back(site):
    site.apply(site.document(mode="rss", cores=[2, 3]))
    reserved, restarts = pages(site), site.get("status")["dataplane_restarts"]
    site.guest.run(f"kill -KILL {site.dataplane_pid()}")

    def is_back():
        status = site.get("status")
        return status["healthy"] and status["dataplane_restarts"] > restarts

    wait_calmly(is_back, "another dataplane")
    site.ping()
    assert pages(site) == reserved


def test_pages_that_the_kernel_cannot_give_undo_the_change(site):
    site.apply(site.document(mode="rss", cores=[2, 3]))
    # Node 0 has 1 GiB in all.
    refusal = site.refusal(site.document(mode="rss", cores=[2, 3], hugepages="1GiB"))
    assert "gives 0 of the 1 hugepages of 1GiB needed on NUMA node 0" in refusal
    site.ping()
    assert pages(site, kilobytes=1048576) == [0, 0]


def test_isolation_clears_the_packet_cores(site):
    guest = site.guest

    def everything_else():
        management = guest.run(f"ls /sys/bus/pci/devices/{MANAGEMENT.address}/msi_irqs").split()[0]
        masks = guest.run(f"""
            cat /proc/irq/{{default_smp_affinity,{management}/smp_affinity}}
            cat /sys/devices/virtual/workqueue/cpumask
        """)
        tasks = f"{{1,2,self,{site.serve_pid}}}"
        return {int(mask, 16) for mask in masks.split()}, set(affinities(site, tasks))

    site.apply(site.document(isolate=True))
    assert site.get("hardware")["plan"]["cores"] == [2, 3]
    assert everything_else() == ({0b0011}, {"0-1"})
    threads = affinities(site, f"{site.dataplane_pid()}/task/*")
    assert [cores for cores in threads if cores != "0-1"] == ["2", "3"]
    site.ping()
    site.apply({"version": 1})
    assert everything_else() == ({0b1111}, {"0-3"})


def test_a_nic_that_is_removed_returns_to_its_driver(site):
    document = site.document(cores=[2])
    site.apply(document)
    lan = document["ports"].pop(0)
    site.apply(document)
    assert drivers(site) == ["e1000e", "vfio-pci"]
    assert pages(site)[0] == 0

    document["ports"].append(lan | {"device": f"linux:{site.guest.interface(LAN)}"})
    site.apply(document)
    site.ping()

    site.apply({"version": 1})
    assert (drivers(site), pages(site)) == (["e1000e", "virtio-pci"], [0, 0])


def test_selftest_loads_two_nics_from_each_other_and_gives_them_back(site):
    site.apply({"version": 1})
    # The first NIC receives first. A TAP device steers a flow that it has seen sent to the
    # sender's queue for 3 s and then moves it, which reorders: so the one with two queues leads.
    nics = f"pci:{WAN.address} pci:{LAN.address}"
    site.cables.ip(
        f"link add name cable up mtu {JUMBO_MTU} type bridge mcast_snooping 0",
        *(f"link set dev {nic.name} master cable" for nic in (LAN, WAN)),
    )
    try:
        said = site.guest.run(f"{build.PENSTOCK} selftest --json --cable {nics} || true")
    finally:
        site.cables.ip("link delete cable")
    checks = json.loads(said)["checks"]
    assert [check for check in checks if check["verdict"] == "FAILED"] == []
    assert {"RSS", "interrupt", "multicast", "9014 bytes"} < {check["name"] for check in checks}
    assert (drivers(site), pages(site)) == (["e1000e", "virtio-pci"], [0, 0])


def test_a_clock_that_jumps_either_way_stops_no_tunnel(site):
    def floor_is_stored():
        """The agent polls for it, and its margin does not cover a jump."""
        return int(site.guest.run(f"cat {STATE}/timestamp-floor")) >= 1000 * jumped_to

    site.apply(site.document(cores=[2]))
    site.ping()
    for jump in ("+400 days", "-400 days"):
        jumped_to = int(site.guest.run(f"date --set '{jump}' +%s"))
        site.ping()
        lost = site.dataplane_pid()
        site.guest.run(f"kill -KILL {lost}; while [[ -e /proc/{lost} ]]; do sleep 0.2; done")
        site.ping()  # the far end cannot initiate, so it has accepted Penstock's timestamp
        wait_calmly(lambda: site.get("status")["healthy"], "the gateway to be healthy")
        wait_calmly(floor_is_stored, "the floor to be stored")


def test_a_new_serve_binds_again_and_is_answered_with_the_clock_set_back(site):
    site.apply(site.document(cores=[2]))
    site.ping()
    site.stop()
    assert (drivers(site), pages(site)) == (["e1000e", "virtio-pci"], [0, 0])
    site.guest.run("date --set '-1 day'")
    site.start()
    assert drivers(site) == ["vfio-pci"] * 2
    site.ping()  # the far end cannot initiate, so it has accepted Penstock's timestamp


def test_after_a_power_cut_the_nics_are_bound_again_and_boot_time_pages_serve(site):
    """The last, since it leaves a 1 GiB page."""
    document = site.document(cores=[2])
    site.apply(document)
    site.guest.cut_power()
    site.boot("hugepagesz=1G hugepages=1:1")
    site.start()
    assert drivers(site) == ["vfio-pci"] * 2
    site.ping()

    document["dataplane"]["hugepages"] = "1GiB"
    del document["ports"][0]
    site.apply(document)
    assert (pages(site), pages(site, "free", 1048576)) == ([0, 0], [0, 0])
    assert pages(site, kilobytes=1048576) == [0, 1]
    site.ping("192.0.2.1")
