/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Merging any files that two daemons on one machine have given out, in any order.
 *
 * What one process did in one drain is a piece, and has a stack at an address of its own. So the
 * stacks of a file tell which pieces it holds, and the test knows what their counts add up to.
 */
#include <unistd.h>

#include "daemon/history/unwritten.h"
#include "lib/profile/merge.h"
#include "lib/store/store.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define WORLDS 4
#define DRAINS 120
#define MERGES 20
#define DAEMONS 2
#define PIDS 4
#define MAX_FILES 256
#define MAX_INPUTS 5
#define EPOCH (20000 * DAY)
#define FIRST_MARK 0x100000

struct daemon_model {
	char path[32];
	struct store *history;
	struct unwritten unwritten;
	struct sampling_config sampling_config;
	uint64_t capture; /* that is running, or 0 */
};

struct file {
	struct buffer image;
	bool filtered; /* by process, so it may lack some of a merged window's */
};

struct world {
	struct daemon_model daemons[DAEMONS];
	uint64_t now;
	uint64_t pieces[DRAINS * (PIDS + 1)]; /* the checksum of each */
	size_t piece_count;
	struct file files[MAX_FILES];
	size_t file_count;
	struct upkeep upkeep;
};

static struct filter *new_filter(void)
{
	struct filter *filter = NEW(struct filter);

	filter->capture = ANY_CAPTURE;
	return filter;
}

/* Each change is to one field, and is often undone later. */
static void change_settings(struct sampling_config *sampling_config)
{
	switch (random_below(7)) {
	case 0:
		fill_text(sampling_config->event, sizeof(sampling_config->event),
			  random_below(2) ? "cpu" : "task");
		break;
	case 1:
		fill_text(sampling_config->filter, sizeof(sampling_config->filter),
			  random_below(2) ? "any" : "cond");
		break;
	case 2:
		fill_text(sampling_config->counters, sizeof(sampling_config->counters),
			  random_below(2) ? "a" : "");
		break;
	case 3:
		sampling_config->period = random_below(2);
		break;
	case 4:
		sampling_config->mode = random_below(2);
		break;
	case 5:
		sampling_config->slowdown = 2ULL * random_below(2);
		sampling_config->burst_interval = sampling_config->slowdown * SECOND;
		break;
	default:
		sampling_config->frequency = random_below(2);
	}
}

static void add_piece(struct world *world, struct profile *drained, const struct profile *drawn,
		      int32_t pid)
{
	AUTO_FREE struct filter *filter = new_filter();
	CLEANUP(profile_free) struct profile *piece = profile_new(&drained->window);
	struct place_key mark = { FIRST_MARK + world->piece_count, NO_ROW, CONTEXT_USER };
	struct stack stack = { .samples = 1 };
	struct process *process;

	filter->pid.given = true;
	filter->pid.value = pid;
	profile_merge(piece, drawn, filter);
	process = processes_put(&piece->processes, &(struct process_id){ .pid = pid });
	stack.key.frames = dict_add(
		&process->chains, &(struct chain_key){ dict_add(&process->places, &mark), NO_ROW });
	process_add_stack(process, &stack);
	process->counters.count[COUNT_SAMPLES]++;

	world->pieces[world->piece_count++] = checksum(piece);
	profile_merge(drained, piece, NULL);
}

static void drain(struct world *world, struct daemon_model *daemon)
{
	CLEANUP(profile_free) struct profile *drawn = random_profile();
	CLEANUP(profile_free) struct profile *drained = NULL;

	drawn->window.sampling_config = daemon->sampling_config;
	drawn->window.sampling_config.capture = random_below(2) ? daemon->capture : 0;
	drained = profile_new(&drawn->window);
	for (int32_t pid = 0; pid < PIDS; pid++)
		if (random_below(4))
			add_piece(world, drained, drawn, pid);

	drained->window.monotonic_start = drained->window.start = world->now;
	drained->window.duration = MINUTE << random_below(5);
	drained->window.end = world->now += drained->window.duration;
	drained->window.losses[LOSS_GAP] = 1;
	unwritten_add(&daemon->unwritten, drained, true);
}

