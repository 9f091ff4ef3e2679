/* ESP. A encrypted step begins with its number's distance from the highest, in four bytes. */
#include "policy/outside.h"
#include "tools/fuzz/steps.h"

static const struct sa *sa_of(const struct step *step)
{
	return site.inbound[(step->choice & WHICH) % SAS];
}

static void send_esp(const struct step *step, uint8_t *packet, unsigned len)
{
	send_outer(step, (step->choice & WHICH) < SAS ? 0 : IKE_BEHIND_NAT, packet, len);
}

void any_esp(const struct step *step)
{
	if (!(step->flags & KEEPS_ADDRESSES))
		((struct esp_header *)step->bytes)->spi = sa_of(step)->cipher.spi;
	send_esp(step, step->bytes, step->len);
}

static void encrypt_and_send(const struct step *step, unsigned len)
{
	const struct sa *sa = sa_of(step);
	int32_t ahead;

	memcpy(&ahead, step->bytes, sizeof ahead);

	struct esp_job job = { &sa->cipher, step->bytes + sizeof ahead,
			       sa->window.highest + 1 + ahead + step->round, len, false };

	esp_encrypt(site.worker->cipher_engine, &job, 1);
	wires.may_reach_inside = true;
	send_esp(step, job.text - esp_head_len(&sa->cipher), len + esp_overhead(&sa->cipher));
}

static bool find_inner(const struct step *step, struct step *inner)
{
	*inner = *step;
	inner->bytes += sizeof(int32_t);
	inner->len -= sizeof(int32_t);
	return step->len > sizeof(int32_t);
}

/* With whatever padding and trailer. */
void encrypted_text(const struct step *step)
{
	struct step inner;

	if (!find_inner(step, &inner))
		return;

	unsigned len = RTE_ALIGN_CEIL(inner.len, sa_of(step)->cipher.block);

	inner.len = len - RTE_MIN(len, sizeof(struct esp_trailer) + inner.bytes[len - 2]);
	if (inner.len >= ip_fixed_header_len(IPV6))
		mend_packet(&inner);
	encrypt_and_send(step, len);
}

void encrypted_by_sa(const struct step *step)
{
	struct step inner;

	if (!find_inner(step, &inner))
		return;
	mend_packet(&inner);
	encrypt_and_send(step, esp_write_trailer(inner.bytes, step->flags & IS_IPV6 ? IPV6 : IPV4,
						 inner.len, sa_of(step)->cipher.block));
}
