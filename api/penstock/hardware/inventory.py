"""What the machine has, as the API shows it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from penstock.views.status import BondMember


class Core(BaseModel):
    id: int = Field(description="Its number in Linux, and in `dataplane.cores`.")
    socket: int = Field(description="The socket that it is in.")
    node: int = Field(description="Its NUMA node.")
    l3_domain: int = Field(default=0, description="The `id` of its L3 domain.")
    siblings: list[int] = Field(description="The other hyperthreads of its physical core.")


class Socket(BaseModel):
    id: int = Field(description="Its number in Linux.")
    cores: list[int] = Field(description="Its online cores, hyperthreads included.")


class L3Domain(BaseModel):
    """Cores that share a third-level cache. A packet passes between them much faster than out."""

    id: int = Field(description="Counted from 0, in the order of their first cores.")
    socket: int = Field(description="The socket of its first core.")
    node: int = Field(description="Its NUMA node.")
    cores: list[int] = Field(description="Its online cores, hyperthreads included.")
    cache_kib: int | None = Field(description="The cache's size; null if Linux does not tell.")


class HugepagePool(BaseModel):
    size: Literal["2MiB", "1GiB"] = Field(description="Of one page.")
    total: int = Field(description="The pages that the kernel has set aside.")
    free: int = Field(description="Those of them that no program is using.")
    reserved: int = Field(description="Those of them that Penstock added.")
    needed: int = Field(description="What the current document takes.")


class Node(BaseModel):
    id: int = Field(description="Its number in Linux.")
    cores: list[int] = Field(description="Its online cores.")
    memory_mib: int = Field(description="All of its memory.")
    hugepages: list[HugepagePool] = Field(description="For each size that the machine has.")


class Pcie(BaseModel):
    speed_gts: float = Field(description="Gigatransfers a second on each lane.")
    width: int = Field(description="Lanes.")
    gbps: float = Field(description="Gbit/s each way, before the overhead of packets.")


class Finding(BaseModel):
    kind: Literal["pcie_link", "firmware", "shared_card", "wrong_node", "sibling"] = Field(
        description="What it is about."
    )
    text: str = Field(description="What follows from it, and what to do.")
    sentence: str = Field(default="", description="The first part of `text`.")
    remedy: str = Field(default="", description="The rest.")

    @classmethod
    def of(cls, kind: Any, sentence: str, remedy: str) -> Self:
        return cls(kind=kind, text=f"{sentence} {remedy}", sentence=sentence, remedy=remedy)


class Nic(BaseModel):
    address: str = Field(description="As in `pci:ADDRESS`.")
    model: str = Field(description="Its name, or else its ids.")
    ids: str = Field(description="The vendor's and the device's, as in 8086:1583.")
    interface: str | None = Field(description="Its name in Linux; null while it is bound.")
    mac: str | None = Field(description="Null if no kernel driver has told it.")
    driver: str | None = Field(description="The driver that has it now.")
    kernel_driver: str | None = Field(description="The driver that it was found with.")
    link_up: bool | None = Field(description="Null if it cannot be told.")
    link_unknown_because: str | None = Field(default=None, description="Why, if it cannot.")
    speed_mbps: int | None = Field(description="Of the link, if it is up and its driver tells.")
    firmware: str | None = Field(description="As its kernel driver reported it.")
    pcie: Pcie | None = Field(description="The link as it is; null if it is not PCI Express.")
    pcie_best: Pcie | None = Field(description="The best link that the NIC can make.")
    node: int | None = Field(description="Its NUMA node, if it belongs to one.")
    iommu_group: int | None = Field(description="Null without an IOMMU.")
    is_management: bool = Field(description="Whether the host itself uses it.")
    port: str | None = Field(description="The first of `ports`.")
    ports: list[str] = Field(
        default_factory=list, description="Those that it serves in the current document."
    )
    bond: str | None = Field(default=None, description="The bond that it is a member of.")
    refusal: str | None = Field(description="Why it cannot be a `pci:` port, if it cannot.")
    findings: list[Finding] = Field(description="What holds it back.")

    @property
    def summary(self) -> str:
        """What tells it from the others in a list."""
        link = {True: "link up", False: "link down", None: None}[self.link_up]
        return ", ".join(filter(None, [self.model, self.mac, link]))


class CorePlan(BaseModel):
    mode: Literal["single", "rss", "pipeline"] = Field(description="How the stages are placed.")
    cores: list[int] = Field(description="The packet cores.")
    summary: str = Field(description="Which stages run on which cores.")


class Inventory(BaseModel):
    cpu_model: str = Field(description="As the processor names itself.")
    crypto_features: list[str] = Field(description="Those of its features that speed up ciphers.")
    sockets: list[Socket] = Field(description="The processors.")
    nodes: list[Node] = Field(description="The NUMA nodes, with their hugepages.")
    l3_domains: list[L3Domain] = Field(
        default_factory=list,
        description="Where Linux tells of no cache, each NUMA node of a socket is one.",
    )
    cores: list[Core] = Field(description="The online cores.")
    has_iommu: bool = Field(description="Whether an IOMMU is on.")
    nics: list[Nic] = Field(description="The Ethernet devices on PCI.")
    plan: CorePlan = Field(
        description="What `mode: auto` comes to, with no cores or workers named."
    )

    def note_links(
        self, links: Mapping[str, tuple[bool, int | None]], members: Iterable[BondMember] = ()
    ) -> None:
        """Takes link state and speed from the dataplane, where Linux cannot tell.

        `links` has each port's, by name. That of a port on a bond says nothing of one member.
        """
        of_members = {member.device: (member.link_up, member.speed_mbps) for member in members}
        for nic in self.nics:
            link = of_members.get(f"pci:{nic.address}") if nic.bond else links.get(nic.port or "")
            if link and nic.link_up is None:
                nic.link_up, nic.speed_mbps = link
                nic.link_unknown_because = None
