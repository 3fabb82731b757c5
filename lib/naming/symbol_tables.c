/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/symbol_tables.h"

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/locate/locate.h"
#include "lib/naming/name_job.h"
#include "lib/naming/packed_names.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

#define MAX_TABLES 4096
#define TABLES_MEMORY (12 * MIB)

/* The most workers reading at once. One file system, which may stall, or one user gets half. */
#define READERS 6

#define READING_TIME MINUTE
#define AWAITED_TIME (5 * SECOND)
#define CHECK_INTERVAL SECOND
#define POLL_TIME (100 * MILLISECOND)

#define IDLE_TIME (10 * MINUTE)

/* A file without a table is tried again only after a pause, so that a full cache does not churn. */
#define IDLE_TIME_WITHOUT_TABLE MINUTE

/* A debug file that is installed later is found after this long. */
#define MAX_AGE HOUR

/* A table this old may be evicted, since its file is likely to be there at later drains too. */
#define EVICTABLE_AGE (15 * SECOND)

enum state {
	STATE_QUEUED,
	STATE_READING,
	STATE_READY,
	STATE_UNOPENED,
	STATE_WITHOUT_TABLE,
};

struct table {
	struct symbol_table_key key;
	enum state state;
	char *path;
	struct origin origin;
	uint64_t from, until; /* mappings that were made in this time had these contents */
	uint64_t requested_at;
	uint8_t *bytes;
	size_t size;
};

struct reader {
	struct symbol_tables *tables;
	struct symbol_table_key key;
	struct job job;
};

struct symbol_tables {
	void (*settled)(void *context);
	void *context;
	struct dict all; /* rows of struct table, oldest first */
	size_t size;
	struct reader readers[READERS];
	sd_event_source *timer;
};

static bool is_pending(const struct table *table)
{
	return table->state == STATE_QUEUED || table->state == STATE_READING;
}

static void drop_bytes(struct symbol_tables *tables, struct table *table)
{
	tables->size -= table->size;
	free(TAKE(table->bytes));
	table->size = 0;
	table->state = STATE_WITHOUT_TABLE;
}

static bool make_room(struct symbol_tables *tables, size_t size)
{
	uint64_t now = monotonic_now();

	while (tables->size + size > TABLES_MEMORY) {
		struct table *idlest = NULL;

		FOR_EACH(struct table, table, &tables->all)
			if (table->state == STATE_READY &&
			    now - table->requested_at > EVICTABLE_AGE &&
			    (!idlest || table->until < idlest->until))
				idlest = table;

		limit_reached(LIMIT_NAME_CACHE);
		if (!idlest)
			return false;
		drop_bytes(tables, idlest);
	}
	return true;
}

static void keep(struct symbol_tables *tables, struct table *table, struct buffer *bytes)
{
	table->state = STATE_WITHOUT_TABLE;
	if (!make_room(tables, bytes->size))
		return;

	table->state = STATE_READY;
	table->size = bytes->size;
	table->bytes = must(realloc(TAKE(bytes->data), table->size));
	tables->size += table->size;
}

static struct table *table_of(const struct reader *reader)
{
	return must(dict_get(&reader->tables->all, &reader->key));
}

static void give_up(struct table *table, int error)
{
	log_debug("no symbol table of %s: %s", table->path, error_text(error));
	limit_reached_times(LIMIT_NAME_CACHE, error == -EFBIG);
	table->state = error == -ESRCH ? STATE_UNOPENED : STATE_WITHOUT_TABLE;
}

static void dispatch(struct symbol_tables *tables);

static void on_reader_done(void *context, int result, struct buffer *bytes)
{
	struct reader *reader = context;
	struct symbol_tables *tables = reader->tables;
	struct table *table = table_of(reader);

	if (result < 0) {
		give_up(table, result);
	} else {
		log_debug("read the symbol table of %s, of %zu bytes", table->path, bytes->size);
		keep(tables, table, bytes);
	}
	dispatch(tables);
	tables->settled(tables->context);
}

static void start_reader(struct reader *reader, struct table *table)
{
	struct binary binary = { .path = table->path, .origin = table->origin };
	int r = job_start_answer(&reader->job, name_job_read_table, &binary);

	reader->key = table->key;
	table->state = STATE_READING;
	if (r < 0)
		give_up(table, r);
}

static bool may_stall_together(const struct origin *a, const struct origin *b)
{
	return a->device == b->device || (a->latest.uid && a->latest.uid == b->latest.uid);
}

static bool may_start(const struct symbol_tables *tables, const struct table *table)
{
	size_t alike = 0;

	for (size_t i = 0; i < READERS; i++)
		alike += job_is_running(&tables->readers[i].job) &&
			 may_stall_together(&table_of(&tables->readers[i])->origin, &table->origin);
	return alike < READERS / 2;
}

/* The newest request goes first, as its file is the likeliest to vanish. */
static struct table *next_queued(const struct symbol_tables *tables)
{
	for (uint32_t i = tables->all.count; i-- > 0;) {
		struct table *table = dict_row(&tables->all, i);

		if (table->state == STATE_QUEUED && may_start(tables, table))
			return table;
	}
	return NULL;
}

static void dispatch(struct symbol_tables *tables)
{
	for (size_t i = 0; i < READERS; i++) {
		struct reader *reader = &tables->readers[i];
		struct table *table;

		while (!job_is_running(&reader->job) && (table = next_queued(tables)))
			start_reader(reader, table);
		if (job_is_running(&reader->job) &&
		    sd_event_source_get_enabled(tables->timer, NULL) == 0)
			timer_set(tables->timer, CHECK_INTERVAL);
	}
}

