/* SPDX-License-Identifier: BSD-2-Clause */
/* Drains of tables that are laid out by hand, for moments that no real sample can be aimed at. */
#include "lib/aggregate/drain.h"
#include "lib/base/limit.h"
#include "lib/process/labels.h"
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
	struct side_band_events events = { 0 };

	for (uint64_t time = 10; time <= 20; time += 10) {
		struct mapped_file *file = mapped_file_new(time == 10 ? "/bin/old" : "/bin/new");
		struct side_band_event *exec = APPEND(events.items, events.count);

		*exec = (struct side_band_event){ SIDE_BAND_EXEC, time, .pid = PID };
		fill_text(exec->comm, sizeof(exec->comm), base_name(file->path));
		*APPEND(events.items, events.count) =
			(struct side_band_event){ SIDE_BAND_MAP, time + 1, .pid = PID,
						  .region = { 1, 2, .file = file } };
	}
	tracker_apply(tracker, &events);
	return tracker;
}

#define SAMPLE(name, time, owner)                                                                  \
	{                                                                                          \
		.record = { .size = sizeof(struct process_record), .kind = RECORD_PROCESS },       \
		.key = { .pid = PID, .in_exec = (owner) == OWNER_UNKNOWN, .owner_uid = (owner) },  \
		.comm = { name }, .first_time = (time), .counters.count[COUNT_SAMPLES] = 1         \
	}

/* The kernel renames a process, and reports its exec, before it changes the exec's number. */
static const struct process_record before_exec = SAMPLE("old", 15, 1000);
static const struct process_record within_exec = SAMPLE("new", 20, OWNER_UNKNOWN);

static struct profile *drain_with(struct tracker *tracker, const struct table *table)
{
	struct profile *profile = profile_new(&(struct window){ 0 });

	drain_table(&(struct quiet_table){ (const void *)table, offsetof(struct table, records),
					   offsetof(struct table, records) + sizeof(table->records),
					   &table->head.unattributed },
		    &(struct drain_target){ &profile, 1, tracker });
	return profile;
}

static struct profile *drain(const struct table *table)
{
	struct tracker *tracker = two_programs();
	struct profile *profile = drain_with(tracker, table);

	tracker_free(tracker);
	return profile;
}

static struct profiles drain_one_by_one(struct process_record first, struct process_record second)
{
	struct tracker *tracker = two_programs();
	struct profiles drains = { 0 };

	*APPEND(drains.items, drains.count) =
		drain_with(tracker, &(struct table){ .records = { first } });
	*APPEND(drains.items, drains.count) =
		drain_with(tracker, &(struct table){ .records = { second } });
	tracker_free(tracker);
	return drains;
}

static void assert_old_program(const struct profile *profile)
{
	const struct process *process = dict_row(&profile->processes, 0);

	assert_int_equal(process->counters.count[COUNT_SAMPLES], 2);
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

TEST(nor_does_one_that_comes_before_the_notice_of_the_exec)
{
	CLEANUP(profile_free)
	struct profile *profile = drain(
		&(struct table){ .records = { before_exec, SAMPLE("new", 19, OWNER_UNKNOWN) } });

	assert_old_program(profile);
}

TEST(nor_does_one_that_is_the_only_sample_of_the_old_program)
{
	struct table table = { .records = { within_exec, SAMPLE("new", 25, 1000) } };
	CLEANUP(profile_free) struct profile *profile = NULL;

	table.records[1].key.exec_id = 1;
	profile = drain(&table);
	assert_int_equal(profile->processes.count, 2);
	FOR_EACH(const struct process, process, &profile->processes)
		assert_string_equal(process->labels[LABEL_COMM],
				    process->key.exec_id ? "new" : "old");
}

TEST(nor_does_one_in_a_later_drain)
{
	AUTO_PROFILES struct profiles drains = drain_one_by_one(before_exec, within_exec);

	profile_merge(drains.items[0], drains.items[1], NULL);
	assert_old_program(drains.items[0]);
}

TEST(nor_does_one_in_a_later_window_of_the_history)
{
	AUTO_PROFILES struct profiles windows = drain_one_by_one(before_exec, within_exec);
	AUTO_PROFILES struct profiles found = { 0 };
	AUTO_BUFFER struct buffer image = { 0 };
	CLEANUP(store_close) struct store *store = NULL;

	windows.items[1]->window.sequence = 1;
	assert_int_equal(store_make_image(&windows, &image) ?: store_open_image(&image, &store), 0);
	assert_int_equal(store_read(store, &(struct filter){ 0 }, NULL, &found), 0);
	assert_old_program(found.items[0]);
}

TEST(past_256_cgroups_a_process_has_none_until_the_next_hour_and_keeps_its_name)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct tracker *tracker = two_programs();
	struct process_record record = SAMPLE("new", 25, 1000);
	struct process_image *image = labels_find_process_image(tracker, &record);

	for (int i = 0; i < 400; i++) {
		AUTO_FREE char *path = xasprintf("/%d", i);
		struct process *process;

		record.first_time = i < 300 ? 25 : HOUR;
		process = labels_put_process(profile, &record, image, path, 0);
		assert_string_equal(process->labels[LABEL_COMM], "new");
		assert_true(streq(process->labels[LABEL_CGROUP], path) == (i < 256 || i >= 300));
	}
	assert_int_equal(profile->processes.count, 256 + 1 + 100);
	assert_int_equal(limit_count(LIMIT_PROCESS_LABELS), 300 - 256);
	tracker_free(tracker);
}

