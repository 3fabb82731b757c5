/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/batch.h"

#include <math.h>

#include "lib/base/version.h"
#include "lib/fleet/rows.h"

/* Each doubling of the mean period is cut into this many classes, which are never summed. */
#define PERIOD_CLASSES 8

/* A binary or a symbol that the batch has a row for. Names expire by the day, as counts do. */
struct sent {
	struct sent_key {
		uint64_t day;
		uint64_t machine;
		uint64_t binary;
		uint64_t offset;
		uint64_t what;
	} key;
};

enum {
	SENT_BINARY,
	SENT_BOUNDS,
	SENT_NAME,
};

struct batch {
	struct block blocks[TABLE_COUNT];
	struct dict sent;
};

/* One window being added. */
struct addition {
	struct batch *batch;
	const struct profile *profile;
	uint64_t *binary_ids;
	uint64_t config_id; /* a digest of the sampling configuration: the column "recipe" */
	struct row_head head;
	struct trace_draw draw;
};

/* What one process did in one binary. */
struct share {
	uint64_t key;
	uint64_t samples;
	uint64_t branches;
};

struct batch *batch_new(void)
{
	struct batch *batch = NEW(struct batch);

	for (size_t i = 0; i < TABLE_COUNT; i++)
		batch->blocks[i].table = &fleet_tables[i];
	batch->sent = DICT_OF(struct sent);
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		block_clear(&batch->blocks[i]);
	dict_clear(&batch->sent);
	free(batch);
}

static bool is_new(struct addition *addition, uint64_t binary, uint64_t offset, uint64_t what)
{
	struct sent_key key = { addition->head.day, addition->head.machine, binary, offset, what };
	uint32_t before = addition->batch->sent.count;

	return dict_add(&addition->batch->sent, &key) == before;
}

static void put_binary(struct addition *addition, uint64_t id, const struct binary *binary)
{
	struct block *block = &addition->batch->blocks[TABLE_BINARIES];

	if (!is_new(addition, id, 0, SENT_BINARY))
		return;

	put_day_head(block, &addition->head);
	block_number(block, id);
	block_text(block, binary->path);
	block_text(block, binary->build_id);
	block_number(block, binary->fingerprint);
	for (size_t i = 0; i < binary->segment_count; i++) {
		block_add_number(block, 0, binary->segments[i].offset);
		block_add_number(block, 1, binary->segments[i].address);
		block_add_number(block, 2, binary->segments[i].size);
	}
	block_end_arrays(block, 3);
}

static void put_symbol(struct addition *addition, uint64_t binary, const struct symbol *symbol)
{
	struct block *block = &addition->batch->blocks[TABLE_SYMBOLS];

	if (!is_new(addition, binary, symbol->offset, *symbol->name ? SENT_NAME : SENT_BOUNDS))
		return;

	put_day_head(block, &addition->head);
	block_number(block, binary);
	block_number(block, symbol->offset);
	block_number(block, symbol->size);
	block_text(block, symbol->name);
	block_number(block, *symbol->name != '\0');
}

/* Gives an array with each place's file_place, to be freed, and adds its binaries and symbols. */
static struct file_place *find_file_places(struct addition *addition, const struct process *process)
{
	const struct profile *profile = addition->profile;
	struct file_place *file_places = allocate(process->places.count, sizeof(*file_places));
	struct location last = { 0 };

	for (uint32_t i = 0; i < process->places.count; i++) {
		struct location at = profile_locate(profile, process, i);

		file_places[i].kind = at.place->flags << KIND_FLAGS_SHIFT | at.place->context;
		file_places[i].offset = at.binary ? at.offset : at.place->address;
		if (!at.binary)
			continue;

		file_places[i].binary =
			addition->binary_ids[dict_number(&profile->binaries, at.binary)];
		if (at.binary != last.binary)
			put_binary(addition, file_places[i].binary, at.binary);
		if (at.symbol && at.symbol != last.symbol)
			put_symbol(addition, file_places[i].binary, at.symbol);
		last = at;
	}
	return file_places;
}

