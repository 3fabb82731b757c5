/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http/metrics.h"

#include "lib/base/limit.h"
#include "lib/base/version.h"
#include "lib/profile/views.h"
#include "lib/source/source.h"

/* One family being written, with the series whose line is next. */
struct page {
	FILE *out;
	const struct status *status;
	const char *name;
	const struct series *series;
	const char *label; /* the label that `series` is a value of, or NULL for the total */
};

struct family {
	const char *name;
	const char *type;
	const char *help;
	void (*write)(const struct page *page, const struct family *family);
	size_t at;    /* a counter, or the offset of a figure in struct status */
	size_t known; /* the offset of a flag in struct status that enables the family; or 0 */
	bool by_label;
};

static void write_label(FILE *out, char before, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", before, name);
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			fputc('\\', out);
		fputc(*value == '\n' ? 'n' : *value, out);
	}
	fputc('"', out);
}

/* Writes one line of the family. `label` and `value` add a label of its own, and may be NULL. */
static void write_line(const struct page *page, const char *suffix, const char *label,
		       const char *value, uint64_t number)
{
	fprintf(page->out, "%s%s", page->name, suffix);
	if (page->label)
		write_label(page->out, '{', page->label, page->series->label);
	if (label)
		write_label(page->out, page->label ? ',' : '{', label, value);
	fprintf(page->out, "%s %" PRIu64 "\n", page->label || label ? "}" : "", number);
}

static void write_count(const struct page *page, const struct family *family)
{
	write_line(page, "", NULL, NULL, page->series->counters.count[family->at]);
}

static const void *field_at(const struct status *status, size_t offset)
{
	return (const char *)status + offset;
}

/* Defines a function that writes a field of struct status with this type. */
#define FIGURE_WRITER(function, type)                                                              \
	static void function(const struct page *page, const struct family *family)                 \
	{                                                                                          \
		fprintf(page->out, "%s %.15g\n", page->name,                                       \
			(double)*(const type *)field_at(page->status, family->at));                \
	}                                                                                          \
	struct figure_writer_needs_a_semicolon

FIGURE_WRITER(write_bool, bool);
FIGURE_WRITER(write_unsigned, unsigned int);
FIGURE_WRITER(write_long, long);
FIGURE_WRITER(write_u64, uint64_t);
FIGURE_WRITER(write_double, double);

static void write_bucket(const struct page *page, uint64_t limit, uint64_t count)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, limit);

	write_line(page, "_bucket", "le", text, count);
}

static void write_histogram_end(const struct page *page, uint64_t sum, uint64_t count)
{
	write_line(page, "_bucket", "le", "+Inf", count);
	write_line(page, "_sum", NULL, NULL, sum);
	write_line(page, "_count", NULL, NULL, count);
}

static void write_blocks(const struct page *page, const struct family *family)
{
	const struct series *series = page->series;
	uint64_t count = 0;

	(void)family;
	for (int bucket = BUCKET_UNKNOWN + 1; bucket < BUCKET_SATURATED; bucket++) {
		count += series->blocks[bucket];
		write_bucket(page, bucket_limit(bucket), count);
	}
	write_histogram_end(page, series->block_cycles, count + series->blocks[BUCKET_SATURATED]);
}

static void write_drops(const struct page *page, const struct family *family)
{
	(void)family;
	for (enum counter i = DROP_FIRST; i <= DROP_LAST; i++)
		write_line(page, "", "reason", counter_names[i], page->series->counters.count[i]);
}

static void write_losses(const struct page *page, const struct family *family)
{
	(void)family;
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		if (counter_losses[i])
			write_line(page, "", "what", counter_names[i],
				   page->series->counters.count[i]);
	for (size_t i = 0; i < LOSS_COUNT; i++)
		write_line(page, "", "what", loss_kinds[i].name, page->status->totals->losses[i]);
}

/* Counts that lost their address for want of room have the context "other". */
static void write_contexts(const struct page *page, const struct family *family)
{
	const struct context_counts *contexts = &page->status->totals->contexts;
	const uint64_t *counts =
		family->at == COUNT_SAMPLES ? contexts->samples : contexts->branches;
	uint64_t rest = page->series->counters.count[family->at];

	for (size_t i = 0; i < CONTEXT_COUNT; rest -= counts[i++])
		if (counts[i] || i == CONTEXT_USER || i == CONTEXT_KERNEL)
			write_line(page, "", "context", context_names[i], counts[i]);
	if (rest)
		write_line(page, "", "context", "other", rest);
}

static void write_trace_ends(const struct page *page, const struct family *family)
{
	(void)family;
	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		write_line(page, "", "reason", trace_ends[i].name,
			   page->status->totals->traces.ends[i]);
}

static void write_trace_lengths(const struct page *page, const struct family *family)
{
	const struct traces *traces = &page->status->totals->traces;
	uint64_t count = 0;

	(void)family;
	for (int bucket = 0; bucket < TRACE_LENGTH_BUCKETS; bucket++) {
		count += traces->lengths[bucket];
		write_bucket(page, trace_bucket_limit(bucket), count);
	}
	write_histogram_end(page, traces->branches, count);
}

