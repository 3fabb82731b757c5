/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/cells.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/report/estimates.h"

#define HOT_SHARE 0.10
#define WARM_SHARE 0.02

static const struct {
	enum mark mark;
	const char *key;
	const char *meaning;
} marks[] = {
	{ MARK_THIN, "thin", "~ Thinly sampled: under 30 observations. Record for longer." },
	{ MARK_SATURATED, "saturated",
	  "+ The hardware's count was saturated in some runs, so the true mean is higher." },
	{ MARK_INFERRED, "inferred",
	  "? Inferred. A figure comes from the samples and the flow of control, as traces do not "
	  "pass there; a branch's type, from where it led." },
	{ MARK_ESTIMATED, "estimated",
	  "Est. is estimated from look-ahead's traces, not measured. Missed is the share of all "
	  "executions that a CPU is likely to mispredict." },
};

static const struct {
	const char *key;
	const char *words;
} relations[RELATION_COUNT] = {
	[RELATION_NONE] = { NULL, "" },
	[RELATION_CALLER] = { "caller", "  called by " },
	[RELATION_CALLEE] = { "callee", "  calls " },
};

_Static_assert(THIN_BELOW == 30, "the note above names the number");

const char *mark_meaning(enum mark mark)
{
	return marks[__builtin_ctz(mark)].meaning;
}

void print_mark_meanings(FILE *out, unsigned int used)
{
	for (size_t i = 0; i < LENGTH(marks); i++)
		if (used & marks[i].mark)
			print_wrapped(out, terminal_width(out), STYLE_FAINT, marks[i].meaning);
}

static char *text_of_figure(enum cell_type type, const struct cell *cell)
{
	const char *before = cell->marks & MARK_THIN ? "~" : "";
	const char *after = cell->marks & MARK_INFERRED    ? "?"
			    : cell->marks & MARK_SATURATED ? "+"
							   : "";

	if (!cell->whole)
		return xstrdup("-");
	if (type == CELL_COUNT)
		return xasprintf("%s%s", GROUPED(cell->part), after);
	if (type == CELL_RATE)
		return xasprintf("%s%.1f%%%s", before, 100 * cell_value(cell), after);
	return xasprintf("%s%.1f%s", before, cell_value(cell), after);
}

static char *text_of_type(const struct cell *cell)
{
	static const char *const brief[BRANCH_TYPE_COUNT] = {
		[BRANCH_CONDITIONAL] = "cond",
		[BRANCH_INDIRECT_JUMP] = "jump*",
		[BRANCH_INDIRECT_CALL] = "call*",
		[BRANCH_RETURN] = "ret",
	};

	return xasprintf("%s%s", brief[cell->part] ?: branch_type_names[cell->part] ?: "",
			   cell->marks & MARK_INFERRED ? "?" : "");
}

static char *text_of_function(const struct cell *cell)
{
	AUTO_FREE char *name = brief_function(&cell->location);

	return xasprintf("%s%s", relations[cell->number].words, name);
}

static char *text_of_location(const struct cell *cell)
{
	const struct symbol *symbol = cell->location.symbol;

	if (cell->beside)
		return xasprintf("+0x%" PRIx64,
				 cell->location.offset - (symbol ? symbol->offset : 0));
	return brief_address(&cell->location);
}

static char *text_of_line(const struct code_index *code_index, const struct location *location)
{
	struct location resolved = code_reader_resolve(code_index->reader, location);
	const struct position *position = location_position(&resolved);

	return name_line(position ? position->frames : NULL);
}

/* Names a call site. Those of one function are told apart by line, or failing that by offset. */
static char *name_call_site(const struct code_index *code_index, const struct location *location)
{
	AUTO_FREE char *line = text_of_line(code_index, location);
	AUTO_FREE char *function = brief_function(location);

	return *line ? xasprintf("%s (%s)", function, line) : brief_address(location);
}

