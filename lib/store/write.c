/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding windows to a store. */
#include "lib/store/rows.h"

static struct sql_value text_or_null(const char *value)
{
	return text(*value ? value : NULL);
}

uint64_t insert_window(struct store *store, const struct window *window)
{
	const struct sampling_config *config = &window->sampling_config;
	uint64_t id = SQL_RUN(store,
			      "INSERT INTO windows (" WINDOW_DESCRIPTION
			      ", summed, pinned, burst_interval) VALUES (NULL, ?, ?, ?,"
			      " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?3, NULL, ?, ?, "
			      "?, ?) RETURNING id",
			      text(window->host), text(window->boot_id), number(window->sequence),
			      number_or_null(window->start), number_or_null(window->end),
			      number_or_null(window->duration), text(config->source),
			      text_or_null(window->reason), text(mode_names[config->mode]),
			      number(config->looks_ahead), text_or_null(config->event),
			      text_or_null(config->filter), number_or_null(config->depth),
			      number(config->callers), number_or_null(config->frequency),
			      number_or_null(config->period), text_or_null(config->cpu_model),
			      text_or_null(config->counters), number_or_null(config->capture),
			      number_or_null(config->slowdown), number(store->now),
			      number(window->summed), number(store->queueing),
			      number_or_null(config->burst_interval));

	SQL_RUN(store, "UPDATE head SET contents = contents + ?", number(id));
	return id;
}

void delete_window(struct store *store, uint64_t id)
{
	SQL_RUN(store, "DELETE FROM windows WHERE id = ?", number(id));
	SQL_RUN(store, "DELETE FROM counts WHERE window = ?", number(id));
	SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(id));
	SQL_RUN(store, "UPDATE head SET contents = contents - ?", number(id));
}

void set_window_parts(struct store *store, uint64_t id, const struct parts *parts)
{
	AUTO_BUFFER struct buffer encoded = { 0 };

	if (store->error)
		return;
	parts_encode(parts, &encoded);
	SQL_RUN(store, "UPDATE windows SET sequence = ?, last_sequence = ?, parts = ? WHERE id = ?",
		number(parts->items[0].first), number(parts->items[parts->count - 1].last),
		parts->count > 1 ? blob(&encoded) : text(NULL), number(id));
}

void seal_window(struct store *store, uint64_t id)
{
	SQL_RUN(store,
		"UPDATE windows SET (total, contents) ="
		" (SELECT coalesce(sum(samples), 0), coalesce(sum(checksum), 0) +"
		"  (SELECT coalesce(sum(checksum), 0) FROM window_counters WHERE window = ?1)"
		"  FROM counts WHERE window = ?1) WHERE id = ?1",
		number(id));
	SQL_RUN(store, "UPDATE windows SET checksum =" WINDOW_CHECKSUM " WHERE id = ?", number(id));
}

void write_window_counters(struct store *store, uint64_t id, struct window window)
{
	char name[COUNTER_NAME_SIZE];
	uint64_t *value;

	for (size_t i = 0; (value = window_counter(&window, i, name)); i++)
		if (*value)
			SQL_RUN(store,
				"INSERT INTO window_counters"
				" VALUES (?1, ?2, ?3, checksum_of(?1, ?2, ?3))",
				number(id), text(name), number(*value));
}

/* Gives what the segment adds to its binary's `contents`. */
static uint64_t write_segment(struct store *store, uint64_t binary, const struct segment *segment)
{
	return SQL_RUN(
		store,
		"INSERT OR IGNORE INTO segments VALUES (?, ?, ?, ?, checksum_of(?1, ?2, ?3, ?4))"
		" RETURNING checksum",
		number(binary), number(segment->offset), number(segment->address),
		number(segment->size));
}

/* Gives what the symbol adds to its binary's `contents`. One with a name replaces one without. */
static uint64_t write_symbol(struct store *store, uint64_t binary, const struct symbol *symbol)
{
	sqlite3_stmt *row = SQL(
		store, "SELECT checksum, name = '' FROM symbols WHERE binary = ? AND offset = ?",
		number(binary), number(symbol->offset));
	uint64_t replaced = 0;

	if (sql_next(store, row)) {
		if (!*symbol->name || !column_number(row, 1))
			return 0;
		replaced = column_number(row, 0);
	}
	return SQL_RUN(store,
		       "REPLACE INTO symbols VALUES (?, ?, ?, ?, checksum_of(?1, ?2, ?3, ?4))"
		       " RETURNING checksum",
		       number(binary), number(symbol->offset), number(symbol->size),
		       text(symbol->name)) -
	       replaced;
}

