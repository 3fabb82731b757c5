/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A machine that runs brief processes of a few programs, each at a load address of its own. The
 * test keeps what was counted in plain arrays, and every answer of the history must agree with
 * them.
 */
#include <unistd.h>

#include "lib/analysis/hot.h"
#include "lib/profile/stack_functions.h"
#include "lib/store/rows.h"
#include "lib/store/timeline.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define EPOCH (20000 * DAY)
#define MINUTES 150
#define PROCESSES_A_MINUTE 12
#define MAX_PID (MINUTES * PROCESSES_A_MINUTE + FIRST_BRIEF_PID)
#define STACKS_A_PROCESS 20
#define MAX_DEPTH 6

/* Programs 2n and 2n + 1 have the same names, and differ only in their owner. */
#define PROGRAMS 4
#define FUNCTIONS 24
#define FUNCTION_SIZE 0x100ULL
#define LINK_ADDRESS 0x400000

enum {
	SERVICE = 1,   /* it is sampled in every minute */
	SLEEPER = 2,   /* it is sampled once, and never ends */
	STRADDLER = 3, /* it is sampled in the last minute of one hour and the first of the next */
	HEAVY = 4,     /* it runs for one minute, and has a large share of all samples */
	FIRST_BRIEF_PID = 10,
};

struct truth {
	uint64_t self[FUNCTIONS], total[FUNCTIONS];
	uint64_t branches[FUNCTIONS]; /* that leave from the function */
	uint64_t samples;
};

struct machine {
	char path[32];
	struct store *history;
	struct truth programs[PROGRAMS];
	uint64_t samples_of_pid[MAX_PID];
	uint64_t minute;
	struct buffer early; /* a download from before any window was merged */
};

static const char *const commands[] = { "cc1", "as" };

static struct owner owner_of(uint32_t program)
{
	return (struct owner){ 1000 + program % 2, 100 };
}

static uint32_t add_binary(struct profile *profile)
{
	uint32_t number =
		binaries_add(&profile->binaries, &(struct binary){ .path = (char *)"/app" });
	struct binary *binary = dict_row(&profile->binaries, number);

	binary_add_segment(binary, &(struct segment){ 0, LINK_ADDRESS, FUNCTIONS * FUNCTION_SIZE });
	for (uint32_t i = 0; i < FUNCTIONS; i++)
		binary_add_symbol(binary, i * FUNCTION_SIZE, FUNCTION_SIZE,
				  (char[]){ (char)('a' + i), '\0' });
	return number;
}

static uint32_t place_in(struct process *process, uint32_t function)
{
	const struct mapping_key *mapping = dict_row(&process->mappings, 0);
	uint64_t address = mapping->start + function * FUNCTION_SIZE + random_below(4);

	return dict_add(&process->places, &(struct place_key){ address, 0, CONTEXT_USER });
}

/* Low functions are drawn more often, so some stacks are frequent, many rare, and some recursive.
 */
static void add_stack(struct process *process, struct truth *truth, uint64_t samples)
{
	struct step step = { .key.next_from = NO_ROW, .key.range_callers = NO_ROW, .count = 3 };
	uint32_t frames = NO_ROW, seen = 0, function = 0;

	for (uint32_t left = 1 + random_below(MAX_DEPTH); left; left--) {
		function = random_below(1 + random_below(FUNCTIONS));
		step.key.callers = frames;
		frames = dict_add(&process->chains,
				  &(struct chain_key){ place_in(process, function), frames });
		truth->total[function] += seen >> function & 1 ? 0 : samples;
		seen |= 1U << function;
	}
	step.key.from = step.key.to = place_in(process, function);
	process_add_step(process, &step);
	process_add_stack(process, &(struct stack){ .key.frames = frames, .samples = samples });

	process->counters.count[COUNT_SAMPLES] += samples;
	truth->self[function] += samples;
	truth->branches[function] += step.count;
	truth->samples += samples;
}