static struct tracker *after_many_renames(void)
{
	struct tracker *tracker = two_programs();
	struct side_band_events events = { 0 };

	for (int i = 0; i < 100000; i++) {
		struct side_band_event *rename = APPEND(events.items, events.count);

		*rename = (struct side_band_event){ SIDE_BAND_RENAME, 100 + i, .pid = PID };
		snprintf(rename->comm, sizeof(rename->comm), "%d", i);
	}
	tracker_apply(tracker, &events);
	return tracker;
}

TEST(renames_take_a_live_tracker_no_more_memory_after_the_first_few)
{
	struct tracker *tracker = after_many_renames();

	assert_in_range(tracker->size, 1, 4 * KIB);
	assert_string_equal(process_image_comm_at(tracker_find(tracker, PID, 100), 100 + 99998),
			    "99998");
	tracker_free(tracker);
}

TEST(sample_at_the_end_of_an_exec_keeps_its_name_when_the_tracker_has_forgotten_it)
{
	struct table table = { .records = { SAMPLE("new", 25, OWNER_UNKNOWN),
					    SAMPLE("50", 150, 1000) } };
	struct tracker *tracker = after_many_renames();
	CLEANUP(profile_free) struct profile *profile = drain_with(tracker, &table);

	assert_int_equal(profile->processes.count, 2);
	assert_string_equal(
		((struct process *)dict_row(&profile->processes, 1))->labels[LABEL_COMM], "new");
	tracker_free(tracker);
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

TEST(registers_from_a_ring_go_to_no_thread_if_there_are_several)
{
	struct tracker *tracker = two_programs();
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct table table = { .records = { before_exec, before_exec } };
	struct ring_sample sample = { .address = 1, .time = 16, .pid = PID, .mask = 1 };
	struct ring_batch batch = { .samples = &sample, .sample_count = 1 };

	fill_text(table.records[0].thread, COMM_SIZE, "old");
	fill_text(table.records[1].thread, COMM_SIZE, "io");
	drain_table(&(struct quiet_table){ (const void *)&table, offsetof(struct table, records),
					   offsetof(struct table, records) + sizeof(table.records),
					   &table.head.unattributed },
		    &(struct drain_target){ &profile, 1, tracker, .kernel_start = KERNEL_START_64,
					    .batch = &batch });
	tracker_free(tracker);

	assert_int_equal(profile->processes.count, 3);
	FOR_EACH(const struct process, process, &profile->processes) {
		assert_string_equal(process->labels[LABEL_COMM], "old");
		assert_int_equal(process->registers.count, !process->labels[LABEL_THREAD]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sample_within_an_exec_does_not_rename_the_old_program),
		cmocka_unit_test(nor_does_one_that_comes_before_the_notice_of_the_exec),
		cmocka_unit_test(nor_does_one_that_is_the_only_sample_of_the_old_program),
		cmocka_unit_test(nor_does_one_in_a_later_drain),
		cmocka_unit_test(nor_does_one_in_a_later_window_of_the_history),
		cmocka_unit_test(
			past_256_cgroups_a_process_has_none_until_the_next_hour_and_keeps_its_name),
		cmocka_unit_test(renames_take_a_live_tracker_no_more_memory_after_the_first_few),
		cmocka_unit_test(
			sample_at_the_end_of_an_exec_keeps_its_name_when_the_tracker_has_forgotten_it),
		cmocka_unit_test(registers_from_a_ring_go_to_no_thread_if_there_are_several),
		cmocka_unit_test(table_is_counted_as_full_once_a_record_did_not_fit),
		cmocka_unit_test(
			samples_of_a_process_that_the_tracker_does_not_know_are_all_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
