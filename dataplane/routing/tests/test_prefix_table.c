/* Holds the trie against a list that is searched from end to end. */
#include "base/rcu.h"
#include "base/reclaim.h"
#include "routing/routes.h"

#include "base/tests/test.h"

enum { PREFIXES = 200, ROUNDS = 3000 };

static struct prefix prefixes[PREFIXES];
static uint32_t values[PREFIXES];

/* Near one that is known, so that prefixes nest and part at every depth. */
static struct address nearby_address(unsigned known)
{
	struct address address = { .family = random_below(FAMILIES) };

	if (known && random_below(8))
		address = prefixes[random_below(known)].address;

	unsigned size = address_size(address.family), bit = random_below(8 * size);

	address.bytes[bit / 8] ^= 0x80 >> bit % 8;
	if (random_below(2))
		random_fill(address.bytes + bit / 8 + 1, size - bit / 8 - 1);
	return address;
}

static void choose_prefixes(void)
{
	for (unsigned known = 0; known < PREFIXES;) {
		struct address address = nearby_address(known);
		bool is_new = true;

		prefixes[known] =
			prefix_of(&address, random_below(host_prefix(&address).length + 1));
		for (unsigned i = 0; i < known; i++)
			is_new &= prefix_compare(&prefixes[i], &prefixes[known]) != 0;
		known += is_new;
	}
}

static struct prefix_match model_match(const struct address *address)
{
	uint32_t value = 0;
	int longest = -1;

	for (unsigned i = 0; i < PREFIXES; i++) {
		if (values[i] && prefixes[i].length > longest &&
		    prefix_contains(&prefixes[i], address)) {
			longest = prefixes[i].length;
			value = values[i];
		}
	}
	return (struct prefix_match){ value, value ? longest : 0, 0 };
}

static void check_match(const struct prefix_table *table, struct address address)
{
	struct prefix_match match = prefix_match(table, address.family, address.bytes);
	struct prefix_match expected = model_match(&address);
	unsigned free_bits = host_prefix(&address).length - match.deciding_bits;

	assert_int_equal(match.value, expected.value);
	assert_int_equal(match.length, expected.length);
	if (!free_bits)
		return;

	unsigned bit = match.deciding_bits + (random_below(2) ? random_below(free_bits) : 0);

	address.bytes[bit / 8] ^= 0x80 >> bit % 8;
	assert_int_equal(prefix_lookup(table, address.family, address.bytes), expected.value);
}

static void matches_the_model_and_ends_empty(void **state)
{
	struct prefix_table table = { 0 };

	choose_prefixes();
	for (unsigned round = 0; round < ROUNDS; round++) {
		unsigned changed = random_below(PREFIXES), other = random_below(PREFIXES);

		values[changed] = random_below(2) ? round + 1 : 0;
		prefix_table_set(&table, &prefixes[changed], values[changed]);
		reclaim();
		assert_int_equal(prefix_table_get(&table, &prefixes[other]), values[other]);
		for (unsigned i = 0; i < 8; i++)
			check_match(&table,
				    i ? nearby_address(PREFIXES) : prefixes[changed].address);
	}
	for (unsigned i = 0; i < PREFIXES; i++)
		prefix_table_set(&table, &prefixes[i], 0);
	reclaim();
	assert_null(table.root[IPV4]);
	assert_null(table.root[IPV6]);
}

static void a_cached_route_is_the_tables(void **state)
{
	struct route_cache cache = { 0 };
	struct address address = { 0 };

	choose_prefixes();
	for (unsigned i = 0; i < PREFIXES; i++)
		prefix_table_set(&route_tables[INSIDE], &prefixes[i], i + 1);
	for (unsigned round = 0; round < 10 * ROUNDS; round++) {
		unsigned bit = random_below(32);

		assert_int_equal(route_lookup_cached(&cache, INSIDE, address.family, address.bytes),
				 route_lookup(INSIDE, address.family, address.bytes));
		address.bytes[bit / 8] ^= 0x80 >> bit % 8;
		if (!random_below(4))
			address = nearby_address(PREFIXES);
	}
}

static void a_range_has_both_its_ends_and_no_more(void **state)
{
	struct ipv4_range some = ipv4_range_of(0x0a000001, 0x0a000100);

	assert_false(ipv4_range_has(some, (uint8_t[]){ 10, 0, 0, 0 }));
	assert_true(ipv4_range_has(some, (uint8_t[]){ 10, 0, 0, 1 }));
	assert_true(ipv4_range_has(some, (uint8_t[]){ 10, 0, 1, 0 }));
	assert_false(ipv4_range_has(some, (uint8_t[]){ 10, 0, 1, 1 }));
	assert_true(
		ipv4_range_has(ipv4_range_of(0, UINT32_MAX), (uint8_t[]){ 255, 255, 255, 254 }));
	assert_false(ipv4_range_has(ipv4_range_of(1, UINT32_MAX), (uint8_t[]){ 0, 0, 0, 0 }));
	assert_false(ipv4_range_has(ipv4_range_of(9, 1), (uint8_t[]){ 0, 0, 0, 10 }));
	assert_false(ipv4_range_has((struct ipv4_range){ 0 }, (uint8_t[]){ 0, 0, 0, 0 }));
}

static void reads_prefixes_strictly(void **state)
{
	const char *bad[] = { "",	"10.0.0.0",    "10.0.0.0/",   "10.0.0.0/33", "10.0.0/8",
			      "::/129", "10.0.0.0/-1", "10.0.0.0/8x", "/8" };
	char text[ADDRESS_TEXT_SIZE];
	struct prefix prefix;

	for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
		assert_false(prefix_parse(bad[i], &prefix));
	assert_true(prefix_parse("10.1.255.3/17", &prefix));
	assert_string_equal(address_format(&prefix.address, text), "10.1.128.0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(matches_the_model_and_ends_empty),
		cmocka_unit_test(a_cached_route_is_the_tables),
		cmocka_unit_test(a_range_has_both_its_ends_and_no_more),
		cmocka_unit_test(reads_prefixes_strictly),
	};

	rcu_init();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