/* A sample belongs to the binary that it landed in, and a branch to the one that it left. */
static void put_shares(struct block *block, const struct process *process,
		       const struct file_place *file_places)
{
	AUTO_DICT struct dict shares = DICT_OF(struct share);
	AUTO_FREE uint32_t *numbers = allocate(process->places.count, sizeof(*numbers));
	struct share *rows;

	for (uint32_t i = 0; i < process->places.count; i++)
		numbers[i] = i && file_places[i].binary == file_places[i - 1].binary
				     ? numbers[i - 1]
				     : dict_add(&shares, &file_places[i].binary);

	rows = shares.rows;
	FOR_EACH(const struct stack, stack, &process->stacks)
		if (stack->key.frames != NO_ROW)
			rows[numbers[process_chain(process, stack->key.frames)->place]].samples +=
				stack->samples;
	FOR_EACH(const struct step, step, &process->steps)
		rows[numbers[step->key.from]].branches += step->count;

	FOR_EACH(const struct share, share, &shares) {
		if (!share->key)
			continue;
		block_add_number(block, 0, share->key);
		block_add_number(block, 1, share->samples);
		block_add_number(block, 2, share->branches);
	}
	block_end_arrays(block, 3);
}

/*
 * Hashes what processes must share to be summed. That includes their class of mean period, because
 * an optimizer's profile weighs each process by its mean period.
 */
static uint64_t series_of(const struct addition *addition, const struct process *process)
{
	uint64_t period = counters_mean_period(&process->counters), period_class = 0;
	struct digest digest = { addition->config_id };

	if (period && sampling_config_period_varies(&addition->profile->window.sampling_config))
		period_class = (uint64_t)(PERIOD_CLASSES * log2((double)period));
	digest_text(&digest, process->labels[LABEL_COMM]);
	digest_text(&digest, process->labels[LABEL_EXE]);
	digest_text(&digest, process->labels[LABEL_UNIT]);
	digest_bytes(&digest, &period_class, sizeof(period_class));
	if (process->labels[LABEL_THREAD])
		digest_text(&digest, process->labels[LABEL_THREAD]);
	return digest.low;
}

/* Adds the rows for all of a process's records. */
static void put_counts(struct block blocks[TABLE_COUNT], struct row_writer *writer)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		writer->block = &blocks[i];
		if (fleet_tables[i].put_records)
			fleet_tables[i].put_records(writer);
	}
}

static void put_process(struct addition *addition, const struct process *process)
{
	struct block *block = &addition->batch->blocks[TABLE_PROCESSES];
	AUTO_FREE struct file_place *file_places = find_file_places(addition, process);
	struct row_writer writer = { .head = &addition->head,
				     .process = process,
				     .file_places = file_places };
	struct digest id = { addition->config_id };

	digest_bytes(&id, &process->key, sizeof(process->key));
	addition->head.process = id.low;
	addition->head.series = series_of(addition, process);
	put_counts(addition->batch->blocks, &writer);

	put_process_head(block, &addition->head);
	block_number(block, addition->config_id);
	block_text(block, process->key.host);
	block_number(block, process->key.pid);
	block_number(block, process->key.start_time);
	block_number(block, process->key.exec_id);
	block_number(block, process->uid);
	for (size_t i = 0; i < LABEL_THREAD; i++)
		block_text(block, process->labels[i]);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		block_add_number(block, 0, process->counters.count[i]);
	block_end_arrays(block, 1);
	put_shares(block, process, file_places);
	block_text(block, process->labels[LABEL_THREAD]);
	writer.block = block;
	fleet_put_traces(&writer, &addition->draw);
	buffer_clear(&writer.frames);
}

static void put_sampling_config(struct block *block, const struct window *window)
{
	const struct sampling_config *config = &window->sampling_config;

	block_text(block, config->source);
	block_text(block, config->event);
	block_text(block, config->counters);
	block_text(block, config->filter);
	block_text(block, config->cpu_model);
	block_text(block, window->reason);
	block_number(block, config->frequency);
	block_number(block, config->period);
	block_number(block, config->capture);
	block_number(block, config->slowdown);
	block_number(block, config->depth);
	block_number(block, config->callers);
	block_number(block, config->looks_ahead);
	block_text(block, mode_names[config->mode]);
}

static void put_window(struct addition *addition, const struct fleet_list *labels)
{
	struct block *block = &addition->batch->blocks[TABLE_WINDOWS];
	struct window window = addition->profile->window;
	char name[COUNTER_NAME_SIZE];
	const uint64_t *value;

	put_window_head(block, &addition->head);
	block_text(block, window.host);
	block_text(block, window.boot_id);
	block_number(block, window.sequence);
	FLEET_LIST_FOR_EACH(label, labels)
		block_add_bytes(block, 0, label, strlen(label));
	block_end_arrays(block, 1);
	block_number(block, window.start);
	block_number(block, window.end);
	block_number(block, window.duration);
	block_number(block, addition->config_id);
	put_sampling_config(block, &window);

	for (size_t i = 0; (value = window_counter(&window, i, name)); i++) {
		if (!*value)
			continue;
		block_add_bytes(block, 0, name, strlen(name));
		block_add_number(block, 1, *value);
	}
	block_end_arrays(block, 2);
	block_number(block, window.sampling_config.burst_interval);
}

