/* Built once for each VARIANT and VECTOR_HEADER. */
#include VECTOR_HEADER

#include "crypto/tests/variant.h"
#include "crypto/lanes/calls.h"
#include "crypto/lanes/grouped.h"

DEFINE_VARIANT_BACK_END(NAME_IN(VARIANT, stitched), stitched)
DEFINE_VARIANT_BACK_END(NAME_IN(VARIANT, grouped), grouped)

static void fill_batch(struct batch *batch, struct aead_job *jobs, const uint8_t (*keys)[32],
		       unsigned count)
{
	*batch = (struct batch){ .jobs = jobs, .end = jobs + count };
	for (unsigned i = 0; i < count; i++)
		memcpy(&batch->keys[i], keys[i], sizeof(keys[i]));
}

static void scalar_tags(struct aead_job *jobs, const uint8_t (*keys)[32], unsigned count)
{
	struct batch batch;
	struct mac_cursor cursor;
	struct mac_state mac;

	fill_batch(&batch, jobs, keys, count);
	mac_start(&cursor, &mac, &batch);
	mac_allow(&mac, mac.end, 0);
	mac_reach(&cursor, &mac, mac.end, 0, SEAL);
}

static void ifma_tags(struct aead_job *jobs, const uint8_t (*keys)[32], unsigned count)
{
	struct workspace work = { 0 };
	struct group_cursor cursor = { .job = jobs };

	fill_batch(&work.batch, jobs, keys, count);
	tag_groups(&work, &cursor, jobs + count, jobs, SEAL);
}

const struct variant NAME_IN(VARIANT, variant) = {
	.scalar_tags = scalar_tags,
	.ifma_tags = ifma_tags,
};
