#include "devices/pci/multicast.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 4096, HEX_DIGITS = 2 * RTE_ETHER_ADDR_LEN };
enum rank { ALL_NODES, SOLICITED_NODE, OTHER };

static const struct rte_ether_addr ALL_NODES_GROUP = { { 0x33, 0x33, 0, 0, 0, 1 } };

int multicast_table_open(void)
{
	return open("/proc/net/dev_mcast", O_RDONLY | O_CLOEXEC);
}

static enum rank rank_of(const struct rte_ether_addr *group)
{
	if (rte_is_same_ether_addr(group, &ALL_NODES_GROUP))
		return ALL_NODES;
	return memcmp(group->addr_bytes, "\x33\x33\xff", 3) ? OTHER : SOLICITED_NODE;
}

/* After all of its rank. A full list loses its last. */
static void insert(struct multicast_list *list, struct rte_ether_addr group)
{
	unsigned place = 0;

	for (; place < list->count && rank_of(&list->groups[place]) <= rank_of(&group); place++)
		if (rte_is_same_ether_addr(&list->groups[place], &group))
			return;
	if (place == MAX_MULTICAST_GROUPS)
		return;
	list->count = RTE_MIN(list->count + 1, (unsigned)MAX_MULTICAST_GROUPS);
	memmove(&list->groups[place + 1], &list->groups[place],
		(list->count - 1 - place) * sizeof group);
	list->groups[place] = group;
}

static int compare_indexes(const void *left, const void *right)
{
	unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

	return (a > b) - (a < b);
}

/* A line has the interface's index, its name, two counts, and the address in hexadecimal. */
static void take_line(const char *line, const unsigned *linux_indexes, unsigned count,
		      struct multicast_list *list)
{
	const char *space = strrchr(line, ' ');
	unsigned index = strtoul(line, NULL, 10);
	struct rte_ether_addr group;

	if (!bsearch(&index, linux_indexes, count, sizeof index, compare_indexes) || !space ||
	    strlen(space + 1) != HEX_DIGITS)
		return;

	uint64_t address = htobe64(strtoull(space + 1, NULL, 16));

	memcpy(&group, (uint8_t *)&address + sizeof address - sizeof group, sizeof group);
	/* Linux takes any address from a program, and iavf would refuse the whole list. */
	if (rte_is_multicast_ether_addr(&group))
		insert(list, group);
}

bool multicast_table_read(int table, unsigned *linux_indexes, unsigned count,
			  struct multicast_list *list)
{
	char text[CHUNK + 1];
	size_t kept = 0; /* the beginning of a line, from the last chunk */

	qsort(linux_indexes, count, sizeof *linux_indexes, compare_indexes);
	*list = (struct multicast_list){ 1, { ALL_NODES_GROUP } };
	for (off_t offset = 0;;) {
		ssize_t len = pread(table, text + kept, CHUNK - kept, offset);
		char *line = text;

		if (len <= 0)
			return len == 0;
		offset += len;
		text[kept + len] = '\0';
		for (char *end; (end = strchr(line, '\n')); line = end + 1) {
			*end = '\0';
			take_line(line, linux_indexes, count, list);
		}
		kept = strlen(line);
		memmove(text, line, kept);
	}
}
