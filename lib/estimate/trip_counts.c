/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/estimate/trip_counts.h"

#include "lib/base/sort.h"

#define MAX_TRIPS SAMPLE_MAX_ENTRIES

/* The distribution ends where traces followed fewer visits than this. */
#define MIN_FOLLOWED 5

/* The ranges that began at one site. */
struct range_start {
	struct site key;
	uint32_t first; /* in `positions`; they end where those of the next site begin */
};

struct counted_loop {
	struct site key;            /* the loop's header */
	struct trip_counts *counts; /* owned; apart from the row, so that it does not move */
};

struct trip_counter {
	const struct trace_index *index;
	const struct code_index *code_index;
	bool is_indexed;
	struct dict starts;  /* range_start, ordered by site */
	uint32_t *positions; /* those that have a range, ordered by where it begins */
	size_t position_count;
	uint8_t *calls;    /* by position: which of its trace's calls the range ran in */
	struct dict loops; /* counted_loop */
};

/* The visits of one loop, by their trips. */
struct loop_visits {
	double ended[MAX_TRIPS + 1]; /* the weight of those that left the loop after so many */
	double cut[MAX_TRIPS + 1];   /* and of those whose trace ended in that trip */
	uint32_t seen[MAX_TRIPS + 1];
	uint32_t spanned; /* the visits of which a trace saw neither the start nor the end */
	uint32_t trips;   /* of the visit that is being followed; 0 if its start was not seen */
};

/* Follows one call of a function through the function's loops. */
struct walk {
	const struct flow *flow;
	struct loop_visits *visits; /* by loop */
	uint32_t block;             /* NO_ROW before the first */
	double weight;
};

struct trip_counter *trip_counter_new(const struct estimates *estimates,
				      const struct code_index *code_index)
{
	struct trip_counter *counter = NEW(struct trip_counter);

	*counter = (struct trip_counter){ &estimates->index, code_index,
					  .starts = DICT_OF(struct range_start),
					  .loops = DICT_OF(struct counted_loop) };
	return counter;
}

void trip_counter_free(struct trip_counter *counter)
{
	if (!counter)
		return;

	FOR_EACH(struct counted_loop, loop, &counter->loops)
		free(loop->counts);
	dict_clear(&counter->starts);
	dict_clear(&counter->loops);
	free(counter->positions);
	free(counter->calls);
	free(counter);
}

/* Numbers a trace's calls, so that a recursive one is not taken for a part of its caller. */
static void number_calls(const struct trace_index *index, const struct indexed_trace *trace,
			 uint8_t *calls)
{
	uint8_t callers[SAMPLE_MAX_ENTRIES], current = 0;
	size_t depth = 0;

	for (uint32_t age = 1; age < trace->length; age++) {
		enum branch_type type = trace_index_edge(index, trace->edges[age - 1])->type;

		if (is_call(type)) {
			callers[depth++] = current;
			current = age;
		} else if (is_return(type)) {
			current = depth ? callers[--depth] : age;
		}
		calls[age] = current;
	}
}

static void index_ranges(struct trip_counter *counter)
{
	const struct trace_index *index = counter->index;
	AUTO_FREE uint32_t *starts = allocate(index->edges.count, sizeof(*starts));
	struct range_start *rows;

	FOR_EACH(const struct traced_edge, edge, &index->edges)
		dict_add(&counter->starts, &edge->key.to);
	dict_sort(&counter->starts, site_order);
	rows = counter->starts.rows;
	for (uint32_t edge = 0; edge < index->edges.count; edge++)
		starts[edge] = dict_find(&counter->starts, &trace_index_edge(index, edge)->key.to);

	/* A counting sort: `first` is each site's count, then its end, and at last its start. */
	FOR_EACH(const struct indexed_trace, trace, &index->traces)
		for (uint32_t age = 1; age < trace->length; age++)
			rows[starts[trace->edges[age - 1]]].first++;
	FOR_EACH(struct range_start, start, &counter->starts)
		start->first = counter->position_count += start->first;

	counter->positions = allocate(counter->position_count, sizeof(*counter->positions));
	counter->calls = allocate(position_of(index->traces.count, 0), sizeof(*counter->calls));
	for (uint32_t number = 0; number < index->traces.count; number++) {
		const struct indexed_trace *trace = trace_index_trace(index, number);

		number_calls(index, trace, &counter->calls[position_of(number, 0)]);
		for (uint32_t age = 1; age < trace->length; age++)
			counter->positions[--rows[starts[trace->edges[age - 1]]].first] =
				position_of(number, age);
	}
	counter->is_indexed = true;
}

