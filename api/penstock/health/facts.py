"""What is known of a running gateway at one moment."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from penstock.config.model import Document, Peer
from penstock.ipsec.ike.failures import Failure
from penstock.telemetry.limit import Limit

Json = Mapping[str, Any]


class Request(Protocol):
    def __call__(self, op: str, **fields: Any) -> Json: ...


@dataclass(frozen=True)
class Facts:
    time: datetime
    clock: float  # monotonic
    document: Document
    reading: Json  # the dataplane's brief `telemetry`
    is_starting: bool  # the dataplane has only just begun
    limit: Limit | None  # over the last seconds
    unended: Collection[str]  # the ids of the items that have begun
    self_signed: str | None  # the certificate that HTTPS has if none is uploaded
    request: Request  # to the dataplane
    peer_named: Callable[[str, str], Peer | None]  # given its tunnel's name and its own
    why_ipsec_is_down: Callable[[str], Failure]
    why_name_is_unresolved: Callable[[Peer], str | None]
