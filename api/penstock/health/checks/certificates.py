"""Certificates near or past their expiry."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from cryptography import x509

from penstock.config.model import MAX_TUNNELS
from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind

NOTICE = timedelta(days=30)

# A tunnel stays up until it next authenticates, and then has an item of its own.
_EXPIRING, _EXPIRED = (
    Kind(name, several, "/tunnels", affects_traffic=False, is_measured=False)
    for name, several in (
        ("certificate_expiring", "certificates expire soon"),
        ("certificate_expired", "certificates have expired"),
    )
)


class _Use(NamedTuple):
    pem: str
    key: str
    subject: str
    title: str
    remedy: str
    link: str


def expiring_certificates(facts: Facts) -> Iterator[Finding]:
    for use in _uses(facts):
        if not (first := _first_to_expire(use.pem)) or first[0] > facts.time + NOTICE:
            continue
        expiry, holder = first
        has_expired = expiry <= facts.time
        yield Finding(
            _EXPIRED if has_expired else _EXPIRING,
            use.subject,
            "critical" if has_expired else "warning",
            f"{use.title} ({holder}) {'expired' if has_expired else 'expires'} on"
            f" {expiry:%Y-%m-%d at %H:%M} UTC.",
            use.remedy,
            link=use.link,
            key=use.key,
        )


def _uses(facts: Facts) -> Iterator[_Use]:
    if pem := facts.document.management.certificate or facts.self_signed:
        title = "The HTTPS certificate"
        yield _Use(pem, "https", "HTTPS", title, "Upload a new one.", "/system/certificate")
    for tunnel in facts.document.ipsec:
        name, link = tunnel.name, f"/ipsec/{tunnel.name}"
        if tunnel.enabled and tunnel.certificate:
            title = f"The certificate of IPsec tunnel '{name}'"
            remedy = "Have it renewed, and give the tunnel the new one."
            yield _Use(tunnel.certificate, f"{name}:own", name, title, remedy, link)
        if tunnel.enabled and tunnel.remote_ca:
            title = f"The CA certificate of IPsec tunnel '{name}'"
            remedy = "Give the tunnel the CA's new certificate, or remove one that is not needed."
            yield _Use(tunnel.remote_ca, f"{name}:ca", name, title, remedy, link)


@lru_cache(maxsize=2 * MAX_TUNNELS + 2)
def _first_to_expire(pem: str) -> tuple[datetime, str] | None:
    """With its holder. One that has been renewed under the same name does not count."""
    try:
        chain = x509.load_pem_x509_certificates(pem.encode())
        ends = sorted((c.not_valid_after_utc, c.subject.rfc4514_string()) for c in chain)
    except ValueError:
        return None  # OpenSSL serves some that this library will not read
    return min((end, holder) for holder, end in {holder: end for end, holder in ends}.items())
