/* Why a packet was dropped. This one list yields the enum, the counters' names and the manual. */
#pragma once

#include <stdbool.h>

// clang-format off
#define DROP_REASONS(X) \
	X(DEVICE_OVERFLOW, "device_overflow", "The NIC's receive queue overflowed.") \
	X(DEVICE_UNUSABLE, "device_unusable", "The NIC received a frame that is too long, or whose checksum or segmentation cannot be finished.") \
	X(OVERLOAD, "overload", "More traffic arrived than the gateway can carry, so the excess was shed on receipt.") \
	X(NOT_CONFIGURED, "not_configured", "The packet arrived before the first configuration was in force, or its port, tunnel or peer has just been removed.") \
	X(NO_BUFFER, "no_buffer", "No packet buffer was free.") \
	X(FRAME_TOO_LONG, "frame_too_long", "The frame is far longer than any port's MTU.") \
	X(FRAME_TRUNCATED, "frame_truncated", "The frame is shorter than its Ethernet or ARP header.") \
	X(OTHER_MAC, "other_mac", "The frame is addressed to another MAC address, or asks to be forwarded by broadcast.") \
	X(UNKNOWN_VLAN, "unknown_vlan", "No port of the device has the frame's VLAN tag, or the frame has no tag and no port is untagged.") \
	X(SECOND_VLAN_TAG, "second_vlan_tag", "The frame has a VLAN tag within a VLAN tag, or Linux tagged it on a port's TAP interface.") \
	X(UNKNOWN_ETHERTYPE, "unknown_ethertype", "The frame is not IPv4, IPv6 or ARP.") \
	X(BAD_IP_HEADER, "bad_ip_header", "The IP version, a length or an extension header is wrong.") \
	X(BAD_IP_CHECKSUM, "bad_ip_checksum", "The IPv4 header checksum is wrong.") \
	X(BAD_UDP_HEADER, "bad_udp_header", "The UDP length does not fit the packet.") \
	X(BAD_UDP_CHECKSUM, "bad_udp_checksum", "The UDP checksum is wrong, or is missing over IPv6.") \
	X(UNROUTABLE_ADDRESS, "unroutable_address", "The source or destination is unspecified, loopback, link-local or multicast.") \
	X(TTL_EXPIRED, "ttl_expired", "The TTL or hop limit ran out. The sender gets an ICMP error.") \
	X(NO_ROUTE, "no_route", "The zone has no route to the destination, or to the peer's endpoint. A sender of cleartext gets an ICMP error.") \
	X(BLACKHOLE, "blackhole", "The route discards packets, or leads out of its zone.") \
	X(TOO_BIG, "too_big", "The packet exceeds the MTU of the tunnel or port and may not be fragmented. The sender gets an ICMP error.") \
	X(CANNOT_FRAGMENT, "cannot_fragment", "The packet would take too many fragments, or its offset is out of range.") \
	X(BAD_FRAGMENT, "bad_fragment", "Fragments from outside overlap or disagree, or make more than 32 pieces or 16 KiB.") \
	X(REASSEMBLY_TIMEOUT, "reassembly_timeout", "The other fragments did not come within two seconds.") \
	X(REASSEMBLY_FULL, "reassembly_full", "The reassembly table was full, so the oldest fragments gave way.") \
	X(NEIGHBOUR_TIMEOUT, "neighbour_timeout", "The next hop did not answer ARP or ND. A sender of cleartext gets an ICMP error.") \
	X(NEIGHBOUR_QUEUE_FULL, "neighbour_queue_full", "Too many packets were waiting for ARP or ND.") \
	X(PORT_BLOCKED, "port_blocked", "The port's transmit queue is full, or its link is down.") \
	X(SECOND_PASS_FULL, "second_pass_full", "Too many packets were on their way from one peer or tunnel to another.") \
	X(OUTSIDE_NOT_LOCAL, "outside_not_local", "The packet came from outside and is not for an outside address of the gateway.") \
	X(OUTSIDE_REFUSED, "outside_refused", "The packet came from outside and is not WireGuard, ESP, ARP, ND, ICMP, DHCP or IKE.") \
	X(TWIN_ZONE, "twin_zone", "Linux sent a packet on an outside or one-armed port's TAP interface that may not leave there.") \
	X(TWIN_RATE_LIMITED, "twin_rate_limited", "Packets for the gateway itself exceeded the rate limit of its TAP or TUN interface.") \
	X(TWIN_DOWN, "twin_down", "Linux did not take the packet; the TAP or TUN interface is probably down.") \
	X(CONTROL_QUEUE_FULL, "control_queue_full", "The packet threads did not keep up with what the gateway itself sends.") \
	X(NO_PEER, "no_peer", "The packet is routed into a tunnel, but its destination is a disabled peer's, or in no peer's allowed IPs. The sender gets an ICMP error.") \
	X(NO_ENDPOINT, "no_endpoint", "The peer has no endpoint and has not initiated a handshake yet. The sender gets an ICMP error.") \
	X(HANDSHAKE_TIMEOUT, "handshake_timeout", "The packet waited for a handshake that did not complete.") \
	X(PEER_QUEUE_FULL, "peer_queue_full", "Too many packets were waiting for a handshake.") \
	X(BAD_MESSAGE, "bad_message", "A WireGuard message has an unknown type or the wrong length.") \
	X(UNKNOWN_SESSION, "unknown_session", "A WireGuard message names no session or handshake of this tunnel.") \
	X(KEY_EXPIRED, "key_expired", "A WireGuard session's key is over 180 seconds old, or an IPsec SA is past its lifetime or its last sequence number.") \
	X(BAD_TAG, "bad_tag", "A WireGuard or ESP packet fails authentication: it is forged or damaged.") \
	X(REPLAYED, "replayed", "A WireGuard or ESP packet's counter has been seen before.") \
	X(TOO_OLD, "too_old", "A WireGuard or ESP packet's counter is behind the replay window, or outside the protocol's limits.") \
	X(BAD_INNER_PACKET, "bad_inner_packet", "The decrypted payload is not a valid IP packet.") \
	X(SOURCE_NOT_ALLOWED, "source_not_allowed", "The inner source address is not in the peer's allowed IPs, or belongs to the LAN, the gateway, or another peer or tunnel.") \
	X(ECN_CONFLICT, "ecn_conflict", "The path marked congestion, and the inner packet cannot carry the mark.") \
	X(HANDSHAKE_QUEUE_FULL, "handshake_queue_full", "Too many handshake messages were waiting.") \
	X(BAD_MAC1, "bad_mac1", "A handshake message was not made for this tunnel's public key.") \
	X(COOKIE_REQUIRED, "cookie_required", "Under load, a handshake message had no valid cookie. The sender is given one.") \
	X(HANDSHAKE_RATE_LIMITED, "handshake_rate_limited", "Under load, one address sent over 20 handshake messages a second.") \
	X(BAD_HANDSHAKE, "bad_handshake", "A handshake message or cookie reply does not authenticate. Check the preshared key.") \
	X(UNKNOWN_PEER, "unknown_peer", "A handshake initiation comes from a public key that is no peer of the tunnel.") \
	X(STALE_TIMESTAMP, "stale_timestamp", "A handshake initiation is a replay, or the peer's clock was set back.") \
	X(INITIATION_TOO_SOON, "initiation_too_soon", "A peer sent two handshake initiations within 20 ms.") \
	X(IPSEC_DOWN, "ipsec_down", "The packet is routed into an IPsec tunnel that has no SA. The sender gets an ICMP error.") \
	X(NO_SELECTOR, "no_selector", "The packet is routed into an IPsec tunnel, but its source or destination is not in the traffic selectors. The sender gets an ICMP error.") \
	X(LANE_FULL, "lane_full", "In rss mode, the core that encrypts for the IPsec tunnel did not keep up.") \
	X(UNKNOWN_SPI, "unknown_spi", "An ESP packet names no SA. The far end may still use one from before a restart.") \
	X(BAD_ESP, "bad_esp", "An ESP packet is too short, not whole blocks, or on an inside VLAN.") \
	X(BAD_PADDING, "bad_padding", "An authentic ESP packet's padding is wrong.") \
	X(SELECTOR_MISMATCH, "selector_mismatch", "The inner packet is not in the traffic selectors of the SA that it came under.")

enum drop {
	DROP_NONE,
#define X(id, name, help) DROP_##id,
	DROP_REASONS(X)
#undef X
	DROP_END,
};
// clang-format on

const char *drop_name(enum drop reason);
const char *drop_help(enum drop reason);

/* The pipeline never sees such a packet, so there is no sample of it. */
static inline bool drop_is_in_device(enum drop reason)
{
	return reason == DROP_DEVICE_OVERFLOW || reason == DROP_DEVICE_UNUSABLE;
}
