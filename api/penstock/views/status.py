"""The live state of the gateway, and of its ports, tunnels and peers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from penstock.config.model import PortZone
from penstock.views import View
from penstock.views.changes import Pending

_AWAY = "It is a client, such as a laptop, that has left. Then its `reason` is no fault."
_ONLY_FIRST = "Only a device's first port lists them."
_DRIVER_COUNTERS = f"Its extended ones that are not zero. {_ONLY_FIRST}"

DownReason = Literal[
    "disabled",
    "dataplane_down",
    "name_not_resolved",
    "no_route",
    "no_neighbour",
    "no_reply",
    "unknown_key",
    "handshake_refused",
    "stale_clock",
    "waiting",
    "idle",
]


class PeerState(View):
    up: bool = Field(description="It has a session.")
    away: bool = Field(default=False, description=_AWAY)
    reason: DownReason | Literal["source_not_allowed"] | None = Field(
        default=None, description="Why it is down; or `source_not_allowed`, while it is up."
    )
    advice: str | None = Field(default=None, description="The reason in words.")
    endpoint: str | None = Field(default=None, description="Where it is now.")
    last_handshake: datetime | None = None
    rx_bytes: int = 0
    tx_bytes: int = 0
    rx_packets: int = 0
    tx_packets: int = 0


class Traffic(View):
    name: str
    rx_packets: int = 0
    rx_bytes: int = 0
    tx_packets: int = 0
    tx_bytes: int = 0


class Lacp(View):
    """What a member and the switch have told each other."""

    partner_mac: str = Field(description="The switch's system id. All members must see the same.")
    partner_key: int = Field(description="Its aggregation key. All members must see the same.")
    partner_port: int = Field(description="The switch's number for its port.")
    actor_state: list[str] = Field(description="The member's flags, such as `in_sync`.")
    partner_state: list[str] = Field(description="The switch's flags.")


MemberState = Literal["active", "backup", "negotiating", "down"]


class BondMember(View):
    device: str = Field(description="As in `pci:ADDRESS`.")
    link_up: bool = Field(description="Whether it has a link.")
    speed_mbps: int | None = Field(description="Of the link, if it is up and the driver tells.")
    state: MemberState = Field(
        description="Only an `active` one carries traffic. `negotiating` waits for LACP to agree."
    )
    driver: str = Field(description="DPDK's.")
    lacp: Lacp | None = Field(description="Null unless LACPDUs arrive.")
    counters: dict[str, int] = Field(description="Packets, bytes, errors and missed frames.")
    driver_counters: dict[str, int] = Field(description=_DRIVER_COUNTERS)
    why_idle: str | None = Field(
        default=None, description="What keeps it from carrying traffic, if that is a fault."
    )

    @model_validator(mode="after")
    def _say_why_idle(self) -> Self:
        self.why_idle = self._fault()
        return self

    def _fault(self) -> str | None:
        if self.state == "down":
            return "it has no link: check the cable, and that the NIC supports its optic"
        if self.state != "negotiating":
            return None
        if not self.lacp:
            return "no LACPDU arrives: put its switch port in an LACP group"
        return "the switch does not aggregate it: check that its port is in the same LACP group"


class CardState(BaseModel):
    """A `pci:` device or a bond, as DPDK's driver sees it, with all of its ports' traffic."""

    driver: str = Field(description="DPDK's.")
    speed_mbps: int | None = Field(description="Of the link, if it is up and the driver tells.")
    interrupts: bool = Field(description="Whether the NIC can wake a sleeping packet core.")
    rx_path: str | None = Field(description="The driver's receive code, such as `Vector AVX2`.")
    tx_path: str | None = Field(description="Its transmit code.")
    multicast: list[str] = Field(
        default_factory=list,
        description=f"The groups in its multicast filter, if it uses one. {_ONLY_FIRST}",
    )
    counters: dict[str, int] = Field(description="Packets, bytes, errors and missed frames.")
    driver_counters: dict[str, int] = Field(description=_DRIVER_COUNTERS)


class PortState(Traffic):
    device: str
    vlan: int | None = Field(default=None, description="Null if it is untagged.")
    zone: PortZone
    link_up: bool = Field(description="Its device's.")
    queues: int = Field(description="Its device's.")
    lease: str | None = Field(default=None, description="The address from DHCP.")
    card: CardState | None = Field(default=None, description="On a `pci:` device or a bond.")
    members: list[BondMember] | None = Field(default=None, description="On a bond.")


class TunnelState(Traffic):
    public_key: str
    peers: int
    peers_up: int
    mtu: int = Field(description="The one in force.")
    mtu_is_automatic: bool = Field(description="The document has none: it follows the ports.")


IpsecDownReason = Literal[
    "disabled",
    "dataplane_down",
    "ike_down",
    "connecting",
    "waiting",
    "name_not_resolved",
    "no_route",
    "no_reply",
    "no_common_proposal",
    "wrong_key",
    "wrong_identity",
    "bad_certificate",
    "subnets_differ",
    "refused",
]


class IpsecSummary(Traffic):
    """Bytes are those of whole ESP packets, without their IP and UDP headers."""

    up: bool = Field(description="It has keys to send under.")
    away: bool = Field(default=False, description=_AWAY)
    reason: IpsecDownReason | None = Field(default=None, description="Why it is down.")


class ChildSa(View):
    """The pair of SAs that carries some of a tunnel's subnets."""

    local_subnets: list[str] = Field(description="As negotiated.")
    remote_subnets: list[str]
    cipher: str = Field(description="In words, such as `AES-128-GCM`.")
    pfs_group: str | None = Field(description="Null for the first pair, and without PFS.")
    extended_sequence_numbers: bool
    spi_in: str
    spi_out: str
    age_seconds: int
    rekey_in_seconds: int | None
    offloaded_to: str | None = Field(description="The port whose NIC encrypts and decrypts.")
    in_software_because: str | None = Field(description="Why no NIC does, or only one way.")


