"""What only the api can add to a plan: the self-signed certificate, and how it is reached."""

from penstock.app.context import Visit
from penstock.app.transport.origin import origin_of
from penstock.revisions.certificates import details_in
from penstock.views.changes import Plan

_PLAIN_HTTP = (
    "The gateway listens on a loopback address, where it speaks plain HTTP. The certificate is"
    " stored, and is not used until the gateway listens on another address."
)


def find_misfit(names: list[str], visit: Visit, host_header: str | None) -> list[str]:
    """A warning, if a client that checks a certificate with these names would refuse it."""
    if not names:
        return ["The certificate has no subject alternative name, so browsers will not trust it."]
    origin = origin_of(visit, host_header)
    if visit.server is None or origin.is_named_by(names):  # the local socket has no name
        return []
    return [
        f"The certificate does not cover {origin.host}, by which you are reaching the gateway."
        " Browsers will warn at this address."
    ]


def complete_review(plan: Plan, visit: Visit, host_header: str | None) -> None:
    """Changes the plan in place."""
    steps = (step for step in plan.changes if step.kind == "management")
    for change in (change for step in steps for change in step.certificates):
        own = list(details_in(visit.services.self_signed))
        change.before, change.after = change.before or own, change.after or own
        if own:
            plan.warnings[:0] = find_misfit(change.after[0].names, visit, host_header)
        elif change.after:
            plan.warnings.insert(0, _PLAIN_HTTP)
