/* SPDX-License-Identifier: BSD-2-Clause */
/* Drains of tables that are laid out by hand, for moments that no real sample can be aimed at. */
#include "lib/base/limit.h"
#include "lib/collect/drain.h"
#include "lib/profile/merge.h"
#include "lib/store/store.h"
#include "tests/unit/unit.h"

/* Above the kernel's limit, so /proc does not know it. */
#define PID 5000000

struct table {
	struct table_head head;
	struct process_record records[2];
};

/* It runs /bin/old from time 10 on, and /bin/new from 20. */
static struct tracker *two_programs(void)
{
	struct tracker *tracker = tracker_new(TRACK_MACHINE);
	struct notices notices = { 0 };

	for (uint64_t time = 10; time <= 20; time += 10) {
		struct mapped_file *file = mapped_file_new(time == 10 ? "/bin/old" : "/bin/new");

		*APPEND(notices.items, notices.count) =
			(struct notice){ NOTICE_EXEC, time, .pid = PID };
		*APPEND(notices.items, notices.count) =
			(struct notice){ NOTICE_MAP, time + 1, .pid = PID,
					 .region = { 1, 2, .file = file } };
	}
	tracker_apply(tracker, &notices);
	return tracker;
}

#define SAMPLE(name, time, owner)                                                                  \
	{                                                                                          \
		.record = { .size = sizeof(struct process_record), .kind = RECORD_PROCESS },       \
		.key = { .pid = PID, .in_exec = (owner) == OWNER_UNKNOWN, .owner_uid = (owner) },  \
		.comm = { name }, .first_time = (time), .books.count[COUNT_SAMPLES] = 1            \
	}

/* The kernel renames a process, and reports its exec, before it changes the exec's number. */
static const struct process_record before_exec = SAMPLE("old", 15, 1000);
static const struct process_record within_exec = SAMPLE("new", 20, OWNER_UNKNOWN);

static struct profile *drain(const struct table *table)
{
	struct profile *profile = profile_new(&(struct window){ 0 });
	struct tracker *tracker = two_programs();

	drain_table(&(struct quiet_table){ (const void *)table, offsetof(struct table, records),
					   offsetof(struct table, records) + sizeof(table->records),
					   &table->head.unattributed },
		    &(struct drain_target){ &profile, 1, tracker });
	tracker_free(tracker);
	return profile;
}

static void assert_old_program(const struct profile *profile)
{
	const struct process *process = dict_row(&profile->processes, 0);

	assert_int_equal(process->books.count[COUNT_SAMPLES], 2);
	assert_string_equal(process->labels[LABEL_COMM], "old");
	assert_string_equal(process->labels[LABEL_EXE], "/bin/old");
}

TEST(sample_within_an_exec_does_not_rename_the_old_program)
{
	CLEANUP(profile_free) struct profile *forward = NULL, *backward = NULL;

	forward = drain(&(struct table){ .records = { before_exec, within_exec } });
	backward = drain(&(struct table){ .records = { within_exec, before_exec } });
	assert_old_program(forward);
	assert_old_program(backward);
}

TEST(nor_does_one_in_a_later_drain)
{
	CLEANUP(profile_free) struct profile *first = NULL, *second = NULL;

	first = drain(&(struct table){ .records = { before_exec } });
	second = drain(&(struct table){ .records = { within_exec } });
	profile_merge(first, second, NULL);
	assert_old_program(first);
}

TEST(nor_does_one_in_a_later_window_of_the_history)
{
	AUTO_PROFILES struct profiles windows = { 0 }, found = { 0 };
	AUTO_BUFFER struct buffer image = { 0 };
	CLEANUP(store_close) struct store *store = NULL;

	*APPEND(windows.items, windows.count) =
		drain(&(struct table){ .records = { before_exec } });
	*APPEND(windows.items, windows.count) =
		drain(&(struct table){ .records = { within_exec } });
	windows.items[1]->window.sequence = 1;
	assert_int_equal(store_make_image(&windows, &image) ?: store_open_image(&image, &store), 0);
	assert_int_equal(store_read(store, &(struct filter){ 0 }, NULL, &found), 0);
	assert_old_program(found.items[0]);
}

TEST(table_is_counted_as_full_once_a_record_did_not_fit)
{
	struct table table = { .head.used = sizeof(table.records) };

	profile_free(drain(&table));
	assert_int_equal(limit_count(LIMIT_TABLES), 0);
	table.head.used += sizeof(struct record);
	profile_free(drain(&table));
	assert_int_equal(limit_count(LIMIT_TABLES), 1);
}

TEST(samples_of_a_process_that_the_tracker_does_not_know_are_all_counted)
{
	struct table table = { .records = { before_exec, before_exec } };
	CLEANUP(profile_free) struct profile *profile = NULL;

	table.records[1].key.pid = PID + 1;
	profile = drain(&table);
	assert_int_equal(profile->processes.count, 2);
	assert_int_equal(profile_totals(profile).count[COUNT_SAMPLES], 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sample_within_an_exec_does_not_rename_the_old_program),
		cmocka_unit_test(nor_does_one_in_a_later_drain),
		cmocka_unit_test(nor_does_one_in_a_later_window_of_the_history),
		cmocka_unit_test(table_is_counted_as_full_once_a_record_did_not_fit),
		cmocka_unit_test(
			samples_of_a_process_that_the_tracker_does_not_know_are_all_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
