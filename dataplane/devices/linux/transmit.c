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

bool transmit_queue_open(struct transmit_queue *queue, int ifindex, uint16_t mtu)
{
	int fd = packet_socket();

	*queue = (struct transmit_queue){ .fd = fd,
					  .joins_udp = true,
					  .joins_tagged = kernel_segments_tagged_frames() };
	if (fd < 0)
		return false;
	if (set_option(fd, SOL_SOCKET, SO_MARK, LINUX_PORT_MARK) &&
	    set_option(fd, SOL_PACKET, PACKET_VNET_HDR, true) &&
	    set_buffer_size(fd, SO_SNDBUFFORCE, SO_SNDBUF,
			    FRAMES_IN_FLIGHT * (2 * mtu + FRAME_OVERHEAD)) &&
	    packet_socket_bind(fd, ifindex, 0))
		return true;

	int cause = errno;

	close(fd);
	queue->fd = -1;
	errno = cause;
	return false;
}

static bool is_tagged(const struct rte_mbuf *frame)
{
	return rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *)->ether_type ==
	       RTE_BE16(RTE_ETHER_TYPE_VLAN);
}

static void compose(struct call *call, struct rte_mbuf **frames, uint16_t count,
		    const struct transmit_queue *queue)
{
	struct iovec *part = call->parts;

	for (call->count = 0; count; call->count++) {
		struct preamble *preamble = &call->preambles[call->count];
		uint16_t most = queue->joins_tagged || !is_tagged(frames[0]) ? count : 1;
		uint16_t joined = coalesce(frames, most, queue->joins_udp, preamble);
		size_t headers = preamble->offload.hdr_len;

		call->messages[call->count].msg_hdr =
			(struct msghdr){ .msg_iov = part, .msg_iovlen = 1 + joined };
		*part++ = (struct iovec){ preamble, sizeof preamble->offload + headers };
		for (uint16_t i = 0; i < joined; i++)
			*part++ =
				(struct iovec){ rte_pktmbuf_mtod_offset(frames[i], void *, headers),
						frames[i]->data_len - headers };
		frames += joined;
		count -= joined;
	}
}

uint16_t transmit_queue_send(struct transmit_queue *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct call call;
	uint16_t taken = 0;

	/* A call that stops part-way gives no cause; the next one, which fails at once, does. */
	while (taken < count) {
		compose(&call, frames + taken, RTE_MIN(count - taken, FRAMES_PER_CALL), queue);

		int sent = sendmmsg(queue->fd, call.messages, call.count, 0);

		for (int i = 0; i < sent; i++)
			taken += call.messages[i].msg_hdr.msg_iovlen - 1;
		if (sent > 0)
			continue;
		if (errno != EINVAL ||
		    call.preambles[0].offload.gso_type != VIRTIO_NET_HDR_GSO_UDP_L4)
			break;
		queue->joins_udp = false;
	}
	rte_pktmbuf_free_bulk(frames, taken);
	return taken;
}
