"""The arguments and results that only the operations have."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from penstock.revisions.impact import Connection
from penstock.revisions.vault import Json
from penstock.views.changes import Outcome

MAX_CONFIRM_SECONDS = 3600
MAX_PAGE = 5_000

Number = Annotated[int, Field(ge=0, le=2**53)]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE + 1)]
Upload = Annotated[str, Field(min_length=1, max_length=64)]
PeerCondition = Literal["up", "idle", "down"]


class Terms(BaseModel):
    """Who asks for a change, and how."""

    author: str = Field(max_length=200, pattern=r"^[^\x00-\x1f]+$")
    is_admin: bool = False
    via: Connection | None = None
    dry_run: bool = False
    confirm_within: int | None = Field(default=None, ge=1, le=MAX_CONFIRM_SECONDS)
    if_match: list[str] | None = None


@dataclass(frozen=True)
class Part:
    """Of the document, with its entity tag. A tunnel or a peer has its `state` in it."""

    text: str  # JSON, which the api passes on unread: it may hold 65,000 peers
    tag: str


@dataclass(frozen=True)
class Edited:
    outcome: Outcome
    tag: str
    item: Json | None = None  # if an item of a list was edited, and is still there


@dataclass(frozen=True)
class PeerSelection:
    items: list[Json]  # each with its `state`
    last: int | None  # the last one's place, if more follow
    total: int


@dataclass(frozen=True)
class RouteSelection:
    items: list[Json]
    total: int


class KeyedCertificate(NamedTuple):
    certificate: str
    private_key: str


@dataclass(frozen=True)
class TunnelCounters:
    """The lists are of the peers within `metrics.max_peers`: columns are quicker than rows."""

    counts: dict[str, int]  # of all its peers, by state
    names: list[str]
    states: list[PeerCondition]
    causes: list[str | None]  # why each has no session
    numbers: dict[str, list[int]]  # `last_handshake_ms`, `rx_bytes` and the like


@dataclass(frozen=True)
class HugepageCount:
    node: int
    size: str
    total: int
    free: int


@dataclass(frozen=True)
class Counters:
    """Without a dataplane, there is no telemetry and there are no tunnels."""

    telemetry: Json | None  # as docs/control-socket.md has it
    tunnels: dict[str, TunnelCounters]
    hugepages: list[HugepageCount]
    warnings: int
    max_peers: int
    omitted_peers: int
