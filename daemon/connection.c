/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/connection.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/captures.h"
#include "daemon/daemon.h"
#include "daemon/queries.h"
#include "lib/base/limit.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

#define READ_SIZE (16 * KIB)

/* A client that sends many at once then waits for its next turn of the loop. */
#define REQUESTS_A_TURN 4

/* No sound request is large, so only a few connections at once may hold one. */
#define LARGE_REQUEST (32 * KIB)
#define MAX_LARGE_REQUESTS 16

/* A user whose allowance is spent still gets small answers, at this pace. */
#define LONGEST_REST SECOND

/* A running query is billed this often. However little its user has left, it gets the grace. */
#define BILLING_INTERVAL (100 * MILLISECOND)
#define QUERY_GRACE (200 * MILLISECOND)

/* As fatal to a worker as SIGKILL, which is left to mean that memory ran out. */
#define DISMISSAL SIGUSR1

static struct allowances *allowances_of(const struct connection *connection)
{
	return &connection->shared->daemon->allowances;
}

static void bill_turn(const struct connection *connection)
{
	allowances_bill_turn(allowances_of(connection), &connection->call.peer);
}

static void enter(struct connection *connection, enum connection_state state)
{
	connection->state = state;
	if (state == CONNECTION_OVER)
		sd_event_source_set_enabled(connection->io, SD_EVENT_OFF);
	if (state == CONNECTION_OVER && connection->worker)
		kill(connection->worker, DISMISSAL);
	if (state == CONNECTION_OVER || state == CONNECTION_WAITING)
		timer_set(connection->shared->review, 0);
}

static void renew_patience(struct connection *connection)
{
	connection->deadline = monotonic_now() + CLIENT_PATIENCE;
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

/* Which terminator the client expects is not known, and this ending suits both. */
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
	connection->shared->status.refused++;
	enter(connection, CONNECTION_REFUSING);
}

static void send_output(struct connection *connection)
{
	struct buffer *out = &connection->call.out;
	ssize_t size = out->size ? send(connection->fd, out->data, out->size, MSG_NOSIGNAL) : 0;

	if (size < 0 && errno != EAGAIN)
		enter(connection, CONNECTION_OVER);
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

/* Looks only when there is a new terminator, or a trickle of bytes would cost their square. */
static bool find_request(struct connection *connection, struct frame *frame)
{
	const char *bytes = (const char *)connection->in.data;
	size_t size = connection->in.size, scanned = connection->scanned;

	if (!size)
		return false;
	if ((connection->ended || scanned + strcspn(bytes + scanned, "\n") < size) &&
	    frame_find(bytes, size, connection->ended, frame))
		return true;

	/* Blank lines between requests are nothing. */
	buffer_consume(&connection->in, strspn(bytes, " \t\r\n"));
	connection->scanned = connection->in.size;
	return false;
}

/* Gives false if it needs more input. */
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
	if (call_take(&connection->call, (char *)connection->in.data, frame.size)) {
		daemon_refresh_for(connection->shared->daemon, &connection->call.peer);
		connection->waiting_since = connection->place = monotonic_now();
		connection->queued = connection->delayed = false;
		enter(connection, CONNECTION_WAITING);
	}
	buffer_consume(&connection->in, frame.consumed);
	connection->scanned = 0;
	account_for_input(connection);
	return true;
}

/* It has a call in progress, and nothing to do about it but to notice if the client leaves. */
static bool is_occupied(const struct connection *connection)
{
	return connection->state == CONNECTION_WAITING || connection->state == CONNECTION_WORKING ||
	       connection->state == CONNECTION_RESTING ||
	       (call_is_pending(&connection->call) && !connection->call.out.size);
}

static void advance(struct connection *connection)
{
	uint32_t events = 0;
	int left = REQUESTS_A_TURN;

	do
		send_output(connection);
	while (connection->state == CONNECTION_TALKING && !connection->call.out.size &&
	       !call_is_pending(&connection->call) && take_request(connection) && --left);
	connection->yielded = !left;

	if (!is_occupied(connection) && connection->state != CONNECTION_OVER) {
		events = connection->call.out.size || connection->yielded ? EPOLLOUT : EPOLLIN;
		if (connection->ended && events == EPOLLIN)
			enter(connection, CONNECTION_OVER);
	}
	sd_event_source_set_io_events(connection->io, events);
}

static void take_turn(struct connection *connection)
{
	if (!connection->call.out.size && !connection->yielded)
		receive_input(connection);
	advance(connection);
}

static void rest(struct connection *connection, uint64_t delay)
{
	limit_reached(LIMIT_ALLOWANCE);
	enter(connection, CONNECTION_RESTING);
	sd_event_source_set_io_events(connection->io, 0);
	timer_set(connection->timer, min(delay, LONGEST_REST));
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	uint64_t delay = allowances_delay(allowances_of(connection), &connection->call.peer);

	(void)source, (void)fd;
	bill_turn(connection);
	if (!delay && !is_occupied(connection))
		take_turn(connection);
	else if ((events & (EPOLLHUP | EPOLLERR)) || connection->state == CONNECTION_REFUSING)
		enter(connection, CONNECTION_OVER);
	else if (!is_occupied(connection))
		rest(connection, delay);
	return 0;
}

