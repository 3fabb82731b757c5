/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A loop is a strongly connected set of blocks, and the loops in it are those that remain without
 * the edges back to its header. Unlike dominators, this needs no path from the function's entry,
 * which samples often lack, and it copes with loops that have several entries.
 */
#include "lib/analysis/flow.h"

/* Caps the nesting of loops: a threaded interpreter would nest once for each of its handlers. */
#define MAX_LOOP_DEPTH 16

/* Inference needs a function's code, so it is for those that have one sample in this many. */
#define MOST_INFERRED_FUNCTIONS 500

/* Finds the loops of one nesting level, staying within each loop of the level before. */
struct search {
	struct flow *flow;
	uint32_t depth;
	uint32_t *first_arrival; /* by block: the first edge that leads to it */
	uint32_t *next_arrival;  /* by edge: the next edge that leads to the same block */
	uint32_t *order;         /* the blocks, in the order in which their visits finish */
	size_t ordered;
	uint32_t *edges_tried; /* by block: the edges tried so far plus one; 0 before its visit */
	uint32_t *component;   /* by block: the first block found of its strongly connected set */
	uint32_t *pending;
};

static bool is_searched(const struct search *search, const struct flow_edge *edge)
{
	const struct flow *flow = search->flow;
	uint32_t loop = flow->blocks[edge->from].loop;

	if (!edge->runs.weight || edge->reaches == NO_ROW ||
	    flow->blocks[edge->reaches].loop != loop)
		return false;
	if (loop == NO_ROW)
		return search->depth == 0;
	return flow->loops[loop].depth == search->depth &&
	       flow->loops[loop].header != edge->reaches;
}

static void order_from(struct search *search, uint32_t root)
{
	size_t height = 0;

	search->pending[height++] = root;
	search->edges_tried[root] = 1;
	while (height) {
		uint32_t index = search->pending[height - 1];
		const struct flow_block *block = &search->flow->blocks[index];
		uint32_t tried = search->edges_tried[index]++ - 1;
		const struct flow_edge *edge;

		if (tried == block->edge_count) {
			search->order[search->ordered++] = search->pending[--height];
			continue;
		}
		edge = &search->flow->edges[block->first_edge + tried];
		if (is_searched(search, edge) && !search->edges_tried[edge->reaches]) {
			search->edges_tried[edge->reaches] = 1;
			search->pending[height++] = edge->reaches;
		}
	}
}

/* Puts the root's strongly connected set in `pending`. Gives its size, or 0 if it has no cycle. */
static size_t gather_component(struct search *search, uint32_t root)
{
	bool cyclic = false;
	size_t count = 0;

	search->pending[count++] = root;
	search->component[root] = root;
	for (size_t i = 0; i < count; i++) {
		for (uint32_t arrival = search->first_arrival[search->pending[i]];
		     arrival != NO_ROW; arrival = search->next_arrival[arrival]) {
			const struct flow_edge *edge = &search->flow->edges[arrival];

			if (!is_searched(search, edge))
				continue;
			if (search->component[edge->from] == NO_ROW) {
				search->component[edge->from] = root;
				search->pending[count++] = edge->from;
			}
			cyclic |= search->component[edge->from] == root;
		}
	}
	return cyclic ? count : 0;
}

static bool is_inside(const struct search *search, uint32_t block)
{
	return block != NO_ROW && search->component[block] == search->pending[0];
}

static void add_member(const struct search *search, struct flow_loop *loop, uint32_t index,
		       uint64_t *header_entries)
{
	const struct flow_block *block = &search->flow->blocks[index];
	const struct flow_edge *edges = search->flow->edges;
	struct runs_tally entries = { 0 };

	for (uint32_t i = search->first_arrival[index]; i != NO_ROW; i = search->next_arrival[i])
		if (!is_inside(search, edges[i].from))
			tally_add(&entries, edges[i].runs);
	for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++)
		if (!is_inside(search, edges[i].reaches))
			tally_add(&loop->exits, edges[i].runs);

	if (entries.weight > *header_entries ||
	    (entries.weight == *header_entries && index < loop->header)) {
		*header_entries = entries.weight;
		loop->header = index;
	}
	tally_add(&loop->entries, entries);
	loop->samples += block->samples;
}

