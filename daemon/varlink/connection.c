/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/varlink/connection.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "lib/base/limit.h"
#include "lib/worker/loop.h"

#define READ_SIZE (16 * KIB)

/* A client that sends more requests at once waits for its next turn of the loop. */
#define REQUESTS_PER_TURN 4

/* No sound request is large, so only a few connections at once may hold one. */
#define LARGE_REQUEST (32 * KIB)
#define MAX_LARGE_REQUESTS 16

static void exempt_turn(const struct connection *connection)
{
	overhead_exempt_turn(&connection->shared->backend.sampler->overhead);
}

static void hang_up(struct connection *connection)
{
	connection->state = CONNECTION_OVER;
	sd_event_source_set_enabled(connection->io, SD_EVENT_OFF);
	timer_set(connection->shared->sweep, 0);
}

static void renew_patience(struct connection *connection)
{
	timer_set(connection->timer, CLIENT_PATIENCE);
}

static void account_for_input(struct connection *connection)
{
	bool large = connection->in.size > LARGE_REQUEST;

	connection->shared->large_requests += large - connection->large;
	connection->large = large;
	if (!connection->in.size)
		buffer_clear(&connection->in);
}

/* Refuses a client. The error ends in a newline and a NUL, as the client may expect either. */
static void refuse(struct connection *connection, enum limit limit, const char *reason)
{
	const char *error = limit == LIMIT_REQUEST_SIZE ? ERROR_BAD_REQUEST : ERROR_BUSY;

	limit_reached(limit);
	connection->call.oneway = false;
	connection->call.terminator = '\n';
	call_fail(&connection->call, error, "reason", reason);
	put_text(&connection->call.out, "");

	buffer_clear(&connection->in);
	account_for_input(connection);
	connection->shared->backend.status->counts.refused++;
	connection->state = CONNECTION_REFUSING;
}

static void send_output(struct connection *connection)
{
	struct buffer *out = &connection->call.out;
	ssize_t size = out->size ? send(connection->fd, out->data, out->size, MSG_NOSIGNAL) : 0;

	if (size < 0 && errno != EAGAIN)
		hang_up(connection);
	if (size <= 0)
		return;

	renew_patience(connection);
	buffer_consume(out, size);
	if (out->size)
		return;
	buffer_clear(out);
	if (connection->state == CONNECTION_REFUSING)
		shutdown(connection->fd, SHUT_WR);
}

static void receive_input(struct connection *connection)
{
	struct buffer *in = &connection->in;
	ssize_t size = read(connection->fd, buffer_reserve(in, READ_SIZE), READ_SIZE);

	connection->ended |= size == 0 || (size < 0 && errno != EAGAIN);
	if (size > 0 && !in->size && connection->state == CONNECTION_TALKING)
		renew_patience(connection);
	buffer_commit(in, size > 0 && connection->state == CONNECTION_TALKING ? size : 0);
	account_for_input(connection);
}

/* Parses only after a new terminator: otherwise a trickle of bytes would take quadratic time. */
static bool find_request(struct connection *connection, struct frame *frame)
{
	const char *bytes = (const char *)connection->in.data;
	size_t size = connection->in.size, scanned = connection->scanned;

	if (!size)
		return false;
	if ((connection->ended || scanned + strcspn(bytes + scanned, "\n") < size) &&
	    frame_find(bytes, size, connection->ended, frame))
		return true;

	/* Blank lines between requests are skipped. */
	buffer_consume(&connection->in, strspn(bytes, " \t\r\n"));
	connection->scanned = connection->in.size;
	return false;
}

/* Handles the next request. Returns false if more input is needed first. */
static bool take_request(struct connection *connection)
{
	struct frame frame;
	bool found = find_request(connection, &frame);

	if ((found ? frame.size : connection->in.size) > REQUEST_LIMIT) {
		refuse(connection, LIMIT_REQUEST_SIZE, "the request is over 1 MiB");
		return true;
	}
	if (!found && connection->large &&
	    connection->shared->large_requests > MAX_LARGE_REQUESTS) {
		refuse(connection, LIMIT_LARGE_REQUESTS, "too many large requests at once");
		return true;
	}
	if (!found)
		return false;

	renew_patience(connection);
	connection->call.terminator = frame.terminator;
	if (call_take(&connection->call, method_find, (char *)connection->in.data, frame.size)) {
		connection->state = CONNECTION_QUERYING;
		queries_submit(connection->shared->backend.queries, &connection->call.query);
	}
	buffer_consume(&connection->in, frame.consumed);
	connection->scanned = 0;
	account_for_input(connection);
	return true;
}

