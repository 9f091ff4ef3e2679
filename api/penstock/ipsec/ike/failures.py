"""Why an IPsec tunnel is down, in words that an operator can act on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from penstock.config.model import IpsecConnection
from penstock.config.values import IPNetwork
from penstock.ipsec.ike.algorithms import is_weak, offered_in
from penstock.ipsec.ike.identities import of_mismatch, of_our_refused_identity
from penstock.ipsec.ike.reports import Report
from penstock.ipsec.ike.sas import Child
from penstock.views.status import IpsecDownReason


@dataclass(frozen=True)
class Failure:
    reason: IpsecDownReason
    advice: str
    is_hearsay: bool = False  # the far end refused, and IKE does not let it say much


DISABLED = Failure("disabled", "It is disabled.")
DATAPLANE_DOWN = Failure(
    "dataplane_down", "The dataplane is not running this tunnel just now; see the gateway's status."
)
CONNECTING = Failure("connecting", "This end is initiating.")
WAITING = Failure("waiting", "The far end has not initiated, and this end only responds.")


def ike_down(cause: str) -> Failure:
    return Failure("ike_down", f"strongSwan is not running, and will be started again. {cause}")


def name_not_resolved(name: str, cause: str) -> Failure:
    return Failure("name_not_resolved", f"The name {name} has no address: {cause}.")


def no_route(address: object) -> Failure:
    return Failure("no_route", f"No outside port has a route to {address}: add a route.")


def no_address(address: object = None) -> Failure:
    which = f"the address {address}" if address else "an address"
    return Failure("no_route", f"No outside port has {which}: add it, or wait for its lease.")


def not_loaded(tunnel: IpsecConnection, cause: str) -> Failure:
    reason: IpsecDownReason = "bad_certificate" if tunnel.certificate else "refused"
    return Failure(reason, f"strongSwan does not take this tunnel's settings: {cause}")


def of_subnets_left_out(tunnel: IpsecConnection, children: Sequence[Child]) -> str | None:
    """A tunnel is up once the far end has agreed to any of its subnets."""
    left_out = [
        *_untouched(tunnel.local_subnets, [ts for child in children for ts in child.local_ts]),
        *_untouched(tunnel.remote_subnets, [ts for child in children for ts in child.remote_ts]),
    ]
    if not (children and left_out):
        return None
    remedy = "" if tunnel.sa_per_subnet else ", or turn `sa_per_subnet` on"
    return f"The far end has not agreed to {_joined(left_out)}: check its subnets{remedy}."


def _untouched(subnets: Sequence[IPNetwork], selectors: Iterable[str]) -> list[IPNetwork]:
    """A selector begins with its first address, as in `10.0.0.0/8[tcp]` or `10.0.0.1..10.0.0.5`."""
    firsts = [ip_address(re.split(r"/|\.\.|\[", selector)[0]) for selector in selectors]
    bare = [subnet for subnet in subnets if not any(first in subnet for first in firsts)]
    covered = [subnet for subnet in subnets if subnet not in bare]
    return [subnet for subnet in bare if not any(subnet[0] in wider for wider in covered)]


def explain(report: Report, tunnel: IpsecConnection) -> Failure | None:
    match report.event:
        case "no_reply":
            return Failure(
                "no_reply",
                f"{report.address} does not respond. Check the address, that the far end runs IKEv2"
                " and knows ours, and that UDP ports 500 and 4500 are open on the way.",
            )
        case "not_installed":
            return Failure("refused", "The dataplane did not take the keys that were agreed.")
        case "we_refused":
            return _our_refusal(report, tunnel)
        case "they_refused":
            return _their_refusal(report, tunnel)
    return None


def _our_refusal(report: Report, tunnel: IpsecConnection) -> Failure:
    match report.error:
        case "NO_PROPOSAL_CHOSEN":
            return Failure("no_common_proposal", _no_proposal(report, tunnel))
        case "TS_UNACCEPTABLE":
            return Failure(
                "subnets_differ",
                "The traffic selectors do not match. The far end asks for"
                f" {_listed(report.their_selectors)} on its side and"
                f" {_listed(report.our_selectors)} on ours; {_our_subnets(tunnel)}.",
            )
        case "AUTHENTICATION_FAILED" if report.misfit == "offer":
            return Failure("no_common_proposal", _no_proposal(report, tunnel))
        case "AUTHENTICATION_FAILED" if report.misfit == "choice":
            return Failure(
                "waiting",
                f"Before it named itself, the far end at {report.address} was offered another"
                " tunnel's settings. Its next attempt gets this tunnel's.",
            )
        case "AUTHENTICATION_FAILED" if not report.has_expected_identity:
            return Failure("wrong_identity", of_mismatch(report, tunnel))
        case "AUTHENTICATION_FAILED" if tunnel.certificate:
            return Failure(
                "bad_certificate",
                f"The far end did not prove to be '{report.their_id}'. Check that it uses a"
                " certificate with that name, that `remote_ca` holds its CA up to the root, and"
                " the dates and both clocks.",
            )
        case "AUTHENTICATION_FAILED":
            return Failure(
                "wrong_key",
                f"The far end, '{report.their_id}', has another pre-shared key, or uses none: give"
                " both ends the same.",
            )
    return Failure("refused", f"The far end's request was refused with {report.error}.")


def _their_refusal(report: Report, tunnel: IpsecConnection) -> Failure:
    reason: IpsecDownReason
    match report.error:
        case "NO_PROPOSAL_CHOSEN":
            reason = "no_common_proposal"
            advice = f"The far end accepts no proposal for {_layer(report)}. It was offered"
            advice += f" {_our_algorithms(tunnel)}."
            if report.is_first_exchange:
                advice += " Some say the same to an initiator whose address they do not know."
        case "TS_UNACCEPTABLE" | "SINGLE_PAIR_REQUIRED":
            reason = "subnets_differ"
            advice = f"The far end refuses the traffic selectors; {_our_subnets(tunnel)}."
            advice += " It needs the same, the other way round."
            if len(tunnel.local_subnets + tunnel.remote_subnets) > 2 and not tunnel.sa_per_subnet:
                advice += " It may also need `sa_per_subnet`."
        case "AUTHENTICATION_FAILED" if report.has_authenticated and tunnel.psk:
            return Failure("wrong_identity", of_our_refused_identity(report, tunnel))
        case "AUTHENTICATION_FAILED":
            reason = "bad_certificate" if tunnel.certificate else "wrong_key"
            proof = "certificate" if tunnel.certificate else "pre-shared key"
            check = "trusts our CA" if tunnel.certificate else "has the same key"
            advice = f"The far end refuses our {proof} or our identity, and does not say which."
            advice += f" Check that it {check}, and that it expects '{report.our_id}'."
        case _:
            reason, advice = "refused", f"The far end refuses with {report.error}: see its log."
    return Failure(reason, advice, is_hearsay=True)


def _no_proposal(report: Report, tunnel: IpsecConnection) -> str:
    offered = offered_in(report.proposals)
    advice = f"There is no common proposal for {_layer(report)}."
    if offered:
        advice += f" The far end offers {', '.join(offered)}."
    if weak := [words for words in offered if is_weak(words)]:
        advice += f" Refused as too weak: {', '.join(weak)}."
    return f"{advice} This tunnel takes {_our_algorithms(tunnel)}."


def _layer(report: Report) -> str:
    return "IKE" if report.is_first_exchange or report.misfit else "ESP"


def _our_algorithms(tunnel: IpsecConnection) -> str:
    pfs = ", and requires PFS" if tunnel.pfs == "required" else ""
    return f"{_joined(tunnel.ciphers)}, with the groups {_joined(tunnel.groups)}{pfs}"


def _our_subnets(tunnel: IpsecConnection) -> str:
    local, remote = _joined(tunnel.local_subnets), _joined(tunnel.remote_subnets)
    return f"this tunnel has {remote} on the far side and {local} on ours"


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _listed(selectors: str) -> str:
    return _joined(selectors.split()) or "nothing"
