/* Chooses a back end. This file gets no instruction-set flags: it runs on any x86-64 CPU. */
#include <string.h>
#include <x86intrin.h>

#include "crypto/backends.h"

/* The compiler's checks include that the kernel saves the registers. */
bool aead_cpu_runs(const struct aead_backend *backend)
{
	bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
	bool avx512 = avx2 && __builtin_cpu_supports("avx512f");

	if (backend == aead_avx512_ifma)
		return avx512 && __builtin_cpu_supports("avx512ifma");
	if (backend == aead_avx512)
		return avx512;
	if (backend == aead_avx2)
		return avx2;
	return true;
}

static uint64_t cpu_ticks(void)
{
	return __rdtsc();
}

const struct aead_backend *aead_select(const char *name, const char **why)
{
	static const struct aead_backend *const fastest_first[] = {
		aead_avx512_ifma,
		aead_avx512,
		aead_avx2,
		&aead_libsodium,
	};

	*why = "There is no such crypto back end: choose auto, avx512, avx2 or libsodium.";
	for (size_t i = 0; i < sizeof(fastest_first) / sizeof(fastest_first[0]); i++) {
		const struct aead_backend *backend = fastest_first[i];
		const bool has_loops = backend != &aead_libsodium;

		if (strcmp(name, "auto") != 0 && strcmp(name, backend->name) != 0)
			continue;
		if (!aead_cpu_runs(backend)) {
			*why = "This CPU lacks the instructions for that crypto back end: choose auto.";
			continue;
		}
		/* A wrong answer means a faulty build or CPU, which a quiet fallback would hide. */
		if (!aead_passes_known_answers(backend) ||
		    (has_loops && !aead_passes_known_answers(&backend[INTERLEAVED]))) {
			*why = "The crypto back end failed its known-answer test: choose another by name, and report this.";
			return NULL;
		}
		*why = NULL;
		return has_loops ? aead_race(backend, cpu_ticks) : backend;
	}
	return NULL;
}
