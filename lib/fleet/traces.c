/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes and reads look-ahead's stops and whole traces. They are columns of the table of processes,
 * since a table of their own would cost the server another part for each upload.
 *
 * A process's traces are one string. Each has its weight, its length, and the numbers of its edges.
 * The first use of a number is followed by that edge's two places and its type.
 */
#include "lib/fleet/builder.h"
#include "lib/fleet/migration.h"
#include "lib/fleet/rows.h"

struct trace_reader {
	struct profile_builder *builder;
	uint64_t stride; /* one row in this many is read */
};

static void put_stops(struct row_writer *writer)
{
	FOR_EACH(const struct trace_stop, stop, &writer->process->trace_stops) {
		uint64_t binary = 0;

		writer->frames.size = 0;
		put_file_place(&writer->frames, &writer->file_places[stop->key.start], &binary);
		put_file_place(&writer->frames, &writer->file_places[stop->key.at], &binary);
		put_number(&writer->frames, stop->key.end);
		put_number(&writer->frames, stop->key.at_once);
		block_add_number(writer->block, 0, stop->count);
		block_add_number(writer->block, 1, stop->weight);
		block_add_bytes(writer->block, 2, writer->frames.data, writer->frames.size);
	}
	block_end_arrays(writer->block, 3);
}

void fleet_put_traces(struct row_writer *writer, struct trace_draw *draw)
{
	AUTO_DICT struct dict drawn = whole_traces_draw(writer->process, draw);
	AUTO_DICT struct dict edges = DICT_OF(struct trace_edge);
	AUTO_BUFFER struct buffer out = { 0 };
	uint64_t binary = 0;

	FOR_EACH(const struct drawn_trace, taken, &drawn) {
		put_number(&out, taken->weight);
		put_number(&out, taken->trace->length);
		for (size_t i = 0; i < taken->trace->length; i++) {
			const struct trace_edge_key *edge =
				trace_edge_at(writer->process, taken->trace, i);
			uint32_t known = edges.count;

			put_number(&out, dict_add(&edges, edge));
			if (edges.count == known)
				continue;
			put_file_place(&out, &writer->file_places[edge->from], &binary);
			put_file_place(&out, &writer->file_places[edge->to], &binary);
			put_number(&out, edge->type);
		}
	}
	put_stops(writer);
	block_bytes(writer->block, out.data, out.size);
	block_number(writer->block, drawn.count);
}

static void take_stop(struct cursor *row, void *context)
{
	struct profile_builder *builder = context;
	struct trace_stop stop = { 0 };
	uint64_t binary = 0;
	struct cursor key;

	if (!builder_start_row(builder, row, take_target(builder, row)))
		return;

	key = take_frames(row);
	stop.key.start = builder_add_place(builder, take_file_place(&key, &binary));
	stop.key.at = builder_add_place(builder, take_file_place(&key, &binary));
	stop.key.end = take_number(&key);
	stop.key.at_once = take_number(&key);
	stop.count = take_u64(row);
	stop.weight = take_u64(row);
	if (builder_expect(builder, !key.overrun) &&
	    record_layouts[PROFILE_TRACE_STOPS].is_valid(&stop.key))
		process_add_records(builder->process, PROFILE_TRACE_STOPS, &stop, 1, 1);
}

static uint32_t take_edge(struct profile_builder *builder, struct cursor *in, uint64_t *binary)
{
	struct trace_edge_key edge;

	edge.from = builder_add_place(builder, take_file_place(in, binary));
	edge.to = builder_add_place(builder, take_file_place(in, binary));
	edge.type = take_number(in) % BRANCH_TYPE_COUNT;
	return dict_add(&builder->process->trace_edges, &edge);
}

static void take_traces(struct cursor *row, void *context)
{
	const struct trace_reader *reader = context;
	struct profile_builder *builder = reader->builder;
	AUTO_FREE uint32_t *edges = NULL;
	uint64_t binary = 0;
	size_t known = 0;
	struct cursor in;

	if (!builder_start_row(builder, row, take_target(builder, row)))
		return;

	for (in = take_frames(row); in.left;) {
		struct whole_trace trace = { .weight = take_number(&in) * reader->stride };

		trace.length = take_number(&in);
		if (!builder_expect(builder, trace.length && trace.length <= LENGTH(trace.edges)))
			return;
		for (size_t i = 0; i < trace.length; i++) {
			uint64_t number = take_number(&in);

			if (number == known)
				*APPEND(edges, known) = take_edge(builder, &in, &binary);
			if (!builder_expect(builder, !in.overrun && number < known) || !edges)
				return;
			trace.edges[i] = edges[number];
		}
		*(struct whole_trace *)dict_append(&builder->process->traces) = trace;
	}
}

/* A row's two ids are hashes, so a remainder draws evenly from all machines and times. */
static int read_traces(struct profile_builder *builder)
{
	const struct fleet_reader *fleet = builder->reader;
	struct window_query query = { "sum(trace_count)", "processes", .sums = true };
	struct trace_reader reader = { builder };
	AUTO_ID_SET struct id_set total = { 0 };
	AUTO_FREE char *columns = xasprintf("%s, traces", fleet->group), *condition = NULL;
	int r = window_set_select(&fleet->chosen, &query, collect_id, &total);

	if (r < 0 || !total.count || !total.ids[0])
		return r;

	reader.stride = (total.ids[0] - 1) / TRACES_IN_ANSWER + 1;
	condition = xasprintf("bitXor(upload, process) %% %" PRIu64 " = 0", reader.stride);
	query.columns = columns;
	query.condition = condition;
	query.rest = "WHERE trace_count > 0 ORDER BY time, upload, process";
	r = window_set_select(&fleet->chosen, &query, take_traces, &reader);
	for (size_t i = 0; i < fleet->profiles->count; i++)
		whole_traces_bound(fleet->profiles->items[i], TRACES_IN_PROFILE);
	return r;
}

static int read_stops(struct profile_builder *builder)
{
	static const struct window_query query = {
		.columns = "sum(stop_counts), sum(stop_weights)",
		.table = "processes",
		.arrays = "stops, stop_counts, stop_weights",
	};

	return builder_read_sums(builder, query, "stops", take_stop);
}

int fleet_read_traces(struct profile_builder *builder)
{
	const struct fleet_reader *fleet = builder->reader;
	int r = fleet_has_column(fleet->chosen.server, TABLE_PROCESSES, "trace_count");

	if (r <= 0)
		return r;
	r = read_stops(builder);
	if (r < 0 || !fleet->wants_traces)
		return r;
	return read_traces(builder);
}