static void run(struct machine *machine, struct profile *profile, int32_t pid, uint64_t weight)
{
	uint64_t start = 0x7f0000000000 + (uint64_t)pid * MIB;
	uint32_t program = pid % PROGRAMS;
	struct process *process = processes_put(
		&profile->processes,
		&(struct process_id){ .boot_id = "boot", .pid = pid, .start_time = pid });

	process->labels[LABEL_COMM] = xstrdup(commands[program / 2]);
	process->labels[LABEL_UNIT] = xstrdup("build.service");
	process->owner = owner_of(program);
	process->uid = process->owner.uid;
	dict_add(&process->mappings,
		 &(struct mapping_key){ start, start + MIB, 0, add_binary(profile) });
	for (int i = 0; i < STACKS_A_PROCESS; i++)
		add_stack(process, &machine->programs[program], weight * (1 + random_below(3)));
	machine->samples_of_pid[pid] += process->counters.count[COUNT_SAMPLES];
}

static bool has_ended(const struct process_id *process)
{
	return process->pid != SLEEPER;
}

static void live_a_minute(struct machine *machine)
{
	const struct retention retention = { DAY, GIB, 10 * MINUTE, has_ended };
	CLEANUP(profile_free)
	struct profile *profile = profile_new(
		&(struct window){ .sampling_config.source = "stacks", .boot_id = "boot" });
	uint64_t minute = machine->minute++;
	struct upkeep upkeep = { 0 };
	int r;

	profile->window.sequence = profile->window.start = EPOCH + minute * MINUTE;
	profile->window.end = profile->window.start + MINUTE;
	profile->window.duration = MINUTE;
	run(machine, profile, SERVICE, 1);
	if (minute == 3) {
		run(machine, profile, SLEEPER, 1);
		run(machine, profile, HEAVY, 200);
	}
	if (minute == 59 || minute == 60)
		run(machine, profile, STRADDLER, 1);
	for (uint64_t i = 0; i < PROCESSES_A_MINUTE; i++)
		run(machine, profile, (int32_t)(FIRST_BRIEF_PID + minute * PROCESSES_A_MINUTE + i),
		    1);

	/* The clock runs an hour ahead at the end, so that the first hour is merged as well. */
	store_set_clock(machine->history, profile->window.end);
	assert_int_equal(store_write(machine->history, &(struct profiles){ &profile, 1 }), 0);
	if (machine->minute == MINUTES)
		store_set_clock(machine->history, profile->window.end + HOUR);
	while ((r = store_coarsen(machine->history, &retention, &upkeep)) > 0)
		continue;
	assert_int_equal(r, 0);
}

static void download(struct machine *machine, const struct filter *filter, bool summed,
		     struct buffer *image)
{
	CLEANUP(store_close) struct store *copy = NULL;

	assert_int_equal(store_open_memory(&copy), 0);
	assert_int_equal(store_copy(copy, machine->history, filter, NULL, summed), 0);
	store_serialize(copy, image);
}

static const struct filter everything;

static int set_up(void **state)
{
	struct machine *machine = *state = NEW(struct machine);

	fill_text(machine->path, sizeof(machine->path), "/dev/shm/brprof-test-XXXXXX");
	close(mkstemp(machine->path));
	assert_int_equal(store_open_history(machine->path, &machine->history), 0);
	while (machine->minute < MINUTES) {
		live_a_minute(machine);
		if (machine->minute == 9)
			download(machine, &everything, false, &machine->early);
	}
	return store_check(machine->history);
}

static int tear_down(void **state)
{
	struct machine *machine = *state;

	store_close(machine->history);
	unlink(machine->path);
	buffer_clear(&machine->early);
	free(machine);
	return 0;
}

static struct profile *read_store(struct store *store, const struct filter *filter)
{
	AUTO_PROFILES struct profiles read = { 0 };

	assert_int_equal(store_read(store, filter, NULL, &read), 0);
	assert_int_equal(read.count, 1);
	return TAKE(read.items[0]);
}

