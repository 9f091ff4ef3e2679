/*
 * One receive queue of a linux: device. The kernel copies each frame into a slot of a shared ring.
 * One that is too long for a slot also waits, whole, in the socket, and its slot keeps its place.
 */
#pragma once

#include <rte_mbuf.h>
#include <stdatomic.h>

#include "devices/device.h"
#include "devices/linux/moderation.h"
#include "devices/linux/segmentation.h"

/* The longest IP packet, with room for link headers. */
enum { LONGEST_SUPER_FRAME = UINT16_MAX + 129 };

struct vlan_tag {
	rte_be16_t type; /* zero if there is no tag */
	rte_be16_t control;
};

/* The queue's thread writes all of it but `kernel_drops`, which is the control thread's. */
struct receive_queue {
	int fd;
	uint8_t *ring;
	uint32_t slot_size, slots_per_block, slots;
	uint32_t next_slot;
	struct rte_mempool *pool;
	uint32_t room; /* in a buffer */

	bool is_moderated; /* not for a thread that polls, which is there for the least delay */
	uint64_t cycles_per_us;
	struct moderation moderation;

	_Atomic uint64_t overflow, unusable;
	uint64_t kernel_drops;

	/* The super-frame being cut, perhaps over several calls. */
	struct segmenter segmenter;
	struct vlan_tag tag;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t whole[LONGEST_SUPER_FRAME];
};

/* Not yet bound to a device. NULL, with errno set, if it fails. */
struct receive_queue *receive_queue_open(const struct device_config *config);
void receive_queue_close(struct receive_queue *queue);

/* As in struct device_ops. */
uint16_t receive_queue_take(struct receive_queue *queue, struct rte_mbuf **frames, uint16_t room);
bool receive_queue_is_backed_up(const struct receive_queue *queue);
struct backlog receive_queue_backlog(const struct receive_queue *queue);
int receive_queue_wakeup_fd(const struct receive_queue *queue);
void receive_queue_add_losses(struct receive_queue *queue, struct device_losses *losses);
