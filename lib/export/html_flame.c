/* SPDX-License-Identifier: BSD-2-Clause */
/* The flame graph's tree, as flat lists in which a parent comes before its children. */
#include "lib/analysis/names.h"
#include "lib/export/html.h"

/* Beyond this many nodes, the narrowest are left out. Their weight stays in their callers. */
#define MAX_NODES 100000
#define WEIGHT_COUNT 4

static const char *const weight_names[WEIGHT_COUNT] = { "samples", "branches", "mispredictions",
							"cycles" };

struct node {
	struct node_key {
		uint32_t parent;
		uint32_t frame;
	} key;
	uint64_t weights[WEIGHT_COUNT];
	uint32_t number; /* the node's index among those that are written */
};

struct flame {
	const struct html_page *page;
	struct dict frame_keys; /* digests, numbered as `frames` are */
	json *frames;
	struct dict nodes;              /* the root is the first */
	uint64_t weights[WEIGHT_COUNT]; /* the weights of the stack that is being added */
	uint32_t current;               /* the node that the stack being added has reached */
};

static void add_weights(struct flame *flame, uint32_t parent, uint32_t frame)
{
	struct node *node = dict_put(&flame->nodes, &(struct node_key){ parent, frame });

	for (size_t i = 0; i < WEIGHT_COUNT; i++)
		node->weights[i] += flame->weights[i];
	flame->current = dict_number(&flame->nodes, node);
}

/* Steps down to a frame. Gives its object if it is a new one, which still needs a name. */
static json *descend(struct flame *flame, struct digest key, const char *kind)
{
	uint32_t known = flame->frame_keys.count, frame;
	json *object;

	digest_text(&key, kind);
	frame = dict_add(&flame->frame_keys, &key);
	add_weights(flame, flame->current, frame);
	if (frame < known)
		return NULL;

	object = json_append(flame->frames, json_new());
	json_set_text(object, "kind", kind);
	return object;
}

static void descend_to_label(struct flame *flame, const char *label)
{
	json *frame = descend(flame, digest_of(label), "label");

	if (frame)
		json_set(frame, "name", json_new_text(label));
}

static void descend_to_location(struct flame *flame, const struct location *location)
{
	struct site function = site_of_function(flame->page->code_index->profile, location);
	struct digest key = { 0 };
	json *frame;

	digest_bytes(&key, &function, sizeof(function));
	frame = descend(flame, key, location->place->context == CONTEXT_USER ? "user" : "kernel");
	if (frame) {
		json_set(frame, "name", json_take_text(name_function(location)));
		json_set(frame, "binary", json_take_text(name_binary(location)));
		html_link_function(flame->page, frame, location);
	}

	for (size_t i = location_inlined(location); i-- > 0;) {
		key = digest_of(location_position(location)->frames[i].function);
		frame = descend(flame, key, "inlined");
		if (frame)
			json_set(frame, "name", json_take_text(name_inlined(location, i)));
	}
}

static void add_stack(struct flame *flame, const struct hot_stack *stack)
{
	const uint64_t weights[WEIGHT_COUNT] = {
		stack->samples,
		weighted_count(stack->branch_weight, flame->page->code_index->profile->weight_unit),
		stack->mispredicted, stack->cycles
	};
	AUTO_FREE char *command = name_process(stack->process);
	AUTO_FREE uint32_t *places = NULL;
	size_t count = 0;

	CHAIN_FOR_EACH(link, stack->process, stack->frames)
		*APPEND(places, count) = link->place;

	memcpy(flame->weights, weights, sizeof(weights));
	flame->current = NO_ROW;
	descend_to_label(flame, "all");
	descend_to_label(flame, command);
	if (stack->flags & STACK_CUT)
		descend_to_label(flame, "[truncated]");
	while (count-- > 0) {
		struct location location = profile_locate(flame->page->code_index->profile,
							  stack->process, places[count]);

		descend_to_location(flame, &location);
	}
}

/* Numbers the nodes that are wide enough, and counts them. Such a node's parents are wide too. */
static size_t number_nodes(struct flame *flame, double min_share)
{
	const struct node *root = flame->nodes.rows;
	uint32_t count = 0;

	FOR_EACH(struct node, node, &flame->nodes) {
		bool wide = node == root;

		for (size_t i = 0; i < WEIGHT_COUNT; i++)
			wide |= (double)node->weights[i] > min_share * (double)root->weights[i];
		node->number = wide ? count++ : NO_ROW;
	}
	return count;
}

static void write_nodes(const struct flame *flame, json *object)
{
	const struct node *nodes = flame->nodes.rows;
	json *parents = json_set(object, "parents", json_new_list());
	json *frames = json_set(object, "node_frames", json_new_list());
	json *weights = json_set(object, "weights", json_new()), *lists[WEIGHT_COUNT] = { 0 };

	for (size_t i = 0; nodes && i < WEIGHT_COUNT; i++)
		if (nodes->weights[i])
			lists[i] = json_set(weights, weight_names[i], json_new_list());

	FOR_EACH(const struct node, node, &flame->nodes) {
		if (node->number == NO_ROW)
			continue;
		json_append(parents,
			    json_object_new_int64(
				    node == nodes ? -1 : (int64_t)nodes[node->key.parent].number));
		json_append(frames, json_object_new_int64(node->key.frame));
		for (size_t i = 0; i < WEIGHT_COUNT; i++)
			if (lists[i])
				json_append(lists[i], json_object_new_uint64(node->weights[i]));
	}
}

json *html_flame(const struct html_page *page)
{
	AUTO_DICT struct dict stacks = hot_stacks(page->code_index->profile);
	json *object = json_new();
	struct flame flame = {
		.page = page,
		.frame_keys = DICT_OF(struct { struct digest key; }),
		.frames = json_set(object, "frames", json_new_list()),
		.nodes = DICT_OF(struct node),
	};
	double min_share = 0;
	size_t count;

	FOR_EACH(const struct hot_stack, stack, &stacks)
		add_stack(&flame, stack);
	while ((count = number_nodes(&flame, min_share)) > MAX_NODES)
		min_share = min_share > 0 ? 2 * min_share : 1.0 / (10 * MAX_NODES);

	json_set_nonzero(object, "left_out", flame.nodes.count - count);
	write_nodes(&flame, object);
	dict_clear(&flame.frame_keys);
	dict_clear(&flame.nodes);
	return object;
}
