/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/report.h"

#include "lib/analysis/names.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/profile/stack_functions.h"
#include "lib/profile/threads.h"
#include "lib/report/cells.h"
#include "lib/report/estimates.h"
#include "lib/report/summary.h"
#include "lib/report/unnamed.h"
#include "lib/report/views.h"

const char *const report_view_names[REPORT_VIEW_COUNT + 1] = {
	"all",      "functions",    "branches", "mispredictions", "blocks",  "loops",     "calls",
	"indirect", "transactions", "stacks",   "registers",      "threads", "callgraph",
};

static const struct view_spec *const report_views[REPORT_VIEW_COUNT] = {
	NULL,
	&functions_view,
	&branches_view,
	&mispredictions_view,
	&blocks_view,
	&loops_view,
	&calls_view,
	&indirect_view,
	&transactions_view,
	&stacks_view,
	&registers_view,
	&threads_view,
	&call_graph_view,
};

const struct view_spec *report_view_in(const struct code_index *code_index, enum report_view view)
{
	if (view == REPORT_MISPREDICTIONS && code_index->estimates)
		return &estimates_view;
	return report_views[view];
}

static bool includes(enum report_view chosen, enum report_view view)
{
	return view != REPORT_ALL && (chosen == REPORT_ALL || chosen == view);
}

int report_find_sort(enum report_view view, const char *key, enum field *field)
{
	const char *keys[FIELD_LIMIT] = { 0 };
	enum field found[FIELD_LIMIT];
	size_t count = 0;
	int choice;

	for (enum field each = NO_FIELD + 1; field_is_figure(each); each++) {
		bool offered = includes(view, REPORT_MISPREDICTIONS) &&
			       view_has_field(&estimates_view, each);

		for (enum report_view i = 0; i < REPORT_VIEW_COUNT; i++)
			offered |= includes(view, i) && view_has_field(report_views[i], each);
		if (offered) {
			keys[count] = fields[each].key;
			found[count++] = each;
		}
	}
	choice = parse_choice(key, keys);
	if (choice < 0)
		return choice;

	*field = found[choice];
	return 0;
}

/* The features that the chosen views and their columns need, as a mask of enum feature. */
static unsigned int features_wanted(const struct report_settings *settings)
{
	unsigned int wanted = 0;

	for (enum report_view i = 0; i < REPORT_VIEW_COUNT; i++) {
		if (!includes(settings->view, i))
			continue;
		wanted |= report_views[i]->needs;
		for (const struct view_column *column = report_views[i]->columns; column->field;
		     column++)
			wanted |= fields[column->field].needs;
	}
	return wanted;
}

/* Whether rare stacks must be read: JSON counts them, and a filter or an order may pick one. */
static bool needs_rare_stacks(const struct report_settings *settings)
{
	return settings->json || settings->limit > MAX_FREQUENT_STACKS || *settings->function ||
	       *settings->binary || settings->reverse || settings->min_count;
}

struct detail report_detail(const struct report_settings *settings)
{
	struct detail detail = { STACKS_FUNCTIONS, STEPS_FLAT, .by_program = true };

	detail.without_threads = !includes(settings->view, REPORT_THREADS);
	if (includes(settings->view, REPORT_STACKS))
		detail.stacks = needs_rare_stacks(settings) ? STACKS_WHOLE : STACKS_FREQUENT;
	if (settings->view == REPORT_CALL_GRAPH)
		detail.stacks = STACKS_WHOLE;
	detail.traces = features_wanted(settings) & (HAS_MISPREDICTION_RATES | HAS_ESTIMATES);
	if (features_wanted(settings) & HAS_CALLERS)
		detail.steps = settings->callers > 1 ? STEPS_WHOLE : STEPS_ONE_CALLER;
	return detail;
}

static struct column column_of(const struct view_table *table, const struct view_column *chosen)
{
	static const uint8_t narrowest[CELL_TYPE_COUNT] = {
		[CELL_FUNCTION] = 40,    [CELL_LOCATION] = 20, [CELL_LINE] = 14,
		[CELL_BINARY] = 10,      [CELL_CALLERS] = 14,  [CELL_STACK] = 48,
		[CELL_REGISTERS] = 48,   [CELL_COMMAND] = 10,  [CELL_THREAD] = 15,
		[CELL_TRIP_COUNTS] = 32,
	};
	enum cell_type type = fields[chosen->field].type;
	bool asked_for = (type == CELL_CALLERS && table->report->settings->callers) ||
			 chosen->field == table->report->settings->sort;

