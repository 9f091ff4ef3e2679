#include "devices/linux/transmit.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "devices/linux/coalesce.h"
#include "devices/linux/linux.h"
#include "devices/linux/socket.h"

enum {
	FRAMES_PER_CALL = 256,
	FRAMES_IN_FLIGHT = 1024,
	FRAME_OVERHEAD = 1024, /* the kernel charges this, and up to twice the length */
};

/* A message is a preamble and one or more frames. */
struct call {
	unsigned count;
	struct mmsghdr messages[FRAMES_PER_CALL];
	struct preamble preambles[FRAMES_PER_CALL];
	struct iovec parts[2 * FRAMES_PER_CALL];
};

/* An older one takes the tag for the start of the IP header, and reports no error. */
static bool kernel_segments_tagged_frames(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 && strverscmp(kernel.release, "5.19") >= 0;
}

static bool set_up(int fd, int ifindex, uint16_t mtu)
{
	return set_option(fd, SOL_SOCKET, SO_MARK, LINUX_PORT_MARK) &&
	       set_option(fd, SOL_PACKET, PACKET_VNET_HDR, true) &&
	       set_buffer_size(fd, SO_SNDBUFFORCE, SO_SNDBUF,
			       FRAMES_IN_FLIGHT * (2 * mtu + FRAME_OVERHEAD)) &&
	       packet_socket_bind(fd, ifindex, 0);
}

bool transmit_queue_open(struct transmit_queue *queue, int ifindex, uint16_t mtu)
{
	*queue = (struct transmit_queue){ .fd = packet_socket(),
					  .ring.fd = packet_socket(),
					  .joins_udp = true,
					  .joins_tagged = kernel_segments_tagged_frames() };
	return queue->fd >= 0 && queue->ring.fd >= 0 && set_up(queue->fd, ifindex, mtu) &&
	       set_up(queue->ring.fd, ifindex, mtu) && transmit_ring_map(&queue->ring);
}

void transmit_queue_close(struct transmit_queue *queue)
{
	transmit_ring_unmap(&queue->ring);
	if (queue->ring.fd >= 0)
		close(queue->ring.fd);
	if (queue->fd >= 0)
		close(queue->fd);
}

static bool is_tagged(const struct rte_mbuf *frame)
{
	return rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *)->ether_type ==
	       RTE_BE16(RTE_ETHER_TYPE_VLAN);
}

/* Of so many frames, with the next preamble. Returns where the next message's parts go. */
static struct iovec *add_message(struct call *call, struct iovec *part, struct rte_mbuf **frames,
				 uint16_t joined)
{
	struct preamble *preamble = &call->preambles[call->count];
	size_t headers = preamble->offload.hdr_len;

	call->messages[call->count++].msg_hdr =
		(struct msghdr){ .msg_iov = part, .msg_iovlen = 1 + joined };
	*part++ = (struct iovec){ preamble, sizeof preamble->offload + headers };
	for (uint16_t i = 0; i < joined; i++)
		*part++ = (struct iovec){ rte_pktmbuf_mtod_offset(frames[i], void *, headers),
					  frames[i]->data_len - headers };
	return part;
}

static void compose(struct call *call, struct rte_mbuf **frames, uint16_t count,
		    const struct transmit_queue *queue)
{
	struct iovec *part = call->parts;

	for (call->count = 0; count;) {
		uint16_t most = queue->joins_tagged || !is_tagged(frames[0]) ? count : 1;
		uint16_t joined =
			coalesce(frames, most, queue->joins_udp, &call->preambles[call->count]);

		part = add_message(call, part, frames, joined);
		frames += joined;
		count -= joined;
	}
}

/* Returns how many frames went. */
static uint16_t send_messages(const struct transmit_queue *queue, struct call *call)
{
	int sent = sendmmsg(queue->fd, call->messages, call->count, 0);
	uint16_t frames = 0;

	for (int i = 0; i < sent; i++)
		frames += call->messages[i].msg_hdr.msg_iovlen - 1;
	return frames;
}

uint16_t transmit_queue_send(struct transmit_queue *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct call call;
	uint16_t taken = 0;

	/* A call that stops part-way gives no cause; the next one, which fails at once, does. */
	while (taken < count) {
		struct rte_mbuf **next = frames + taken;
		uint16_t offered = RTE_MIN(count - taken, FRAMES_PER_CALL);

		compose(&call, next, offered, queue);

		bool none_joined = call.count == offered;
		uint16_t for_ring =
			none_joined ? transmit_ring_room(&queue->ring, next, offered) : 0;
		uint16_t sent = for_ring ? transmit_ring_send(&queue->ring, next, for_ring) :
					   send_messages(queue, &call);

		taken += sent;
		if (sent)
			continue;
		if (errno != EINVAL ||
		    call.preambles[0].offload.gso_type != VIRTIO_NET_HDR_GSO_UDP_L4)
			break;
		queue->joins_udp = false;
	}
	rte_pktmbuf_free_bulk(frames, taken);
	return taken;
}

uint16_t transmit_queue_send_beside(const struct transmit_queue *queue, struct rte_mbuf **frames,
				    uint16_t count)
{
	struct call call;
	struct iovec *part = call.parts;

	count = RTE_MIN(count, (uint16_t)FRAMES_PER_CALL);
	for (call.count = 0; call.count < count;) {
		call.preambles[call.count].offload = (struct virtio_net_hdr){ 0 };
		part = add_message(&call, part, frames + call.count, 1);
	}

	uint16_t taken = send_messages(queue, &call);

	rte_pktmbuf_free_bulk(frames, taken);
	return taken;
}