/* At a depth of 0, the cell shows only the main caller, with its share if there are others. */
static char *text_of_callers(const struct code_index *code_index, const struct cell *cell)
{
	size_t room = cell->depth ?: 1;
	char *text = NULL;

	CHAIN_FOR_EACH(link, cell->process, cell->number) {
		struct location location =
			profile_locate(code_index->profile, cell->process, link->place);

		if (room-- == 0)
			break;
		text_extend(&text, " < ",
			    cell->depth ? name_call_site(code_index, &location)
					: brief_function(&location));
	}
	if (text && cell->part < cell->whole)
		text_extend(&text, " ", xasprintf("%d%%", (int)(100 * cell_value(cell))));
	return text ?: xstrdup(cell->depth ? "[unknown]" : "");
}

static char *text_of_stack(const struct code_index *code_index, const struct cell *cell)
{
	size_t room = cell->depth;
	bool more = cell->cut;
	char *text = NULL;

	CHAIN_FOR_EACH(link, cell->process, cell->number) {
		struct location location =
			profile_locate(code_index->profile, cell->process, link->place);

		more |= room == 0;
		if (room-- == 0)
			break;
		for (size_t i = 0; i < location_inlined(&location); i++) {
			text_extend(&text, " < ", brief_inlined(&location, i));
			text_extend(&text, " ", xstrdup("(inlined)"));
		}
		text_extend(&text, " < ", brief_function(&location));
	}
	if (more)
		text_extend(&text, " < ", xstrdup("..."));
	return text ?: xstrdup("");
}

/* The values that a register had at the cell's place, or NULL if it was always 0. */
static const struct register_summary *register_of(const struct cell *cell, uint32_t number)
{
	const struct register_values *values =
		dict_get(&cell->process->registers, &(struct register_key){ cell->number, number });

	return values && values->summary.max ? &values->summary : NULL;
}

static char *text_of_registers(const struct cell *cell)
{
	char *text = NULL;

	for (uint32_t number = 0; number < REGISTER_COUNT; number++) {
		const struct register_summary *values = register_of(cell, number);

		if (values)
			text_extend(&text, " ",
				    xasprintf("%s=0x%llx", register_names[number],
					      (unsigned long long)values->min));
		if (values && values->max != values->min)
			text_extend(&text, "..", xasprintf("0x%" PRIx64, (uint64_t)values->max));
	}
	return text ?: xstrdup("");
}

void row_resolve_lines(const struct view_table *table, const struct row *row)
{
	for (size_t i = 0; i < table->column_count; i++) {
		enum field field = table->columns[i].field;

		if (fields[field].type == CELL_LINE && row->cells[field].filled)
			code_reader_resolve(table->code_index->reader, &row->cells[field].location);
	}
}

char *cell_text(const struct code_index *code_index, enum field field, const struct cell *cell)
{
	if (!cell->filled)
		return xstrdup("");

	switch (fields[field].type) {
	case CELL_BRANCH_TYPE:
		return text_of_type(cell);
	case CELL_FUNCTION:
		return text_of_function(cell);
	case CELL_LOCATION:
		return text_of_location(cell);
	case CELL_LINE:
		return text_of_line(code_index, &cell->location);
	case CELL_BINARY:
		return name_binary(&cell->location);
	case CELL_CALLERS:
		return text_of_callers(code_index, cell);
	case CELL_COMMAND:
		return name_process(cell->process);
	case CELL_THREAD:
		return text_printable(cell->process->labels[LABEL_THREAD] ?: "[unknown]");
	case CELL_STACK:
		return text_of_stack(code_index, cell);
	case CELL_REGISTERS:
		return text_of_registers(cell);
	case CELL_TRIP_COUNTS:
		return text_of_trip_counts(cell->trip_counts);
	default:
		return text_of_figure(fields[field].type, cell);
	}
}

enum style cell_style(enum field field, const struct cell *cell)
{
	if (cell->marks & MARK_THIN || field == FIELD_BINARY || field == FIELD_TYPE)
		return STYLE_FAINT;
	if (field == FIELD_LINE)
		return STYLE_CYAN;
	if (!cell_has_value(cell) || (field != FIELD_SHARE && field != FIELD_MISPREDICTION_RATE))
		return STYLE_PLAIN;
	if (cell_value(cell) >= HOT_SHARE)
		return STYLE_RED;
	return cell_value(cell) >= WARM_SHARE ? STYLE_YELLOW : STYLE_PLAIN;
}