class IpsecState(IpsecSummary):
    advice: str | None = Field(default=None, description="The reason in words.")
    local: str | None = Field(default=None, description="Our address and port in use.")
    endpoint: str | None = Field(default=None, description="Where the far end is now.")
    nat_t: bool = Field(default=False, description="ESP travels in UDP.")
    mtu: int | None = Field(default=None, description="The one in force, while it is up.")
    ike_proposal: str | None = Field(default=None, description="In words.")
    established: datetime | None = None
    children: list[ChildSa] = Field(default=[])


class Neighbour(View):
    port: str
    address: str
    mac: str | None = Field(description="Null while it has not answered.")
    state: str = Field(description="Linux's word, such as `reachable` or `stale`.")


class SpareDevice(View):
    device: str = Field(description="As a port names it.")
    description: str
    kind: Literal["linux", "memif", "pci", "bond"]
    in_use: bool = Field(default=False, description="A port is on it.")
    vlans: list[int] = Field(default=[], description="Those that its ports have taken.")
    untagged_port: str | None = Field(default=None, description="Its port without a VLAN.")

    @property
    def is_free(self) -> bool:
        """Whether it could also join a bond, or stand in for another machine's NIC."""
        return not self.in_use and self.kind != "bond"


class ApplianceSummary(View):
    reboot_pending: list[str] = Field(description="What waits for a reboot.")
    has_grafana: bool


Severity = Literal["critical", "warning", "notice"]


class HealthItem(View):
    """Something that is wrong."""

    id: str = Field(description="The same when it comes back, unless its tunnel is renamed.")
    kind: str = Field(description="Such as `peer_down`. Later releases add more.")
    severity: Severity
    subject: str = Field(description="The peer, tunnel, port, device, bond or drop reason.")
    sentence: str
    remedy: str
    link: str = Field(description="The path of its page in the web UI.")
    since: datetime
    affects_traffic: bool
    tunnels: list[str] = Field(description="Those whose traffic it harms.")

    @property
    def text(self) -> str:
        return f"{self.sentence} {self.remedy}"


@dataclass(frozen=True)
class Thread:
    core: int
    lane: int
    stages: tuple[str, ...]


class Status(View):
    version: str
    healthy: bool = Field(description="The dataplane runs the current revision.")
    fault: str | None = Field(description="Why it does not.")
    revision: int
    pending: Pending | None
    lapsed: int | None = Field(
        default=None,
        description="The one just rolled back as nobody confirmed it, until the next change.",
    )
    warnings: list[str] = Field(description="The sentence and remedy of each item of `health`.")
    health: list[HealthItem] = Field(description="All that is wrong, the worst first.")
    mode: str | None = Field(description="What `dataplane.mode` came to.")
    placement: str | None = Field(description="The stages on each core, in words.")
    threads: list[Thread] = Field(description="The same, for each packet thread.")
    crypto: str | None
    dataplane_restarts: int = Field(description="After a crash or a hang, since the agent started.")
    repairs: dict[str, int] = Field(
        default={}, description="Of what others changed in Linux, by kind, since the agent started."
    )
    ports: list[PortState]
    tunnels: list[TunnelState]
    drops: dict[str, int] = Field(description="Packets, by reason.")
    ipsec: list[IpsecSummary] = Field(default=[])
    appliance: ApplianceSummary | None = Field(default=None, description="Null elsewhere.")
