#include "tools/fuzz/fuzz.h"

#include <err.h>

#include "tools/fuzz/site.h"
#include "tools/fuzz/steps.h"

static const struct target {
	const char *argument;
	step_call *calls[8]; /* none for the sockets */
} TARGETS[] = {
	{ "--target=frames",
	  { from_inside, from_outside, from_linux, whole_frame, super_frame, let_time_pass } },
	{ "--target=wireguard",
	  { any_message, initiation, response, cookie_reply, encrypted_by_peer, from_inside,
	    let_time_pass } },
	{ "--target=esp", { any_esp, encrypted_text, from_inside, let_time_pass } },
	{ "--target=inner", { encrypted_by_peer, encrypted_by_sa, let_time_pass } },
	{ "--target=sockets", { NULL } },
};

static const struct target *target;

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (int i = 1; i < *argc; i++)
		for (size_t each = 0; each < RTE_DIM(TARGETS); each++)
			if (!strcmp((*argv)[i], TARGETS[each].argument))
				target = &TARGETS[each];
	if (!target)
		errx(2, "give --target= with frames, wireguard, esp, inner or sockets");
	site_init();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t len)
{
	unsigned call_count = 0;

	while (target->calls[call_count])
		call_count++;
	site_begin();
	if (call_count)
		play_steps(target->calls, call_count, input, len);
	else
		play_sockets(input, len);
	site_end();
	return 0;
}
