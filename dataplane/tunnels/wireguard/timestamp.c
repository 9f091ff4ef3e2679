#include "tunnels/wireguard/timestamp.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

static const uint64_t TAI64_AT_UNIX_EPOCH = 0x400000000000000a;
enum { ROUNDING_NS = 1 << 24 };

static uint64_t latest_ms;
static instant_t latest_at;

void timestamp_set_floor(uint64_t unix_ms, instant_t now)
{
	latest_ms = unix_ms;
	latest_at = now;
}

uint64_t timestamp_floor(void)
{
	return latest_ms;
}

void timestamp_next(uint8_t out[TIMESTAMP_LEN], uint64_t unix_ms, instant_t now)
{
	timestamp_set_floor(MAX(unix_ms, latest_ms + (now - latest_at)), now);

	uint64_t seconds = htobe64(TAI64_AT_UNIX_EPOCH + latest_ms / 1000);
	uint32_t nanoseconds = htobe32(latest_ms % 1000 * 1000000 / ROUNDING_NS * ROUNDING_NS);

	memcpy(out, &seconds, sizeof seconds);
	memcpy(out + sizeof seconds, &nanoseconds, sizeof nanoseconds);
}