static void flush(struct world *world, struct daemon_model *daemon)
{
	const struct retention retention = { random_below(8) ? 365 * DAY : 6 * HOUR, GIB,
					     10 * MINUTE };
	struct unwritten *unwritten = &daemon->unwritten;
	int r;

	unwritten_close(unwritten);
	store_set_clock(daemon->history, world->now);
	assert_int_equal(store_write(daemon->history, &unwritten->windows), 0);
	unwritten_forget(unwritten, unwritten->closed);
	if (random_below(2))
		return;

	while ((r = store_coarsen(daemon->history, &retention, &world->upkeep)) > 0)
		continue;
	assert_int_equal(r, 0);
	assert_int_equal(store_prune(daemon->history, &retention, &world->upkeep), 0);
}

static void download(struct world *world, struct daemon_model *daemon)
{
	AUTO_FREE struct filter *filter = NEW(struct filter);
	CLEANUP(store_close) struct store *copy = NULL;
	struct file *file = &world->files[world->file_count++];

	filter->capture = random_below(3) ? 0 : daemon->capture;
	filter->since = random_below(2) ? 0 : world->now - random_below(20) * HOUR;
	filter->until = random_below(4) ? 0 : world->now - random_below(4) * HOUR;
	filter->pid.given = file->filtered = random_below(6) == 0;
	filter->pid.value = (int32_t)random_below(PIDS);

	assert_int_equal(store_open_memory(&copy), 0);
	assert_int_equal(
		store_copy(copy, daemon->history, filter, &daemon->unwritten.windows, false), 0);
	store_serialize(copy, &file->image);
}

static void copy_history(struct world *world, struct daemon_model *daemon)
{
	struct buffer *image = &world->files[world->file_count++].image;

	/* The header's two format versions: an image in memory cannot be in WAL mode. */
	store_serialize(daemon->history, image);
	image->data[18] = image->data[19] = 1;
}

static void live(struct world *world)
{
	for (int i = 0; i < DRAINS; i++) {
		struct daemon_model *daemon = &world->daemons[random_below(4) == 0];

		if (random_below(5) == 0)
			change_settings(&daemon->sampling_config);
		if (random_below(8) == 0)
			daemon->capture = random_below(2) ? world->now : 0;
		drain(world, daemon);
		if (random_below(5) == 0)
			download(world, daemon);
		if (random_below(2))
			flush(world, daemon);
		if (random_below(10) == 0)
			copy_history(world, daemon);
	}
}

/* How often a file holds each piece, and the checksum of its processes' counts. */
struct holdings {
	uint64_t times[DRAINS * (PIDS + 1)];
	uint64_t checksum;
};

static void count_marks(const struct process *process, struct holdings *holdings)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);
		uint64_t address = leaf ? process_place(process, leaf->place)->address : 0;

		if (address >= FIRST_MARK)
			holdings->times[address - FIRST_MARK] += stack->samples;
	}
}

static void add_holdings(const struct file *file, uint64_t capture, struct holdings *holdings)
{
	AUTO_FREE struct filter *filter = new_filter();
	AUTO_PROFILES struct profiles read = { 0 };
	CLEANUP(store_close) struct store *store = NULL;

	filter->capture = capture;
	assert_int_equal(store_open_image(&file->image, &store), 0);
	assert_int_equal(store_read(store, filter, &(struct profiles){ 0 }, &read), 0);
	assert_null(store_damage(store));

	holdings->checksum += checksum_of_all(&read);
	for (size_t i = 0; i < read.count; i++)
		FOR_EACH(const struct process, process, &read.items[i]->processes)
			count_marks(process, holdings);
}

