#include "routing/linux_routes.h"

#include <stdlib.h>

#include "base/memory.h"

typedef bool route_test(const struct linux_route *known, const struct linux_route *told);

static uint64_t rank(const struct linux_route *route)
{
	return (uint64_t)route->table << 32 | route->metric;
}

static bool is_rival(const struct linux_route *one, const struct linux_route *other)
{
	return rank(one) == rank(other);
}

static bool is_same_path(const struct linux_path *one, const struct linux_path *other)
{
	return one->link == other->link && address_equal(&one->gateway, &other->gateway);
}

static bool has_path(const struct linux_route *route, const struct linux_path *path)
{
	for (unsigned i = 0; i < route->path_count; i++)
		if (is_same_path(&route->paths[i], path))
			return true;
	return false;
}

static bool has_same_paths(const struct linux_route *one, const struct linux_route *other)
{
	if (one->path_count != other->path_count)
		return false;
	for (unsigned i = 0; i < one->path_count; i++)
		if (!is_same_path(&one->paths[i], &other->paths[i]) ||
		    (one->path_count > 1 && one->paths[i].weight != other->paths[i].weight))
			return false;
	return true;
}

/* Whether a notification is about this route. IPv6 may name only some of its paths, or more. */
static bool is_meant(const struct linux_route *known, const struct linux_route *told)
{
	bool is_ipv6 = told->prefix.address.family == IPV6;

	if (known->object != told->object || known->details != told->details ||
	    (!is_ipv6 && !address_equal(&known->source, &told->source)))
		return false;
	if (told->object)
		return true;
	if (!is_ipv6)
		return known->type == told->type && has_same_paths(known, told);
	for (unsigned i = 0; i < told->path_count; i++)
		if (has_path(known, &told->paths[i]))
			return true;
	return false;
}

static bool is_of_same_sort(const struct linux_route *known, const struct linux_route *told)
{
	return known->takes_siblings == told->takes_siblings;
}

/* The link to the first rival that passes the test, or NULL. */
static struct linux_route **find(struct linux_route **list, const struct linux_route *route,
				 route_test *test)
{
	for (; *list; list = &(*list)->next)
		if (is_rival(*list, route) && test(*list, route))
			return list;
	return NULL;
}

void linux_routes_unlink(struct linux_route **link)
{
	struct linux_route *route = *link;

	*link = route->next;
	free(route);
}

/* Where it goes by its table and metric: before its rivals, or behind them. */
static struct linux_route **place_for(struct linux_route **list, const struct linux_route *route,
				      bool goes_behind)
{
	while (*list && rank(*list) < rank(route) + goes_behind)
		list = &(*list)->next;
	return list;
}

void linux_routes_add(struct linux_route **list, struct linux_route *route, unsigned flags)
{
	struct linux_route **link;

	/* It had no rivals then. Any here are from a dump that was ahead of the notifications. */
	while (flags & NLM_F_EXCL && (link = find(list, route, is_rival)))
		linux_routes_unlink(link);

	link = find(list, route, is_meant);
	if (flags & NLM_F_REPLACE && !(link && route->object))
		link = find(list, route, is_of_same_sort) ?: find(list, route, is_rival);
	if (link)
		linux_routes_unlink(link);
	else
		link = place_for(list, route,
				 flags & NLM_F_APPEND || route->prefix.address.family == IPV6);
	route->next = *link;
	*link = route;
}

void linux_routes_delete(struct linux_route **list, struct linux_route *route)
{
	struct linux_route **link = find(list, route, is_meant);

	if (link) {
		struct linux_route *known = *link;
		unsigned kept = 0;

		for (unsigned i = 0; route->takes_siblings && i < known->path_count; i++)
			if (!has_path(route, &known->paths[i]))
				known->paths[kept++] = known->paths[i];
		known->path_count = kept;
		if (!kept)
			linux_routes_unlink(link);
	}
	free(route);
}

bool linux_routes_have_rivals(const struct linux_route *list)
{
	for (; list && list->next; list = list->next)
		if (is_rival(list, list->next))
			return true;
	return false;
}

bool linux_routes_equal(const struct linux_route *one, const struct linux_route *other)
{
	for (; one && other; one = one->next, other = other->next) {
		if (!is_rival(one, other) || one->type != other->type ||
		    !address_equal(&one->source, &other->source) || !has_same_paths(one, other))
			return false;
		for (unsigned i = 0; i < one->path_count; i++)
			if (one->paths[i].is_down != other->paths[i].is_down)
				return false;
	}
	return !one && !other;
}

struct linux_route *linux_routes_clone(const struct linux_route *list)
{
	struct linux_route *clone = NULL, **end = &clone;

	for (; list; list = list->next) {
		size_t size = linux_route_size(list->path_count);

		*end = memcpy(allocate(size), list, size);
		end = &(*end)->next;
	}
	return clone;
}

void linux_routes_free(struct linux_route *list)
{
	while (list)
		linux_routes_unlink(&list);
}
