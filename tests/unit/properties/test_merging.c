/* SPDX-License-Identifier: BSD-2-Clause */
/* Properties of adding profiles, in memory and in the history. */
#include <sqlite3.h>
#include <unistd.h>

#include "lib/profile/merge.h"
#include "lib/profile/selection.h"
#include "lib/store/store.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define ROUNDS 200
#define EPOCH (20000 * DAY)

static const struct retention retention = { 365 * DAY, GIB, 10 * MINUTE };

/* Frees the second. */
static struct profile *plus(struct profile *into, struct profile *more)
{
	profile_merge(into, more, NULL);
	profile_free(more);
	return into;
}

static struct profile *copy(const struct profile *profile)
{
	struct profile *into = profile_new(&profile->window);

	profile_merge(into, profile, NULL);
	return into;
}

static size_t count_items(const struct profile *profile)
{
	size_t items = 0;

	FOR_EACH(const struct process, process, &profile->processes)
		items += process_items(process);
	return items;
}

TEST(merging_is_associative_and_commutative)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct profile *a = random_profile(), *b = random_profile(), *c = random_profile();
		uint64_t expected = checksum(a) + checksum(b) + checksum(c);
		CLEANUP(profile_free) struct profile *left = plus(plus(copy(a), copy(b)), copy(c));
		CLEANUP(profile_free) struct profile *right = plus(copy(a), plus(copy(b), copy(c)));
		CLEANUP(profile_free) struct profile *backward = plus(plus(c, b), a);

		assert_int_equal(checksum(left), expected);
		assert_int_equal(checksum(right), expected);
		assert_int_equal(checksum(backward), expected);
		assert_int_equal(count_items(left), count_items(right));
		assert_int_equal(count_items(left), count_items(backward));
	}
}

TEST(sum_scales_each_part_by_its_slowdown_and_leaves_the_parts_raw)
{
	for (int round = 0; round < ROUNDS; round++) {
		AUTO_SELECTION struct selection selection = { 0 };
		uint64_t raw = 0, scaled = 0;

		for (uint32_t left = 1 + random_below(3); left; left--) {
			CLEANUP(profile_free) struct profile *profile = random_profile();
			uint64_t factor = 1 + random_below(3);

			profile->window.sampling_config.slowdown = factor > 1 ? factor : 0;
			raw += checksum(profile);
			scaled += factor * checksum(profile);
			profiles_merge(&selection.parts, profile, NULL);
		}
		selection_sum(&selection);
		assert_int_equal(checksum(selection.sum), scaled);
		assert_int_equal(checksum_of_all(&selection.parts), raw);
	}
}

struct bench {
	char path[32];
	struct store *store;
	struct profiles written;
	struct upkeep upkeep;
	uint64_t now;
};

static int set_up(void **state)
{
	struct bench *bench = *state = NEW(struct bench);

	fill_text(bench->path, sizeof(bench->path), "/dev/shm/brprof-test-XXXXXX");
	close(mkstemp(bench->path));
	bench->now = EPOCH;
	return store_open_history(bench->path, &bench->store);
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	store_close(bench->store);
	unlink(bench->path);
	profiles_clear(&bench->written);
	free(bench);
	return 0;
}

static void write_window(struct bench *bench, uint64_t length, uint64_t slowdown)
{
	struct profile *profile = random_profile();
	struct window *window = &profile->window;

	window->sampling_config.slowdown = slowdown;
	window->sequence = window->start = bench->now;
	window->duration = length;
	window->end = bench->now += length;
	window->losses[LOSS_GAP] = 1;
	*APPEND(bench->written.items, bench->written.count) = profile;
	store_set_clock(bench->store, bench->now);
	assert_int_equal(store_write(bench->store, &(struct profiles){ &profile, 1 }), 0);
}

static void coarsen(struct bench *bench)
{
	int r;

	while ((r = store_coarsen(bench->store, &retention, &bench->upkeep)) > 0)
		continue;
	assert_int_equal(r, 0);
}

static void expect_all_once(struct bench *bench, const struct profiles *pending)
{
	AUTO_FREE struct filter *everything = NEW(struct filter);
	AUTO_PROFILES struct profiles read = { 0 };
	uint64_t duration = 0, gaps = 0;

	assert_int_equal(store_read(bench->store, everything, pending, &read), 0);
	assert_int_equal(checksum_of_all(&read), checksum_of_all(&bench->written));
	for (size_t i = 0; i < read.count; i++) {
		duration += read.items[i]->window.duration;
		gaps += read.items[i]->window.losses[LOSS_GAP];
	}
	assert_int_equal(duration, bench->now - EPOCH);
	assert_int_equal(gaps, bench->written.count);
}