static struct profile *read_image(const struct buffer *image)
{
	CLEANUP(store_close) struct store *store = NULL;

	assert_int_equal(store_open_image(image, &store), 0);
	return read_store(store, &everything);
}

/* `programs` has a bit for each program whose counts the profile should hold. */
static void expect_functions(const struct machine *machine, const struct profile *profile,
			     unsigned int programs)
{
	AUTO_DICT struct dict functions = hot_functions(profile);

	assert_int_equal(functions.count, FUNCTIONS);
	FOR_EACH(const struct hot_function, function, &functions) {
		uint64_t number = function->location.symbol->name[0] - 'a';
		uint64_t self = 0, total = 0, branches = 0;

		for (size_t i = 0; i < PROGRAMS; i++) {
			self += (programs >> i & 1) * machine->programs[i].self[number];
			total += (programs >> i & 1) * machine->programs[i].total[number];
			branches += (programs >> i & 1) * machine->programs[i].branches[number];
		}
		assert_int_equal(function->self, self);
		assert_int_equal(function->total, total);
		assert_int_equal(function->edges.count, branches);
	}
}

#define ALL_PROGRAMS ((1U << PROGRAMS) - 1)

TEST(sums_keep_every_count_in_the_files_own_addresses)
{
	struct machine *machine = *state;
	CLEANUP(profile_free) struct profile *profile = read_store(machine->history, &everything);
	uint32_t sums = 0;

	expect_functions(machine, profile, ALL_PROGRAMS);
	FOR_EACH(const struct process, process, &profile->processes) {
		sums += process_is_sum(process);
		for (uint32_t i = 0; process_is_sum(process) && i < process->places.count; i++)
			assert_int_equal(process_place(process, i)->address,
					 LINK_ADDRESS + profile_locate(profile, process, i).offset);
	}
	assert_int_equal(sums, PROGRAMS);
	assert_int_equal(profile->processes.count, PROGRAMS + HEAVY);
}

TEST(process_that_lasts_matters_or_still_runs_keeps_its_pid_and_all_its_samples)
{
	struct machine *machine = *state;
	AUTO_FREE struct filter *filter = NEW(struct filter);

	filter->pid.given = true;
	for (filter->pid.value = SERVICE; filter->pid.value <= HEAVY; filter->pid.value++) {
		CLEANUP(profile_free)
		struct profile *profile = read_store(machine->history, filter);

		assert_int_equal(profile_totals(profile).count[COUNT_SAMPLES],
				 machine->samples_of_pid[filter->pid.value]);
	}
}

TEST(user_sees_the_sums_of_their_own_processes_and_no_others)
{
	struct machine *machine = *state;
	AUTO_FREE struct filter *filter = NEW(struct filter);
	CLEANUP(profile_free) struct profile *own = NULL, *one_command = NULL;

	filter->viewer = &(struct viewer){ .owner = owner_of(1), .boot_id = "boot" };
	own = read_store(machine->history, filter);
	expect_functions(machine, own, 1 << 1 | 1 << 3);

	fill_text(filter->comm, sizeof(filter->comm), commands[1]);
	one_command = read_store(machine->history, filter);
	expect_functions(machine, one_command, 1 << 3);
}

static void expect_same_hot_stacks(const struct profile *whole, const struct profile *reduced)
{
	AUTO_DICT struct dict all = hot_stacks(whole), frequent = hot_stacks(reduced);

	assert_in_range(frequent.count, MAX_FREQUENT_STACKS, all.count / 2);
	for (uint32_t i = 0; i < MAX_FREQUENT_STACKS; i++) {
		const struct hot_stack *expected = dict_row(&all, i),
				       *found = dict_row(&frequent, i);

		assert_memory_equal(&found->key, &expected->key, sizeof(found->key));
		assert_int_equal(found->samples, expected->samples);
	}
}

