/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/server.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/connection.h"
#include "daemon/daemon.h"
#include "lib/base/limit.h"
#include "lib/worker/loop.h"

/* The counts that were drained for a query reach the history only once they have their names. */
#define NAMING_PATIENCE (3 * SECOND)

/* Ordinary users together cannot take what the privileged need, nor any one user all the rest. */
struct quota {
	size_t all;
	size_t one_privileged_user;
	size_t ordinary;
	size_t one_ordinary_user;
};

static const struct quota connection_quota = { 1024, 768, 512, 64 };
static const struct quota worker_quota = { 8, 6, 4, 2 };

struct server {
	struct connections shared;
	struct connection **connections; /* oldest first */
	size_t count;
	gid_t group;
	sd_event_source *listener;
};

static bool in_group(int fd, gid_t group)
{
	AUTO_FREE gid_t *groups = NULL;
	socklen_t size = 0;

	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	groups = allocate(size, 1);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;

	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == group)
			return true;
	return false;
}

/* The daemon's own user could read the history anyway. */
static struct peer peer_of(const struct server *server, int fd)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return (struct peer){ .owner = { OWNER_NONE, OWNER_NONE } };

	return (struct peer){
		.owner = { credentials.uid, credentials.gid },
		.privileged = credentials.uid == 0 || credentials.uid == geteuid() ||
			      (server->group != NO_GROUP &&
			       (credentials.gid == server->group || in_group(fd, server->group))),
	};
}

/* Those who hold a place of one kind. */
struct holders {
	const struct peer **peers;
	size_t count;
};

static void holders_clear(struct holders *holders)
{
	free(holders->peers);
}

#define AUTO_HOLDERS __attribute__((cleanup(holders_clear)))

static struct holders holders_of(const struct server *server, bool workers)
{
	struct holders holders = { allocate(server->count, sizeof(const struct peer *)), 0 };

	for (size_t i = 0; i < server->count; i++) {
		const struct connection *connection = server->connections[i];

		if (workers ? connection->worker != 0 : connection->state != CONNECTION_OVER)
			holders.peers[holders.count++] = &connection->call.peer;
	}
	return holders;
}

static bool has_room(const struct holders *holders, const struct peer *peer,
		     const struct quota *quota)
{
	size_t ordinary = 0, own = 0;

	for (size_t i = 0; i < holders->count; i++) {
		const struct peer *other = holders->peers[i];

		ordinary += !other->privileged;
		own += other->owner.uid == peer->owner.uid;
	}
	if (holders->count >= quota->all)
		return false;
	return peer->privileged ? own < quota->one_privileged_user
				: ordinary < quota->ordinary && own < quota->one_ordinary_user;
}

static void admit(struct server *server, int fd)
{
	AUTO_HOLDERS struct holders holders = holders_of(server, false);
	struct peer peer = peer_of(server, fd);
	struct connection *connection = connection_new(&server->shared, fd, peer);

	allowances_bill_turn(&server->shared.daemon->allowances, &peer);
	if (has_room(&holders, &peer, &connection_quota)) {
		*APPEND(server->connections, server->count) = connection;
		return;
	}
	connection_refuse(connection);
	connection_free(connection);
}

static int on_listener(sd_event_source *source, int listener, uint32_t events, void *context)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct server *server = context;

	(void)events;
	if (fd < 0 && errno != EAGAIN) {
		/* Out of descriptors, the listener stays ready: rest until the next review. */
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		timer_set(server->shared.review, 100 * MILLISECOND);
	}
	if (fd >= 0)
		admit(server, fd);
	return 0;
}

static void remove_finished(struct server *server)
{
	size_t kept = 0;

	for (size_t i = 0; i < server->count; i++) {
		if (server->connections[i]->state == CONNECTION_OVER &&
		    !server->connections[i]->worker)
			connection_free(server->connections[i]);
		else
			server->connections[kept++] = server->connections[i];
	}
	server->count = kept;
}

