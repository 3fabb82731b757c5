/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/codec/codec.h"
#include "lib/profile/merge.h"
#include "tests/unit/unit.h"

#define LARGE (1ULL << 40)

static struct process *only_process(struct profile *profile)
{
	return processes_put(&profile->processes, &(struct process_id){ .pid = 1 });
}

static uint32_t add_place(struct process *process, uint64_t address)
{
	return dict_add(&process->places, &(struct place_key){ address, NO_ROW, CONTEXT_USER, 0 });
}

/* One step from 0x2000 to 0x1000. Its places are numbered after `first`. */
static struct profile *one_step(uint64_t first, uint32_t owner)
{
	struct profile *profile = profile_new(&(struct window){ 0 });
	struct process *process = only_process(profile);
	struct step step = { .key = { .next_from = NO_ROW,
				      .callers = NO_ROW,
				      .range_callers = NO_ROW,
				      .traits = TRAIT_TIMED },
			     .count = LARGE,
			     .cost = 3 };

	add_place(process, first);
	step.key.from = add_place(process, 0x2000);
	step.key.to = add_place(process, 0x1000);
	process_add_step(process, &step);
	process->counters.count[COUNT_BRANCHES] = LARGE;
	process->owner = (struct owner){ owner, owner };
	return profile;
}

static void expect_step(const struct process *process, uint64_t times)
{
	const struct step *step = dict_row(&process->steps, 0);

	assert_int_equal(process->steps.count, 1);
	assert_int_equal(process_place(process, step->key.from)->address, 0x2000);
	assert_int_equal(process_place(process, step->key.to)->address, 0x1000);
	assert_int_equal(step->count, times * LARGE);
	assert_int_equal(step->cost, times * 3);
	assert_int_equal(process->counters.count[COUNT_BRANCHES], times * LARGE);
}

static uint32_t no_mapping(uint64_t id, void *context)
{
	(void)id, (void)context;
	return NO_ROW;
}

static bool decode(const struct buffer *bytes, size_t size, struct process *into)
{
	return counts_decode(cursor_over(bytes->data, size), ALL_RECORD_KINDS, into, no_mapping,
			     NULL);
}

TEST(merging_matches_places_by_address_and_not_by_number)
{
	CLEANUP(profile_free) struct profile *sum = one_step(0x1000, 1000);
	CLEANUP(profile_free) struct profile *more = one_step(0x2000, 1000);

	profile_merge(sum, more, NULL);
	expect_step(only_process(sum), 2);
	assert_int_equal(only_process(sum)->owner.uid, 1000);
}

TEST(process_that_had_two_owners_belongs_to_neither)
{
	CLEANUP(profile_free) struct profile *sum = one_step(0x1000, 1000);
	CLEANUP(profile_free) struct profile *more = one_step(0x1000, 1001);

	profile_merge(sum, more, NULL);
	profile_merge(sum, more, NULL);
	assert_int_equal(only_process(sum)->owner.uid, OWNER_NONE);
}

TEST(decoding_gives_what_was_encoded)
{
	AUTO_PROCESS struct process decoded = process_new();
	CLEANUP(profile_free) struct profile *more = one_step(UINT64_MAX, 0);
	AUTO_BUFFER struct buffer bytes = { 0 };

	counts_encode(only_process(more), NULL, &bytes);
	assert_true(decode(&bytes, bytes.size, &decoded));
	expect_step(&decoded, 1);
}

TEST(counts_that_are_cut_anywhere_are_refused)
{
	CLEANUP(profile_free) struct profile *profile = one_step(0x1000, 0);
	AUTO_BUFFER struct buffer bytes = { 0 };

	counts_encode(only_process(profile), NULL, &bytes);
	for (size_t size = 0; size < bytes.size; size++) {
		AUTO_PROCESS struct process decoded = process_new();

		assert_false(decode(&bytes, size, &decoded));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_matches_places_by_address_and_not_by_number),
		cmocka_unit_test(process_that_had_two_owners_belongs_to_neither),
		cmocka_unit_test(decoding_gives_what_was_encoded),
		cmocka_unit_test(counts_that_are_cut_anywhere_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
