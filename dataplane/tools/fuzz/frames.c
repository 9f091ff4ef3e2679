/* Steps that need no key. */
#include <unistd.h>

#include "base/memory.h"
#include "control/watch.h"
#include "devices/linux/segmentation.h"
#include "tools/fuzz/steps.h"
#include "tools/fuzz/surroundings.h"

void from_inside(const struct step *step)
{
	static const unsigned ids[] = { LAN, NARROW_LAN, LAN, ARM };

	wires.may_reach_inside = true;
	mend_packet(step);
	send_packet(ids[step->choice % RTE_DIM(ids)], step->bytes, step->len);
}

void from_outside(const struct step *step)
{
	mend_packet(step);
	send_packet(WAN, step->bytes, step->len);
}

void whole_frame(const struct step *step)
{
	unsigned port = step->choice % WIRES;
	struct step packet = *step;

	packet.bytes += RTE_ETHER_HDR_LEN;
	packet.len -= RTE_ETHER_HDR_LEN;
	if (step->choice & OTHERWISE && step->len > RTE_ETHER_HDR_LEN)
		mend_packet(&packet);
	wires.may_reach_inside |= port != WAN;
	wire_send(port, step->bytes, step->len);
}

/* By a TAP or TUN interface, which for a port takes frames. */
void from_linux(const struct step *step)
{
	const unsigned ids[] = { LAN, WAN, site.tunnel->interface.id,
				 site.esp_tunnels[0]->interface.id };
	unsigned id = step->choice % 16 == 12 ? ARM : ids[step->choice % RTE_DIM(ids)];
	uint8_t *start = step->bytes - (is_port_id(id) ? RTE_ETHER_HDR_LEN : 0);
	uint16_t type = step->flags & IS_IPV6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;

	if (step->choice & OTHERWISE)
		type = RTE_ETHER_TYPE_ARP;
	else
		mend_packet(step);
	((struct rte_ether_hdr *)step->bytes)[-1].ether_type = htobe16(type);
	wires.anything_goes = wires.may_reach_inside = true;
	RTE_VERIFY(write(site.tuntaps[id], start, step->bytes + step->len - start) >= 0);
	watch_wait(0);
}

/* As a `linux:` port gets it: what the kernel says of its offloads, and then the frame. */
void super_frame(const struct step *step)
{
	struct virtio_net_hdr offload;
	struct segmenter segmenter;
	struct step packet = *step;

	if (step->len <= sizeof offload + RTE_ETHER_HDR_LEN)
		return;
	memcpy(&offload, step->bytes, sizeof offload);
	packet.bytes += sizeof offload + RTE_ETHER_HDR_LEN;
	packet.len -= sizeof offload + RTE_ETHER_HDR_LEN;
	mend_packet(&packet);

	/* Both are as small as they may be, so that any step outside them is seen. */
	unsigned len = step->len - sizeof offload;
	uint8_t *frame = memcpy(allocate(len), step->bytes + sizeof offload, len);
	uint8_t *segment = allocate(max_frame_len);

	wires.may_reach_inside = true;
	if (!offload.gso_type && finish_partial_checksum(frame, len, &offload))
		wire_send(LAN, frame, len);
	if (offload.gso_type && segmenter_start(&segmenter, frame, len, &offload, max_frame_len)) {
		for (unsigned i = 0;
		     i < BURST / (step->round + 1) && segmenter_has_more(&segmenter); i++)
			wire_send(LAN, segment, segmenter_next(&segmenter, segment));
		segmenter_abandon(&segmenter);
	}
	free(frame);
	free(segment);
}

void let_time_pass(const struct step *step)
{
	struct endpoint sender;

	if (step->round >= 20)
		return;
	advance_clock(step->choice & 1 ? SECONDS(step->choice) : step->choice);
	wires.may_reach_inside = true;
	site_settle();
	for (unsigned i = 0; i < SAS; i++)
		for (struct sa *sa = site.esp_tunnels[i]->newest_sa; sa; sa = sa->older)
			sa_take_event(sa, clock_now(), &sender);
}