/* Gives the id of a binary's row, which is added if need be. */
static uint64_t write_binary(struct store *store, const struct binary *binary)
{
	uint64_t id =
		SQL_RUN(store,
			"SELECT id FROM binaries WHERE path = ? AND build_id = ?"
			" AND fingerprint = ? AND" BINARY_VERIFIED,
			text(binary->path), text(binary->build_id), number(binary->fingerprint));

	if (id)
		return id;

	id = SQL_RUN(store, "INSERT INTO binaries VALUES (NULL, ?, ?, ?, 0, NULL) RETURNING id",
		     text(binary->path), text(binary->build_id), number(binary->fingerprint));
	SQL_RUN(store, "UPDATE binaries SET checksum =" BINARY_CHECKSUM " WHERE id = ?",
		number(id));
	return id;
}

static void write_binary_contents(struct store *store, uint64_t id, const struct binary *binary)
{
	uint64_t added = 0;

	for (size_t i = 0; i < binary->segment_count; i++)
		added += write_segment(store, id, &binary->segments[i]);
	for (size_t i = 0; i < binary->symbol_count; i++)
		added += write_symbol(store, id, &binary->symbols[i]);

	if (added)
		SQL_RUN(store,
			"UPDATE binaries SET contents = contents + ?1,"
			" checksum = checksum_of(id, path, build_id, fingerprint, contents + ?1)"
			" WHERE id = ?2",
			number(added), number(id));
}

/* Merges the process's owner into that of all its rows, and gives the result. */
static struct owner write_owner(struct store *store, const struct process *process)
{
	struct owner stored = read_owner(store, &process->key), owner = stored;

	owner_merge(&owner, process->owner);
	if (owner.uid == stored.uid && owner.gid == stored.gid)
		return owner;

	SQL_RUN(store,
		"UPDATE processes SET owner_uid = ?6, owner_gid = ?7" OF_PROCESS
		" AND" PROCESS_VERIFIED,
		PROCESS_OF(&process->key), number(owner.uid), number(owner.gid));
	SQL_RUN(store, "UPDATE processes SET checksum =" PROCESS_CHECKSUM OF_PROCESS,
		PROCESS_OF(&process->key));
	return owner;
}

/* Writes a process's row. Names seen only in an exec may be wrong, and so replace no others. */
static uint64_t write_process(struct store *store, const struct process *process)
{
	char *const *labels = process->labels;
	struct owner owner = write_owner(store, process);
	uint64_t id = SQL_RUN(
		store,
		"INSERT INTO processes VALUES (NULL, ?5, ?4, ?1, ?2, ?3, ?6, ?7, ?8, ?9, ?10, ?11,"
		" ?12, ?13, ?14, ?16, NULL) ON CONFLICT DO UPDATE SET uid = ?13,"
		" comm = coalesce(iif(?15, NULL, ?8), comm),"
		" exe = coalesce(iif(?15, NULL, ?9), exe),"
		" cgroup = coalesce(?10, cgroup), unit = coalesce(?11, unit),"
		" container = coalesce(?12, container) WHERE" PROCESS_VERIFIED " RETURNING id",
		PROCESS_OF(&process->key), number(owner.uid), number(owner.gid),
		text(labels[LABEL_COMM]), text(labels[LABEL_EXE]), text(labels[LABEL_CGROUP]),
		text(labels[LABEL_UNIT]), text(labels[LABEL_CONTAINER]), number(process->uid),
		number(process->key.label_set), number(process->owner.uid == OWNER_UNKNOWN),
		text(labels[LABEL_THREAD]));

	SQL_RUN(store, "UPDATE processes SET checksum =" PROCESS_CHECKSUM " WHERE id = ?",
		number(id));
	return id;
}