/* Whether a call is in progress, so that there is nothing to do but notice if the client leaves. */
static bool is_occupied(const struct connection *connection)
{
	return connection->state == CONNECTION_QUERYING ||
	       (connection->call.pending && !connection->call.out.size);
}

static void advance(struct connection *connection)
{
	uint32_t events = 0;
	int left = REQUESTS_PER_TURN;

	do
		send_output(connection);
	while (connection->state == CONNECTION_TALKING && !connection->call.out.size &&
	       !connection->call.pending && take_request(connection) && --left);
	connection->yielded = !left;

	if (!is_occupied(connection) && connection->state != CONNECTION_OVER) {
		events = connection->call.out.size || connection->yielded ? EPOLLOUT : EPOLLIN;
		if (connection->ended && events == EPOLLIN)
			hang_up(connection);
	}
	sd_event_source_set_io_events(connection->io, events);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;

	(void)source, (void)fd;
	exempt_turn(connection);
	if (!is_occupied(connection)) {
		if (!connection->call.out.size && !connection->yielded)
			receive_input(connection);
		advance(connection);
	} else if (events & (EPOLLHUP | EPOLLERR)) {
		hang_up(connection);
	}
	return 0;
}

/* Closes a connection that is stuck in a request or an answer. An idle one may stay. */
static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	struct connection *connection = context;

	(void)source, (void)time;
	exempt_turn(connection);
	if (connection->state != CONNECTION_REFUSING &&
	    (connection->state != CONNECTION_TALKING || is_occupied(connection) ||
	     (!connection->in.size && !connection->call.out.size)))
		return 0;

	connection->shared->backend.status->counts.stalled++;
	limit_reached(LIMIT_CLIENT_TIME);
	hang_up(connection);
	return 0;
}

static void put_piece(struct query *query, json *piece, bool continues)
{
	struct connection *connection = query->context;

	call_reply(&connection->call, piece, continues);
}

static void put_error(struct query *query, int error)
{
	struct connection *connection = query->context;

	if (error == -EMSGSIZE)
		call_fail(&connection->call, ERROR_EXPECTED_MORE, NULL, NULL);
	else
		call_fail(&connection->call, ERROR_FAILED, "reason", error_text(error));
}

static void on_query_done(struct query *query, int result)
{
	struct connection *connection = query->context;

	if (connection->state != CONNECTION_QUERYING)
		return;
	if (result == -EPIPE) {
		connection->shared->backend.status->counts.stalled++;
		hang_up(connection);
		return;
	}

	if (result < 0)
		call_fail_with(&connection->call, result);
	connection->state = CONNECTION_TALKING;
	renew_patience(connection);
	advance(connection);
}

static const struct query_protocol varlink_protocol = {
	.put_piece = put_piece,
	.put_error = put_error,
	.done = on_query_done,
};

void connection_refuse(struct connection *connection)
{
	refuse(connection, LIMIT_SOCKET_CONNECTIONS, "too many connections");
	send_output(connection);
	hang_up(connection);
}

/* Leaves the sending to the loop, because this is called from deep within other calls. */
static void on_answered(struct call *call)
{
	struct connection *connection = (void *)((char *)call - offsetof(struct connection, call));

	renew_patience(connection);
	sd_event_source_set_io_events(connection->io, EPOLLOUT);
}

struct connection *connection_new(struct connections *shared, int fd, struct peer peer)
{
	struct connection *connection = NEW(struct connection);
	sd_event *loop = shared->backend.sampler->loop;

	connection->shared = shared;
	connection->fd = fd;
	connection->call.backend = &shared->backend;
	connection->call.peer = peer;
	connection->call.answered = on_answered;
	connection->call.query = (struct query){ .peer = &connection->call.peer,
						 .fd = fd,
						 .out = &connection->call.out,
						 .protocol = &varlink_protocol,
						 .context = connection };

	if (timer_add(loop, &connection->timer, on_deadline, connection) < 0 ||
	    loop_on_input(loop, &connection->io, fd, on_io, connection) < 0)
		hang_up(connection);
	return connection;
}

void connection_free(struct connection *connection)
{
	method_cancel(&connection->call);
	sd_event_source_disable_unref(connection->io);
	sd_event_source_disable_unref(connection->timer);
	close_descriptor(&connection->fd);
	buffer_clear(&connection->in);
	account_for_input(connection);
	buffer_clear(&connection->call.out);
	free(connection);
}
