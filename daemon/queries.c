/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/queries.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "lib/analysis/hot.h"
#include "lib/base/limit.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/worker/worker.h"

/* Sizes of replies. Other varlink clients take 16 MiB at most. */
#define PIECE_PLACES 2048
#define PIECE_PROCESSES 512
#define PIECE_BYTES (256 * KIB)
#define SINGLE_REPLY_LIMIT (15 * MIB)
#define SINGLE_REPLY_PLACES 200000

/* How a worker tells which limit ended it. */
enum {
	QUERY_EXIT_MEMORY = 64, /* between two replies, so the connection can go on */
	QUERY_EXIT_OVERDRAWN,   /* likewise */
	QUERY_EXIT_STALLED,
};

static int send_output(struct call *call)
{
	for (size_t sent = 0; sent < call->out.size;) {
		ssize_t size =
			send(WORKER_FD, call->out.data + sent, call->out.size - sent, MSG_NOSIGNAL);

		if (size >= 0)
			sent += size;
		else if (errno != EAGAIN)
			return -EPIPE;
		else if (poll(&(struct pollfd){ WORKER_FD, POLLOUT, 0 }, 1,
			      CLIENT_PATIENCE / MILLISECOND) == 0)
			_exit(QUERY_EXIT_STALLED);
	}
	buffer_consume(&call->out, call->out.size);
	return 0;
}

/* The daemon's own reply may follow neither half of one nor the last. */
static int send_replies(struct call *call, bool continues)
{
	sigset_t held;
	int r;

	sigemptyset(&held);
	sigaddset(&held, QUERY_OVERDRAWN);
	sigprocmask(SIG_BLOCK, &held, NULL);
	r = send_output(call);
	if (r >= 0 && continues)
		sigprocmask(SIG_UNBLOCK, &held, NULL);
	return r;
}

static int send_piece(struct call *call, json *parameters, bool continues)
{
	call_reply(call, parameters, continues);
	if (!call->more && call->out.size > SINGLE_REPLY_LIMIT)
		return -EMSGSIZE;
	return send_replies(call, continues);
}

int query_processes(struct call *call, struct selection *selection)
{
	AUTO_FREE const struct process **processes = processes_by_samples(selection->sum);
	size_t count = selection->sum->processes.count, next = 0;
	int r;

	do {
		size_t end = call->more ? min(next + PIECE_PROCESSES, count) : count;
		json *reply = json_new(), *list = json_set(reply, "processes", json_new_list());

		while (next < end)
			json_append(list, json_of_process(processes[next++]));
		r = send_piece(call, reply, next < count);
	} while (r >= 0 && next < count);
	return r;
}

int query_hot_branches(struct call *call, struct selection *selection)
{
	const struct profile *profile = selection->sum;
	AUTO_DICT struct dict branches = hot_branches(profile, call->order);
	struct counters totals = profile_totals(profile);
	json *reply = json_new(), *list;

	json_set_text(reply, "source", profile->window.sampling_config.source);
	json_set_flag(reply, "predicted", profile->window.sampling_config.predicted);
	json_set_flag(reply, "scaled", profile->window.scaled);
	json_set(reply, "totals", json_of_totals(&totals, profile->window.losses));
	list = json_set(reply, "branches", json_new_list());

	for (uint32_t i = 0; i < min(branches.count, call->limit); i++) {
		const struct hot_branch *branch = dict_row(&branches, i);
		json *item = json_append(list, json_new());

		json_set(item, "from", json_of_place(&branch->from));
		json_set(item, "to", json_of_place(&branch->to));
		json_set(item, "pid", json_object_new_int(branch->process->key.pid));
		json_set_text(item, "comm", branch->process->labels[LABEL_COMM]);
		json_add_edge_counts(item, branch->type, &branch->counts);
	}
	return send_piece(call, reply, false);
}

/* A profile on its way to a client. */
struct streamer {
	struct call *call;
	json *reply;
	json *piece; /* of the process, within the reply */
	size_t places;
	const struct process *process;
	size_t index;
	enum list list;
};

static int begin_piece(struct streamer *streamer)
{
	if (streamer->call->more) {
		int r = send_piece(streamer->call, TAKE(streamer->reply), true);

		if (r < 0)
			return r;
		streamer->reply = json_new();
		json_set(streamer->reply, "processes", json_new_list());
		streamer->places = 0;
	}

	streamer->piece = json_append(json_get(streamer->reply, "processes"),
				      json_of_process(streamer->process));
	json_set_number(streamer->piece, "index", streamer->index);
	for (enum list list = 0; list < LIST_COUNT; list++) {
		const char *name = json_list_name(streamer->process, list);

		if (name)
			json_set(streamer->piece, name, json_new_list());
	}
	return 0;
}

static int stream_item(json *item, size_t places, void *context)
{
	struct streamer *streamer = context;
	int r = 0;

	if (streamer->call->more && streamer->places >= PIECE_PLACES)
		r = begin_piece(streamer);
	else if (streamer->places >= SINGLE_REPLY_PLACES)
		r = -EMSGSIZE;
	if (r < 0) {
		json_object_put(item);
		return r;
	}

	json_append(json_get(streamer->piece, json_list_name(streamer->process, streamer->list)),
		    item);
	streamer->places += places;
	return 0;
}

