"""The certificates in a document's public form: what they say, and whether they are in date.

Dates are judged only as a certificate comes in. One that is stored must open at any time.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from penstock.config.pem import UNREADABLE, other_names, path_from, read_certificates
from penstock.config.problems import ConfigError, Location, Problem
from penstock.revisions.vault import Json
from penstock.views.changes import CertificateChange, CertificateDetails

_FIELDS = ("certificate", "remote_ca")


class _Use(NamedTuple):
    location: Location
    label: str
    pem: str

    @property
    def purpose(self) -> tuple[object, object]:
        return self.location[0], self.location[-1]

    @property
    def deciding(self) -> tuple[CertificateDetails, ...]:
        """It works while one of these is in date. CAs' bundles often hold lapsed extras."""
        found = details_in(self.pem)
        return found if self.location[-1] == "remote_ca" else found[:1]


@lru_cache(maxsize=4096)
def details_in(pem: str | None) -> tuple[CertificateDetails, ...]:
    """Of each, from the first up. Empty for a form that only OpenSSL reads."""
    with suppress(*UNREADABLE):
        found = read_certificates(pem or "")
        return tuple(map(_details, dict.fromkeys([*path_from(found[0], found), *found])))
    return ()


def _details(certificate: x509.Certificate) -> CertificateDetails:
    kinds = x509.DNSName, x509.IPAddress, x509.RFC822Name, x509.UniformResourceIdentifier
    return CertificateDetails(
        subject=certificate.subject.rfc4514_string(),
        names=other_names(certificate, *kinds),
        issuer=certificate.issuer.rfc4514_string(),
        not_before=certificate.not_valid_before_utc,
        expires=certificate.not_valid_after_utc,
        sha256=certificate.fingerprint(hashes.SHA256()).hex(":").upper(),
    )


def certificate_changes(before: Json, after: Json) -> list[CertificateChange]:
    """Between two states of one section or tunnel."""
    return [
        CertificateChange(
            field=field,
            before=list(details_in(before.get(field))),
            after=list(details_in(after.get(field))),
        )
        for field in _FIELDS
        if before.get(field) != after.get(field)
    ]


def why_out_of_date(details: CertificateDetails) -> str | None:
    now = datetime.now(UTC)
    if details.expires < now:
        return f"expired on {details.expires:%Y-%m-%d %H:%M} UTC"
    if details.not_before > now:
        return f"is not valid until {details.not_before:%Y-%m-%d %H:%M} UTC"
    return None


def require_in_date(new: Json, stored: Iterable[Json]) -> None:
    """Refuses a certificate that is out of date, unless a stored document uses it so already."""
    lapsed = [use for use in _uses(new) if use.deciding and all(map(why_out_of_date, use.deciding))]
    if not lapsed:
        return
    known = {
        (use.purpose, details.sha256)
        for document in stored
        for use in _uses(document)
        for details in use.deciding
    }
    advice = f"give one that is valid now, at {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    if problems := [
        Problem(
            use.location, f"{why_out_of_date(use.deciding[0])}: {advice} by the gateway's clock"
        )
        for use in lapsed
        if any((use.purpose, details.sha256) not in known for details in use.deciding)
    ]:
        raise ConfigError(problems)


def find_lapsed(old: Json, new: Json) -> Iterator[str]:
    """Warnings, of what a rollback, a restore or a CA's bundle brings in out of date."""
    known = {use.pem for use in _uses(old)}
    for use in _uses(new):
        for details in details_in(use.pem) if use.pem not in known else ():
            if why := why_out_of_date(details):
                yield f"The certificate of {details.subject or 'no subject'}, {use.label}, {why}."


def _uses(document: Json) -> Iterator[_Use]:
    if pem := document["management"].get("certificate"):
        yield _Use(("management", "certificate"), "for HTTPS", pem)
    for index, tunnel in enumerate(document["ipsec"]):
        for field in _FIELDS:
            if pem := tunnel.get(field):
                yield _Use(("ipsec", index, field), f"in the IPsec tunnel {tunnel['name']}", pem)