static int64_t ask(const struct bench *bench, const char *statement)
{
	sqlite3_stmt *row;
	sqlite3 *database;
	int64_t answer;

	assert_int_equal(sqlite3_open(bench->path, &database), SQLITE_OK);
	assert_int_equal(sqlite3_prepare_v2(database, statement, -1, &row, NULL), SQLITE_OK);
	answer = sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
	assert_int_equal(sqlite3_finalize(row), SQLITE_OK);
	sqlite3_close(database);
	return answer;
}

TEST(coarsening_at_any_moment_keeps_every_count_and_takes_none_twice)
{
	struct bench *bench = *state;

	for (int round = 0; round < ROUNDS; round++) {
		write_window(bench, MINUTE << random_below(9), random_below(4) ? 0 : 2);
		if (random_below(3) == 0)
			coarsen(bench);
		if (random_below(20) == 0)
			expect_all_once(bench, NULL);
	}
	assert_true(bench->upkeep.merged > ROUNDS / 2);
	assert_int_equal(ask(bench, "SELECT count(*) FROM windows"), ROUNDS - bench->upkeep.merged);

	/* As after a writer's death, and for a query that began before they were written. */
	assert_int_equal(store_write(bench->store, &bench->written), 0);
	expect_all_once(bench, &bench->written);
	assert_int_equal(store_check(bench->store), 0);
}

/* The last 10 minutes are whole, the two hours before in tens, and the other 22 in hours. */
TEST(day_of_minutes_becomes_a_few_dozen_windows)
{
	struct bench *bench = *state;

	while (bench->now < EPOCH + DAY + MINUTE) {
		write_window(bench, MINUTE, 0);
		if (bench->written.count % 10 == 1)
			coarsen(bench);
	}
	assert_int_equal(ask(bench, "SELECT count(*) FROM windows"), 11 + 11 + 22);
	expect_all_once(bench, NULL);
}

TEST(pinned_window_is_not_merged_until_it_is_let_go)
{
	struct bench *bench = *state;

	for (int i = 0; i < 5; i++)
		write_window(bench, MINUTE, 0);
	ask(bench, "UPDATE windows SET pinned = 1 WHERE id > 3");
	store_set_clock(bench->store, EPOCH + HOUR);
	coarsen(bench);
	assert_int_equal(ask(bench, "SELECT sum(id) FROM windows"), 1 + 4 + 5);

	ask(bench, "UPDATE windows SET pinned = 0");
	store_set_clock(bench->store, EPOCH + DAY);
	coarsen(bench);
	assert_int_equal(ask(bench, "SELECT sum(id) FROM windows"), 1);
	expect_all_once(bench, NULL);
}

TEST(merged_window_never_spans_one_that_stays_apart)
{
	struct bench *bench = *state;

	for (int i = 0; i < 7; i++)
		write_window(bench, MINUTE, 0);
	ask(bench, "UPDATE windows SET pinned = 1 WHERE id IN (3, 6)");
	store_set_clock(bench->store, EPOCH + HOUR);
	coarsen(bench);
	assert_int_equal(ask(bench, "SELECT sum(id) FROM windows"), 1 + 3 + 4 + 6 + 7);

	ask(bench, "UPDATE windows SET pinned = 0");
	coarsen(bench);
	assert_int_equal(ask(bench, "SELECT sum(id) FROM windows"), 1 + 3 + 4 + 6 + 7);
	expect_all_once(bench, NULL);
}

TEST(pruning_among_merges_leaves_the_rest_readable_and_at_last_nothing)
{
	const struct retention brief = { 3 * HOUR, GIB, retention.merge_after };
	struct bench *bench = *state;

	for (int round = 0; round < ROUNDS; round++) {
		write_window(bench, MINUTE << random_below(5), random_below(2) ? 0 : 2);
		coarsen(bench);
		assert_int_equal(store_prune(bench->store, &brief, &bench->upkeep), 0);
		assert_int_equal(store_check(bench->store), 0);
	}
	store_set_clock(bench->store, bench->now + DAY);
	assert_int_equal(store_prune(bench->store, &brief, &bench->upkeep), 0);
	assert_int_equal(bench->upkeep.expired + bench->upkeep.merged, ROUNDS);
	assert_int_equal(ask(bench, "SELECT 1 FROM counts UNION SELECT 1 FROM processes UNION"
				    " SELECT 1 FROM mappings UNION SELECT 1 FROM binaries"),
			 0);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_is_associative_and_commutative),
		cmocka_unit_test(sum_scales_each_part_by_its_slowdown_and_leaves_the_parts_raw),
		WITH_STORE(coarsening_at_any_moment_keeps_every_count_and_takes_none_twice),
		WITH_STORE(day_of_minutes_becomes_a_few_dozen_windows),
		WITH_STORE(pinned_window_is_not_merged_until_it_is_let_go),
		WITH_STORE(merged_window_never_spans_one_that_stays_apart),
		WITH_STORE(pruning_among_merges_leaves_the_rest_readable_and_at_last_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