/* An idle connection may stay. One that is stuck in a request or an answer may not. */
static void check_deadline(struct connection *connection)
{
	uint64_t now = monotonic_now();

	if (connection->state != CONNECTION_REFUSING &&
	    (connection->state != CONNECTION_TALKING || is_occupied(connection) ||
	     (!connection->in.size && !connection->call.out.size)))
		return;

	if (now < connection->deadline) {
		timer_set(connection->timer, connection->deadline - now);
		return;
	}
	connection->shared->status.stalled++;
	limit_reached(LIMIT_CLIENT_TIME);
	enter(connection, CONNECTION_OVER);
}

/* Gives false if the user may owe no more. */
static bool bill_worker(struct connection *connection, uint64_t cpu_time)
{
	uint64_t added = cpu_time - min(cpu_time, connection->billed);

	connection->billed += added;
	return allowances_bill(allowances_of(connection), &connection->call.peer, added);
}

static void watch_worker(struct connection *connection)
{
	if (!bill_worker(connection, process_time(connection->worker)) &&
	    connection->billed > QUERY_GRACE)
		kill(connection->worker, QUERY_OVERDRAWN);
	timer_set(connection->timer, BILLING_INTERVAL);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct connection *connection = context;

	(void)source, (void)time;
	bill_turn(connection);
	if (connection->state == CONNECTION_RESTING) {
		enter(connection, CONNECTION_TALKING);
		take_turn(connection);
	} else if (connection->state == CONNECTION_WORKING && !connection->call.peer.privileged) {
		watch_worker(connection);
	}
	check_deadline(connection);
	return 0;
}

static void forget_worker(struct connection *connection)
{
	connection->worker_end = sd_event_source_disable_unref(connection->worker_end);
	close_descriptor(&connection->worker_fd);
	connection->worker = 0;
	connection->billed = 0;
}

static int on_worker_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	uint64_t cpu_time = 0;
	int status = worker_reap(connection->worker, &cpu_time);
	const char *advice = query_advice(status);

	(void)source, (void)fd, (void)events;
	bill_turn(connection);
	bill_worker(connection, cpu_time);
	allowances_exempt(allowances_of(connection), &connection->call.peer, cpu_time);
	query_count_limit(status);
	forget_worker(connection);
	timer_set(connection->shared->review, 0);
	if (connection->state != CONNECTION_WORKING)
		return 0;

	if (advice) {
		call_fail(&connection->call, ERROR_FAILED, "reason", advice);
		status = 0;
	}

	/* A worker that failed may have left half a reply. */
	connection->shared->status.stalled += status != 0;
	enter(connection, status == 0 ? CONNECTION_TALKING : CONNECTION_OVER);
	renew_patience(connection);
	advance(connection);
	return 0;
}

void connection_start_worker(struct connection *connection)
{
	int r = worker_start(connection->fd, query_run, &connection->call);

	bill_turn(connection);
	if (r < 0) {
		call_fail(&connection->call, ERROR_BUSY, "reason", error_text(r));
		enter(connection, CONNECTION_TALKING);
		renew_patience(connection);
		advance(connection);
		return;
	}

	connection->worker = r;
	connection->worker_fd = (int)syscall(SYS_pidfd_open, connection->worker, 0);
	r = sd_event_add_io(connection->shared->daemon->loop, &connection->worker_end,
			    connection->worker_fd, EPOLLIN, on_worker_end, connection);
	if (r < 0) {
		worker_abandon(connection->worker);
		forget_worker(connection);
	}
	enter(connection, r < 0 ? CONNECTION_OVER : CONNECTION_WORKING);
	timer_set(connection->timer, BILLING_INTERVAL);
}

void connection_refuse(struct connection *connection)
{
	refuse(connection, LIMIT_SOCKET_CONNECTIONS, "too many connections");
	send_output(connection);
	enter(connection, CONNECTION_OVER);
}

/* The loop does the sending: this is called from deep within other calls. */
static void on_answered(struct call *call)
{
	struct connection *connection = (void *)((char *)call - offsetof(struct connection, call));

	renew_patience(connection);
	sd_event_source_set_io_events(connection->io, EPOLLOUT);
}

struct connection *connection_new(struct connections *shared, int fd, struct peer peer)
{
	struct connection *connection = NEW(struct connection);
	sd_event *loop = shared->daemon->loop;

	connection->shared = shared;
	connection->fd = fd;
	connection->worker_fd = -1;
	connection->call.daemon = shared->daemon;
	connection->call.peer = peer;
	connection->call.answered = on_answered;

	if (timer_add(loop, &connection->timer, on_timer, connection) < 0 ||
	    sd_event_add_io(loop, &connection->io, fd, EPOLLIN, on_io, connection) < 0)
		enter(connection, CONNECTION_OVER);
	return connection;
}

void connection_free(struct connection *connection)
{
	capture_abandon(&connection->call);
	exclusion_status_abandon(&connection->call);
	if (connection->worker)
		worker_abandon(connection->worker);
	forget_worker(connection);
	sd_event_source_disable_unref(connection->io);
	sd_event_source_disable_unref(connection->timer);
	close_descriptor(&connection->fd);
	buffer_clear(&connection->in);
	account_for_input(connection);
	buffer_clear(&connection->call.out);
	free(connection);
}
