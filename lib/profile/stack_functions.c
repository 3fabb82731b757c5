/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/stack_functions.h"

#define BUCKET_BITS 20
#define BUCKETS (1U << BUCKET_BITS)

/* Far more buckets are kept than stacks are shown, since rare stacks can fill some by chance. */
#define BUCKETS_KEPT (20 * MAX_FREQUENT_STACKS)

struct function_link {
	uint64_t hash; /* a hash of the functions of the whole chain */
	uint32_t function;
	uint32_t outer;
};

struct frequent_stacks {
	uint64_t samples[BUCKETS];
	uint8_t chosen[BUCKETS / 8]; /* a bit for each bucket, which stays in the CPU's cache */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static uint64_t function_key(const struct location *location, bool hide_kernel)
{
	if (!location->binary || (hide_kernel && location->place->context != CONTEXT_USER))
		return mix(1, location->place->context + 2);
	return mix(location->binary->key.low,
		   location->symbol ? location->symbol->offset : UINT64_MAX);
}

/* Successive places of one function. Stored places are ordered by address, so runs are long. */
struct place_run {
	uint64_t key;      /* the function's */
	uint32_t place;    /* the first */
	uint32_t function; /* NO_ROW until a chain has needed it */
};

/* Gives each place that is in a chain the number of its run. */
static uint32_t *find_runs(const struct profile *profile, const struct process *process,
			   bool hide_kernel, struct dict *runs)
{
	uint32_t *numbers = allocate(process->places.count, sizeof(*numbers));
	struct location location = { 0 };
	struct place_run *run = NULL;

	FOR_EACH(const struct chain_key, link, &process->chains)
		numbers[link->place] = 1;
	for (uint32_t place = 0; place < process->places.count; place++) {
		uint64_t key;

		if (!numbers[place])
			continue;
		profile_relocate(profile, process, place, &location);
		key = function_key(&location, hide_kernel);
		if (!run || run->key != key) {
			run = dict_append(runs);
			*run = (struct place_run){ key, place, NO_ROW };
		}
		numbers[place] = runs->count - 1;
	}
	return numbers;
}

struct stack_functions stack_functions_of(const struct profile *profile,
					  const struct process *process, bool hide_kernel)
{
	AUTO_DICT struct dict runs = LIST_OF(struct place_run);
	AUTO_FREE uint32_t *run_numbers = find_runs(profile, process, hide_kernel, &runs);
	struct dict functions = DICT_OF(struct stack_function);
	struct function_link *links = allocate_unset(process->chains.count, sizeof(*links));

	for (uint32_t i = 0; i < process->chains.count; i++) {
		const struct chain_key *link = process_chain(process, i);
		struct place_run *run = dict_row(&runs, run_numbers[link->place]);

		if (run->function == NO_ROW) {
			run->function = dict_add(&functions, &run->key);
			((struct stack_function *)dict_row(&functions, run->function))->place =
				run->place;
		}
		links[i] = (struct function_link){
			.hash = mix(link->outer == NO_ROW ? 0 : links[link->outer].hash, run->key),
			.function = run->function,
			.outer = link->outer,
		};
	}
	return (struct stack_functions){ process, functions, links };
}

void stack_functions_clear(struct stack_functions *functions)
{
	dict_clear(&functions->functions);
	free_pointer(&functions->links);
}

void stack_functions_add_total(struct stack_functions *functions, const struct stack *stack)
{
	struct stack_function *all = functions->functions.rows;

	for (uint32_t at = stack->key.frames; at != NO_ROW; at = functions->links[at].outer) {
		struct stack_function *function = &all[functions->links[at].function];

		function->total += function->last_stack == stack ? 0 : stack->samples;
		function->last_stack = stack;
	}
}

struct frequent_stacks *frequent_stacks_new(void)
{
	return NEW(struct frequent_stacks);
}

void frequent_stacks_free(struct frequent_stacks *frequent)
{
	free(frequent);
}

static uint32_t bucket_of(const struct stack_functions *functions, const struct stack *stack)
{
	uint32_t frames = stack->key.frames;

	return frames == NO_ROW ? 0 : functions->links[frames].hash >> (64 - BUCKET_BITS);
}

void frequent_stacks_count(struct frequent_stacks *frequent,
			   const struct stack_functions *functions, uint64_t weight)
{
	FOR_EACH(const struct stack, stack, &functions->process->stacks)
		frequent->samples[bucket_of(functions, stack)] += stack->samples * weight;
}

static size_t count_above(const struct frequent_stacks *frequent, uint64_t threshold)
{
	size_t count = 0;

	for (size_t i = 0; i < BUCKETS; i++)
		count += frequent->samples[i] > threshold;
	return count;
}

/* Raises the threshold for as long as enough buckets stay above it. */
void frequent_stacks_choose(struct frequent_stacks *frequent)
{
	uint64_t threshold = 0;

	for (uint64_t next = 1; next && count_above(frequent, next) >= BUCKETS_KEPT; next *= 2)
		threshold = next;
	for (size_t i = 0; i < BUCKETS; i++)
		frequent->chosen[i / 8] |= (frequent->samples[i] > threshold) << i % 8;
}

bool frequent_stacks_have(const struct frequent_stacks *frequent,
			  const struct stack_functions *functions, const struct stack *stack)
{
	uint32_t bucket = bucket_of(functions, stack);

	return frequent->chosen[bucket / 8] >> bucket % 8 & 1;
}
