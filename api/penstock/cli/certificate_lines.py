"""Certificates in a plan, by what they say."""

from collections.abc import Iterator

from penstock.cli.output import facts, moment
from penstock.cli.session import Json


def details_lines(details: Json) -> list[str]:
    lines = facts(
        {
            "Subject": details["subject"] or None,
            "Names": details["names"] or None,
            "Issuer": details["issuer"],
            "Valid": f"{moment(details['not_before'])} to {moment(details['expires'])}",
        }
    )
    return [f"  {line}" for line in lines]


def certificate_lines(step: Json) -> Iterator[str]:
    for change in step["certificates"]:
        for side, word in (("before", "was"), ("after", "becomes")):
            found = change[side]
            if found:
                yield f"    {change['field']} {word}:"
            shown = found if change["field"] == "remote_ca" else found[:1]
            yield from (f"    {line}" for details in shown for line in details_lines(details))
            if issuers := found[len(shown) :]:
                yield f"      Chain    {'; '.join(details['subject'] for details in issuers)}"
        if not change["after"]:
            yield f"    {change['field']} is removed."


def fields_beside_certificates(step: Json) -> Iterator[Json]:
    """Those that `certificate_lines` leaves. A key's reference would tell a reader nothing."""
    described = {change["field"] for change in step["certificates"]}
    for field in step["fields"]:
        if described and field["field"] == "private_key":
            before, after = field["before"] and "(secret)", field["after"] and "(new secret)"
            yield field | {"before": before, "after": after}
        elif field["field"] not in described:
            yield field
