/* SPDX-License-Identifier: BSD-2-Clause */
/* Tables and queues that are filled to the sizes in docs/operations.md, and then one further. */
#include "daemon/history/unwritten.h"
#include "lib/base/limit.h"
#include "lib/naming/failed_files.h"
#include "lib/naming/namer.h"
#include "lib/worker/loop.h"
#include "tests/unit/unit.h"

static struct profile *one_sample_each(int32_t processes)
{
	struct profile *profile = profile_new(&(struct window){ 0 });

	for (int32_t pid = 1; pid <= processes; pid++)
		processes_put(&profile->processes, &(struct process_id){ .pid = pid })
			->counters.count[COUNT_SAMPLES] = 1;
	return profile;
}

static uint64_t samples_in(const struct profiles *profiles)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < profiles->count; i++)
		samples += profile_totals(profiles->items[i]).count[COUNT_SAMPLES];
	return samples;
}

TEST(past_64_unwritten_windows_the_open_one_grows_and_no_count_is_lost)
{
	CLEANUP(profile_free) struct profile *drained = one_sample_each(1);
	struct unwritten unwritten = { 0 };

	for (int i = 0; i < 70; i++) {
		unwritten_add(&unwritten, drained, true);
		unwritten_close(&unwritten);
	}
	assert_int_equal(unwritten.windows.count, 64 + 1);
	assert_int_equal(limit_count(LIMIT_UNWRITTEN_WINDOWS), 70 - 64);
	assert_int_equal(samples_in(&unwritten.windows), 70);
	profiles_clear(&unwritten.windows);
}

/* A process is worth 16 rows. */
TEST(past_a_million_unwritten_rows_samples_are_discarded_and_counted_until_a_write)
{
	CLEANUP(profile_free) struct profile *large = one_sample_each(1000000 / 16);
	CLEANUP(profile_free) struct profile *small = one_sample_each(3);
	struct unwritten unwritten = { 0 };

	unwritten_add(&unwritten, large, true);
	unwritten_add(&unwritten, small, true);
	assert_int_equal(limit_count(LIMIT_UNWRITTEN_ROWS), 1);
	assert_int_equal(unwritten.discarded_samples, 3);
	assert_int_equal(samples_in(&unwritten.windows), 1000000 / 16);

	unwritten_close(&unwritten);
	unwritten_forget(&unwritten, 1);
	unwritten_add(&unwritten, small, true);
	assert_int_equal(samples_in(&unwritten.windows), 3);
	profiles_clear(&unwritten.windows);
}

TEST(past_1024_shunned_files_all_are_tried_again)
{
	AUTO_DICT struct dict failed_files = DICT_OF(struct failed_file);
	const struct binary first = { .key.low = 1 };

	for (uint64_t number = 1; number <= 1024; number++)
		failed_files_add(&failed_files, &(struct binary){ .key.low = number }, false);
	assert_true(failed_files_has(&failed_files, &first));
	failed_files_add(&failed_files, &(struct binary){ .key.low = 1025 }, false);
	assert_false(failed_files_has(&failed_files, &first));
	assert_int_equal(limit_count(LIMIT_SHUNNED_FILES), 1);
}

static void keep(struct profile *profile, void *context)
{
	struct profiles *named = context;

	*APPEND(named->items, named->count) = profile;
}

/* The loop never runs, so no worker is heard from. */
TEST(past_64_drains_the_oldest_goes_on_without_names)
{
	CLEANUP(sd_event_unref) sd_event *loop = NULL;
	CLEANUP(namer_free) struct namer *namer = NULL;
	AUTO_PROFILES struct profiles named = { 0 };

	assert_int_equal(loop_new(&loop) ?: namer_new(loop, keep, &named, &namer), 0);
	for (int32_t drain = 1; drain <= 65; drain++) {
		struct profile *profile = one_sample_each(drain);

		binaries_add(&profile->binaries, &(struct binary){ .path = (char *)"/nowhere" });
		namer_submit(namer, profile, LOCATE_LIVE);
	}
	assert_int_equal(limit_count(LIMIT_NAMING_QUEUE), 1);
	assert_int_equal(namer_backlog(namer), 64);
	assert_int_equal(samples_in(&named), 1);
	assert_int_equal(named.items[0]->window.losses[LOSS_UNREAD_BINARIES], 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(past_64_unwritten_windows_the_open_one_grows_and_no_count_is_lost),
		cmocka_unit_test(
			past_a_million_unwritten_rows_samples_are_discarded_and_counted_until_a_write),
		cmocka_unit_test(past_1024_shunned_files_all_are_tried_again),
		cmocka_unit_test(past_64_drains_the_oldest_goes_on_without_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
