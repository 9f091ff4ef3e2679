"""How IPsec tunnels fare: the dataplane says whether one is up, and charon what was agreed."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from penstock.config.model import IpsecConnection
from penstock.config.values import with_port
from penstock.dataplane.roaming import AWAY_ADVICE, is_ipsec_client
from penstock.ipsec.ike import failures
from penstock.ipsec.ike.failures import Failure
from penstock.ipsec.ike.sas import Child, IkeSa
from penstock.ipsec.negotiator import Negotiator
from penstock.views.status import ChildSa, IpsecState, IpsecSummary

Json = Mapping[str, Any]


def summaries(
    tunnels: Sequence[IpsecConnection], status: Json, ike: Negotiator
) -> list[IpsecSummary]:
    """`status` is the dataplane's, or empty."""
    live = {tunnel["name"]: tunnel for tunnel in status.get("ipsec", ())}
    return [
        IpsecSummary.model_validate(_facts(tunnel, live.get(tunnel.name), ike))
        for tunnel in tunnels
    ]


def state_of(
    tunnel: IpsecConnection,
    live: Json | None,
    ike: Negotiator,
    sas: Sequence[IkeSa],
    installed: Sequence[Json],
) -> IpsecState:
    """`live` is its entry in the dataplane's status, and `installed` its SAs there."""
    facts = _facts(tunnel, live, ike)
    established = [sa for sa in sas if sa.state in ("ESTABLISHED", "REKEYING")]
    if established:
        sa = max(established, key=lambda sa: (bool(sa.children), -sa.established))
        by_spi = {(entry["spi"], entry["inbound"]): entry for entry in installed}
        facts |= {
            "local": with_port(sa.local_host, sa.local_port),
            "endpoint": with_port(sa.remote_host, sa.remote_port),
            "nat_t": any(child.encap for child in sa.children),
            "ike_proposal": ", ".join(filter(None, [*sa.algorithms, sa.group])),
            "established": datetime.now(UTC).replace(microsecond=0)
            - timedelta(seconds=sa.established),
            "children": [_child(child, by_spi) for child in sa.children],
        }
        if facts["up"]:
            facts["advice"] = failures.of_subnets_left_out(tunnel, sa.children)
    return IpsecState.model_validate(facts)


def _facts(tunnel: IpsecConnection, live: Json | None, ike: Negotiator) -> dict[str, Any]:
    failure: Failure | None = None
    if not tunnel.enabled:
        failure = failures.DISABLED
    elif not live:
        failure = failures.DATAPLANE_DOWN
    elif not live["up"]:
        failure = ike.why_down(tunnel.name)
    why: dict[str, Any] = {"reason": failure.reason, "advice": failure.advice} if failure else {}
    if why.get("reason") == "no_reply" and is_ipsec_client(tunnel):
        why |= {"away": True, "advice": AWAY_ADVICE}
    return {**(live or {}), "name": tunnel.name, "up": not failure, **why}


def _child(child: Child, installed: Mapping[tuple[int, bool], Json]) -> ChildSa:
    keys = (int(child.spi_out, 16), False), (int(child.spi_in, 16), True)
    pair = [installed.get(key, {}) for key in keys]

    def of_either(field: str) -> str | None:
        return next((sa[field] for sa in pair if sa.get(field)), None)

    return ChildSa(
        local_subnets=child.local_ts,
        remote_subnets=child.remote_ts,
        cipher=" with ".join(child.algorithms),
        pfs_group=child.group,
        extended_sequence_numbers=child.esn,
        spi_in=child.spi_in,
        spi_out=child.spi_out,
        age_seconds=child.install_time,
        rekey_in_seconds=child.rekey_time and max(child.rekey_time, 0),
        offloaded_to=of_either("offloaded_to"),
        in_software_because=of_either("in_software_because"),
    )
