"""Which thread runs which stages, on which core.

It never depends on tunnels or peers, so that changing those needs no restart of the dataplane.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, cycle, islice
from typing import Literal

from penstock.config.advice import Advice
from penstock.config.model import MAX_INSTANCES, MAX_WORKERS, Dataplane, Document, StageCores
from penstock.hardware.costs.choice import Choice, choose, fewest_worthwhile
from penstock.hardware.costs.cores import WORTHWHILE
from penstock.host.cpu import Cpu, PhysicalCore
from penstock.views.status import Thread

Mode = Literal["single", "rss", "pipeline"]

STAGES = ("rx", "classify", "crypto", "tx")
MOST_PLANNED_CORES = 16


@dataclass(frozen=True)
class Placement:
    mode: Mode
    threads: list[Thread]

    @property
    def cores(self) -> list[int]:
        return sorted({thread.core for thread in self.threads})

    def __str__(self) -> str:
        cores_of: dict[tuple[str, ...], list[int]] = {}
        for thread in self.threads:
            cores_of.setdefault(thread.stages, []).append(thread.core)
        parts = (f"{'+'.join(stages)} on {name_cores(cores)}" for stages, cores in cores_of.items())
        return f"{self.mode}: {'; '.join(parts)}"


def place_threads(document: Document, cpu: Cpu, port_nodes: Sequence[int] = ()) -> Placement:
    """`port_nodes` has the NUMA node of each port that has one."""
    settings = document.dataplane
    if settings.stage_cores:
        return _pipeline(settings.stage_cores, cpu)
    cores = settings.cores or plan_cores(
        cpu,
        wants_several=settings.mode in ("rss", "pipeline"),
        port_nodes=port_nodes,
        workers=settings.workers if settings.mode in ("auto", "pipeline") else None,
    )
    home, far = _home_and_far(cores, cpu, port_nodes)
    rss_mpps = choose(document, cpu, cores).rss_mpps
    if far and not settings.cores:
        far = _far_worth_taking(document, cpu, home, far)
    choice = choose(document, cpu, home + far)
    mode = _choose_mode(settings, len(cores), rss_gain=rss_mpps / choice.pipeline_mpps)
    if mode == "pipeline":
        return _pipeline(_share_out(home, far, settings.workers, choice), cpu)
    instances = cores[: MAX_INSTANCES if mode == "rss" else 1]
    return Placement(mode, [Thread(core, n, STAGES) for n, core in enumerate(instances)])


def _home_and_far(
    cores: list[int], cpu: Cpu, port_nodes: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Those in the L3 domain for the serial stages, and the others with the nearest first."""
    near_ports = _near_ports(cores, cpu, port_nodes)
    home, *others = sorted(cpu.by_domain(cores), key=lambda group: group[0] not in near_ports)
    return home, sorted(chain(*others), key=lambda core: cpu.node(core) != cpu.node(home[0]))


def _far_worth_taking(document: Document, cpu: Cpu, home: list[int], far: list[int]) -> list[int]:
    """The fewest further domains that will do."""
    if workers := document.dataplane.workers:
        return [] if len(home) > workers else far
    counts = accumulate(map(len, cpu.by_domain(far)), initial=0)
    rates = {
        count: choose(document, cpu, home + far[:count]).pipeline_mpps
        for count in counts
        if len(home) + count > 1
    }
    return far[: fewest_worthwhile(rates)]


def plan_cores(
    cpu: Cpu, *, wants_several: bool, port_nodes: Sequence[int] = (), workers: int | None = None
) -> list[int]:
    """Leaves the first core to Linux and the control thread, if it can. Fills few domains.

    A second hyperthread of a core is taken only when the settings ask for more threads.
    """
    allowed = sorted(cpu.allowed)
    hyperthread_of: dict[PhysicalCore, int] = {}
    for core in allowed:
        hyperthread_of.setdefault(cpu.physical(core), core)
    spare = list(hyperthread_of.values())[1:]
    nearby = _near_ports(spare, cpu, port_nodes) or _on_one_socket(spare, cpu)
    cores = list(chain(*cpu.by_domain(nearby)))
    wanted = workers + 1 if workers else 2 if wants_several else 1
    siblings = sorted((cpu.with_siblings(cores) & cpu.allowed) - set(cores))
    siblings = list(chain(*cpu.by_domain(siblings)))
    cores += siblings[: max(wanted - len(cores), 0)]
    if wants_several and len(cores) < 2:
        cores = spare if len(spare) >= 2 else allowed
    return cores[: max(MOST_PLANNED_CORES, wanted)] or allowed[-1:]


