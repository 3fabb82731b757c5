/* SPDX-License-Identifier: BSD-2-Clause */
#include "tests/unit/properties/made_up.h"

#define MAPPING_SIZE 0x1000ULL

uint32_t random_below(uint32_t limit)
{
	static bool seeded;

	if (!seeded)
		srandom(strtoul(getenv("BRPROF_SEED") ?: "1", NULL, 10));
	seeded = true;
	return random() % limit;
}

static uint32_t random_place(struct profile *profile, struct process *process)
{
	uint64_t start = (1 + random_below(3)) * MAPPING_SIZE;
	char path[] = { '/', (char)('a' + random_below(2)), '\0' };
	struct mapping_key mapping = { start, start + MAPPING_SIZE, 0, NO_ROW };
	struct place_key place = { start + random_below(3), NO_ROW, random_below(CONTEXT_COUNT) };

	if (random_below(4))
		mapping.binary = binaries_add(&profile->binaries, &(struct binary){ .path = path });
	if (random_below(4))
		place.mapping = dict_add(&process->mappings, &mapping);
	return dict_add(&process->places, &place);
}

static uint32_t random_chain(struct profile *profile, struct process *process)
{
	uint32_t chain = NO_ROW;

	for (uint32_t left = random_below(3); left; left--)
		chain = dict_add(&process->chains,
				 &(struct chain_key){ random_place(profile, process), chain });
	return chain;
}

static void add_random_counts(struct profile *profile, struct process *process)
{
	struct stack stack = { { random_chain(profile, process), random_below(2) },
			       1 + random_below(9),
			       random_below(99),
			       random_below(9),
			       random_below(9),
			       random_below(999) };
	struct step step = { .key.traits = TRAIT_TIMED | 1 << TRAIT_BUCKET_SHIFT,
			     .count = 1 + random_below(9),
			     .cost = random_below(999),
			     .range_cycles = random_below(999) };

	step.key.from = random_place(profile, process);
	step.key.to = random_place(profile, process);
	step.key.next_from = random_below(2) ? random_place(profile, process) : NO_ROW;
	step.key.callers = random_chain(profile, process);
	step.key.range_callers = random_chain(profile, process);
	process_add_stack(process, &stack);
	process_add_step(process, &step);
	process_add_register(process,
			     &(struct register_values){ { step.key.from, 1 },
							register_summary_of(random_below(99)) });
	process_add_records(
		process, PROFILE_TRACE_STOPS,
		&(struct trace_stop){ { step.key.from, step.key.to, random_below(TRACE_END_COUNT),
					random_below(2) },
				      1 + random_below(9),
				      random_below(999) },
		1, 1);
	process->counters.count[COUNT_SAMPLES] += stack.samples;
	process->counters.count[COUNT_BRANCHES] += step.count;
}

struct profile *random_profile(void)
{
	struct profile *profile = profile_new(&(struct window){
		.sampling_config.source = "stacks", .host = "host", .boot_id = "boot" });

	for (uint32_t left = random_below(40); left; left--) {
		struct process_id id = { .pid = (int32_t)random_below(4) };

		add_random_counts(profile, processes_put(&profile->processes, &id));
	}
	profile->window.unattributed.count[COUNT_SAMPLES] = random_below(3);
	profile->window.traces.branches = random_below(99);
	return profile;
}

static void digest_place(struct digest *digest, const struct profile *profile,
			 const struct process *process, uint32_t place)
{
	struct location location;
	uint64_t facts[3] = { 0 };

	if (place == NO_ROW) {
		digest_text(digest, "none");
		return;
	}
	location = profile_locate(profile, process, place);
	facts[0] = location.place->address;
	facts[1] = location.place->context << 16 | location.place->flags;
	facts[2] = location.offset;
	digest_bytes(digest, facts, sizeof(facts));
	digest_text(digest, location.binary ? location.binary->path : "");
}

static void digest_chain(struct digest *digest, const struct profile *profile,
			 const struct process *process, uint32_t chain)
{
	CHAIN_FOR_EACH(link, process, chain)
		digest_place(digest, profile, process, link->place);
	digest_text(digest, "end");
}

static uint64_t weigh(struct digest digest, const void *counts, size_t count)
{
	uint64_t sum = 0, value;

	for (size_t i = 0; i < count; i++) {
		memcpy(&value, (const char *)counts + i * sizeof(value), sizeof(value));
		digest_text(&digest, "next");
		sum += digest.low * value;
	}
	return sum;
}

static uint64_t checksum_of_process(const struct profile *profile, const struct process *process)
{
	struct digest own = { (uint64_t)process->key.pid }, digest;
	uint64_t sum = weigh(own, process->counters.count, COUNTER_COUNT);

	FOR_EACH(const struct stack, stack, &process->stacks) {
		digest = own;
		digest_bytes(&digest, &stack->key.flags, sizeof(stack->key.flags));
		digest_chain(&digest, profile, process, stack->key.frames);
		sum += weigh(digest, &stack->samples, 5);
	}
	FOR_EACH(const struct step, step, &process->steps) {
		digest = own;
		digest_bytes(&digest, &step->key.traits, sizeof(step->key.traits));
		digest_place(&digest, profile, process, step->key.from);
		digest_place(&digest, profile, process, step->key.to);
		digest_place(&digest, profile, process, step->key.next_from);
		digest_chain(&digest, profile, process, step->key.callers);
		digest_chain(&digest, profile, process, step->key.range_callers);
		sum += weigh(digest, &step->count, 3);
	}
	FOR_EACH(const struct register_values, values, &process->registers) {
		digest = own;
		digest_place(&digest, profile, process, values->key.place);
		sum += weigh(digest, &values->summary.samples, 1);
	}
	FOR_EACH(const struct trace_stop, stop, &process->trace_stops) {
		digest = own;
		digest_bytes(&digest, &(uint32_t){ 2 * stop->key.end + stop->key.at_once }, 4);
		digest_place(&digest, profile, process, stop->key.start);
		digest_place(&digest, profile, process, stop->key.at);
		sum += weigh(digest, &stop->count, 2);
	}
	return sum;
}

uint64_t checksum(const struct profile *profile)
{
	const struct window *window = &profile->window;
	uint64_t sum =
		weigh((struct digest){ UINT64_MAX }, window->unattributed.count, COUNTER_COUNT) +
		weigh((struct digest){ INT64_MAX }, &window->traces.branches, 1);

	FOR_EACH(const struct process, process, &profile->processes)
		sum += checksum_of_process(profile, process);
	return sum;
}

uint64_t checksum_of_all(const struct profiles *profiles)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < profiles->count; i++)
		sum += checksum(profiles->items[i]);
	return sum;
}
