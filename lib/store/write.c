/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding windows to a store. */
#include "lib/store/rows.h"

static struct sql_value text_or_null(const char *value)
{
	return text(*value ? value : NULL);
}

static uint64_t insert_window(struct store *store, const struct profile *profile)
{
	const struct window *window = &profile->window;
	const struct sampling_config *config = &window->sampling_config;
	struct counters totals = profile_totals(profile);
	uint64_t id = SQL_RUN(
		store,
		"INSERT INTO windows (" WINDOW_DESCRIPTION
		", summed, pinned) VALUES (NULL, ?, ?, ?,"
		" ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?3, ?, ?, ?, ?) RETURNING id",
		text(window->host), text(window->boot_id), number(window->sequence),
		number_or_null(window->start), number_or_null(window->end),
		number_or_null(window->duration), text(config->source),
		text_or_null(window->reason), text(mode_names[config->mode]),
		number(config->predicted), text_or_null(config->event),
		text_or_null(config->filter), number_or_null(config->depth),
		number(config->callers), number_or_null(config->frequency),
		number_or_null(config->period), text_or_null(config->cpu_model),
		text_or_null(config->counters), number_or_null(config->capture),
		number_or_null(config->slowdown), number_or_null(counters_mean_period(&totals)),
		number(store->now), number(window->summed), number(store->queueing));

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

static uint64_t write_binary(struct store *store, const struct binary *binary)
{
	uint64_t id =
		SQL_RUN(store,
			"SELECT id FROM binaries WHERE path = ? AND build_id = ?"
			" AND fingerprint = ? AND" BINARY_VERIFIED,
			text(binary->path), text(binary->build_id), number(binary->fingerprint));
	bool is_new = !id;
	uint64_t added = 0;

	if (is_new)
		id = SQL_RUN(
			store, "INSERT INTO binaries VALUES (NULL, ?, ?, ?, 0, NULL) RETURNING id",
			text(binary->path), text(binary->build_id), number(binary->fingerprint));
	for (size_t i = 0; i < binary->segment_count; i++)
		added += write_segment(store, id, &binary->segments[i]);
	for (size_t i = 0; i < binary->symbol_count; i++)
		added += write_symbol(store, id, &binary->symbols[i]);

	if (is_new || added)
		SQL_RUN(store,
			"UPDATE binaries SET contents = contents + ?1,"
			" checksum = checksum_of(id, path, build_id, fingerprint, contents + ?1)"
			" WHERE id = ?2",
			number(added), number(id));
	return id;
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

/* A process that was seen only within an exec may have had the next program's names. */
static uint64_t write_process(struct store *store, const struct process *process)
{
	char *const *labels = process->labels;
	struct owner owner = write_owner(store, process);
	uint64_t id = SQL_RUN(
		store,
		"INSERT INTO processes VALUES (NULL, ?5, ?4, ?1, ?2, ?3, ?6, ?7, ?8, ?9, ?10, ?11,"
		" ?12, ?13, ?14, NULL) ON CONFLICT DO UPDATE SET uid = ?13,"
		" comm = coalesce(iif(?15, NULL, ?8), comm),"
		" exe = coalesce(iif(?15, NULL, ?9), exe),"
		" cgroup = coalesce(?10, cgroup), unit = coalesce(?11, unit),"
		" container = coalesce(?12, container) WHERE" PROCESS_VERIFIED " RETURNING id",
		PROCESS_OF(&process->key), number(owner.uid), number(owner.gid),
		text(labels[LABEL_COMM]), text(labels[LABEL_EXE]), text(labels[LABEL_CGROUP]),
		text(labels[LABEL_UNIT]), text(labels[LABEL_CONTAINER]), number(process->uid),
		number(process->key.label_set), number(process->owner.uid == OWNER_UNKNOWN));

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

void insert_counts(struct store *store, uint64_t window, uint64_t process_id,
		   const struct process *process, const uint64_t *mapping_ids)
{
	AUTO_BUFFER struct buffer data = { 0 };

	counts_encode(process, mapping_ids, &data);
	SQL_RUN(store, "INSERT INTO counts VALUES (?, ?, ?, ?, checksum_of(?1, ?2, ?3, ?4), ?5)",
		number(window), number(process_id), number(process->counters.count[COUNT_SAMPLES]),
		number(process->counters.count[COUNT_BRANCHES]), blob(&data));
}

static void write_counts(struct store *store, uint64_t window, const struct process *process,
			 const uint64_t *binary_ids)
{
	AUTO_FREE uint64_t *mapping_ids = allocate(process->mappings.count, sizeof(uint64_t));
	uint64_t id = write_process(store, process);

	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		mapping_ids[dict_number(&process->mappings, mapping)] =
			write_mapping(store, window, id, mapping,
				      mapping->binary == NO_ROW ? 0 : binary_ids[mapping->binary]);
	insert_counts(store, window, id, process, mapping_ids);
}

void write_window(struct store *store, const struct profile *profile, const struct parts *parts)
{
	AUTO_FREE uint64_t *binary_ids = allocate(profile->binaries.count, sizeof(uint64_t));
	uint64_t id = insert_window(store, profile);

	if (parts)
		set_window_parts(store, id, parts);
	write_window_counters(store, id, profile->window);
	for (uint32_t i = 0; i < profile->binaries.count; i++)
		binary_ids[i] = write_binary(store, dict_row(&profile->binaries, i));
	FOR_EACH(const struct process, process, &profile->processes)
		write_counts(store, id, process, binary_ids);
	seal_window(store, id);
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
			write_window(store, profile, NULL);
	}
	return sql_result(store, "write");
}