def _near_ports(cores: list[int], cpu: Cpu, port_nodes: Sequence[int]) -> list[int]:
    """Those on the node that has the most ports; of two such nodes, the one with more cores."""
    sizes = Counter(cpu.node(core) for core in cores)
    nodes = [node for node in port_nodes if sizes[node]]
    best = max(nodes, key=lambda node: (nodes.count(node), sizes[node]), default=None)
    return [core for core in cores if cpu.node(core) == best]


def _on_one_socket(cores: list[int], cpu: Cpu) -> list[int]:
    sizes = Counter(cpu.physical(core).socket for core in cores)
    # Some hypervisors give every core a socket of its own, which says nothing of the real ones.
    if len(sizes) == len(cores):
        return cores
    ((largest, _),) = sizes.most_common(1)
    return [core for core in cores if cpu.physical(core).socket == largest]


def _choose_mode(settings: Dataplane, core_count: int, rss_gain: float) -> Mode:
    if settings.mode != "auto":
        return settings.mode
    if core_count == 1:
        return "single"
    return "rss" if rss_gain > WORTHWHILE else "pipeline"


def _share_out(home: list[int], far: list[int], workers: int | None, choice: Choice) -> StageCores:
    cores = home + far
    if workers:
        serial = min(max(len(cores) - workers, 1), 3, len(home))
    else:
        serial = choice.serial_cores
        workers = min(max(len(cores) - serial, 1), MAX_WORKERS)
    return StageCores(
        rx=cores[0],
        classify=cores[1 if serial == 3 else 0],
        tx=cores[serial - 1],
        crypto=list(islice(cycle(cores), serial, serial + workers)),
    )


def _pipeline(cores: StageCores, cpu: Cpu) -> Placement:
    """Serial threads also take crypto batches when they have time.

    They come first and the workers near them last, because the dataplane wakes crypto threads
    from the end of the list.
    """
    serial = {"rx": cores.rx, "classify": cores.classify, "tx": cores.tx}
    threads = [
        Thread(core, 0, tuple(s for s in STAGES if s == "crypto" or serial[s] == core))
        for core in dict.fromkeys(serial.values())
    ]
    workers = sorted(cores.crypto, key=lambda core: cpu.domain(core) == cpu.domain(cores.tx))
    return Placement("pipeline", threads + [Thread(core, 0, ("crypto",)) for core in workers])


def domain_crossing(placement: Placement, domain_of: Callable[[int], int]) -> str | None:
    """A sentence, if packets pass between L3 domains. In other modes each stays on one core."""
    if placement.mode != "pipeline":
        return None
    serial = [thread.core for thread in placement.threads if thread.stages != ("crypto",)]
    if len(set(map(domain_of, serial))) > 1:
        return (
            f"The serial stages, on {name_cores(serial)}, are in different L3 domains, so every"
            " packet passes between caches, which is slow."
        )
    if far := [core for core in placement.cores if domain_of(core) != domain_of(serial[0])]:
        return (
            f"The pipeline spans L3 domains: crypto on {name_cores(far)} shares no cache with the"
            " serial stages, so each packet there costs more."
        )
    return None


def placement_warnings(settings: Dataplane, placement: Placement, cpu: Cpu) -> Iterator[Advice]:
    threads_on = Counter(thread.core for thread in placement.threads)
    if unused := [core for core in settings.cores if core not in threads_on]:
        sentence = f"In {placement.mode} mode the dataplane leaves {name_cores(unused)} unused."
        yield Advice("unused_cores", "dataplane", sentence, "Choose fewer cores, or another mode.")
    if settings.workers and placement.mode != "pipeline":
        sentence = f"The number of crypto workers has no effect in {placement.mode} mode."
        yield Advice("unused_workers", "dataplane", sentence, "Clear it, or use pipeline mode.")
    if shared := sorted(core for core, count in threads_on.items() if count > 1):
        yield Advice(
            "shared_cores",
            "dataplane",
            f"The dataplane has more threads than cores ({len(placement.threads)} on"
            f" {len(threads_on)}): they take turns on {name_cores(shared)}, which costs speed and"
            " adds delay.",
            "Give it more cores, or fewer crypto workers.",
        )
    # Left to itself, the plan spans domains only for a gain, and then there is nothing to mend.
    is_asked = settings.cores or settings.workers or settings.stage_cores
    if is_asked and (crossing := domain_crossing(placement, cpu.domain)):
        remedy = "Keep to the cores of one domain, if they are enough."
        yield Advice("l3_domains", "dataplane", crossing, remedy)


def name_cores(cores: Iterable[int]) -> str:
    numbers = [str(core) for core in cores]
    return f"core{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