static size_t first_position_from(const struct trip_counter *counter, struct site site)
{
	uint32_t start = first_at_site(&counter->starts, &site);

	if (start == counter->starts.count)
		return counter->position_count;
	return ((const struct range_start *)dict_row(&counter->starts, start))->first;
}

/* Lists the positions whose range begins in the flow, each call's together and in order. */
static size_t ranges_in(const struct trip_counter *counter, const struct flow *flow,
			struct sort_item **result)
{
	uint64_t last = flow->instructions.items[flow->instructions.count - 1].offset;
	size_t first = first_position_from(counter, flow->start);
	size_t count = first_position_from(counter, site_moved(flow->start, last + 1)) - first;
	struct sort_item *ranges = allocate(count, sizeof(*ranges));

	for (size_t i = 0; i < count; i++) {
		uint32_t position = counter->positions[first + i];
		uint32_t call = position_of(position_trace(position), counter->calls[position]);

		ranges[i] = (struct sort_item){ (uint64_t)call << 32 | position, position, call };
	}
	sort_items(ranges, count);
	*result = ranges;
	return count;
}

static bool loop_holds(const struct flow *flow, uint32_t loop, uint32_t block)
{
	uint32_t inner = block == NO_ROW ? NO_ROW : flow->blocks[block].loop;

	while (inner != NO_ROW && inner != loop)
		inner = flow->loops[inner].parent;
	return inner == loop;
}

/* Ends the visits of the loops that do not hold the next block, or of all if that is NO_ROW. */
static void leave_loops(struct walk *walk, uint32_t next, bool is_cut)
{
	const struct flow *flow = walk->flow;

	for (uint32_t loop = walk->block == NO_ROW ? NO_ROW : flow->blocks[walk->block].loop;
	     loop != NO_ROW && !loop_holds(flow, loop, next); loop = flow->loops[loop].parent) {
		struct loop_visits *visits = &walk->visits[loop];

		(is_cut ? visits->cut : visits->ended)[visits->trips] += walk->weight;
		visits->seen[visits->trips]++;
		visits->spanned += is_cut && !visits->trips;
		visits->trips = 0;
	}
}

/* `is_entry` says that the block is known not to follow another of the flow's. */
static void enter_block(struct walk *walk, uint32_t block, bool is_entry)
{
	const struct flow *flow = walk->flow;

	leave_loops(walk, block, false);
	for (uint32_t loop = flow->blocks[block].loop; loop != NO_ROW;
	     loop = flow->loops[loop].parent) {
		uint32_t *trips = &walk->visits[loop].trips;

		if (!loop_holds(flow, loop, walk->block)) {
			*trips = walk->block != NO_ROW || is_entry;
			continue;
		}
		if (*trips && *trips < MAX_TRIPS && block == flow->loops[loop].header)
			++*trips;
		break;
	}
	walk->block = block;
}

static uint32_t instruction_from(const struct flow *flow, const struct site *site)
{
	return min(instructions_from(&flow->instructions, site->offset),
		   flow->instructions.count - 1);
}

static void walk_range(struct walk *walk, const struct traced_edge *before,
		       const struct traced_edge *after)
{
	const struct flow *flow = walk->flow;
	uint32_t start = instruction_from(flow, &before->key.to), first = flow->counts[start].block;
	uint32_t last = flow->counts[instruction_from(flow, &after->key.from)].block;

	/* A return leads back into the middle of the block that made the call. */
	if (first != walk->block || flow->blocks[first].first == start)
		enter_block(walk, first, is_call(before->type));
	for (uint32_t block = first + 1; block <= last; block++)
		enter_block(walk, block, false);
}

static void walk_calls(struct walk *walk, const struct trip_counter *counter)
{
	const struct trace_index *index = counter->index;
	AUTO_FREE struct sort_item *ranges = NULL;
	size_t count = ranges_in(counter, walk->flow, &ranges);

	for (size_t i = 0; i < count; i++) {
		const struct indexed_trace *trace =
			trace_index_trace(index, position_trace(ranges[i].row));
		const uint32_t *edge = &trace->edges[position_age(ranges[i].row)];
		const struct traced_edge *before = trace_index_edge(index, edge[-1]);
		const struct traced_edge *after = trace_index_edge(index, edge[0]);
		bool is_whole = edges_have_range(before, after);

		walk->weight = trace->weight;
		if (is_whole)
			walk_range(walk, before, after);
		if (is_whole && i + 1 < count && ranges[i + 1].owner == ranges[i].owner)
			continue;
		leave_loops(walk, NO_ROW, !is_whole || !is_return(after->type));
		walk->block = NO_ROW;
	}
}

