"""Differences, plans and revisions."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from penstock.views import View

MAX_CHANGES_SHOWN = 1_000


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
    fields: list[FieldChange] = Field(default=[])
    certificates: list[CertificateChange] = Field(default=[])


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