static void digest_rows(struct digest *digest, const struct dict *rows)
{
	digest_bytes(digest, rows->rows ?: "", (size_t)rows->count * rows->row_size);
}

static void digest_process(struct digest *digest, const struct addition *addition,
			   const struct process *process)
{
	digest_bytes(digest, &process->key, sizeof(process->key));
	for (size_t i = 0; i < LABEL_COUNT; i++)
		digest_text(digest, process->labels[i]);
	FOR_EACH(const struct mapping_key, original, &process->mappings) {
		struct mapping_key mapping = *original;

		if (mapping.binary != NO_ROW)
			mapping.binary = addition->binary_ids[mapping.binary];
		digest_bytes(digest, &mapping, sizeof(mapping));
	}
	digest_rows(digest, &process->places);
	digest_rows(digest, &process->chains);
	digest_rows(digest, &process->trace_edges);
	digest_rows(digest, &process->traces);
	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++)
		digest_rows(digest, &process->records[kind]);
}

/*
 * Hashes all that is sent for a window. Between two tries, a process may have been renamed or
 * brprof upgraded. The rows then differ, and so must their keys, or a reader could get some of
 * each.
 */
static uint64_t upload_of(const struct addition *addition, const struct fleet_list *labels)
{
	const struct window *window = &addition->profile->window;
	uint64_t numbers[] = { window->sequence, window->start, window->end };
	struct digest digest = { addition->config_id };

	digest_text(&digest, brprof_version);
	digest_text(&digest, window->host);
	digest_text(&digest, window->boot_id);
	digest_bytes(&digest, numbers, sizeof(numbers));
	FLEET_LIST_FOR_EACH(label, labels)
		digest_text(&digest, label);
	FOR_EACH(const struct process, process, &addition->profile->processes)
		digest_process(&digest, addition, process);
	return digest.low;
}

void batch_add(struct batch *batch, const struct profile *profile, const struct fleet_list *labels)
{
	const struct window *window = &profile->window;
	AUTO_FREE uint64_t *binary_ids = allocate(profile->binaries.count, sizeof(*binary_ids));
	struct addition addition = { .batch = batch, .profile = profile, .binary_ids = binary_ids };
	AUTO_FREE double *quotas = whole_traces_quotas(profile, TRACES_IN_UPLOAD);
	struct digest sampling_config = { 0 };

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		binary_ids[i] = binary_fleet_id(dict_row(&profile->binaries, i));
	digest_bytes(&sampling_config, &window->sampling_config, sizeof(window->sampling_config));
	addition.config_id = sampling_config.low;
	addition.head = (struct row_head){ .day = window->end / DAY,
					   .machine = digest_of(window->host).low,
					   .time = window->end / SECOND,
					   .upload = upload_of(&addition, labels) };

	FOR_EACH(const struct process, process, &profile->processes) {
		addition.draw.quota = quotas[dict_number(&profile->processes, process)];
		put_process(&addition, process);
	}
	put_window(&addition, labels);
}

size_t batch_size(const struct batch *batch)
{
	size_t size = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		size += block_size(&batch->blocks[i]);
	return size;
}

static int send_block(const struct block *block, size_t columns, struct clickhouse *server,
		      uint64_t *sent)
{
	AUTO_FREE char *statement = block_statement(block, columns);
	AUTO_BUFFER struct buffer rows = { 0 };

	block_serialize(block, columns, &rows);
	return clickhouse_insert(server, statement, &rows, sent);
}

/* A table that has not been migrated yet gets the rows without their new columns. */
static int send_what_fits(const struct block *block, struct clickhouse *server, uint64_t *sent)
{
	const struct table_column *columns = block->table->columns;
	size_t count = 0, original = 0;
	int r;

	for (; columns[count].name; count++)
		original += !columns[count].is_migration;
	r = send_block(block, count, server, sent);
	return r == -ENXIO && original < count ? send_block(block, original, server, sent) : r;
}

int batch_send(const struct batch *batch, struct clickhouse *server, uint64_t *sent)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		int r = batch->blocks[i].rows ? send_what_fits(&batch->blocks[i], server, sent) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}
