"""When each drop reason is a problem, and what to do about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from penstock.telemetry.rates import Rates

GRAVE_SHARE = 0.01


@dataclass(frozen=True)
class Rule:
    remedy: str
    least_share: float = 0  # of the packets received
    least_per_second: float = 0
    is_ours: bool = True  # it befalls users' traffic, and not whatever strangers send

    def is_met(self, dropped: float, received: float, seconds: float) -> bool:
        return (
            dropped > 0
            and dropped >= self.least_share * received
            and dropped >= self.least_per_second * seconds
        )


def _lost(remedy: str) -> Rule:
    """Any steady trickle is somebody's traffic that does not arrive."""
    return Rule(remedy)


def _congested(remedy: str) -> Rule:
    """TCP finds its speed by losing a few."""
    return Rule(remedy, least_share=0.001)


def _routine(remedy: str) -> Rule:
    """A working network has some, as from traceroute and path MTU discovery."""
    return Rule(remedy, least_share=0.25)


def _from_strangers(remedy: str) -> Rule:
    """Anyone on the internet can cause these, so only a flood counts."""
    return Rule(remedy, least_share=0.1, least_per_second=1000, is_ours=False)


_NOISE = Rule("", least_per_second=inf, is_ours=False)
_OTHER = _lost("The samples of these drops show whose packets they are.")
_BY_REASONS = {
    "other_mac unknown_ethertype unroutable_address outside_not_local outside_refused"
    " twin_zone unknown_vlan second_vlan_tag": _NOISE,
    "frame_truncated frame_too_long bad_ip_header bad_ip_checksum bad_udp_header bad_udp_checksum"
    " bad_fragment bad_message bad_esp bad_mac1 bad_handshake unknown_peer unknown_session"
    " unknown_spi cookie_required handshake_rate_limited handshake_queue_full initiation_too_soon"
    " twin_rate_limited reassembly_full": _from_strangers(
        "This looks like a flood, which tunnels outlast. Have it filtered upstream if it fills the"
        " link."
    ),
    "reassembly_timeout": Rule(
        "The path loses fragments: lower the tunnel's MTU at both ends.",
        least_share=0.01,
        least_per_second=10,
        is_ours=False,
    ),
    "overload device_overflow no_buffer lane_full second_pass_full control_queue_full": _congested(
        "Give the dataplane more cores. If it is not busy, isolate its cores from other processes."
    ),
    "port_blocked": _congested(
        "Check the port's link, and whether it is slower than the one that the traffic comes by."
    ),
    "too_big cannot_fragment device_unusable": _routine(
        "Let ICMP reach the senders, or lower their MTU."
    ),
    "ttl_expired": _routine("Look for a routing loop."),
    "bad_tag replayed too_old ecn_conflict key_expired": _routine(
        "The path to the far end damages, delays or repeats packets."
    ),
    "no_route": _lost("Add a route, or add the destination to a peer or a tunnel."),
    "blackhole": _lost("Remove the route that discards them."),
    "neighbour_timeout neighbour_queue_full": _lost(
        "Check that the next hop is on, and its address, cable and VLAN."
    ),
    "no_peer": _lost("Enable the peer, or add the destination to a peer's allowed IPs."),
    "source_not_allowed": _lost(
        "Add the source to the peer's allowed IPs, or stop the far side from sending it."
    ),
    "no_endpoint": _lost("Give the peer an endpoint, or have it initiate with a keepalive."),
    "handshake_timeout peer_queue_full": _lost("The peer is down, and its page says why."),
    "ipsec_down": _lost("The tunnel is down or disabled, and its page says why."),
    "no_selector selector_mismatch": _lost("Make the subnets at the two ends mirror each other."),
    "stale_timestamp": _lost("Correct the far end's clock, or disable and enable the peer."),
}
RULES = {reason: rule for reasons, rule in _BY_REASONS.items() for reason in reasons.split()}


def rule_for(reason: str) -> Rule:
    return RULES.get(reason, _OTHER)


def users_packets(received: float, drops: Mapping[str, float]) -> float:
    """So that noise on a link does not make a loss look small."""
    return received - sum(count for reason, count in drops.items() if not rule_for(reason).is_ours)


def worst_loss(rates: Rates) -> str | None:
    """The reason for which most of users' traffic is being dropped, if it is a fair part."""
    drops = rates.drops_per_second
    received = users_packets(rates.received_per_second, drops)
    losses = [
        reason
        for reason, rate in drops.items()
        if (rule := rule_for(reason)).is_ours
        and rule.is_met(rate, received, 1)
        and rate >= GRAVE_SHARE * received
    ]
    return max(losses, key=drops.__getitem__, default=None)
