/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/visitors.h"

#include "lib/base/dict.h"
#include "lib/base/limit.h"

#define MAX_UNSENT (16 * MIB)

/* Left alone, the kernel would hold megabytes for each client that does not read. */
#define SEND_BUFFER (64 * KIB)

struct crowd {
	struct in6_addr key;
	size_t count;
};

static void cut(struct visitor *visitor, enum limit limit)
{
	const struct linger at_once = { .l_onoff = true };

	limit_reached(limit);
	visitor->cut = true;
	setsockopt(visitor->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	shutdown(visitor->fd, SHUT_RDWR);
}

static struct in6_addr address_of(int fd)
{
	union {
		struct sockaddr any;
		struct sockaddr_in four;
		struct sockaddr_in6 six;
	} peer = { .six = { 0 } };
	socklen_t size = sizeof(peer);

	if (getpeername(fd, &peer.any, &size) == 0 && peer.any.sa_family == AF_INET)
		return (struct in6_addr){ .s6_addr32[0] = peer.four.sin_addr.s_addr };
	return peer.six.sin6_addr;
}

static void make_room(struct visitors *visitors)
{
	AUTO_DICT struct dict crowds = DICT_OF(struct crowd);
	struct visitor *idlest = NULL;
	size_t present = 0, largest = 0;

	for (size_t i = 0; i < visitors->count; i++) {
		const struct visitor *visitor = visitors->items[i];
		struct crowd *crowd = dict_put(&crowds, &visitor->address);

		present += !visitor->cut;
		crowd->count += !visitor->cut && !visitor->waiting;
		largest = max(largest, crowd->count);
	}

	for (size_t i = 0; i < visitors->count && present >= MAX_VISITORS; i++) {
		struct visitor *visitor = visitors->items[i];
		const struct crowd *crowd = dict_put(&crowds, &visitor->address);

		if (!visitor->cut && !visitor->waiting && crowd->count == largest &&
		    (!idlest || visitor->active_at < idlest->active_at))
			idlest = visitor;
	}
	if (idlest)
		cut(idlest, LIMIT_HTTP_CONNECTIONS);
}

struct visitor *visitors_admit(struct visitors *visitors, int fd)
{
	struct visitor *visitor = NEW(struct visitor);
	const int buffer = SEND_BUFFER;

	if (visitors->count >= MAX_VISITORS)
		make_room(visitors);
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
	*visitor = (struct visitor){ fd, address_of(fd), monotonic_now() };
	return *APPEND(visitors->items, visitors->count) = visitor;
}

/* The server does not say why it closed one. Idling between requests is no stall. */
void visitors_remove(struct visitors *visitors, struct visitor *visitor)
{
	if (!visitor->cut && (visitor->unsent || !visitor->served) &&
	    monotonic_now() - visitor->active_at >= VISITOR_PATIENCE - SECOND)
		limit_reached(LIMIT_CLIENT_TIME);

	for (size_t i = 0; i < visitors->count; i++)
		if (visitors->items[i] == visitor)
			visitors->items[i] = visitors->items[--visitors->count];
	free(visitor);
}

static int recency_order(const void *left, const void *right)
{
	return compare_numbers((*(struct visitor *const *)right)->active_at,
			       (*(struct visitor *const *)left)->active_at);
}

/* The newest answer stays, however large it is. */
void visitors_bound_memory(struct visitors *visitors)
{
	size_t unsent = 0;

	for (size_t i = 0; i < visitors->count; i++)
		unsent += visitors->items[i]->unsent;
	if (unsent <= MAX_UNSENT)
		return;

	sort_array(visitors->items, visitors->count, sizeof(struct visitor *), recency_order);
	unsent = 0;
	for (size_t i = 0; i < visitors->count; i++) {
		struct visitor *visitor = visitors->items[i];

		if (visitor->cut || !visitor->unsent)
			continue;
		if (unsent && unsent + visitor->unsent > MAX_UNSENT)
			cut(visitor, LIMIT_HTTP_MEMORY);
		unsent += visitor->unsent;
	}
}