/*
 * A visit that was cut in its nth trip tells that n - 1 trips were not its last. At each count, the
 * visits that ended are held against all that were followed to the end of that trip.
 */
static struct trip_counts distribution_of(const struct loop_visits *visits)
{
	struct trip_counts counts = { 0 };
	double outlasting[MAX_TRIPS + 1] = { 0 }, remaining = 1;
	uint32_t followed;

	for (uint32_t trips = MAX_TRIPS; trips; trips--) {
		outlasting[trips - 1] =
			outlasting[trips] + visits->ended[trips] + visits->cut[trips];
		counts.entries += visits->seen[trips];
	}
	followed = counts.entries;
	for (uint32_t trips = 1; trips <= MAX_TRIPS && followed >= MIN_FOLLOWED; trips++) {
		double ended = visits->ended[trips], share;

		if (ended + outlasting[trips] <= 0)
			break;
		share = remaining * ended / (ended + outlasting[trips]);
		counts.shares[trips] = (float)share;
		counts.horizon = trips;
		remaining -= share;
		followed -= visits->seen[trips];
	}
	counts.longer = remaining > 1e-9 ? (float)remaining : 0;
	if (counts.horizon)
		return counts;
	return (struct trip_counts){ .outlasts_traces = visits->spanned >=
							MIN_FOLLOWED + visits->seen[0] / 2 };
}

struct trip_counts *trip_counts_of_flow(struct trip_counter *counter, const struct flow *flow)
{
	struct trip_counts *counts = allocate(flow->loop_count, sizeof(*counts));
	AUTO_FREE struct loop_visits *visits = NULL;

	if (!flow->loop_count || !counter->index->traces.count)
		return counts;
	if (!counter->is_indexed)
		index_ranges(counter);

	visits = allocate(flow->loop_count, sizeof(*visits));
	walk_calls(&(struct walk){ flow, visits, NO_ROW }, counter);
	for (size_t loop = 0; loop < flow->loop_count; loop++)
		counts[loop] = distribution_of(&visits[loop]);
	return counts;
}

static struct trip_counts *counts_at(struct trip_counter *counter, const struct site *header)
{
	struct counted_loop *loop = dict_put(&counter->loops, header);

	loop->counts = loop->counts ?: NEW(struct trip_counts);
	return loop->counts;
}

/* Counts all the loops of the code that hot_loops found this one in. */
static void count_loops_around(struct trip_counter *counter, const struct hot_loop *hot)
{
	AUTO_FLOW struct flow flow = hot_loop_flow(counter->code_index, hot);
	AUTO_FREE struct trip_counts *counts = trip_counts_of_flow(counter, &flow);

	for (size_t i = 0; i < flow.loop_count; i++) {
		uint32_t first = flow.blocks[flow.loops[i].header].first;
		struct site header = site_moved(flow.start, flow.instructions.items[first].offset);

		*counts_at(counter, &header) = counts[i];
	}
}

const struct trip_counts *trip_counts_of_loop(struct trip_counter *counter,
					      const struct hot_loop *loop)
{
	if (counter->index->traces.count && !dict_get(&counter->loops, &loop->key))
		count_loops_around(counter, loop);
	return counts_at(counter, &loop->key);
}

double trip_counts_share(const struct trip_counts *counts, uint32_t least, uint32_t most)
{
	double share = 0;

	for (uint32_t trips = least; trips <= min(most, counts->horizon); trips++)
		share += counts->shares[trips];
	return share;
}

/* Joins the two neighbours that have the fewest visits together. */
static void join_smallest(struct trip_span *spans, size_t count)
{
	size_t at = 0;

	for (size_t i = 1; i + 1 < count; i++)
		if (spans[i].share + spans[i + 1].share < spans[at].share + spans[at + 1].share)
			at = i;
	spans[at].most = spans[at + 1].most;
	spans[at].share += spans[at + 1].share;
	memmove(&spans[at + 1], &spans[at + 2], (count - at - 2) * sizeof(*spans));
}

size_t trip_counts_spans(const struct trip_counts *counts, struct trip_span spans[MAX_TRIP_SPANS])
{
	struct trip_span all[MAX_TRIPS + 1];
	size_t count = 0;

	for (uint32_t trips = 1; trips <= counts->horizon; trips++)
		if (counts->shares[trips] > 0)
			all[count++] = (struct trip_span){ trips, trips, counts->shares[trips] };
	while (count > MAX_TRIP_SPANS - 1)
		join_smallest(all, count--);
	if (counts->longer > 0)
		all[count++] = (struct trip_span){ counts->horizon + 1, 0, counts->longer };
	memcpy(spans, all, count * sizeof(*spans));
	return count;
}
