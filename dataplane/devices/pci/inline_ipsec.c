/* What is in a NIC's tables, and when it may be taken out. */
#include "devices/pci/inline_ipsec.h"

#include <rte_ethdev.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/reclaim.h"
#include "devices/pci/inline_driver.h"

/* More of the shortest frames than fit the NIC's own 160 KiB, which lie before its cipher. */
enum { FRAMES_ON_CHIP = 4096 };

static const instant_t SWEEP_INTERVAL = SECONDS(1);

const char INLINE_NIC_HAS_FAILED[] = "The NIC's driver has refused an SA; see the log.";

unsigned inline_nic_count;

static bool read_sent(const struct inline_ipsec *nic, uint64_t *sent)
{
	struct rte_eth_stats stats = { 0 };
	bool done = rte_eth_stats_get(nic->dpdk_port, &stats) == 0;

	*sent = stats.opackets;
	return done;
}

struct inline_ipsec *inline_ipsec_open(uint16_t dpdk_port, uint16_t queue_count,
				       uint16_t transmit_ring, struct error *error)
{
	struct inline_ipsec *nic = allocate_aligned(sizeof *nic);

	nic->dpdk_port = dpdk_port;
	nic->queue_count = queue_count;
	nic->transmit_ring = transmit_ring;
	if (!read_sent(nic, &nic->sent_at_start) || !inline_driver_open(nic)) {
		fail(error, "DPDK cannot set up the NIC's IPsec; turn ipsec_offload off.");
		free(nic);
		return NULL;
	}
	nic->queues = allocate_aligned(queue_count * sizeof *nic->queues);
	poke(&nic->is_encrypting, true);
	inline_nic_count++;
	return nic;
}

uint16_t inline_transmit(struct inline_ipsec *nic, uint16_t queue, struct rte_mbuf **frames,
			 uint16_t frame_count)
{
	counter_t *offered = &nic->queues[queue].frames;
	uint64_t before = peek(offered);

	publish(offered, before + frame_count);

	uint16_t taken = rte_eth_tx_burst(nic->dpdk_port, queue, frames, frame_count);

	publish(offered, before + taken);
	return taken;
}

/* The slot that has the address, else a free one, else -1. */
static int find_address(const struct inline_ipsec *nic, const uint8_t bytes[16])
{
	int vacant = -1;

	for (int slot = 0; slot < INLINE_ADDRESSES; slot++) {
		if (!nic->addresses[slot].users)
			vacant = slot;
		else if (!memcmp(nic->addresses[slot].bytes, bytes, 16))
			return slot;
	}
	return vacant;
}

static bool has_spi(const struct inline_table *table, uint32_t spi)
{
	for (const struct inline_sa *sa = table->first; sa; sa = sa->next)
		if (sa->config.spi == spi)
			return true;
	return false;
}

/* The driver may report success for an inbound SA that it has no room for, so room is counted. */
static const char *find_obstacle(struct inline_ipsec *nic, const struct inline_sa_config *config)
{
	const struct inline_table *table = inline_table_of(nic, config->is_inbound);

	if (!inline_driver_has_cipher(nic, config))
		return "The NIC does not have this cipher; it has AES-128-GCM.";
	if (table->has_failed)
		return INLINE_NIC_HAS_FAILED;
	if (table->count == (config->is_inbound ? INLINE_INBOUND_SAS : INLINE_OUTBOUND_SAS))
		return "The NIC's table of SAs is full.";
	if (config->is_inbound && find_address(nic, config->destination) < 0)
		return "The NIC's table of local addresses is full.";
	/* The driver removes the first SA that has the SPI. */
	if (has_spi(table, config->spi))
		return "The NIC has another SA with the same SPI.";
	return NULL;
}

struct inline_sa *inline_sa_reserve(struct inline_ipsec *nic, uint16_t port,
				    const struct inline_sa_config *config, const char **why)
{
	*why = find_obstacle(nic, config);
	if (*why)
		return NULL;

	struct inline_table *table = inline_table_of(nic, config->is_inbound);
	struct inline_sa *sa = allocate(sizeof *sa);

	sa->nic = nic;
	sa->port = port;
	sa->config = *config;
	sa->next = table->first;
	table->first = sa;
	table->count++;
	if (config->is_inbound) {
		sa->address_slot = find_address(nic, config->destination);
		memcpy(nic->addresses[sa->address_slot].bytes, config->destination, 16);
		nic->addresses[sa->address_slot].users++;
	}
	return sa;
}