static json *json_of_resolved(const struct code_index *code_index, const struct location *location)
{
	struct location resolved = code_reader_resolve(code_index->reader, location);

	return json_of_place(&resolved);
}

static json *json_of_chain(const struct code_index *code_index, const struct cell *cell)
{
	json *list = json_new_list();

	CHAIN_FOR_EACH(link, cell->process, cell->number) {
		struct location location =
			profile_locate(code_index->profile, cell->process, link->place);

		if (json_object_array_length(list) == cell->depth)
			break;
		json_append(list, json_of_resolved(code_index, &location));
	}
	return list;
}

static json *json_of_registers(const struct cell *cell)
{
	json *object = json_new();

	for (uint32_t number = 0; number < REGISTER_COUNT; number++) {
		const struct register_summary *values = register_of(cell, number);
		json *range = values ? json_set(object, register_names[number], json_new()) : NULL;

		if (values) {
			json_set_hex(range, "min", values->min);
			json_set_hex(range, "max", values->max);
		}
	}
	return object;
}

static void add_function(json *object, const struct location *location)
{
	AUTO_FREE char *name = name_symbol(location) ?: name_function(location);

	json_set_text(object, "function", name);
	if (!location->binary)
		return;
	json_set_text(object, "file", location->binary->path);
	json_set_text(object, "build_id", location->binary->build_id);
}

json *json_of_figure(enum field field, const struct cell *cell)
{
	if (fields[field].type == CELL_COUNT)
		return json_object_new_uint64(cell->part);
	return json_new_fraction(cell_value(cell));
}

void json_set_count(json *object, const char *key, const struct cell *cell)
{
	AUTO_FREE char *weighted_key = NULL;

	if (!cell_has_value(cell))
		return;
	json_set_number(object, key, cell_raw_count(cell));
	if (!cell->weighted)
		return;
	weighted_key = xasprintf("weighted_%s", key);
	json_set_number(object, weighted_key, cell->part);
}

static void add_cell(json *object, const struct code_index *code_index, enum field field,
		     const struct cell *cell)
{
	const struct field_spec *spec = &fields[field];

	switch (spec->type) {
	case CELL_BRANCH_TYPE:
		json_set_text(object, spec->key, branch_type_names[cell->part]);
		break;
	case CELL_FUNCTION:
		add_function(object, &cell->location);
		json_set_text(object, "relation", relations[cell->number].key);
		break;
	case CELL_LOCATION:
		json_set(object, spec->key, json_of_resolved(code_index, &cell->location));
		break;
	case CELL_CALLERS:
	case CELL_STACK:
		if (cell->depth)
			json_set(object, spec->key, json_of_chain(code_index, cell));
		json_set_flag(object, "truncated", cell->cut);
		break;
	case CELL_COMMAND:
		json_set_text(object, spec->key, cell->process->labels[LABEL_COMM]);
		break;
	case CELL_THREAD:
		json_set_text(object, spec->key, cell->process->labels[LABEL_THREAD]);
		break;
	case CELL_REGISTERS:
		json_set(object, spec->key, json_of_registers(cell));
		break;
	case CELL_TRIP_COUNTS:
		json_set(object, spec->key, json_of_trip_counts(cell->trip_counts));
		break;
	default:
		if (spec->type == CELL_COUNT)
			json_set_count(object, spec->key, cell);
		else if (cell->whole)
			json_set(object, spec->key, json_of_figure(field, cell));
	}
}

json *json_of_row(const struct code_index *code_index, const struct row *row)
{
	json *object = json_new();

	for (enum field field = 0; field < FIELD_LIMIT; field++)
		if (row->cells[field].filled && fields[field].key &&
		    code_index_has(code_index, fields[field].needs))
			add_cell(object, code_index, field, &row->cells[field]);

	for (size_t i = 0; i < LENGTH(marks); i++) {
		json *keys = NULL;

		for (enum field field = 0; field < FIELD_LIMIT; field++) {
			if (!(row->cells[field].marks & marks[i].mark))
				continue;
			keys = keys ?: json_set(object, marks[i].key, json_new_list());
			json_append(keys, json_new_text(fields[field].key));
		}
	}
	return object;
}