TEST(less_detail_gives_the_same_functions_and_hottest_stacks_in_less_memory)
{
	struct machine *machine = *state;
	CLEANUP(profile_free) struct profile *whole = read_store(machine->history, &everything);
	AUTO_FREE struct filter *filter = NEW(struct filter);

	for (int stacks = STACKS_FREQUENT; stacks <= STACKS_FUNCTIONS; stacks++) {
		for (int steps = STEPS_WHOLE; steps <= STEPS_FLAT; steps++) {
			CLEANUP(profile_free) struct profile *reduced = NULL;
			AUTO_BUFFER struct buffer image = { 0 };

			filter->detail = (struct detail){ stacks, steps, .by_program = true };
			download(machine, filter, true, &image);
			reduced = read_image(&image);
			expect_functions(machine, reduced, ALL_PROGRAMS);
			if (stacks == STACKS_FREQUENT)
				expect_same_hot_stacks(whole, reduced);
		}
	}
}

static int join_two(const struct buffer *first, const struct buffer *second, struct buffer *result)
{
	CLEANUP(store_close) struct store *into = NULL;
	CLEANUP(join_free) struct join *join = NULL;
	struct joined joined;
	int r;

	assert_int_equal(store_open_memory(&into), 0);
	join = join_new(into);
	for (int i = 0; i < 2; i++) {
		CLEANUP(store_close) struct store *store = NULL;

		assert_int_equal(store_open_image(i ? second : first, &store), 0);
		assert_int_equal(join_add(join, store, &everything), 0);
	}
	r = join_finish(join, &joined);
	if (r == 0)
		store_serialize(into, result);
	return r;
}

TEST(process_counts_once_if_one_file_has_it_apart_and_another_in_its_program)
{
	struct machine *machine = *state;
	AUTO_BUFFER struct buffer late = { 0 }, joined = { 0 };
	CLEANUP(profile_free) struct profile *profile = NULL;

	download(machine, &everything, false, &late);
	assert_int_equal(join_two(&machine->early, &late, &joined), 0);
	profile = read_image(&joined);
	expect_functions(machine, profile, ALL_PROGRAMS);
}

TEST(summed_download_is_not_joined_with_a_process_that_its_sums_may_hold)
{
	struct machine *machine = *state;
	AUTO_FREE struct filter *filter = NEW(struct filter);
	AUTO_BUFFER struct buffer one = { 0 }, sums = { 0 }, joined = { 0 };
	CLEANUP(store_close) struct store *early = NULL, *copy = NULL;

	filter->pid.given = true;
	filter->pid.value = FIRST_BRIEF_PID + PROCESSES_A_MINUTE;
	filter->since = EPOCH + MINUTE;
	assert_int_equal(store_open_image(&machine->early, &early), 0);
	assert_int_equal(store_open_memory(&copy), 0);
	assert_int_equal(store_copy(copy, early, filter, NULL, false), 0);
	store_serialize(copy, &one);

	download(machine, &everything, true, &sums);
	assert_int_equal(join_two(&sums, &one, &joined), -EINVAL);
}

TEST(summed_download_is_not_joined_with_its_own_first_window)
{
	struct machine *machine = *state;
	AUTO_FREE struct filter *filter = NEW(struct filter);
	AUTO_BUFFER struct buffer first = { 0 }, sums = { 0 }, joined = { 0 };
	CLEANUP(store_close) struct store *early = NULL, *copy = NULL;

	filter->until = EPOCH + MINUTE;
	assert_int_equal(store_open_image(&machine->early, &early), 0);
	assert_int_equal(store_open_memory(&copy), 0);
	assert_int_equal(store_copy(copy, early, filter, NULL, false), 0);
	store_serialize(copy, &first);

	download(machine, &everything, true, &sums);
	assert_int_equal(join_two(&sums, &first, &joined), -EINVAL);
}