static void write_limits(const struct page *page, const struct family *family)
{
	(void)family;
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		write_line(page, "", "limit", limit_names[limit], limit_count(limit));
}

static void write_info(const struct page *page, const struct family *family)
{
	const struct sampling_config *sampling_config = &page->status->window->sampling_config;

	(void)family;
	fputs(page->name, page->out);
	write_label(page->out, '{', "version", brprof_version);
	write_label(page->out, ',', "source", sampling_config->source);
	write_label(page->out, ',', "mode", mode_names[page->status->totals->mode]);
	write_label(page->out, ',', "predicted", sampling_config->looks_ahead ? "true" : "false");
	fputs("} 1\n", page->out);
}

static void write_passed_over(const struct page *page, const struct family *family)
{
	(void)family;
	write_line(page, "", NULL, NULL,
		   sources_better_than(page->status->window->sampling_config.source));
}

/* clang-format off */
#define FIGURE(field)                                                                              \
	.at = offsetof(struct status, field),                                                      \
	.write = _Generic(((struct status *)0)->field, bool: write_bool,                           \
			  unsigned int: write_unsigned, long: write_long, uint64_t: write_u64,     \
			  double: write_double)
/* clang-format on */
#define COUNTER(counter) .write = write_count, .at = (counter)
#define IF(flag) .known = offsetof(struct status, flag)

