#include "routing/path_mtu.h"

#include "net/ip.h"

enum { MAX_REPORTS = 4096 };

static const instant_t REPORT_LIFETIME = SECONDS(600);

struct prefix_table path_mtus;

/* Oldest first. */
static struct {
	struct prefix host;
	instant_t expires_at;
} reports[MAX_REPORTS];
static unsigned oldest, next;

static void forget_oldest(void)
{
	prefix_table_set(&path_mtus, &reports[oldest++ % MAX_REPORTS].host, 0);
}

void path_mtu_report(const struct address *destination, uint32_t mtu, instant_t now)
{
	struct prefix host = host_prefix(destination);
	uint32_t known = prefix_table_get(&path_mtus, &host);

	/* Anyone can forge a report, but the worst that it brings about is fragments. */
	if (mtu < IPV6_MIN_MTU || mtu > UINT16_MAX || (known && known <= mtu))
		return;
	if (!known) {
		if (next - oldest == MAX_REPORTS)
			forget_oldest();
		reports[next % MAX_REPORTS].host = host;
		reports[next++ % MAX_REPORTS].expires_at = now + REPORT_LIFETIME;
	}
	prefix_table_set(&path_mtus, &host, mtu);
}

void path_mtu_expire(instant_t now)
{
	while (oldest != next && reports[oldest % MAX_REPORTS].expires_at <= now)
		forget_oldest();
}