	return (struct column){
		.title = chosen->title,
		.left = !field_is_figure(chosen->field),
		.cut_end = type == CELL_STACK || type == CELL_REGISTERS || type == CELL_BINARY ||
			   type == CELL_TRIP_COUNTS || (type == CELL_CALLERS && asked_for),
		.narrowest = type == CELL_CALLERS && asked_for ? 22 : narrowest[type],
		.spare = asked_for ? 0 : chosen->spare,
	};
}

/* Adds a row to the text, and gives the marks that its cells have. */
static unsigned int add_row(struct columns *text, const struct view_table *table,
			    const struct row *row)
{
	unsigned int marks = 0;

	row_resolve_lines(table, row);
	for (size_t i = 0; i < table->column_count; i++) {
		enum field field = table->columns[i].field;

		columns_take(text, cell_text(table->code_index, field, &row->cells[field]));
		columns_style(text, cell_style(field, &row->cells[field]));
		marks |= row->cells[field].marks;
	}
	return marks;
}

static unsigned int print_rows(const struct view_table *table, FILE *out)
{
	struct column columns[MAX_COLUMNS];
	struct columns text = { .columns = columns, .count = table->column_count };
	unsigned int marks = 0;
	struct row row;

	for (size_t i = 0; i < table->column_count; i++)
		columns[i] = column_of(table, &table->columns[i]);

	for (size_t i = 0; i < table->shown; i++) {
		struct details details = table_details(table, i);

		table_row(table, i, &row);
		marks |= add_row(&text, table, &row);
		for (size_t j = 0; j < details.count; j++)
			marks |= add_row(&text, table, &details.rows[j]);
		if (details.found > details.count)
			columns_take_line(
				&text, 1, STYLE_FAINT,
				xasprintf("and %s more", GROUPED(details.found - details.count)));
		free(details.rows);
	}
	columns_print(&text, out);
	return marks;
}

/* Whether the profile's branch source can fill the view. Look-ahead sees no transactions. */
static bool can_report(const struct code_index *code_index, const struct view_spec *view)
{
	return !(view->needs & ~code_index->features) &&
	       !(view == &transactions_view &&
		 code_index->profile->window.sampling_config.looks_ahead);
}

static char *explain_absence(const struct view_table *table)
{
	const struct view_spec *view = table->view;

	if (table->emptied_by)
		return xasprintf("%s: none of %s is left by %s.", view->title,
				 GROUPED(table->items.count), table->emptied_by);
	if (can_report(table->code_index, view))
		return xasprintf("This profile has no %s.", view->absent);
	if (view->unknown)
		return xstrdup(view->unknown);
	return xasprintf("This profile's source reports no %s.", view->absent);
}

static void print_absence(const struct view_table *table, FILE *out)
{
	AUTO_FREE char *sentence = explain_absence(table);

	fputc('\n', out);
	print_labelled(out, terminal_width(out), "", 0, sentence);
}

static unsigned int print_view(const struct report *report, const struct view_spec *view, FILE *out)
{
	AUTO_TABLE struct view_table table = table_of(report, view);

	if (!table.shown) {
		if (table.emptied_by || report->settings->view != REPORT_ALL)
			print_absence(&table, out);
		return 0;
	}

	fputc('\n', out);
	print_styled(out, STYLE_BOLD, view->title);
	if (view == &stacks_view && has_shortened_stacks(report->code_index->profile))
		fprintf(out, " (%s of over %s)\n", GROUPED(table.shown), GROUPED(table.matched));
	else
		fprintf(out, " (%s of %s)\n", GROUPED(table.shown), GROUPED(table.matched));
	return print_rows(&table, out);
}

