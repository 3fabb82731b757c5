/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/varlink/server.h"

#include <sys/socket.h>

#include "daemon/varlink/connection.h"
#include "lib/worker/loop.h"

#define ACCEPT_RETRY (100 * MILLISECOND)

static const struct quota connection_quota = {
	.all = 1024,
	.one_privileged_user = 768,
	.ordinary = 512,
	.one_ordinary_user = 64,
};

struct server {
	struct connections shared;
	struct connection **connections; /* oldest first */
	size_t count;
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

/* The daemon's own user is privileged, since it could read the history's file anyway. */
static struct peer peer_of(const struct server *server, int fd)
{
	gid_t group = server->shared.backend.sampler->config->group_id;
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return (struct peer){ .owner = { OWNER_NONE, OWNER_NONE } };

	return (struct peer){
		.owner = { credentials.uid, credentials.gid },
		.privileged =
			credentials.uid == 0 || credentials.uid == geteuid() ||
			(group != NO_GROUP && (credentials.gid == group || in_group(fd, group))),
	};
}

static void admit(struct server *server, int fd)
{
	struct peer peer = peer_of(server, fd);
	struct connection *connection = connection_new(&server->shared, fd, peer);
	struct quota_use use = { .peer = &peer };

	for (size_t i = 0; i < server->count; i++)
		if (server->connections[i]->state != CONNECTION_OVER)
			quota_use_add(&use, &server->connections[i]->call.peer);
	if (!quota_has_room(&connection_quota, &use)) {
		connection_refuse(connection);
		connection_free(connection);
		return;
	}

	*APPEND(server->connections, server->count) = connection;
	server->shared.backend.status->counts.socket_connections = server->count;
}

static int on_listener(sd_event_source *source, int listener, uint32_t events, void *context)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct server *server = context;

	(void)events;
	overhead_exempt_turn(&server->shared.backend.sampler->overhead);
	if (fd >= 0) {
		admit(server, fd);
	} else if (errno != EAGAIN) {
		/* Out of descriptors: pause the listener, or the loop would spin. */
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		timer_set(server->shared.sweep, ACCEPT_RETRY);
	}
	return 0;
}

static int on_sweep(sd_event_source *source, uint64_t time, void *context)
{
	struct server *server = context;
	size_t kept = 0;

	(void)source, (void)time;
	overhead_exempt_turn(&server->shared.backend.sampler->overhead);
	sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
	for (size_t i = 0; i < server->count; i++) {
		if (server->connections[i]->state == CONNECTION_OVER)
			connection_free(server->connections[i]);
		else
			server->connections[kept++] = server->connections[i];
	}
	server->shared.backend.status->counts.socket_connections = server->count = kept;
	return 0;
}

void server_reconfigure(struct server *server)
{
	for (size_t i = 0; i < server->count; i++)
		server->connections[i]->call.peer = peer_of(server, server->connections[i]->fd);
}

DEFINE_CLEANUP(struct server *, server_free);

int server_open(int listener, struct backend backend, struct server **result)
{
	CLEANUP(server_free) struct server *server = NEW(struct server);
	sd_event *loop = backend.sampler->loop;
	int r;

	server->shared.backend = backend;
	r = timer_add(loop, &server->shared.sweep, on_sweep, server);
	if (r < 0)
		return r;
	r = loop_on_input(loop, &server->listener, listener, on_listener, server);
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
	sd_event_source_disable_unref(server->listener);
	sd_event_source_disable_unref(server->shared.sweep);
	free(server->connections);
	free(server);
}