static void add_loop(struct search *search, size_t size)
{
	struct flow *flow = search->flow;
	struct flow_loop loop = {
		.header = NO_ROW,
		.latch = NO_ROW,
		.parent = flow->blocks[search->pending[0]].loop,
		.depth = search->depth + 1,
	};
	uint64_t header_entries = 0;

	for (size_t i = 0; i < size; i++)
		add_member(search, &loop, search->pending[i], &header_entries);
	loop.entered_by_call = loop.header == 0;

	for (uint32_t i = search->first_arrival[loop.header]; i != NO_ROW;
	     i = search->next_arrival[i]) {
		if (!is_inside(search, flow->edges[i].from))
			continue;
		tally_add(&loop.repeats, flow->edges[i].runs);
		if (loop.latch == NO_ROW ||
		    flow->edges[i].runs.weight > flow->edges[loop.latch].runs.weight)
			loop.latch = i;
	}

	for (size_t i = 0; i < size; i++)
		flow->blocks[search->pending[i]].loop = flow->loop_count;
	*APPEND(flow->loops, flow->loop_count) = loop;
}

/* Kosaraju's two passes, without recursion. Gives whether there was a loop at this depth. */
static bool search_level(struct search *search)
{
	size_t blocks = search->flow->block_count, before = search->flow->loop_count;

	search->ordered = 0;
	memset(search->edges_tried, 0, blocks * sizeof(uint32_t));
	memset(search->component, 0xff, blocks * sizeof(uint32_t));
	for (uint32_t i = 0; i < blocks; i++)
		if (!search->edges_tried[i])
			order_from(search, i);

	while (search->ordered) {
		uint32_t root = search->order[--search->ordered];
		size_t size =
			search->component[root] == NO_ROW ? gather_component(search, root) : 0;

		if (size)
			add_loop(search, size);
	}
	return search->flow->loop_count > before;
}

void find_loops(struct flow *flow, const struct code_index *code_index)
{
	size_t blocks = flow->block_count;
	AUTO_FREE uint32_t *room = allocate(5 * blocks + flow->edge_count, sizeof(uint32_t));
	struct search search = {
		.flow = flow,
		.first_arrival = room,
		.order = room + blocks,
		.edges_tried = room + 2 * blocks,
		.component = room + 3 * blocks,
		.pending = room + 4 * blocks,
		.next_arrival = room + 5 * blocks,
	};

	if (!blocks || !code_index_has(code_index, HAS_RANGES))
		return;
	memset(search.first_arrival, 0xff, blocks * sizeof(uint32_t));
	for (uint32_t i = 0; i < flow->edge_count; i++) {
		if (flow->edges[i].reaches == NO_ROW)
			continue;
		search.next_arrival[i] = search.first_arrival[flow->edges[i].reaches];
		search.first_arrival[flow->edges[i].reaches] = i;
	}
	while (search.depth < MAX_LOOP_DEPTH && search_level(&search))
		search.depth++;
}

/* Estimates visits from both entries and exits: a timer's bias raises one and lowers the other. */
struct trips loop_trips(const struct flow_loop *loop)
{
	uint64_t ways = loop->entered_by_call ? 1 : 2;
	uint64_t visits = loop->exits.weight + (loop->entered_by_call ? 0 : loop->entries.weight);

	return (struct trips){ ways * loop->repeats.weight + visits, visits };
}

static struct location locate(const struct code_index *code_index, const struct point *point)
{
	return point_location(&code_index->coverage, point);
}

