#include "pipeline/capture_filter.h"

#include <assert.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct capture_filter {
	unsigned count;
	struct bpf_insn instructions[];
};

static_assert(sizeof(struct bpf_insn) == FILTER_INSTRUCTION_SIZE, "as the control socket has it");

/* bpf_validate() looks at only some of an opcode's bits, and bpf_filter() aborts on the others. */
static bool is_opcode(unsigned code)
{
	switch (BPF_CLASS(code)) {
	case BPF_LD:
		if (BPF_MODE(code) == BPF_ABS || BPF_MODE(code) == BPF_IND)
			return BPF_SIZE(code) != (BPF_H | BPF_B);
		return BPF_SIZE(code) == BPF_W && BPF_MODE(code) != BPF_MSH;
	case BPF_LDX:
		return BPF_MODE(code) != BPF_ABS && BPF_MODE(code) != BPF_IND &&
		       BPF_SIZE(code) == (BPF_MODE(code) == BPF_MSH ? BPF_B : BPF_W);
	case BPF_ALU:
		return code != (BPF_ALU | BPF_NEG | BPF_X);
	case BPF_JMP:
		return code != (BPF_JMP | BPF_JA | BPF_X) && BPF_OP(code) <= BPF_JSET;
	case BPF_RET:
		return code == BPF_RET || code == (BPF_RET | BPF_A);
	case BPF_MISC:
		return code == BPF_MISC || code == (BPF_MISC | BPF_TXA);
	default:
		return code == BPF_ST || code == BPF_STX;
	}
}

static bool is_runnable(const struct capture_filter *filter)
{
	for (unsigned i = 0; i < filter->count; i++) {
		const struct bpf_insn *instruction = &filter->instructions[i];
		bool jumps_back =
			instruction->code == (BPF_JMP | BPF_JA) && instruction->k >= filter->count;

		if (instruction->code > UINT8_MAX || !is_opcode(instruction->code) || jumps_back)
			return false;
	}
	return bpf_validate(filter->instructions, (int)filter->count);
}

struct capture_filter *capture_filter_create(const void *program, size_t size)
{
	if (size % FILTER_INSTRUCTION_SIZE)
		return NULL;

	struct capture_filter *filter = allocate(sizeof *filter + size);

	filter->count = size / FILTER_INSTRUCTION_SIZE;
	memcpy(filter->instructions, program, size);
	if (is_runnable(filter))
		return filter;
	free(filter);
	return NULL;
}

bool capture_filter_matches(const struct capture_filter *filter, const uint8_t *bytes,
			    unsigned readable_len, unsigned len)
{
	return bpf_filter(filter->instructions, bytes, len, readable_len);
}