/* A table that takes long is no longer awaited, though its reader goes on. */
static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct symbol_tables *tables = context;

	(void)source, (void)time;
	dispatch(tables);
	tables->settled(tables->context);
	return 0;
}

void symbol_tables_poll(struct symbol_tables *tables)
{
	struct job *jobs[READERS];

	for (size_t i = 0; i < READERS; i++)
		jobs[i] = &tables->readers[i].job;
	if (!job_wait_any(jobs, READERS, monotonic_now() + POLL_TIME))
		tables->settled(tables->context);
}

DEFINE_CLEANUP(struct symbol_tables *, symbol_tables_free);

int symbol_tables_new(sd_event *loop, void (*settled)(void *context), void *context,
		      struct symbol_tables **result)
{
	CLEANUP(symbol_tables_free) struct symbol_tables *tables = NEW(struct symbol_tables);
	int r;

	tables->settled = settled;
	tables->context = context;
	tables->all = DICT_OF(struct table);
	for (size_t i = 0; i < READERS; i++) {
		tables->readers[i].tables = tables;
		tables->readers[i].job = (struct job){
			.what = "reading it",
			.loop = loop,
			.timeout = READING_TIME,
			.context = &tables->readers[i],
			.done = on_reader_done,
		};
	}

	r = timer_add(loop, &tables->timer, on_timer, tables);
	if (r < 0)
		return r;

	*result = TAKE(tables);
	return 0;
}

void symbol_tables_free(struct symbol_tables *tables)
{
	if (!tables)
		return;

	for (size_t i = 0; i < READERS; i++)
		job_cancel(&tables->readers[i].job);
	FOR_EACH(struct table, table, &tables->all) {
		free(table->path);
		free(table->bytes);
	}
	dict_clear(&tables->all);
	sd_event_source_disable_unref(tables->timer);
	free(tables);
}

static struct digest name_of(const struct binary *binary)
{
	struct digest name = digest_of(binary->path);

	digest_bytes(&name, &binary->origin.device, sizeof(binary->origin.device));
	digest_bytes(&name, &binary->origin.inode, sizeof(binary->origin.inode));
	return name;
}

/* Returns the time on the monotonic clock since which the file has had these contents. */
static uint64_t unchanged_since(const struct unwind_file *contents)
{
	uint64_t changed = contents->changed_seconds * SECOND + contents->changed_nanoseconds;
	uint64_t wall = wall_now(), now = monotonic_now();

	return changed > wall ? UINT64_MAX : now - min(wall - changed, now) + STAMP_LAG;
}

struct symbol_table_key symbol_tables_request(struct symbol_tables *tables,
					      const struct binary *binary,
					      const struct unwind_file *contents)
{
	struct symbol_table_key key = { name_of(binary), *contents };
	struct table *table = dict_get(&tables->all, &key);
	uint64_t mapped_at = binary->origin.latest.since;

	if (!table && tables->all.count == MAX_TABLES) {
		limit_reached(LIMIT_NAME_CACHE);
		return key;
	}
	if (!table) {
		table = dict_put(&tables->all, &key);
		table->state = STATE_UNOPENED;
		table->path = xstrdup(binary->path);
		table->from = unchanged_since(contents);
	}

	table->from = min(table->from, mapped_at);
	table->until = max(table->until, mapped_at);
	if (table->state == STATE_UNOPENED) {
		table->state = STATE_QUEUED;
		table->origin = binary->origin;
		table->requested_at = monotonic_now();
		dispatch(tables);
	}
	return key;
}

bool symbol_tables_confirm(struct symbol_tables *tables, const struct symbol_table_key *key,
			   uint64_t sampled_at)
{
	struct table *table = dict_get(&tables->all, key);

	if (!table)
		return false;
	table->until = max(table->until, sampled_at);
	return table->state != STATE_UNOPENED;
}

/*
 * A generation of 0 matches any, as /proc gives none. A suspected copy of a file's code matches no
 * table, since it has to be compared with the file itself.
 */
static bool is_table_of(const struct table *table, const struct binary *binary, struct digest name)
{
	const struct origin *origin = &binary->origin;

	return table->key.name.low == name.low && table->key.name.high == name.high &&
	       !origin->copied && table->from <= origin->earliest.since &&
	       origin->latest.since <= table->until &&
	       (!origin->generation || !table->origin.generation ||
		origin->generation == table->origin.generation);
}

bool symbol_tables_look_up(const struct symbol_tables *tables, const struct binary *binary,
			   const struct offsets *offsets, struct file_names *names)
{
	struct digest name = name_of(binary);

	FOR_EACH(const struct table, table, &tables->all) {
		struct cursor bytes = cursor_over(table->bytes, table->size);

		if (table->state == STATE_READY && is_table_of(table, binary, name))
			return packed_names_find(bytes, offsets, names);
	}
	return false;
}

bool symbol_tables_awaited(const struct symbol_tables *tables, const struct binary *binary)
{
	struct digest name = name_of(binary);

	FOR_EACH(const struct table, table, &tables->all)
		if (is_pending(table) && is_table_of(table, binary, name) &&
		    monotonic_now() - table->requested_at < AWAITED_TIME)
			return true;
	return false;
}

static bool is_current(void *row, void *context)
{
	struct table *table = row;
	uint64_t now = monotonic_now(), idle = now - max(table->until, table->requested_at);
	uint64_t allowed = table->state == STATE_READY ? IDLE_TIME : IDLE_TIME_WITHOUT_TABLE;

	if (table->state == STATE_READING ||
	    (idle < allowed && now - table->requested_at < MAX_AGE))
		return true;
	drop_bytes(context, table);
	free(table->path);
	return false;
}

void symbol_tables_expire(struct symbol_tables *tables)
{
	dict_filter(&tables->all, is_current, tables);
}
