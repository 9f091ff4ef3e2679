/*
 * Finishes what a sender left to its NIC, and undoes what the receiving one merged. The
 * kernel describes both in a virtio_net_hdr. Nothing here trusts the frame or its description.
 */
#pragma once

#include <linux/virtio_net.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5 /* Linux 6.2 */
#endif

/* For a frame that is not a super-frame. False if the checksum lies outside it. */
bool finish_partial_checksum(uint8_t *frame, uint32_t length, const struct virtio_net_hdr *offload);

/* An IP header and what it carries, as offsets into a frame. */
struct ip_layer {
	uint32_t network;
	uint32_t transport;
	uint8_t protocol;
	bool is_ipv6;
};

/* Cuts a TCP or UDP super-frame, which must outlive it, into wire frames. */
struct segmenter {
	const uint8_t *frame;
	uint32_t length;
	uint32_t headers; /* repeated in each segment */
	uint32_t next;	  /* where the payload that is left begins */
	uint16_t segment_size;
	uint16_t index;
	uint16_t pseudo_header; /* its sum, without the length */
	bool cwr_only_once;
	bool is_tunnelled;
	struct ip_layer inner;
	struct ip_layer tunnel; /* a UDP tunnel around it, such as VXLAN */
};

/* False, with no segments left, if it cannot be cut into frames of at most `room` bytes. */
bool segmenter_start(struct segmenter *segmenter, const uint8_t *frame, uint32_t length,
		     const struct virtio_net_hdr *offload, uint32_t room);

/* Writes the next segment, and returns its length. Only while some are left. */
uint32_t segmenter_next(struct segmenter *segmenter, uint8_t *segment);

static inline bool segmenter_has_more(const struct segmenter *segmenter)
{
	return segmenter->next < segmenter->length;
}

/* Returns how many segments were left. */
uint32_t segmenter_abandon(struct segmenter *segmenter);
