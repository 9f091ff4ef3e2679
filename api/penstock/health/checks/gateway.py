"""What the agent itself knows: its fault, and its advice on the configuration."""

from collections.abc import Iterable, Iterator

from penstock.config.advice import Advice
from penstock.config.model import Document
from penstock.health.findings import Finding, Kind
from penstock.views.status import Severity
from penstock.wording import for_page

# The list agrees with the status's `fault` at every moment.
_FAULT = Kind("fault", "faults", "/diagnostics", is_listed_between_flaps=False)
FAULT_ID = "fault:dataplane"
_RESTART_SECONDS = 15
_LEASE_SECONDS = 10

# By kind of advice: how grave it is, and the page for it, unless that is its tunnel's.
_NOTICE: tuple[Severity, str] = "notice", "/hardware"
_ADVICE: dict[str, tuple[Severity, str]] = {
    "no_ports": ("warning", "/network"),
    "no_outside_address": ("critical", "/network"),
    "no_lease": ("critical", "/network"),
    "lease_unused": ("critical", "/network"),
    "lease_router": ("warning", "/network"),
    "file_changed": ("warning", "/changes"),
    "file_conflict": ("warning", "/changes"),
    "fragmenting": ("notice", "/tunnels"),
    "weak_key": ("notice", "/tunnels"),
    "spaced_key": ("notice", "/tunnels"),
    "system_unused": ("notice", "/system"),
}
_SEVERAL = {
    "no_lease": "ports have no DHCP lease",
    "fragmenting": "tunnels send packets in fragments",
    "weak_key": "IPsec tunnels have keys that may be guessed",
    "spaced_key": "IPsec tunnels have keys that begin or end with a space",
}


def of_fault(fault: str | None, *, is_failure: bool = False) -> Iterator[Finding]:
    """Unless it is known for a failure, it may be a restart, and is no event until it lasts."""
    if fault:
        cause = " ".join(for_page(fault).splitlines()).removesuffix(".")
        yield Finding(
            _FAULT,
            "dataplane",
            "critical",
            f"The configuration is not in force. {cause}.",
            "Penstock keeps trying, and the log has the details.",
            logged_after=0 if is_failure else _RESTART_SECONDS,
        )


def of_advice(advice: Iterable[Advice], document: Document) -> Iterator[Finding]:
    pages = {tunnel.name: f"/tunnels/{tunnel.name}" for tunnel in document.wireguard}
    pages |= {tunnel.name: f"/ipsec/{tunnel.name}" for tunnel in document.ipsec}
    for each in advice:
        severity, page = _ADVICE.get(each.kind, _NOTICE)
        several = _SEVERAL.get(each.kind, "ports share a problem")
        yield Finding(
            Kind(each.kind, several, page, severity == "critical", is_measured=False),
            each.subject,
            severity,
            each.sentence,
            each.remedy,
            link=pages.get(each.subject, page) if page == "/tunnels" else page,
            logged_after=_LEASE_SECONDS if each.kind == "no_lease" else 0,
        )
