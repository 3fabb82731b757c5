/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http/clients.h"

#include "lib/base/dict.h"
#include "lib/base/limit.h"

#define MAX_UNSENT (16 * MIB)

/* Without this limit, the kernel would hold megabytes for each client that does not read. */
#define SEND_BUFFER (64 * KIB)

struct address_count {
	struct in6_addr key;
	size_t count;
};

static void cut(struct http_client *client, enum limit limit)
{
	const struct linger at_once = { .l_onoff = true };

	limit_reached(limit);
	client->cut = true;
	setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	shutdown(client->fd, SHUT_RDWR);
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

static void make_room(struct http_clients *clients)
{
	AUTO_DICT struct dict addresses = DICT_OF(struct address_count);
	struct http_client *idlest = NULL;
	size_t present = 0, largest = 0;

	for (size_t i = 0; i < clients->count; i++) {
		const struct http_client *client = clients->items[i];
		struct address_count *address = dict_put(&addresses, &client->address);

		present += !client->cut;
		address->count += !client->cut && !client->waiting;
		largest = max(largest, address->count);
	}

	for (size_t i = 0; i < clients->count && present >= MAX_HTTP_CLIENTS; i++) {
		struct http_client *client = clients->items[i];
		const struct address_count *address = dict_put(&addresses, &client->address);

		if (!client->cut && !client->waiting && address->count == largest &&
		    (!idlest || client->active_at < idlest->active_at))
			idlest = client;
	}
	if (idlest)
		cut(idlest, LIMIT_HTTP_CONNECTIONS);
}

struct http_client *http_clients_add(struct http_clients *clients, int fd)
{
	struct http_client *client = NEW(struct http_client);
	const int buffer = SEND_BUFFER;

	if (clients->count >= MAX_HTTP_CLIENTS)
		make_room(clients);
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
	*client = (struct http_client){ .fd = fd,
					.address = address_of(fd),
					.active_at = monotonic_now() };
	return *APPEND(clients->items, clients->count) = client;
}

/* Forgets a client, and infers whether it stalled: libmicrohttpd does not say why it closed. */
void http_clients_remove(struct http_clients *clients, struct http_client *client)
{
	if (!client->cut && (client->unsent || !client->served) &&
	    monotonic_now() - client->active_at >= HTTP_TIMEOUT - SECOND)
		limit_reached(LIMIT_CLIENT_TIME);

	for (size_t i = 0; i < clients->count; i++)
		if (clients->items[i] == client)
			clients->items[i] = clients->items[--clients->count];
	free(client);
}

static int recency_order(const void *left, const void *right)
{
	return compare_numbers((*(struct http_client *const *)right)->active_at,
			       (*(struct http_client *const *)left)->active_at);
}

/* The client with the newest answer is never cut off, however large that answer is. */
void http_clients_bound_memory(struct http_clients *clients)
{
	size_t unsent = 0;

	for (size_t i = 0; i < clients->count; i++)
		unsent += clients->items[i]->unsent;
	if (unsent <= MAX_UNSENT)
		return;

	sort_array(clients->items, clients->count, sizeof(struct http_client *), recency_order);
	unsent = 0;
	for (size_t i = 0; i < clients->count; i++) {
		struct http_client *client = clients->items[i];

		if (client->cut || !client->unsent)
			continue;
		if (unsent && unsent + client->unsent > MAX_UNSENT)
			cut(client, LIMIT_HTTP_MEMORY);
		unsent += client->unsent;
	}
}
