"""What the agent tells, and the API passes on."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from penstock.hardware.inventory import CardState
from penstock.hardware.placement import Thread

MAX_CHANGES_SHOWN = 1_000
_AWAY = "It is a client, such as a laptop, that has left. Then its `reason` is no fault."


def _require_all(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])


class View(BaseModel):
    # A reply has every field, also those with a default; a generated client should know.
    model_config = ConfigDict(json_schema_extra=_require_all)


class FieldChange(View):
    field: str
    label: str = Field(description="What the pages call the field.")
    before: Any = Field(description="Null if it was left out. A secret is its reference.")
    after: Any


class CertificateDetails(View):
    subject: str
    names: list[str] = Field(description="Its subject alternative names.")
    issuer: str
    not_before: datetime
    expires: datetime
    sha256: str


class CertificateChange(View):
    """What a field of PEM holds: a chain from its first certificate, or the far end's CAs."""

    field: str
    before: list[CertificateDetails]
    after: list[CertificateDetails]


class Change(View):
    action: Literal["add", "change", "remove", "reorder"]
    kind: str = Field(
        description="A section, such as `dataplane`; or `bond`, `port`, `route`, `tunnel`, `peer`"
        " or `ipsec`. Later releases add more."
    )
    name: str | None = Field(default=None, description="For a route, its destination.")
    renamed_from: str | None = Field(
        default=None, description="The old name, if a `change` renames a tunnel or a peer."
    )
    tunnel: str | None = Field(default=None, description="A peer's.")
    fields: list[FieldChange] = []
    certificates: list[CertificateChange] = []


class Difference(View):
    summary: str
    changes: list[Change] = Field(description=f"The first {MAX_CHANGES_SHOWN:,}.")
    change_count: int


class Plan(Difference):
    restarts_dataplane: bool
    interrupts: list[str] = Field(
        description="Which prefixes change hands, and what will lose traffic or sessions."
    )
    needs_confirmation: str | None = Field(description="Why it must be confirmed, if it must.")
    confirm_at: list[str] | None = Field(
        default=None,
        description="If it takes away the address that the request came to: the gateway's new ones."
        " Empty if none is known, or the API would listen on none.",
    )
    warnings: list[str]


class Pending(View):
    """A revision that is in force, and will be rolled back unless it is confirmed."""

    revision: int
    seconds_left: float


class Outcome(View):
    revision: int = Field(description="The one now in force.")
    applied: bool = Field(description="False for a dry run, and if nothing differs.")
    plan: Plan
    pending: Pending | None = None


class RevisionEntry(View):
    number: int
    time: datetime
    author: str
    summary: str


class Revision(RevisionEntry):
    difference: Difference = Field(description="From the revision before it.")
    rollback_needs: Literal["operator", "admin"] = Field(
        description="The role that may roll back to it now."
    )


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


class PortState(Traffic):
    link_up: bool
    queues: int
    lease: str | None = Field(default=None, description="The address from DHCP.")
    card: CardState | None = Field(default=None, description="For a `pci:` port.")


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
    offloaded_to: str | None = Field(description="The port whose card encrypts and decrypts.")
    in_software_because: str | None = Field(description="Why no card does, or only one way.")


class IpsecState(IpsecSummary):
    advice: str | None = Field(default=None, description="The reason in words.")
    local: str | None = Field(default=None, description="Our address and port in use.")
    endpoint: str | None = Field(default=None, description="Where the far end is now.")
    nat_t: bool = Field(default=False, description="ESP travels in UDP.")
    mtu: int | None = Field(default=None, description="The one in force, while it is up.")
    ike_proposal: str | None = Field(default=None, description="In words.")
    established: datetime | None = None
    children: list[ChildSa] = []


class Neighbour(View):
    port: str
    address: str
    mac: str | None = Field(description="Null while it has not answered.")
    state: str = Field(description="Linux's word, such as `reachable` or `stale`.")


class SpareDevice(View):
    device: str = Field(description="As a port names it.")
    description: str


class ApplianceSummary(View):
    reboot_pending: list[str] = Field(description="What waits for a reboot.")
    has_grafana: bool


Severity = Literal["critical", "warning", "notice"]


class HealthItem(View):
    """Something that is wrong."""

    id: str = Field(description="The same when it comes back, unless its tunnel is renamed.")
    kind: str = Field(description="Such as `peer_down`. Later releases add more.")
    severity: Severity
    subject: str = Field(description="The name of the peer, tunnel, port or drop reason.")
    sentence: str
    remedy: str
    link: str = Field(description="The path of its page in the web UI.")
    since: datetime
    affects_traffic: bool
    tunnels: list[str] = Field(description="Those whose traffic it harms.")

    @property
    def text(self) -> str:
        return f"{self.sentence} {self.remedy}"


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
    ipsec: list[IpsecSummary] = []
    appliance: ApplianceSummary | None = Field(default=None, description="Null elsewhere.")