static const struct family families[] = {
	{ "info", "gauge", "The daemon's version and source.", .write = write_info },
	{ "sources_passed_over", "gauge", "Better sources that source = auto could not use.",
	  .write = write_passed_over, IF(chooses_source) },
	{ "samples_total", "counter", "Samples, scaled to the full rate.", COUNTER(COUNT_SAMPLES),
	  .by_label = true },
	{ "samples_taken_total", "counter", "Samples, as they were taken.", FIGURE(samples_taken) },
	{ "entries_total", "counter", "Branch entries seen: the branches and the dropped ones.",
	  COUNTER(COUNT_ENTRIES) },
	{ "branches_total", "counter", "Taken branches counted.", COUNTER(COUNT_BRANCHES),
	  .by_label = true },
	{ "mispredictions_total", "counter", "Taken branches that were mispredicted.",
	  COUNTER(COUNT_MISPREDICTED), IF(has_predictions), .by_label = true },
	{ "correct_predictions_total", "counter", "Taken branches that were predicted correctly.",
	  COUNTER(COUNT_PREDICTED), IF(has_predictions), .by_label = true },
	{ "block_cycles", "histogram", "Cycles from one taken branch to the next.",
	  .write = write_blocks, IF(has_cycles), .by_label = true },
	{ "context_samples_total", "counter", "Samples, by where they landed.",
	  .write = write_contexts, .at = COUNT_SAMPLES },
	{ "context_branches_total", "counter", "Taken branches, by where they left from.",
	  .write = write_contexts, .at = COUNT_BRANCHES },
	{ "lookahead_stops_total", "counter", "Samples, by why their trace ended or never began.",
	  .write = write_trace_ends, IF(looks_ahead) },
	{ "lookahead_trace_branches", "histogram", "The lengths of traces.",
	  .write = write_trace_lengths, IF(looks_ahead) },
	{ "dropped_total", "counter", "Branch entries dropped.", .write = write_drops },
	{ "lost_total", "counter", "Other things lost or rejected.", .write = write_losses },
	{ "limit_reached_total", "counter", "Times that something bounded was full.",
	  .write = write_limits },

	{ "table_fill_ratio", "gauge", "The used share of the table being counted into.",
	  FIGURE(collector.fill), IF(live) },
	{ "table_memory_bytes", "gauge", "Kernel memory of the counting tables.",
	  FIGURE(collector.table_memory), IF(live) },
	{ "sampled_cpus", "gauge", "CPUs being sampled.", FIGURE(collector.cpus), IF(live) },
	{ "max_sample_rate", "gauge",
	  "kernel.perf_event_max_sample_rate, which slow samples lower.",
	  FIGURE(collector.max_rate), IF(live) },
	{ "suspended", "gauge", "Whether sampling has given way to a capture or a pause.",
	  FIGURE(collector.suspended), IF(live) },
	{ "tracked_processes", "gauge", "Processes whose mappings are known.",
	  FIGURE(collector.tracked_processes), IF(live) },
	{ "drains_total", "counter", "Drains of the tables.", FIGURE(effort.drains), IF(live) },
	{ "early_drains_total", "counter", "Drains because a table was filling.",
	  FIGURE(effort.early_drains), IF(live) },
	{ "drain_seconds_total", "counter", "Time spent draining.", FIGURE(drain_seconds),
	  IF(live) },
	{ "bpf_seconds_total", "counter", "Time spent on samples in BPF.", FIGURE(bpf_seconds),
	  IF(live) },
	{ "switch_seconds_total", "counter",
	  "An estimate of the time that the branch hardware added to context switches.",
	  FIGURE(switch_seconds), IF(has_switch_cost) },
	{ "cpu_seconds_total", "counter", "CPU time of the daemon and its workers.",
	  FIGURE(cpu_seconds) },
	{ "overhead_ratio", "gauge", "The share of the machine that profiling took of late.",
	  FIGURE(overhead), IF(has_overhead) },
	{ "overhead_budget_ratio", "gauge", "The share that it may take.", FIGURE(budget),
	  IF(has_budget) },
	{ "slowdown", "gauge", "What the budget has divided the rate by.", FIGURE(slowdown),
	  IF(live) },
	{ "resident_memory_bytes", "gauge", "The daemon's resident memory, its tables included.",
	  FIGURE(resident_bytes) },
	{ "history_bytes", "gauge", "The size of the history.", FIGURE(history.size) },
	{ "history_failed_writes_total", "counter", "Writes of the history that failed.",
	  FIGURE(history.failed_writes) },
	{ "history_pruned_windows_total", "counter", "Windows deleted for their age or for room.",
	  FIGURE(pruned_windows) },
	{ "history_merged_windows_total", "counter", "Windows merged into coarser ones.",
	  FIGURE(history.upkeep.merged) },
	{ "history_repairs_total", "counter", "Times that damage was taken out of the history.",
	  FIGURE(history.repairs) },
	{ "history_damaged_samples_total", "counter", "Samples that were lost to that damage.",
	  FIGURE(history.damaged_samples) },
	{ "history_set_aside_total", "counter", "Damaged or newer histories that were set aside.",
	  FIGURE(history.files_set_aside) },
	{ "history_failing", "gauge", "Whether the last write of the history failed.",
	  FIGURE(history_failing) },
	{ "history_discarded_samples_total", "counter",
	  "Samples that could be neither written nor kept.", FIGURE(history.discarded_samples) },
	{ "fleet_backlog_windows", "gauge", "Windows in the history that wait for upload.",
	  FIGURE(history.queue.windows), IF(has_fleet) },
	{ "fleet_refused_windows", "gauge", "Those of them that were sent and not confirmed.",
	  FIGURE(history.queue.refused), IF(has_fleet) },
	{ "fleet_uploaded_windows_total", "counter", "Windows whose upload was confirmed.",
	  FIGURE(uploads.windows), IF(has_fleet) },
	{ "fleet_uploaded_bytes_total", "counter", "Their rows as sent, compressed.",
	  FIGURE(uploads.bytes), IF(has_fleet) },
	{ "fleet_failed_uploads_total", "counter", "Uploads that failed.", FIGURE(uploads.failures),
	  IF(has_fleet) },
	{ "fleet_lost_windows_total", "counter",
	  "Windows that were deleted or given up before their upload.",
	  FIGURE(history.upkeep.unsent), IF(has_fleet) },
	{ "http_connections", "gauge", "Clients of this port.", FIGURE(counts.http_connections) },
	{ "socket_connections", "gauge", "Clients of the socket.",
	  FIGURE(counts.socket_connections) },
	{ "socket_refused_total", "counter", "Connections and requests that met a limit.",
	  FIGURE(counts.refused) },
	{ "socket_stalled_total", "counter", "Connections dropped in mid-request or mid-answer.",
	  FIGURE(counts.stalled) },
	{ "failed_reloads_total", "counter", "Reloads that kept the old settings.",
	  FIGURE(counts.failed_reloads) },
};

/* With a label, the family is brprof_LABEL_NAME, so that summing a family never counts twice. */
static void write_family(struct page page, const struct family *family, const char *label)
{
	const struct totals *totals = page.status->totals;
	AUTO_FREE char *name =
		xasprintf("brprof_%s%s%s", label ?: "", label ? "_" : "", family->name);

	page.name = name;
	page.label = label;
	fprintf(page.out, "# HELP %s %s\n# TYPE %s %s\n", name, family->help, name, family->type);
	for (uint32_t i = 0; i < (label ? totals->series.count : 1); i++) {
		page.series = label ? dict_row(&totals->series, i) : &totals->all;
		family->write(&page, family);
	}
}

static void write_metrics(FILE *out, void *sources)
{
	struct status status = status_take(sources);
	struct page page = { .out = out, .status = &status };
	int breakdown = status.totals->settings.breakdown;

	for (const struct family *family = families; family < families + LENGTH(families);
	     family++) {
		if (family->known && !*(const bool *)field_at(&status, family->known))
			continue;
		write_family(page, family, NULL);
		if (family->by_label && breakdown != BREAKDOWN_NONE)
			write_family(page, family, breakdown_names[breakdown]);
	}
}

void metrics_add_route(struct http *http, struct status_sources *sources)
{
	http_add_route(http,
		       (struct http_route){ .path = "/metrics",
					    .type = "text/plain; version=0.0.4; charset=utf-8",
					    .write = write_metrics,
					    .context = sources });
}
