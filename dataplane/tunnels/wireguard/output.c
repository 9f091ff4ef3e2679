#include "tunnels/wireguard/output.h"

#include "packet/drops.h"
#include "packet/inject.h"
#include "routing/routes.h"

/* AF41, as the kernel marks handshakes. */
enum { HANDSHAKE_TRAFFIC_CLASS = 0x88 };

void wg_send_message(const struct tunnel *tunnel, const struct endpoint *to, const void *message,
		     unsigned len)
{
	unsigned udp_len = sizeof(struct udp_header) + len;
	struct rte_mbuf *buffer = inject_allocate(ip_fixed_header_len(to->family) + udp_len);
	struct address local = address_from(to->family, to->local);
	struct address remote = address_from(to->family, to->remote);

	if (!buffer)
		return;
	if (is_unspecified(to->family, to->local)) {
		count_unsent(&control_counters, tunnel->interface.id, to, DROP_NO_ROUTE);
		rte_pktmbuf_free(buffer);
		return;
	}

	uint8_t *ip = buffer_bytes(buffer);
	struct udp_header *udp = (void *)ip_write_header(ip, &local, &remote, IPPROTO_UDP,
							 HANDSHAKE_TRAFFIC_CLASS, udp_len);

	*udp = (struct udp_header){ peek(&tunnel->listen_port), to->port, htobe16(udp_len), 0 };
	memcpy(udp + 1, message, len);
	udp_set_checksum(ip, udp);
	inject(buffer, (struct metadata){ .injection = INJECT_SEND_OUTER });
}

void wg_send_keepalive(const struct peer *peer)
{
	struct rte_mbuf *buffer = inject_allocate(0);

	if (buffer)
		inject(buffer, (struct metadata){ .injection = INJECT_KEEPALIVE,
						  .claim = ROUTE_TO_PEER | peer->id });
}