static int join_files(struct file *const *inputs, size_t count, struct file *output)
{
	AUTO_FREE struct filter *everything = NEW(struct filter);
	CLEANUP(store_close) struct store *into = NULL;
	CLEANUP(join_free) struct join *join = NULL;
	struct joined joined;
	int r;

	assert_int_equal(store_open_memory(&into), 0);
	join = join_new(into);
	for (size_t i = 0; i < count; i++) {
		CLEANUP(store_close) struct store *store = NULL;

		assert_int_equal(store_open_image(&inputs[i]->image, &store), 0);
		assert_int_equal(join_add(join, store, everything), 0);
		output->filtered |= inputs[i]->filtered;
	}
	r = join_finish(join, &joined);
	if (r == 0)
		store_serialize(into, &output->image);
	return r;
}

/* With ANY_CAPTURE that is about all pieces, and with 0 about those of the continuous source. */
static void expect_each_piece_once(const struct world *world, struct file *const *inputs,
				   size_t count, const struct file *output, uint64_t capture)
{
	struct holdings given = { 0 }, found = { 0 };
	uint64_t expected = 0;

	for (size_t i = 0; i < count; i++)
		add_holdings(inputs[i], capture, &given);
	add_holdings(output, capture, &found);

	for (size_t i = 0; i < world->piece_count; i++) {
		assert_int_equal(found.times[i], given.times[i] != 0);
		expected += given.times[i] ? world->pieces[i] : 0;
	}
	assert_int_equal(found.checksum, expected);
}

static void shuffle(struct file **files, size_t count)
{
	for (size_t i = count; i > 1; i--) {
		size_t other = random_below(i);
		struct file *last = files[i - 1];

		files[i - 1] = files[other];
		files[other] = last;
	}
}

/* The result is one more file to choose from. Gives false if the files were refused. */
static bool merge_some(struct world *world)
{
	size_t count = 1 + random_below(MAX_INPUTS);
	struct file *inputs[MAX_INPUTS];
	struct file output = { 0 }, reordered = { 0 };
	int r;

	for (size_t i = 0; i < count; i++)
		inputs[i] = &world->files[random_below(world->file_count)];
	r = join_files(inputs, count, &output);
	shuffle(inputs, count);
	assert_int_equal(join_files(inputs, count, &reordered), r);
	if (r < 0) {
		assert_true(output.filtered);
		assert_non_null(strstr(error_text(r), "give all files the same filter"));
		return false;
	}

	expect_each_piece_once(world, inputs, count, &output, ANY_CAPTURE);
	expect_each_piece_once(world, inputs, count, &reordered, ANY_CAPTURE);
	expect_each_piece_once(world, inputs, count, &reordered, 0);
	buffer_clear(&reordered.image);
	world->files[world->file_count++] = output;
	return true;
}

static struct world *world_new(void)
{
	struct world *world = NEW(struct world);

	world->now = EPOCH;
	for (struct daemon_model *daemon = world->daemons; daemon < world->daemons + DAEMONS;
	     daemon++) {
		fill_text(daemon->sampling_config.source, sizeof(daemon->sampling_config.source),
			  "stacks");
		fill_text(daemon->path, sizeof(daemon->path), "/dev/shm/brprof-test-XXXXXX");
		close(mkstemp(daemon->path));
		assert_int_equal(store_open_history(daemon->path, &daemon->history), 0);
	}
	return world;
}

static void world_free(struct world *world)
{
	for (size_t i = 0; i < DAEMONS; i++) {
		store_close(world->daemons[i].history);
		unlink(world->daemons[i].path);
		profiles_clear(&world->daemons[i].unwritten.windows);
	}
	for (size_t i = 0; i < world->file_count; i++)
		buffer_clear(&world->files[i].image);
	free(world);
}

TEST(any_files_merged_in_any_order_hold_every_sample_once)
{
	uint64_t merged = 0, coarsened = 0, expired = 0;

	for (int i = 0; i < WORLDS; i++) {
		struct world *world = world_new();

		live(world);
		for (int round = 0; round < MERGES; round++)
			merged += merge_some(world);
		coarsened += world->upkeep.merged;
		expired += world->upkeep.expired;
		world_free(world);
	}
	assert_true(merged > WORLDS * MERGES * 3 / 4);
	assert_true(coarsened > WORLDS && expired > WORLDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_files_merged_in_any_order_hold_every_sample_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