/* Writes a window in which one process has two rows, as a very large one has after a merge. */
static void write_in_two_rows(struct store *store, uint64_t first, uint64_t second)
{
	CLEANUP(profile_free)
	struct profile *profile =
		profile_new(&(struct window){ .sampling_config.source = "stacks" });
	struct process *process =
		processes_put(&profile->processes, &(struct process_id){ .pid = SERVICE });
	struct window_writer writer = { .store = store, .profile = profile };

	sql_script(store, "BEGIN");
	writer.id = insert_window(store, &profile->window);
	process->counters.count[COUNT_SAMPLES] = first;
	window_writer_add(&writer, process);
	process->counters.count[COUNT_SAMPLES] = second;
	window_writer_add(&writer, process);
	window_writer_finish(&writer);
	assert_int_equal(sql_result(store, "write"), 0);
}

TEST(process_in_several_rows_is_joined_whole)
{
	static const uint64_t copies[][2] = { { 100, 30 }, { 110, 10 }, { 90, 50 } };

	for (size_t i = 0; i < LENGTH(copies); i++) {
		CLEANUP(store_close) struct store *store = NULL;
		CLEANUP(join_free) struct join *join = NULL;
		struct joined joined;

		assert_int_equal(store_open_memory(&store), 0);
		join = join_new(store);
		write_in_two_rows(store, 100, 30);
		write_in_two_rows(store, copies[i][0], copies[i][1]);
		assert_int_equal(join_finish(join, &joined), 0);
		assert_int_equal(joined.samples, max(copies[i][0] + copies[i][1], 130));
	}
}

TEST(timeline_has_every_sample_under_its_program_and_its_unit)
{
	struct machine *machine = *state;
	AUTO_TIMELINE struct timeline programs = { .by = TIMELINE_BY_PROGRAM, .limit = 1 };
	AUTO_TIMELINE struct timeline units = { .by = TIMELINE_BY_UNIT, .limit = 5 };
	const struct timeline_series *first, *unit;
	uint64_t by_command[2] = { 0 }, in_windows = 0, in_first = 0, duration = 0;

	for (size_t i = 0; i < PROGRAMS; i++)
		by_command[i / 2] += machine->programs[i].samples;
	assert_int_equal(store_read_timeline(machine->history, &everything, NULL, &programs), 0);
	assert_int_equal(store_read_timeline(machine->history, &everything, NULL, &units), 0);
	assert_int_equal(programs.series.count, 1);
	assert_int_equal(units.series.count, 1);

	first = dict_row(&programs.series, 0);
	unit = dict_row(&units.series, 0);
	for (size_t i = 0; i < programs.window_count; i++) {
		assert_int_equal(unit->samples[i], programs.windows[i].samples);
		in_windows += programs.windows[i].samples;
		in_first += first->samples[i];
		duration += programs.windows[i].duration;
	}
	assert_string_equal(first->labels[LABEL_COMM], commands[by_command[1] > by_command[0]]);
	assert_int_equal(in_first, max(by_command[0], by_command[1]));
	assert_int_equal(in_windows, by_command[0] + by_command[1]);
	assert_int_equal(duration, MINUTES * MINUTE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_keep_every_count_in_the_files_own_addresses),
		cmocka_unit_test(
			process_that_lasts_matters_or_still_runs_keeps_its_pid_and_all_its_samples),
		cmocka_unit_test(user_sees_the_sums_of_their_own_processes_and_no_others),
		cmocka_unit_test(
			less_detail_gives_the_same_functions_and_hottest_stacks_in_less_memory),
		cmocka_unit_test(
			process_counts_once_if_one_file_has_it_apart_and_another_in_its_program),
		cmocka_unit_test(
			summed_download_is_not_joined_with_a_process_that_its_sums_may_hold),
		cmocka_unit_test(summed_download_is_not_joined_with_its_own_first_window),
		cmocka_unit_test(process_in_several_rows_is_joined_whole),
		cmocka_unit_test(timeline_has_every_sample_under_its_program_and_its_unit),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