bool inline_sa_install(struct inline_sa *sa)
{
	void *session = inline_driver_add(sa->nic, &sa->config);

	publish(&sa->session, session);
	inline_table_of(sa->nic, sa->config.is_inbound)->has_failed |= !session;
	return session;
}

static void uninstall(struct inline_sa *sa)
{
	void *session = atomic_exchange(&sa->session, NULL);

	if (session && !inline_driver_remove(sa->nic, session))
		inline_table_of(sa->nic, sa->config.is_inbound)->has_failed = true;
}

void inline_sa_release(void *sa)
{
	((struct inline_sa *)sa)->is_released = true;
}

static void forget(struct inline_table *table, struct inline_sa **link)
{
	struct inline_sa *sa = *link;

	*link = sa->next;
	table->count--;
	if (sa->config.is_inbound)
		sa->nic->addresses[sa->address_slot].users--;
	explicit_bzero(sa, sizeof *sa);
	free(sa);
}

static void forget_uninstalled(struct inline_table *table)
{
	for (struct inline_sa **link = &table->first; *link;) {
		if ((*link)->is_released && !peek(&(*link)->session))
			forget(table, link);
		else
			link = &(*link)->next;
	}
}

static bool has_released(const struct inline_table *table)
{
	for (const struct inline_sa *sa = table->first; sa; sa = sa->next)
		if (sa->is_released)
			return true;
	return false;
}

/* Adding an SA is the only way to enable the table again. */
static void uninstall_released(struct inline_table *table)
{
	struct inline_sa *staying = NULL;

	for (struct inline_sa *sa = table->first; sa; sa = sa->next) {
		if (sa->is_released)
			uninstall(sa);
		else
			staying = sa;
	}
	if (staying)
		uninstall(staying);
	if (staying && !table->has_failed)
		inline_sa_install(staying);
}

/*
 * A removed SA keeps its SPI for one more sweep. Frames that were decrypted with its key are out
 * of the receive queues before another SA can be taken for it.
 */
static void sweep_inbound(struct inline_table *table)
{
	forget_uninstalled(table);
	if (has_released(table))
		uninstall_released(table);
}

static void begin_draining(void *object)
{
	struct inline_ipsec *nic = object;

	if (!read_sent(nic, &nic->sent_at_pause))
		nic->sent_at_pause = UINT64_MAX;
	nic->state = NIC_DRAINING;
}

/*
 * Whether every frame from before the pause is on the wire. A finished descriptor would only say
 * that it is on the chip. A busy NIC is never empty, but it takes a frame from each queue in turn.
 */
static bool has_drained(const struct inline_ipsec *nic)
{
	uint64_t capacity = (uint64_t)nic->queue_count * nic->transmit_ring + FRAMES_ON_CHIP;
	uint64_t offered = 0, sent;

	if (!read_sent(nic, &sent)) /* first, so that it cannot have passed `offered` */
		return false;
	for (unsigned queue = 0; queue < nic->queue_count; queue++)
		offered += acquire(&nic->queues[queue].frames);
	return sent - nic->sent_at_start == offered ||
	       (sent > nic->sent_at_pause && sent - nic->sent_at_pause >= 2 * capacity);
}

bool inline_ipsec_tend(struct inline_ipsec *nic, instant_t now)
{
	if (nic->state == NIC_DRAINING && has_drained(nic)) {
		uninstall_released(&nic->outbound);
		forget_uninstalled(&nic->outbound);
		nic->state = NIC_ENCRYPTING;
		publish(&nic->is_encrypting, !nic->outbound.has_failed);
	}
	if (now >= nic->next_sweep_at) {
		nic->next_sweep_at = now + SWEEP_INTERVAL;
		sweep_inbound(&nic->inbound);
		if (nic->state == NIC_ENCRYPTING && has_released(&nic->outbound)) {
			nic->state = NIC_PAUSING;
			publish(&nic->is_encrypting, false);
			retire(nic, begin_draining);
		}
	}
	return nic->state != NIC_ENCRYPTING;
}

static void empty(struct inline_table *table)
{
	while (table->first) {
		uninstall(table->first);
		forget(table, &table->first);
	}
}

void inline_ipsec_close(struct inline_ipsec *nic)
{
	empty(&nic->inbound);
	empty(&nic->outbound);
	inline_driver_close(nic);
	inline_nic_count--;
	free(nic->queues);
	free(nic);
}