static uint64_t write_mapping(struct store *store, uint64_t window, uint64_t process,
			      const struct mapping_key *mapping, uint64_t binary)
{
	uint64_t id = SQL_RUN(store,
			      "SELECT id FROM mappings WHERE process = ? AND start_address = ?"
			      " AND end_address = ? AND offset = ? AND binary = ?"
			      " AND" MAPPING_VERIFIED,
			      number(process), number(mapping->start), number(mapping->end),
			      number(mapping->offset), number(binary));

	if (!id) {
		SQL_RUN(store, "INSERT INTO mappings VALUES (NULL, ?, ?, ?, ?, ?, 0, NULL)",
			number(process), number(mapping->start), number(mapping->end),
			number(mapping->offset), number(binary));
		id = sqlite3_last_insert_rowid(store->database);
	}
	SQL_RUN(store,
		"UPDATE mappings SET last_window = ?1, checksum ="
		" checksum_of(id, process, start_address, end_address, offset, binary, ?1)"
		" WHERE id = ?2 AND last_window < ?1",
		number(window), number(id));
	return id;
}

static void write_new_binaries(struct window_writer *writer)
{
	const struct dict *binaries = &writer->profile->binaries;

	while (writer->binary_count < binaries->count) {
		uint64_t id = write_binary(writer->store, dict_row(binaries, writer->binary_count));

		*APPEND(writer->binary_ids, writer->binary_count) = id;
	}
}

void window_writer_add(struct window_writer *writer, const struct process *process)
{
	AUTO_FREE uint64_t *mapping_ids = allocate(process->mappings.count, sizeof(uint64_t));
	AUTO_BUFFER struct buffer data = { 0 };
	struct store *store = writer->store;
	uint64_t id = write_process(store, process);

	write_new_binaries(writer);
	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		mapping_ids[dict_number(&process->mappings, mapping)] = write_mapping(
			store, writer->id, id, mapping,
			mapping->binary < writer->binary_count ? writer->binary_ids[mapping->binary]
							       : 0);

	counts_encode(process, mapping_ids, &data);
	SQL_RUN(store, "INSERT INTO counts VALUES (?, ?, ?, ?, checksum_of(?1, ?2, ?3, ?4), ?5)",
		number(writer->id), number(id), number(process->counters.count[COUNT_SAMPLES]),
		number(process->counters.count[COUNT_BRANCHES]), blob(&data));
	counters_add(&writer->counters, &process->counters);
}

void window_writer_finish(struct window_writer *writer)
{
	const struct profile *profile = writer->profile;
	struct store *store = writer->store;

	write_new_binaries(writer);
	for (uint32_t i = 0; i < profile->binaries.count; i++)
		write_binary_contents(store, writer->binary_ids[i],
				      dict_row(&profile->binaries, i));
	free_pointer(&writer->binary_ids);

	counters_add(&writer->counters, &profile->window.unattributed);
	SQL_RUN(store, "UPDATE windows SET mean_period = ? WHERE id = ?",
		number_or_null(counters_mean_period(&writer->counters)), number(writer->id));
	write_window_counters(store, writer->id, profile->window);
	seal_window(store, writer->id);
}

static void write_window(struct store *store, const struct profile *profile)
{
	struct window_writer writer = { .store = store,
					.id = insert_window(store, &profile->window),
					.profile = profile };

	FOR_EACH(const struct process, process, &profile->processes)
		window_writer_add(&writer, process);
	window_writer_finish(&writer);
}

/* Updates the dates of a window that is written again. A merged window keeps its own. */
static void redate(struct store *store, uint64_t id, const struct window *window)
{
	SQL_RUN(store,
		"UPDATE windows SET start_time = ?, end_time = ?, stored_at = ?, pinned = ?"
		" WHERE id = ? AND last_sequence = sequence",
		number_or_null(window->start), number_or_null(window->end), number(store->now),
		number(store->queueing), number(id));
	SQL_RUN(store, "UPDATE windows SET checksum =" WINDOW_CHECKSUM " WHERE id = ?", number(id));
}

int store_write(struct store *store, const struct profiles *profiles)
{
	sql_script(store, "BEGIN IMMEDIATE");
	for (size_t i = 0; i < profiles->count; i++) {
		const struct profile *profile = profiles->items[i];
		uint64_t id = find_window(store, &profile->window);

		if (id)
			redate(store, id, &profile->window);
		else
			write_window(store, profile);
	}
	return sql_result(store, "write");
}
