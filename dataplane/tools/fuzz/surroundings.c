#include "tools/fuzz/surroundings.h"

#include <sodium.h>
#include <unistd.h>

#include "control/closer.h"
#include "control/tuntap.h"
#include "crypto/aead.h"
#include "routing/mirror.h"

static instant_t elapsed;
static uint64_t chance;
static unsigned last_index;
static bool has_begun;

/* Not random at all: only different each time. */
static uint32_t next_word(void)
{
	chance = chance * 6364136223846793005 + 1442695040888963407;
	return chance >> 32;
}

static void fill(void *const bytes, const size_t len)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)bytes)[i] = next_word();
}

void surroundings_init(void)
{
	static randombytes_implementation repeatable = { .random = next_word, .buf = fill };

	randombytes_set_implementation(&repeatable);
}

void surroundings_begin(void)
{
	chance = 0;
	last_index = 0;
	has_begun = true;
}

void advance_clock(instant_t milliseconds)
{
	elapsed += milliseconds;
}

/* The linker sends the gateway's calls here. */
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
typeof(clock_gettime) __wrap_clock_gettime, __real_clock_gettime;
typeof(tuntap_index) __wrap_tuntap_index;
typeof(closer_close) __wrap_closer_close;
typeof(mirror_update) __wrap_mirror_update;
typeof(mirror_solicit) __wrap_mirror_solicit;
typeof(aead_select) __wrap_aead_select, __real_aead_select;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_BOOTTIME) /* libFuzzer's */
		return __real_clock_gettime(clock, time);
	*time = (struct timespec){ (time_t)(elapsed / 1000), (long)(elapsed % 1000 * 1000000) };
	return 0;
}

unsigned __wrap_tuntap_index(int fd, const char *name, struct error *error)
{
	return 100 + ++last_index;
}

void __wrap_closer_close(int fd)
{
	close(fd);
}

bool __wrap_mirror_update(void)
{
	return true;
}

void __wrap_mirror_solicit(const struct interface *port, const struct address *neighbour)
{
}

/* A `start` request asks this last, so it is read to its end and then starts nothing. */
const struct aead_backend *__wrap_aead_select(const char *name, const char **why)
{
	*why = "It runs already.";
	return has_begun ? NULL : __real_aead_select(name, why);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*)