/* Gives false if it has to wait, and brings `wake_in` forward if time alone will end that. */
static bool may_start(const struct server *server, struct connection *connection,
		      const struct holders *holders, uint64_t *wake_in)
{
	const struct peer *peer = &connection->call.peer;
	uint64_t delay = allowances_delay(&server->shared.daemon->allowances, peer);

	if (delay) {
		limit_reached_times(LIMIT_ALLOWANCE, !connection->delayed);
		connection->delayed = true;
		*wake_in = min(*wake_in, delay);
		return false;
	}
	if (has_room(holders, peer, &worker_quota))
		return true;
	limit_reached_times(LIMIT_QUERIES, !connection->queued);
	connection->queued = true;
	return false;
}

static bool comes_before(const struct connection *a, const struct connection *b)
{
	return (compare_numbers(a->place, b->place)
			?: compare_numbers(a->waiting_since, b->waiting_since)) < 0;
}

/* Users take turns, however many queries each has waiting. */
static struct connection *next_to_serve(const struct server *server, uint64_t *wake_in)
{
	AUTO_HOLDERS struct holders holders = holders_of(server, true);
	struct connection *next = NULL;

	for (size_t i = 0; i < server->count; i++) {
		struct connection *connection = server->connections[i];

		if (connection->state == CONNECTION_WAITING &&
		    may_start(server, connection, &holders, wake_in) &&
		    (!next || comes_before(connection, next)))
			next = connection;
	}
	return next;
}

static void send_user_to_back(struct server *server, const struct peer *peer)
{
	uint64_t place = monotonic_now();

	for (size_t i = 0; i < server->count; i++) {
		struct connection *connection = server->connections[i];

		if (connection->call.peer.owner.uid == peer->owner.uid)
			connection->place = place;
	}
}

static int on_review(sd_event_source *source, uint64_t time, void *context)
{
	struct server *server = context;
	struct connection *next;
	uint64_t waited, wake_in = UINT64_MAX;

	(void)time;
	allowances_bill_turn(&server->shared.daemon->allowances, NULL);
	sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
	remove_finished(server);

	while ((next = next_to_serve(server, &wake_in))) {
		waited = monotonic_now() - next->waiting_since;
		if (namer_backlog(server->shared.daemon->namer) && waited < NAMING_PATIENCE) {
			wake_in = min(wake_in, NAMING_PATIENCE - waited);
			break;
		}
		send_user_to_back(server, &next->call.peer);
		connection_start_worker(next);
	}

	/* A query that could not start may have asked for another review already. */
	if (wake_in != UINT64_MAX && sd_event_source_get_enabled(source, NULL) <= 0)
		timer_set(source, wake_in);
	return 0;
}

void server_wake(struct server *server)
{
	timer_set(server->shared.review, 0);
}

void server_set_group(struct server *server, gid_t group)
{
	server->group = group;
	for (size_t i = 0; i < server->count; i++)
		server->connections[i]->call.peer = peer_of(server, server->connections[i]->fd);
}

DEFINE_CLEANUP(struct server *, server_free);

int server_open(struct daemon *daemon, int listener, struct server **result)
{
	CLEANUP(server_free) struct server *server = NEW(struct server);
	int r;

	server->shared.daemon = daemon;
	server->group = NO_GROUP;

	r = timer_add(daemon->loop, &server->shared.review, on_review, server);
	if (r >= 0)
		r = sd_event_add_io(daemon->loop, &server->listener, listener, EPOLLIN, on_listener,
				    server);
	if (r < 0)
		return fail(r, "cannot serve the socket: %s", error_text(r));

	*result = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;

	for (size_t i = 0; i < server->count; i++)
		connection_free(server->connections[i]);
	exclusion_status_clear(&server->shared.daemon->exclusion_status);
	sd_event_source_disable_unref(server->listener);
	sd_event_source_disable_unref(server->shared.review);
	free(server->connections);
	free(server);
}

struct server_status server_status(const struct server *server)
{
	struct server_status status = server->shared.status;

	status.connections = server->count;
	return status;
}
