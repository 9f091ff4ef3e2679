"""The machine's cores."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple


class PhysicalCore(NamedTuple):
    """Hyperthreads have the same one."""

    socket: int
    number: int


class Cache(NamedTuple):
    """One third-level cache."""

    first_core: int
    kibibytes: int | None


@dataclass(frozen=True)
class Cpu:
    online: frozenset[int]
    allowed: frozenset[int]  # this process's affinity
    features: frozenset[str]
    topology: Mapping[int, PhysicalCore] = field(default_factory=dict)
    nodes: Mapping[int, int] = field(default_factory=dict)  # each core's NUMA node
    caches: Mapping[int, Cache] = field(default_factory=dict)  # each core's, where Linux tells

    def physical(self, core: int) -> PhysicalCore:
        return self.topology.get(core, PhysicalCore(0, core))

    def node(self, core: int) -> int:
        return self.nodes.get(core, 0)

    def domain(self, core: int) -> int:
        """The number of its L3 domain: the cores between which a cache line passes quickly."""
        return self._domains.get(core, 0)

    @cached_property
    def _domains(self) -> dict[int, int]:
        """None spans a node or a socket, which is all that is known where no cache is told."""
        cores = sorted(self.online)
        physical_count = len({self.physical(core) for core in cores})
        borders: list[list[object]] = [
            [self.physical(core).socket for core in cores],
            [self.caches.get(core) for core in cores],
        ]
        # Some hypervisors give each core a socket or a cache of its own, whatever the real ones.
        telling = [each for each in borders if len(set(each)) < physical_count]
        keys = list(zip(map(self.node, cores), *telling, strict=True))
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return {core: numbers[key] for core, key in zip(cores, keys, strict=True)}

    def by_domain(self, cores: Iterable[int]) -> list[list[int]]:
        """The domain that has most physical cores of these comes first. Order is otherwise kept."""
        groups: dict[int, list[int]] = {}
        for core in cores:
            groups.setdefault(self.domain(core), []).append(core)
        return sorted(groups.values(), key=lambda group: -len(set(map(self.physical, group))))

    def with_siblings(self, cores: Iterable[int]) -> frozenset[int]:
        physical = {self.physical(core) for core in cores}
        return frozenset(core for core in self.online if self.physical(core) in physical)


def parse_core_list(text: str) -> frozenset[int]:
    """Linux's notation, as in `0-3,8`."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return frozenset(c for low, high in ranges for c in range(int(low), int(high or low) + 1))


def read_affinity(root: Path = Path("/")) -> frozenset[int]:
    """This process's. It may name cores that are not online."""
    status = (root / "proc/self/status").read_text(errors="replace")
    return parse_core_list(re.findall(r"^Cpus_allowed_list:(.*)", status, re.MULTILINE)[0])


def read_cpu(root: Path = Path("/"), allowed: frozenset[int] | None = None) -> Cpu:
    cpu = parse_cpu((root / "proc/cpuinfo").read_text(), allowed or read_affinity(root))
    nodes = {
        core: int(cores.parent.name.removeprefix("node"))
        for cores in root.glob("sys/devices/system/node/node*/cpulist")
        for core in parse_core_list(cores.read_text())
    }
    allowed = cpu.allowed & cpu.online or cpu.online
    return replace(cpu, allowed=allowed, nodes=nodes, caches=_read_caches(root, cpu.online))


def _read_caches(root: Path, cores: Iterable[int]) -> dict[int, Cache]:
    def read(file: Path) -> str:
        try:
            return file.read_text().strip()
        except OSError:  # Linux leaves out what the firmware does not tell
            return ""

    caches: dict[int, Cache] = {}
    for core in sorted(cores):
        if core in caches:
            continue
        for folder in (root / f"sys/devices/system/cpu/cpu{core}/cache").glob("index*"):
            if read(folder / "level") == "3":
                size = read(folder / "size").removesuffix("K")
                cache = Cache(core, int(size) if size.isdigit() else None)
                caches |= dict.fromkeys(parse_core_list(read(folder / "shared_cpu_list")), cache)
    return caches


def parse_cpu(cpuinfo: str, allowed: frozenset[int]) -> Cpu:
    topology, features = {}, ""
    for paragraph in cpuinfo.split("\n\n"):
        lines = (line.partition(":") for line in paragraph.splitlines())
        facts = {name.strip(): value for name, _, value in lines}
        if "processor" in facts:
            core = int(facts["processor"])
            topology[core] = PhysicalCore(
                int(facts.get("physical id", 0)), int(facts.get("core id", core))
            )
            features = facts.get("flags", "")
    return Cpu(frozenset(topology), allowed, frozenset(features.split()), topology)
