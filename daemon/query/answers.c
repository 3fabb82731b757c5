/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/query/answers.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/query/timeline_json.h"
#include "lib/analysis/hot.h"
#include "lib/base/text.h"
#include "lib/json/estimates.h"
#include "lib/json/objects.h"
#include "lib/worker/sandbox.h"
#include "lib/worker/worker.h"

#define QUERY_SECONDS 600

/* An answer is sent in pieces of at most these sizes: common clients take 16 MiB at most. */
#define PIECE_PLACES 2048
#define PIECE_PROCESSES 512
#define PIECE_BYTES (256 * KIB)
#define SINGLE_REPLY_LIMIT (15 * MIB)
#define SINGLE_REPLY_PLACES 200000

static int send_output(struct query *query)
{
	for (size_t sent = 0; sent < query->out->size;) {
		ssize_t size = send(WORKER_FD, query->out->data + sent, query->out->size - sent,
				    MSG_NOSIGNAL);

		if (size >= 0)
			sent += size;
		else if (errno != EAGAIN)
			return -EPIPE;
		else if (poll(&(struct pollfd){ WORKER_FD, POLLOUT, 0 }, 1,
			      CLIENT_PATIENCE / MILLISECOND) == 0)
			_exit(QUERY_EXIT_STALLED);
	}
	buffer_consume(query->out, query->out->size);
	return 0;
}

static int send_piece(struct query *query, json *piece, bool continues)
{
	query->protocol->put_piece(query, piece, continues);
	if (!query->in_pieces && query->out->size > SINGLE_REPLY_LIMIT)
		return -EMSGSIZE;
	return send_output(query);
}

static int answer_processes(struct query *query, struct selection *selection)
{
	AUTO_LISTED struct dict processes = list_processes(selection->sum);
	size_t count = processes.count, next = 0;

	do {
		size_t end = query->in_pieces ? min(next + PIECE_PROCESSES, count) : count;
		json *reply = json_new(), *list = json_set(reply, "processes", json_new_list());
		int r;

		while (next < end)
			json_append(list, json_of_process(dict_row(&processes, next++)));
		r = send_piece(query, reply, next < count);
		if (r < 0)
			return r;
	} while (next < count);
	return 0;
}

/* Gives the most taken edge of each instruction, in the order of their estimated mispredictions. */
static struct dict most_mispredicted(const struct coverage *coverage,
				     const struct estimates *estimates, uint64_t limit)
{
	AUTO_DICT struct dict edges = sum_branches(coverage);
	AUTO_DICT struct dict ranked = estimates_ranked(estimates);
	struct dict chosen = LIST_OF(struct hot_branch);

	FOR_EACH(const struct estimated_branch, branch, &ranked) {
		uint32_t first = first_at_site(&edges, &branch->key);

		if (chosen.count < limit && first < edges.count &&
		    site_order(dict_row(&edges, first), &branch->key) == 0)
			memcpy(dict_append(&chosen), dict_row(&edges, first), edges.row_size);
	}
	return chosen;
}

static int answer_hot_branches(struct query *query, struct selection *selection)
{
	const struct profile *profile = selection->sum;
	AUTO_COVERAGE struct coverage coverage = coverage_of(profile);
	CLEANUP(estimates_free)
	struct estimates *estimates =
		profile_needs_estimates(profile) ? estimates_new(profile) : NULL;
	AUTO_DICT struct dict branches =
		estimates && query->order == BY_MISPREDICTIONS
			? most_mispredicted(&coverage, estimates, query->limit)
			: hot_branches(&coverage, query->order, query->limit);
	struct counters totals = profile_totals(profile);
	json *reply = json_new(), *list;

	json_set_text(reply, "source", profile->window.sampling_config.source);
	json_set_flag(reply, "predicted", profile->window.sampling_config.looks_ahead);
	json_set_flag(reply, "scaled", profile->window.scaled);
	json_set(reply, "totals", json_of_totals(&totals, profile->window.losses));
	if (estimates)
		json_set(reply, "estimates", json_of_estimates(estimates));
	list = json_set(reply, "branches", json_new_list());

	for (uint32_t i = 0; i < branches.count; i++) {
		const struct hot_branch *branch = dict_row(&branches, i);
		const struct process *process = branch_process(profile, branch);
		const struct estimated_branch *estimated =
			estimates ? estimates_at(estimates, &branch->key.from) : NULL;
		struct branch_ends ends = branch_locate(profile, branch);
		json *item = json_append(list, json_new());

		json_set(item, "from", json_of_place(&ends.from));
		json_set(item, "to", json_of_place(&ends.to));
		if (!process_is_sum(process))
			json_set(item, "pid", json_object_new_int(process->key.pid));
		json_set_text(item, "comm", process->labels[LABEL_COMM]);
		json_add_edge_counts(item, profile, branch->type, &branch->counts);
		if (estimated)
			json_add_estimate(item, estimated);
	}
	return send_piece(query, reply, false);
}