/* Whether a jump leads backward, or out of the code, from where it may come back to anywhere. */
static bool may_loop(const struct code_index *code_index, struct site start, uint64_t end)
{
	struct site stop = site_moved(start, end);
	uint32_t last = first_at_site(&code_index->branches, &stop);

	for (uint32_t i = first_at_site(&code_index->branches, &start); i < last; i++) {
		const struct hot_branch *branch = dict_row(&code_index->branches, i);

		if (is_jump(branch->type) &&
		    (compare_sites(&branch->key.to, &branch->key.from) <= 0 ||
		     compare_sites(&branch->key.to, &stop) >= 0))
			return true;
	}
	return false;
}

/* Locates an instruction. One that nothing was counted at goes by another in its function. */
static struct location locate_in(const struct code_index *code_index, const struct flow *flow,
				 uint32_t index, const struct location *function)
{
	if (flow->counts[index].point)
		return locate(code_index, flow->counts[index].point);
	return code_reader_move(code_index->reader, *function,
				flow->instructions.items[index].offset);
}

static bool is_worth_inferring(const struct code_index *code_index, const struct location *function,
			       const struct point *first, const struct point *last)
{
	uint64_t samples = 0;

	if (!code_index->profile->window.sampling_config.looks_ahead || !function->symbol ||
	    !function->binary || function->place->context != CONTEXT_USER)
		return false;
	for (const struct point *point = first; point <= last; point++)
		samples += point->samples;
	return samples > code_index->totals.count[COUNT_SAMPLES] / MOST_INFERRED_FUNCTIONS;
}

/* Adds the loops of one function, which has the points from `first` to `last`. */
static struct flow flow_with_loops(const struct code_index *code_index, const struct point *first,
				   const struct point *last)
{
	struct location function = locate(code_index, first);
	struct flow flow = { 0 };

	if (is_worth_inferring(code_index, &function, first, last))
		flow = flow_of_function(code_index, function.binary, function.symbol);
	else if (may_loop(code_index, first->site, last->site.offset + 1))
		flow = flow_observed(code_index, first->site, last->site.offset + 1);

	find_loops(&flow, code_index);
	return flow;
}

struct flow hot_loop_flow(const struct code_index *code_index, const struct hot_loop *hot)
{
	return flow_with_loops(code_index, hot->first, hot->last);
}

static void add_loops(struct dict *loops, const struct code_index *code_index,
		      const struct point *first, const struct point *last)
{
	struct location function = locate(code_index, first);
	AUTO_FLOW struct flow flow = flow_with_loops(code_index, first, last);

	for (size_t i = 0; i < flow.loop_count; i++) {
		uint32_t latch = flow.blocks[flow.edges[flow.loops[i].latch].from].last;
		uint32_t header = flow.blocks[flow.loops[i].header].first;
		uint32_t test = is_jump(flow.instructions.items[latch].type) ? latch : header;
		struct site key = site_moved(flow.start, flow.instructions.items[header].offset);
		struct hot_loop *hot = dict_put(loops, &key);

		hot->header = locate_in(code_index, &flow, header, &function);
		hot->test = locate_in(code_index, &flow, test, &function);
		hot->loop = flow.loops[i];
		hot->first = first;
		hot->last = last;
	}
}

/* Searches one function at a time. Unnamed code between two symbols counts as one function. */
struct dict hot_loops(const struct code_index *code_index)
{
	const struct point *points = code_index->coverage.points.rows;
	const struct profile *profile = code_index->profile;
	struct dict loops = DICT_OF(struct hot_loop);

	for (uint32_t first = 0, next; first < code_index->coverage.points.count; first = next) {
		struct location location = locate(code_index, &points[first]);
		const struct symbol *symbol = location.symbol;

		for (next = first + 1; next < code_index->coverage.points.count; next++) {
			profile_relocate(profile,
					 dict_row(&profile->processes, points[next].process),
					 points[next].place, &location);
			if (!sites_share_space(&points[next].site, &points[first].site) ||
			    location.symbol != symbol)
				break;
		}
		add_loops(&loops, code_index, &points[first], &points[next - 1]);
	}
	return loops;
}
