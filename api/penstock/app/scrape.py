"""How somebody's own Prometheus reaches and verifies this gateway."""

import re
import ssl
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import yaml
from cryptography import x509

from penstock.app.transport.origin import Origin
from penstock.config.pem import UNREADABLE, chain_as_pem, other_names, path_from, read_certificates
from penstock.revisions.certificates import details_in, why_out_of_date

CONFIG_FILE, CA_FILE, TOKEN_FILE = "prometheus.yml", "penstock.crt", "penstock.token"
_HEADING = """\
# Prometheus for the Penstock gateway at {origin}.
# Use it as it is, or copy the job and the rule file into your own.
# Relative paths start from this file's folder. {token} holds a viewer's API token.
"""


@dataclass(frozen=True)
class Scrape:
    origin: Origin
    trusted: tuple[x509.Certificate, ...] = ()  # none with plain HTTP, or behind a proxy
    server_name: str | None = None  # to verify, where the certificate lacks the origin's host
    obstacle: str | None = None

    @property
    def ca_file(self) -> str:
        return chain_as_pem(self.trusted) + "\n"

    def config_file(self, template: bytes) -> str:
        config = yaml.safe_load(template)
        job = config["scrape_configs"][0]
        job |= {"scheme": self.origin.scheme, "static_configs": [{"targets": [self.origin.target]}]}
        if self.trusted:
            # Not inline: Prometheus has `ca` only from 2.45, and Debian 12's is 2.42.
            job["tls_config"] = {"ca_file": CA_FILE}
        if self.server_name:
            job["tls_config"]["server_name"] = self.server_name
        heading = _HEADING.format(origin=self.origin, token=TOKEN_FILE)
        return heading + yaml.safe_dump(config, sort_keys=False)


def plan_scrape(origin: Origin, served: str | None) -> Scrape:
    """`served` is the gateway's chain; None with plain HTTP."""
    if served is None:
        return Scrape(origin)
    if not (details := details_in(served)):
        return Scrape(origin, obstacle="The gateway's certificate is not plain PEM: upload it so.")
    chain = read_certificates(served)
    # The issuers vouch for a renewal too, and a public root for one by its other intermediates.
    trusted = tuple(path_from(chain[0], [*chain, *_system_roots()]))
    names = other_names(chain[0], x509.DNSName, x509.IPAddress)
    obstacle = None
    if why := why_out_of_date(details[0]):
        obstacle = f"The gateway's certificate {why}, so Prometheus would refuse it: replace it."
    elif not names:
        obstacle = (
            "The gateway's certificate has no subject alternative name, so Prometheus cannot"
            " verify it: replace it with one that has a host name or an address."
        )
    if origin.is_named_by(names) or not names:
        return Scrape(origin, trusted, None, obstacle)
    name = min(names, key=lambda name: (name == "localhost", "*" in name))
    return Scrape(origin, trusted, re.sub(r"^\*", "penstock", name), obstacle)


@cache
def _system_roots() -> list[x509.Certificate]:
    roots = []
    for der in ssl.create_default_context().get_ca_certs(binary_form=True):
        # Some old roots break today's rules, such as that for serial numbers.
        with suppress(*UNREADABLE), warnings.catch_warnings(action="ignore"):
            if (root := x509.load_der_x509_certificate(der)).subject:
                roots.append(root)
    return roots
