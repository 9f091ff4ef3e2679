/* No program that is accepted can stop a packet thread. */
#include <pcap/pcap.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "pipeline/capture_filter.h"

#include <cmocka.h>

static const uint8_t PACKET[] = { 1, 2, 3, 4, 5, 6, 7, 8 };

static void every_opcode_is_refused_or_runs(void **state)
{
	unsigned accepted = 0;

	for (unsigned code = 0; code <= UINT16_MAX; code++) {
		const struct bpf_insn program[] = { BPF_STMT(code, 1), BPF_STMT(BPF_RET, 1),
						    BPF_STMT(BPF_RET, 1) };
		struct capture_filter *filter = capture_filter_create(program, sizeof program);

		if (filter) {
			capture_filter_matches(filter, PACKET, sizeof PACKET, sizeof PACKET);
			accepted++;
		}
		free(filter);
	}
	assert_int_equal(accepted, 49); /* all that classic BPF has */
}

static void a_loop_and_a_program_without_an_end_are_refused(void **state)
{
	const struct bpf_insn loop[] = { BPF_STMT(BPF_JMP | BPF_JA, -1), BPF_STMT(BPF_RET, 1) };

	assert_null(capture_filter_create(loop, sizeof loop));
	assert_null(capture_filter_create(loop, sizeof *loop));
	assert_null(capture_filter_create(loop + 1, sizeof *loop - 1));
	assert_null(capture_filter_create(loop, 0));
}

static void it_reads_only_what_it_may(void **state)
{
	const struct bpf_insn program[] = { BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 7),
					    BPF_STMT(BPF_RET | BPF_A, 0) };
	struct capture_filter *filter = capture_filter_create(program, sizeof program);

	assert_true(capture_filter_matches(filter, PACKET, 8, sizeof PACKET));
	assert_false(capture_filter_matches(filter, PACKET, 7, sizeof PACKET));
	free(filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_opcode_is_refused_or_runs),
		cmocka_unit_test(a_loop_and_a_program_without_an_end_are_refused),
		cmocka_unit_test(it_reads_only_what_it_may),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
