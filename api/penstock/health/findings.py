"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from penstock.views.status import Severity

MOST_LISTED = 5  # of one kind; more are one item
WORST_FIRST = get_args(Severity)
_NAMED = 3


@dataclass(frozen=True)
class Kind:
    name: str
    several: str  # follows their number, as in `peers are down`
    page: str  # the web UI's, for all of the kind
    affects_traffic: bool = True
    is_measured: bool = True  # it may flap; what follows from the document ends at once
    is_listed_between_flaps: bool = True


@dataclass(frozen=True)
class Finding:
    """Something that is wrong just now."""

    kind: Kind
    subject: str
    severity: Severity
    sentence: str
    remedy: str
    link: str = ""  # left out, the kind's page
    key: str = ""  # tells it from the others of its kind; left out, the subject
    tunnels: tuple[str, ...] = ()  # whose traffic it harms
    listed_after: float = 0  # the seconds that it must last
    logged_after: float = 0  # if that is more
    stands_for: int = 1  # more, and no subject, for those that a check has only counted

    @property
    def id(self) -> str:
        return f"{self.kind.name}:{self.key or self.subject}"


def as_one(findings: Sequence[Finding]) -> Finding:
    """For many of one kind."""
    worst = min(findings, key=lambda finding: WORST_FIRST.index(finding.severity))
    kind, count = worst.kind, sum(finding.stands_for for finding in findings)
    named = [finding for finding in findings if finding.subject]
    names = [finding.subject for finding in named[:_NAMED]]
    counted = [finding for finding in findings if not finding.subject]
    links = {finding.link for finding in counted or findings}
    examples = f": {', '.join(names)} and {count - len(names):,} more" if names else ""
    return Finding(
        kind,
        "several",  # a metric's label, which must not change with their number
        worst.severity,
        f"{count:,} {kind.several}{examples}.",
        f"As for {named[0].subject}: {named[0].remedy}" if named else "Their pages say why.",
        link=links.pop() if len(links) == 1 else kind.page,
        key="*",
        tunnels=tuple(dict.fromkeys(name for finding in findings for name in finding.tunnels)),
    )