int query_profile(struct call *call, struct selection *selection)
{
	const struct profile *profile = selection->sum;
	AUTO_FREE const struct process **processes = processes_by_samples(profile);
	struct streamer streamer = { .call = call, .reply = json_of_selection(selection) };
	int r = 0;

	json_set(streamer.reply, "processes", json_new_list());
	for (; streamer.index < profile->processes.count && r >= 0; streamer.index++) {
		streamer.process = processes[streamer.index];
		r = begin_piece(&streamer);
		for (streamer.list = 0; streamer.list < LIST_COUNT && r >= 0; streamer.list++)
			r = json_visit_list(profile, streamer.process, streamer.list, stream_item,
					    &streamer);
	}

	if (r >= 0)
		return send_piece(call, streamer.reply, false);
	json_object_put(streamer.reply);
	return r;
}

static int send_image(struct call *call, const struct buffer *image)
{
	AUTO_FREE char *hex = allocate(2 * PIECE_BYTES + 1, 1);

	for (size_t at = 0; at < image->size; at += PIECE_BYTES) {
		json *reply = json_new();
		int r;

		hex_encode(image->data + at, min(PIECE_BYTES, image->size - at), hex);
		json_set_text(reply, "data", hex);
		r = send_piece(call, reply, at + PIECE_BYTES < image->size);
		if (r < 0)
			return r;
	}
	return 0;
}

int query_download(struct call *call, struct selection *selection)
{
	AUTO_BUFFER struct buffer image = { 0 };
	int r;

	for (size_t i = 0; i < selection->parts.count; i++)
		selection->parts.items[i]->window.summed = true;
	r = store_make_image(&selection->parts, &image);
	if (r < 0)
		return r;

	return send_image(call, &image);
}

static int download_windows(struct call *call, struct store *history)
{
	CLEANUP(store_close) struct store *copy = NULL;
	AUTO_BUFFER struct buffer image = { 0 };
	int r;

	r = store_open_memory(&copy);
	if (r < 0)
		return r;

	r = history_copy(call->daemon->history, history, &call->filter, copy);
	if (r < 0)
		return r;

	store_serialize(copy, &image);
	return send_image(call, &image);
}

static int answer_from_sums(struct call *call, struct store *history)
{
	AUTO_SELECTION struct selection selection = { 0 };
	int r;

	r = history_read(call->daemon->history, history, &call->filter, &selection.parts);
	if (r < 0)
		return r;

	/* A selection with no window at all still names the source. */
	if (!selection.parts.count && !call->filter.capture)
		profiles_like(&selection.parts, &call->daemon->window);
	selection_sum(&selection);
	return call->method->query(call, &selection);
}

static int answer(struct call *call)
{
	CLEANUP(store_close) struct store *history = NULL;
	int r;

	if (call->method->downloads && !call->more)
		return -EMSGSIZE;

	r = history_connect(call->daemon->history, &history);
	if (r < 0)
		return r;

	r = worker_confine(call->daemon->config.query_memory, QUERY_SECONDS, false);
	if (r < 0)
		return r;

	if (call->method->downloads && !call->summed)
		return download_windows(call, history);
	return answer_from_sums(call, history);
}

/* Replies are sent whole between allocations, so the daemon can follow them with its own. */
static void exit_for_memory(void)
{
	_exit(QUERY_EXIT_MEMORY);
}

static void exit_overdrawn(int signal)
{
	(void)signal;
	_exit(QUERY_EXIT_OVERDRAWN);
}

int query_run(void *context)
{
	struct call *call = context;
	int r;

	alarm(QUERY_SECONDS);
	signal(QUERY_OVERDRAWN, exit_overdrawn);
	before_dying_of_memory = exit_for_memory;
	r = answer(call);
	if (r >= 0 || r == -EPIPE)
		return r;

	buffer_consume(&call->out, call->out.size);
	if (r == -EMSGSIZE)
		call_fail(call, ERROR_EXPECTED_MORE, NULL, NULL);
	else
		call_fail(call, ERROR_FAILED, "reason", error_text(r));
	return send_replies(call, false);
}

/* The kernel kills a worker when the service's memory runs out. */
void query_count_limit(int status)
{
	int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (code == QUERY_EXIT_MEMORY || signal == SIGKILL)
		limit_reached(LIMIT_QUERY_MEMORY);
	else if (code == QUERY_EXIT_OVERDRAWN)
		limit_reached(LIMIT_ALLOWANCE);
	else if (code == QUERY_EXIT_STALLED)
		limit_reached(LIMIT_CLIENT_TIME);
	else if (signal == SIGALRM)
		limit_reached(LIMIT_QUERY_TIME);
}

const char *query_advice(int status)
{
	switch (WIFEXITED(status) ? WEXITSTATUS(status) : 0) {
	case QUERY_EXIT_MEMORY:
		return "that is too much history for one query; narrow it, as with --since or "
		       "--unit";
	case QUERY_EXIT_OVERDRAWN:
		return "your allowance of CPU time is spent; wait a few minutes, or narrow the "
		       "query, as with --since or --unit";
	default:
		return NULL;
	}
}
