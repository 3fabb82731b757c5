/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes and reads a blob's list of whole traces. Places are numbered in the order of their
 * addresses, so a branch lies a few places after the target of the one before. It mostly goes where
 * it went the last time, and zstd finds the paths that repeat.
 */
#include "lib/codec/blob.h"
#include "lib/profile/whole_traces.h"

/* Bounds the memory that a small blob can unpack to. Rounding lets a draw pass its quota. */
#define MAX_TRACES (4 * TRACES_IN_PROFILE)

#define TYPE_BITS 4
_Static_assert(BRANCH_TYPE_COUNT == 1 << TYPE_BITS, "any four bits are a type");

enum column {
	LENGTHS,
	WEIGHTS,
	BRANCHES,
	TARGETS, /* 0 for the same edge as the last from that branch */
	COLUMN_COUNT,
};

void traces_encode(const struct process *process, const uint32_t *places, struct grid_output *out)
{
	AUTO_DICT struct dict drawn =
		whole_traces_draw(process, &(struct trace_draw){ .quota = MAX_TRACES - 1 });
	AUTO_FREE uint32_t *latest = allocate(process->places.count, sizeof(*latest));
	struct buffer columns[COLUMN_COUNT] = { 0 };

	FOR_EACH(const struct drawn_trace, taken, &drawn) {
		const struct whole_trace *trace = taken->trace;
		uint64_t before = 0;

		put_number(&columns[LENGTHS], trace->length);
		put_number(&columns[WEIGHTS], taken->weight);
		for (size_t i = 0; i < trace->length; i++) {
			const struct trace_edge_key *edge = trace_edge_at(process, trace, i);
			uint64_t from = places[edge->from], to = places[edge->to];

			put_number(&columns[BRANCHES], fold_sign(from - before));
			put_number(&columns[TARGETS],
				   latest[edge->from] == trace->edges[i] + 1
					   ? 0
					   : (fold_sign(to - from) << TYPE_BITS | edge->type) + 1);
			latest[edge->from] = trace->edges[i] + 1;
			before = to;
		}
	}
	grid_put_columns(out, drawn.count, columns, COLUMN_COUNT);
}

/* `latest` has, for each place, the last edge from it plus one. Gives false on damage. */
static bool decode_trace(struct cursor *columns, struct process *process, uint32_t *latest)
{
	struct whole_trace *trace = dict_append(&process->traces);
	uint64_t length = take_number(&columns[LENGTHS]), before = 0;

	trace->weight = take_number(&columns[WEIGHTS]);
	for (; trace->length < min(length, LENGTH(trace->edges)); trace->length++) {
		uint64_t from = before + unfold_sign(take_number(&columns[BRANCHES])) - 1;
		uint64_t target = take_number(&columns[TARGETS]);
		uint64_t to = from + unfold_sign((target - 1) >> TYPE_BITS);

		if (from >= process->places.count ||
		    (target ? to >= process->places.count : !latest[from]))
			return false;
		if (target)
			latest[from] =
				1 + dict_add(&process->trace_edges,
					     &(struct trace_edge_key){
						     from, to, (target - 1) % BRANCH_TYPE_COUNT });
		trace->edges[trace->length] = latest[from] - 1;
		before = trace_edge_at(process, trace, trace->length)->to + 1;
	}
	return length && length == trace->length;
}

bool traces_decode(struct cursor *in, struct process *process)
{
	struct cursor columns[COLUMN_COUNT] = { 0 };
	uint64_t count = take_number(in);
	AUTO_FREE uint32_t *latest = NULL;
	bool sound = count <= MAX_TRACES;

	for (size_t i = 0; count && i < COLUMN_COUNT; i++)
		columns[i] = take_cursor(in, take_number(in));
	if (!process || !count)
		return sound;

	latest = allocate(process->places.count, sizeof(*latest));
	for (uint64_t i = 0; sound && i < count; i++)
		sound = decode_trace(columns, process, latest);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		sound &= !columns[i].overrun && !columns[i].left;
	return sound;
}