static void print_processes(const struct selection *selection, FILE *out)
{
	uint32_t count = processes_count(&selection->sum->processes), sums = 0;

	FOR_EACH(const struct process, process, &selection->sum->processes)
		sums += process_is_sum(process);
	if (selection->of_fleet)
		print_field(out, "Programs", "%s", GROUPED(count));
	else if (!sums)
		print_field(out, "Processes", "%s", GROUPED(count));
	else if (sums == count)
		print_field(out, "Processes", "summed as %s program%s", GROUPED(sums),
			    sums == 1 ? "" : "s");
	else
		print_field(out, "Processes", "%s, and others that are summed as %s program%s",
			    GROUPED(count - sums), GROUPED(sums), sums == 1 ? "" : "s");
}

void report_print_summary(const struct selection *selection, FILE *out)
{
	AUTO_JSON json *summary = json_of_selection(selection);
	json *windows = json_get(summary, "windows");
	const struct profile *profile = selection->sum;
	bool of_many = selection->of_fleet && !*profile->window.host;

	for (size_t i = 0; i < json_object_array_length(windows); i++)
		print_branch_source(out, json_object_array_get_idx(windows, i));
	if (profile->window.duration)
		print_field(out, "Duration", "%.2f s%s", (double)profile->window.duration / SECOND,
			    of_many ? ", summed over the machines" : "");
	print_processes(selection, out);
	print_totals(out, summary);
}

/* The command's name if all processes have the same, and otherwise how many commands there are. */
static char *name_subject(const struct profile *profile)
{
	struct command {
		struct digest key;
	};
	AUTO_DICT struct dict commands = DICT_OF(struct command);

	FOR_EACH(const struct process, process, &profile->processes) {
		struct digest key = digest_of(process->labels[LABEL_COMM]);

		dict_add(&commands, &key);
	}
	if (commands.count == 1)
		return name_process(dict_row(&profile->processes, 0));
	return xasprintf("%s commands", GROUPED(commands.count));
}

static char *describe_duration(const struct selection *selection)
{
	const struct window *window = &selection->sum->window;
	double seconds = (double)window->duration / SECOND;
	const char *note = selection->of_fleet && !*window->host ? " (all machines)" : "";

	if (!window->duration)
		return xstrdup("");
	if (window->duration >= 2 * HOUR)
		return xasprintf(" in %.1f h%s", seconds / 3600, note);
	if (window->duration >= 5 * MINUTE)
		return xasprintf(" in %.0f min%s", seconds / 60, note);
	return xasprintf(" in %.*f s%s", seconds < 1 ? 2 : 1, seconds, note);
}

/* Prints the summary in one line, and below it only what went wrong. */
static void print_headline(const struct selection *selection, const struct counters *totals,
			   FILE *out)
{
	const struct window *window = &selection->sum->window;
	uint64_t samples = totals->count[COUNT_SAMPLES], branches = totals->count[COUNT_BRANCHES];
	AUTO_FREE char *subject = name_subject(selection->sum);
	AUTO_FREE char *duration = describe_duration(selection);
	AUTO_FREE char *source = text_printable(window->sampling_config.source);
	AUTO_FREE char *reasons = xstrdup(!branches && *window->reason ? window->reason : NULL);
	AUTO_FREE char *line = xasprintf(
		"%s: %s sample%s%s%s, %s branch%s; source %s%s", subject, GROUPED(samples),
		samples == 1 ? "" : "s", window->scaled ? " (scaled)" : "", duration,
		branches ? GROUPED(branches) : "no", branches == 1 ? "" : "es", source,
		window->sampling_config.burst_interval ? ", in bursts" : "");

	print_labelled(out, terminal_width(out), "", 0, samples ? line : "No samples.");
	for (char *rest = reasons, *reason; (reason = strsep(&rest, "\n"));)
		print_field(out, "Source", "%s", reason);
	print_notable_losses(out, selection->sum);
}

/*
 * Some views must be asked for: blocks without cycles or counters say little more than branches,
 * threads without names of their own no more than processes, and the call graph is long.
 */
static bool is_worth_the_room(const struct report *report, enum report_view view)
{
	if (report->settings->view != REPORT_ALL)
		return true;
	if (view == REPORT_CALL_GRAPH)
		return false;
	if (view == REPORT_THREADS)
		return has_named_threads(report->code_index->profile);
	return view != REPORT_BLOCKS || code_index_has(report->code_index, HAS_CYCLES) ||
	       *report->code_index->profile->window.sampling_config.counters;
}

