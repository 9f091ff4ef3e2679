"""Puts the limits together, for this machine or for one that is described."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from penstock.config.model import Dataplane, Document
from penstock.hardware import catalogue
from penstock.hardware.costs import cores
from penstock.hardware.costs.calibration import Calibration, Direction, reference
from penstock.hardware.costs.choice import choose_for, port_kinds
from penstock.hardware.inventory import Inventory, Nic
from penstock.hardware.placement import Placement, domain_crossing, place_threads
from penstock.host.cpu import Cpu
from penstock.sizing import wires
from penstock.sizing.drivers import LEAST_PACKETS_PER_SECOND, Measurement, driver_cost
from penstock.sizing.views import MOST_CORES, DriverCost, Forecast, Need, Rate, Server

_LINES_GBPS = (10, 40, 100)
LIMITS_IN_WORDS = {
    "cores": "its packet cores",
    "rx": "the core of the rx stage",
    "classify": "the core of the classify stage",
    "tx": "the core of the tx stage",
    "card": "the NIC",
    "pcie": "the NIC's PCIe slot",
    "line": "the line",
}
_BOND_NOTE = "A bond counts as one of its members, since a tunnel is one flow and takes only one."
_BUSY_NOTE = "Other programs were using the core during the calibration, so it may read low."


@dataclass(frozen=True)
class Subject:
    calibration: Calibration
    placement: Placement
    kinds: tuple[str, str]  # of the inside port and the outside one
    wires: tuple[wires.Wire, wires.Wire]
    measured_cores: int
    speed: float = 1  # its clock over the calibration's
    siblings: dict[int, int] = field(default_factory=dict)  # a hyperthread's first of its core
    domains: dict[int, int] = field(default_factory=dict)  # each core's L3 domain
    domain_cores: int = MOST_CORES  # the most physical cores that share an L3 cache
    notes: Sequence[str] = ()
    measurements: Sequence[Measurement] = ()  # of its ports' drivers


def _wire_of(nic: Nic | None) -> wires.Wire:
    if not nic:
        return wires.Wire()
    return wires.Wire(
        line_gbps=nic.speed_mbps / 1000 if nic.speed_mbps else catalogue.LINE_GBPS.get(nic.ids),
        nic_mpps=wires.XL710_MPPS if nic.ids in catalogue.I40E else None,
        pcie_gbps=nic.pcie.gbps if nic.pcie else None,
    )


def _driver_notes(driver: DriverCost, kinds: tuple[str, str]) -> Iterator[str]:
    if driver.source == "measured":
        yield (
            f"The drivers' cost was measured while this gateway carried {driver.measured_mpps:.3g}"
            f" Mpps of packets that averaged {driver.measured_size} bytes."
        )
        return
    if "pci" in kinds:
        yield "The driver's cost for a pci: port is assumed, from a published figure."
    if "linux" in kinds:
        yield (
            "The driver's cost for a linux: port is assumed, and on the high side: it varies"
            " fourfold with the device and the traffic."
        )
    if driver.source == "assumed":
        yield (
            f"A running gateway measures it once it has carried {LEAST_PACKETS_PER_SECOND:,}"
            " packets a second for a second or two."
        )


def this_machine(
    document: Document,
    inventory: Inventory,
    placement: Placement,
    calibration: Calibration,
    measurements: Sequence[Measurement] = (),
) -> Subject:
    nics = {port: nic for nic in reversed(inventory.nics) for port in nic.ports}
    by_zone = {
        zone: nics.get(port.name) for port in reversed(document.ports) for zone in port.zones
    }
    notes = [_BUSY_NOTE] if calibration.was_busy else []
    if calibration.was_far:
        notes.append(
            f"A cache line took up to {calibration.line_ns:.0f} ns between the two cores of the"
            " calibration, as between L3 domains, so a pipeline on nearer ones carries more."
        )
    if any(nic and nic.bond for nic in by_zone.values()):
        notes.append(_BOND_NOTE)
    siblings = {core.id: min([core.id, *core.siblings]) for core in inventory.cores}
    sizes = [len({siblings[core] for core in each.cores}) for each in inventory.l3_domains]
    return Subject(
        calibration,
        placement,
        port_kinds(document),
        (_wire_of(by_zone.get("inside")), _wire_of(by_zone.get("outside"))),
        calibration.measured_cores,
        siblings=siblings,
        domains={core.id: core.l3_domain for core in inventory.cores},
        # A machine with one domain is taken to grow within it.
        domain_cores=max(sizes) if len(sizes) > 1 else MOST_CORES,
        notes=notes,
        measurements=measurements,
    )


def described(server: Server) -> Subject:
    numbers = range(server.cores)
    settings = Dataplane(cores=list(numbers), crypto=server.crypto)
    domain_cores = server.l3_cores or MOST_CORES
    domains = {core: core // domain_cores for core in numbers}
    # As nodes, since a cache for each core would be taken for a hypervisor's invention.
    cpu = Cpu(frozenset(numbers), frozenset(numbers), frozenset(), nodes=domains)
    calibration = reference(server.crypto)
    wire = wires.Wire(server.line_gbps, server.card_mpps, server.pcie_gbps)
    return Subject(
        calibration,
        place_threads(Document(version=1, dataplane=settings), cpu),
        ("pci", "pci"),
        (wire, wire),
        measured_cores=0,
        speed=server.ghz / calibration.ghz,
        domains=domains,
        domain_cores=domain_cores,
        notes=["Its cores are taken to do as much in a cycle as the reference machine's."],
    )


def _core_limits(subject: Subject, costs: cores.Costs, direction: Direction) -> cores.Limits:
    seats: dict[int, list[str]] = {}
    for thread in subject.placement.threads:
        seat = seats.setdefault(subject.siblings.get(thread.core, thread.core), [])
        seat += (stage for stage in thread.stages if stage != "crypto")
    if subject.placement.mode == "pipeline":
        return cores.pipeline_limits(
            costs, [cores.Seat(stages, subject.domains[core]) for core, stages in seats.items()]
        )
    return cores.instance_limits(costs, len(seats) if direction == "sealing" else 1)


def _costs(subject: Subject, size: int, direction: Direction) -> tuple[cores.Costs, DriverCost]:
    calibration, kinds = subject.calibration, subject.kinds
    by_stage, driver = driver_cost(calibration, size, direction, kinds, subject.measurements)
    driver.ns = round(driver.ns / subject.speed, 1)
    return cores.costs_of(calibration, size, direction, kinds, by_stage), driver


def _rate(subject: Subject, size: int, direction: Direction) -> Rate:
    costs, driver = _costs(subject, size, direction)
    limits = {
        name: mpps * subject.speed for name, mpps in _core_limits(subject, costs, direction).items()
    }
    limits |= wires.wire_limits(*subject.wires, size)
    limit = min(limits, key=limits.__getitem__)
    rounded = {name: round(mpps, 4) for name, mpps in limits.items()}
    gbps = round(limits[limit] * size * 8 / 1000, 4)
    return Rate.model_validate(
        {"mpps": rounded[limit], "gbps": gbps, "limit": limit, "limits": rounded, "driver": driver}
    )


def _need(subject: Subject, size: int, line_gbps: int) -> Need:
    costs, _ = _costs(subject, size, "sealing")
    mpps = wires.line_mpps(line_gbps, wires.outside_frame(size))
    crypto = subject.calibration.crypto

    def fewest(rate_of: Callable[[int], float]) -> int | None:
        counts = range(1, MOST_CORES + 1)
        return next((count for count in counts if rate_of(count) * subject.speed >= mpps), None)

    def in_pipeline(count: int) -> float:
        far = max(count - subject.domain_cores, 0)
        serial = choose_for(crypto, subject.kinds, count, far).serial_cores
        return cores.pipeline_rate(costs, count, serial, far)

    return Need(
        line_gbps=line_gbps,
        mpps=round(mpps, 4),
        one_tunnel=fewest(in_pipeline),
        many_tunnels=fewest(lambda n: cores.instance_limits(costs, n)["cores"]),
    )


def forecast(subject: Subject, size: int) -> Forecast:
    encrypting, placement = _rate(subject, size, "sealing"), subject.placement
    is_projection = (
        len(placement.cores) > subject.measured_cores or encrypting.driver.source == "assumed"
    )
    notes = [*subject.notes, *_driver_notes(encrypting.driver, subject.kinds)]
    if placement.mode == "rss":
        notes.append(
            "In rss mode it takes many flows to use every core; one core decrypts for a peer."
        )
    if crossing := domain_crossing(placement, subject.domains.__getitem__):
        notes.append(crossing)
    return Forecast(
        **dict(encrypting),
        size=size,
        sodium_mpps=round(1000 * subject.speed / subject.calibration.sodium_ns(size), 4),
        opening=_rate(subject, size, "opening"),
        crypto=subject.calibration.crypto,
        placement=str(placement),
        needs=[_need(subject, size, line) for line in _LINES_GBPS],
        measured_cores=subject.measured_cores,
        is_projection=is_projection,
        summary=f"{'Projected' if is_projection else 'Predicted'} to encrypt {encrypting.mpps:.3g}"
        f" Mpps, or {encrypting.gbps:.3g} Gbit/s, of {size}-byte packets, with the drivers' cost"
        f" {encrypting.driver.source}. The limit is {LIMITS_IN_WORDS[encrypting.limit]}.",
        notes=notes,
    )