/* The daemon reads no binary here, so the findings have no source lines. */
static int answer_advice(struct query *query, struct selection *selection)
{
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	AUTO_ADVICE struct advice advice = { 0 };
	int r;

	r = code_index_new(selection, NULL, false, &code_index);
	if (r < 0)
		return r;

	advice = advise(selection, code_index, NULL, &query->advice);
	return send_piece(query, json_of_advice(&advice), false);
}

/* A profile on its way to a client. */
struct streamer {
	struct query *query;
	json *reply;
	json *piece;   /* the current process's part of the reply */
	json *callers; /* the last item's `by_caller`, while more of it is to come */
	size_t places;
	const struct listed_process *process;
	size_t index;
	enum list list;
};

static int begin_piece(struct streamer *streamer)
{
	if (streamer->query->in_pieces) {
		int r = send_piece(streamer->query, TAKE(streamer->reply), true);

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

/* An item is never split between pieces. */
static int stream_item(struct item_part part, void *context)
{
	struct streamer *streamer = context;
	AUTO_JSON json *value = part.value;
	json *callers = streamer->callers;

	if (!streamer->query->in_pieces && streamer->places >= SINGLE_REPLY_PLACES)
		return -EMSGSIZE;
	if (streamer->query->in_pieces && streamer->places >= PIECE_PLACES && !callers) {
		int r = begin_piece(streamer);

		if (r < 0)
			return r;
	}

	if (callers) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			json_append(callers, json_object_get(json_object_array_get_idx(value, i)));
	} else {
		const char *name = json_list_name(streamer->process, streamer->list);

		callers = json_get(value, "by_caller");
		json_append(json_get(streamer->piece, name), TAKE(value));
	}
	streamer->callers = part.continues ? callers : NULL;
	streamer->places += part.places;
	return 0;
}

static int answer_profile(struct query *query, struct selection *selection)
{
	const struct profile *profile = selection->sum;
	AUTO_LISTED struct dict processes = list_processes(profile);
	struct streamer streamer = { .query = query, .reply = json_of_selection(selection) };
	int r = 0;

	json_set(streamer.reply, "processes", json_new_list());
	for (; streamer.index < processes.count && r >= 0; streamer.index++) {
		streamer.process = dict_row(&processes, streamer.index);
		r = begin_piece(&streamer);
		for (streamer.list = 0; streamer.list < LIST_COUNT && r >= 0; streamer.list++)
			r = json_visit_list(profile, streamer.process, streamer.list, stream_item,
					    &streamer);
	}

	if (r >= 0)
		return send_piece(query, streamer.reply, false);
	json_object_put(streamer.reply);
	return r;
}

static int send_image(struct query *query, const struct buffer *image)
{
	AUTO_FREE char *hex = allocate(2 * PIECE_BYTES + 1, 1);

	for (size_t at = 0; at < image->size; at += PIECE_BYTES) {
		json *reply = json_new();
		int r;

		hex_encode(image->data + at, min(PIECE_BYTES, image->size - at), hex);
		json_set_text(reply, "data", hex);
		r = send_piece(query, reply, at + PIECE_BYTES < image->size);
		if (r < 0)
			return r;
	}
	return 0;
}

static int answer_download(const struct query_task *task, struct store *history)
{
	struct query *query = task->query;
	CLEANUP(store_close) struct store *copy = NULL;
	AUTO_BUFFER struct buffer image = { 0 };
	int r;

	r = store_open_memory(&copy);
	if (r < 0)
		return r;

	r = history_copy(task->history, history, &query->filter, query->summed, copy);
	if (r < 0)
		return r;

	/* Even an empty sum gets one window, so that it names the source. */
	if (query->summed && !query->filter.capture && !store_count_windows(copy)) {
		AUTO_PROFILES struct profiles empty = { 0 };

		profiles_like(&empty, task->window)->window.summed = true;
		r = store_write(copy, &empty);
		if (r < 0)
			return r;
	}

	store_serialize(copy, &image);
	return send_image(query, &image);
}

static int answer_timeline(const struct query_task *task, struct store *history)
{
	struct query *query = task->query;
	AUTO_TIMELINE struct timeline timeline = { .by = query->by, .limit = query->limit };
	int r;

	r = history_read_timeline(task->history, history, &query->filter, &timeline);
	if (r < 0)
		return r;

	return send_piece(query, json_of_timeline(&timeline), false);
}

/* The answers that are made from a selection, each with the detail that it needs. */
static const struct {
	int (*answer)(struct query *query, struct selection *selection);
	struct detail detail;
} answers[] = {
	[QUERY_PROCESSES] = { answer_processes, { STACKS_NONE, STEPS_NONE } },
	[QUERY_HOT_BRANCHES] = { answer_hot_branches,
				 { STACKS_NONE, STEPS_FLAT, .by_program = true,
				   .without_threads = true, .traces = true } },
	[QUERY_PROFILE] = { answer_profile },
	[QUERY_ADVICE] = { answer_advice, ADVICE_DETAIL },
};

static int answer_from_sums(const struct query_task *task, struct store *history)
{
	struct query *query = task->query;
	AUTO_SELECTION struct selection selection = { 0 };
	int r;

	query->filter.detail = answers[query->kind].detail;
	r = history_read(task->history, history, &query->filter, &selection.parts);
	if (r < 0)
		return r;

	/* Even an empty selection gets one window, so that it names the source. */
	if (!selection.parts.count && !query->filter.capture)
		profiles_like(&selection.parts, task->window);
	selection_sum(&selection);
	return answers[query->kind].answer(query, &selection);
}

static int answer(const struct query_task *task)
{
	const struct query *query = task->query;
	CLEANUP(store_close) struct store *history = NULL;
	int r;

	if (query->kind == QUERY_DOWNLOAD && !query->in_pieces)
		return -EMSGSIZE;

	r = history_connect(task->history, &history);
	if (r < 0)
		return r;

	r = worker_confine(task->memory, QUERY_SECONDS, false);
	if (r < 0)
		return r;

	if (query->kind == QUERY_DOWNLOAD)
		return answer_download(task, history);
	if (query->kind == QUERY_TIMELINE)
		return answer_timeline(task, history);
	return answer_from_sums(task, history);
}

/* Exits when memory runs out. That never happens mid-piece, so the daemon can append an error. */
static void exit_for_memory(void)
{
	_exit(QUERY_EXIT_MEMORY);
}

int query_answer(void *context)
{
	const struct query_task *task = context;
	struct query *query = task->query;
	struct viewer viewer = { .owner = query->peer->owner };
	int r;

	alarm(QUERY_SECONDS);
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	before_dying_of_memory = exit_for_memory;

	memcpy(viewer.boot_id, task->boot_id, sizeof(viewer.boot_id));
	query->filter.viewer = query->peer->privileged ? NULL : &viewer;
	r = answer(task);
	query->filter.viewer = NULL;
	if (r >= 0 || r == -EPIPE)
		return r;

	buffer_consume(query->out, query->out->size);
	query->protocol->put_error(query, r);
	return send_output(query);
}