static void print_notes(const struct report *report, unsigned int marks, FILE *out)
{
	const struct code_index *code_index = report->code_index;
	const __u64 *totals = code_index->totals.count;
	unsigned int wanted = features_wanted(report->settings);
	AUTO_JSON json *omissions = json_of_omissions(code_index, wanted);
	size_t width = terminal_width(out);

	fputc('\n', out);
	print_estimates_summary(out, code_index,
				report->settings->view == REPORT_MISPREDICTIONS
					? NULL
					: "--view mispredictions ranks them.");
	print_omissions(out, omissions);
	if (wanted & HAS_MISPREDICTION_RATES && code_index_has(code_index, HAS_PREDICTIONS))
		print_wrapped(
			out, width, STYLE_FAINT,
			"Mispredicted is a share of taken executions: hardware records no others.");
	if (wanted & code_index->features & HAS_CALLERS && totals[COUNT_APPROXIMATE] &&
	    !report->settings->verbose) {
		AUTO_FREE char *note = xasprintf(
			"Branches' callers are approximate in %s of %s samples.",
			GROUPED(totals[COUNT_APPROXIMATE]), GROUPED(totals[COUNT_SAMPLES]));

		print_wrapped(out, width, STYLE_FAINT, note);
	}
	if (wanted & HAS_BRANCHES && code_index->profile->weight_unit)
		print_wrapped(out, width, STYLE_FAINT,
			      "Counts of branches and runs are weighted, as traces start more "
			      "often in slow code.");
	print_mark_meanings(out, marks);
	if (report->settings->view == REPORT_ALL && !report->settings->verbose)
		print_wrapped(
			out, width, STYLE_FAINT,
			"--view shows one table at length, and --verbose how it was sampled.");
}

static void print_views(const struct report *report, FILE *out)
{
	AUTO_JSON json *unnamed = json_of_unnamed(report->code_index->profile);
	unsigned int marks = 0;
	bool first = true;

	for (enum report_view view = 0; view < REPORT_VIEW_COUNT; view++) {
		if (!includes(report->settings->view, view) || !is_worth_the_room(report, view))
			continue;
		marks |= print_view(report, report_view_in(report->code_index, view), out);
		if (first)
			print_unnamed(out, unnamed);
		first = false;
	}
	print_notes(report, marks, out);
}

static json *json_of_view(const struct report *report, const struct view_spec *view)
{
	AUTO_TABLE struct view_table table = table_of(report, view);
	json *object = json_new(), *rows;
	struct row row;

	json_set_number(object, "matched", table.matched);
	json_set_text(object, "emptied_by", table.emptied_by);
	rows = json_set(object, "rows", json_new_list());
	for (size_t i = 0; i < table.shown; i++) {
		struct details details = table_details(&table, i);
		json *item, *parts;

		table_row(&table, i, &row);
		item = json_append(rows, json_of_row(report->code_index, &row));
		parts = details.count ? json_set(item, view->details_key, json_new_list()) : NULL;
		for (size_t j = 0; j < details.count; j++)
			json_append(parts, json_of_row(report->code_index, &details.rows[j]));
		free(details.rows);
	}
	return object;
}

static void write_json(const struct report *report, const struct selection *selection, FILE *out)
{
	AUTO_JSON json *document = json_of_selection(selection);
	json *views;

	json_set(document, "left_out",
		 json_of_omissions(report->code_index, features_wanted(report->settings)));
	json_set(document, "unnamed", json_of_unnamed(selection->sum));
	json_add_index_estimates(document, report->code_index);
	views = json_set(document, "views", json_new());
	for (enum report_view view = 0; view < REPORT_VIEW_COUNT; view++)
		if (includes(report->settings->view, view))
			json_set(views, report_view_names[view],
				 json_of_view(report, report_view_in(report->code_index, view)));
	fprintf(out, "%s\n", json_line(document));
}

void report_write(const struct selection *selection, const struct code_index *code_index,
		  const struct report_settings *settings, FILE *out)
{
	struct report report = { .code_index = code_index, .settings = settings };

	if (settings->json) {
		write_json(&report, selection, out);
		return;
	}

	if (settings->verbose)
		report_print_summary(selection, out);
	else
		print_headline(selection, &code_index->totals, out);
	if (code_index->totals.count[COUNT_SAMPLES])
		print_views(&report, out);
}
