/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/metrics.h"

#include <inttypes.h>

#include "daemon/daemon.h"
#include "daemon/http.h"
#include "daemon/server.h"
#include "lib/base/limit.h"
#include "lib/base/version.h"
#include "lib/profile/views.h"
#include "lib/source/source.h"

/* One family being written, with the series whose line is next. */
struct page {
	FILE *out;
	const struct daemon *daemon;
	const struct figures *figures;
	const char *name;
	const struct series *series;
	const char *label; /* what `series` is a value of, or NULL for the total */
};

struct family {
	const char *name;
	const char *type;
	const char *help;
	void (*write)(const struct page *page, const struct family *family);
	size_t at; /* a counter, or an offset in struct figures */
	bool (*known)(const struct daemon *daemon);
	bool by_label;
};

/* Everything that is one plain number. */
struct figures {
	double table_fill, table_memory, cpus, max_rate, suspended, tracked_processes;
	double drains, early_drains, drain_seconds, bpf_seconds, cpu_seconds, resident_bytes;
	double history_bytes, failed_writes, pruned_windows, discarded_samples;
	double repairs, damaged_samples, merged_windows, files_set_aside, history_failing;
	double samples_taken, slowdown, overhead, budget;
	double http_connections, connections, refused, stalled, failed_reloads;
	double backlog, refused_windows, uploaded_windows, uploaded_bytes, failed_uploads, unsent;
};

static struct figures figures_of(const struct daemon *daemon)
{
	struct collector_status collector = daemon->collector ? collector_status(daemon->collector)
							      : (struct collector_status){ 0 };
	struct history_status history = history_status(daemon->history);
	struct server_status server = server_status(daemon->server);
	struct uploads_status uploads = uploads_status(daemon->uploads);
	struct usage_figures usage = daemon_usage();

	return (struct figures){
		.table_fill = collector.fill,
		.table_memory = (double)collector.table_memory,
		.cpus = collector.cpus,
		.max_rate = collector.max_rate,
		.suspended = collector.suspended,
		.tracked_processes = collector.tracked_processes,
		.drains = daemon->effort.drains,
		.early_drains = daemon->effort.early_drains,
		.drain_seconds = (double)daemon->effort.drain_time / SECOND,
		.bpf_seconds = (double)daemon->effort.bpf_time / SECOND,
		.cpu_seconds = usage.cpu_seconds,
		.resident_bytes = usage.resident_bytes,
		.history_bytes = history.size,
		.failed_writes = history.failed_writes,
		.pruned_windows = history.upkeep.expired + history.upkeep.evicted,
		.merged_windows = history.upkeep.merged,
		.repairs = history.repairs,
		.damaged_samples = history.damaged_samples,
		.files_set_aside = history.files_set_aside,
		.history_failing = history.error != NULL,
		.samples_taken = daemon->totals.samples_taken,
		.slowdown = sampling_config_weight(&daemon->window.sampling_config),
		.overhead = daemon->overhead.share,
		.budget = daemon->config.overhead_budget,
		.discarded_samples = history.discarded_samples,
		.connections = server.connections,
		.http_connections = http_connections(daemon->http),
		.refused = server.refused,
		.stalled = server.stalled,
		.failed_reloads = daemon->failed_reloads,
		.backlog = history.queue.windows,
		.refused_windows = history.queue.refused,
		.uploaded_windows = uploads.windows,
		.uploaded_bytes = uploads.bytes,
		.failed_uploads = uploads.failures,
		.unsent = history.upkeep.unsent,
	};
}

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

/* `label` and its value may be NULL. */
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

static void write_figure(const struct page *page, const struct family *family)
{
	fprintf(page->out, "%s %.15g\n", page->name,
		*(const double *)((const char *)page->figures + family->at));
}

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
		write_line(page, "", "what", loss_kinds[i].name, page->daemon->totals.losses[i]);
}

/* What was counted but has no place, for want of room, is of no known context. */
static void write_contexts(const struct page *page, const struct family *family)
{
	const struct context_counts *contexts = &page->daemon->totals.contexts;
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
			   page->daemon->totals.traces.ends[i]);
}

static void write_trace_lengths(const struct page *page, const struct family *family)
{
	const struct traces *traces = &page->daemon->totals.traces;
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
	const struct sampling_config *sampling_config = &page->daemon->window.sampling_config;

	(void)family;
	fputs(page->name, page->out);
	write_label(page->out, '{', "version", brprof_version);
	write_label(page->out, ',', "source", sampling_config->source);
	write_label(page->out, ',', "mode", mode_names[page->daemon->totals.mode]);
	write_label(page->out, ',', "predicted", sampling_config->predicted ? "true" : "false");
	fputs("} 1\n", page->out);
}

static void write_passed_over(const struct page *page, const struct family *family)
{
	(void)family;
	write_line(page, "", NULL, NULL,
		   sources_better_than(page->daemon->window.sampling_config.source));
}

static bool chooses_source(const struct daemon *daemon)
{
	return daemon->collector && sampling_source(&daemon->config.sampling) == SOURCE_AUTO;
}

static bool has_predictions(const struct daemon *daemon)
{
	const struct counters *counters = &daemon->totals.all.counters;

	return counters->count[COUNT_MISPREDICTED] || counters->count[COUNT_PREDICTED];
}

static bool has_cycles(const struct daemon *daemon)
{
	return daemon->totals.all.block_cycles;
}

static bool looks_ahead(const struct daemon *daemon)
{
	return daemon->window.sampling_config.predicted;
}

static bool is_live(const struct daemon *daemon)
{
	return daemon->collector;
}

static bool has_overhead(const struct daemon *daemon)
{
	return daemon->overhead.measured;
}

static bool has_budget(const struct daemon *daemon)
{
	return daemon->collector && daemon->config.overhead_budget > 0;
}

static bool has_fleet(const struct daemon *daemon)
{
	return config_has_fleet(&daemon->config);
}

#define FIGURE(field) .write = write_figure, .at = offsetof(struct figures, field)

static const struct family families[] = {
	{ "info", "gauge", "The daemon's version and source.", .write = write_info },
	{ "sources_passed_over", "gauge", "Better sources that source = auto could not use.",
	  write_passed_over, .known = chooses_source },
	{ "samples_total", "counter", "Samples, scaled to the full rate.", write_count,
	  COUNT_SAMPLES, .by_label = true },
	{ "samples_taken_total", "counter", "Samples, as they were taken.", FIGURE(samples_taken) },
	{ "entries_total", "counter", "Branch entries seen: the branches and the dropped ones.",
	  write_count, .at = COUNT_ENTRIES },
	{ "branches_total", "counter", "Taken branches counted.", write_count, COUNT_BRANCHES,
	  .by_label = true },
	{ "mispredictions_total", "counter", "Taken branches that were mispredicted.", write_count,
	  COUNT_MISPREDICTED, has_predictions, true },
	{ "correct_predictions_total", "counter", "Taken branches that were predicted correctly.",
	  write_count, COUNT_PREDICTED, has_predictions, true },
	{ "block_cycles", "histogram", "Cycles from one taken branch to the next.", write_blocks, 0,
	  has_cycles, true },
	{ "context_samples_total", "counter", "Samples, by where they landed.", write_contexts,
	  .at = COUNT_SAMPLES },
	{ "context_branches_total", "counter", "Taken branches, by where they left from.",
	  write_contexts, .at = COUNT_BRANCHES },
	{ "lookahead_stops_total", "counter", "Samples, by why their trace ended or never began.",
	  write_trace_ends, .known = looks_ahead },
	{ "lookahead_trace_branches", "histogram", "The lengths of traces.", write_trace_lengths,
	  .known = looks_ahead },
	{ "dropped_total", "counter", "Branch entries dropped.", .write = write_drops },
	{ "lost_total", "counter", "Other things lost or rejected.", .write = write_losses },
	{ "limit_reached_total", "counter", "Times that something bounded was full.",
	  .write = write_limits },

	{ "table_fill_ratio", "gauge", "The used share of the table being counted into.",
	  FIGURE(table_fill), is_live },
	{ "table_memory_bytes", "gauge", "Kernel memory of the counting tables.",
	  FIGURE(table_memory), is_live },
	{ "sampled_cpus", "gauge", "CPUs being sampled.", FIGURE(cpus), is_live },
	{ "max_sample_rate", "gauge",
	  "kernel.perf_event_max_sample_rate, which slow samples lower.", FIGURE(max_rate),
	  is_live },
	{ "suspended", "gauge", "Whether sampling has given way to a capture or a pause.",
	  FIGURE(suspended), is_live },
	{ "tracked_processes", "gauge", "Processes whose mappings are known.",
	  FIGURE(tracked_processes), is_live },
	{ "drains_total", "counter", "Drains of the tables.", FIGURE(drains), is_live },
	{ "early_drains_total", "counter", "Drains because a table was filling.",
	  FIGURE(early_drains), is_live },
	{ "drain_seconds_total", "counter", "Time spent draining.", FIGURE(drain_seconds),
	  is_live },
	{ "bpf_seconds_total", "counter", "Time spent on samples in BPF.", FIGURE(bpf_seconds),
	  is_live },
	{ "cpu_seconds_total", "counter", "CPU time of the daemon and its workers.",
	  FIGURE(cpu_seconds) },
	{ "overhead_ratio", "gauge", "The share of the machine that profiling took of late.",
	  FIGURE(overhead), has_overhead },
	{ "overhead_budget_ratio", "gauge", "The share that it may take.", FIGURE(budget),
	  has_budget },
	{ "slowdown", "gauge", "What the budget has divided the rate by.", FIGURE(slowdown),
	  is_live },
	{ "resident_memory_bytes", "gauge", "The daemon's resident memory, its tables included.",
	  FIGURE(resident_bytes) },
	{ "history_bytes", "gauge", "The size of the history.", FIGURE(history_bytes) },
	{ "history_failed_writes_total", "counter", "Writes of the history that failed.",
	  FIGURE(failed_writes) },
	{ "history_pruned_windows_total", "counter", "Windows deleted for their age or for room.",
	  FIGURE(pruned_windows) },
	{ "history_merged_windows_total", "counter", "Windows merged into coarser ones.",
	  FIGURE(merged_windows) },
	{ "history_repairs_total", "counter", "Times that damage was taken out of the history.",
	  FIGURE(repairs) },
	{ "history_damaged_samples_total", "counter", "Samples that were lost to that damage.",
	  FIGURE(damaged_samples) },
	{ "history_set_aside_total", "counter", "Damaged or newer histories that were set aside.",
	  FIGURE(files_set_aside) },
	{ "history_failing", "gauge", "Whether the last write of the history failed.",
	  FIGURE(history_failing) },
	{ "history_discarded_samples_total", "counter",
	  "Samples that could be neither written nor kept.", FIGURE(discarded_samples) },
	{ "fleet_backlog_windows", "gauge", "Windows in the history that wait for upload.",
	  FIGURE(backlog), has_fleet },
	{ "fleet_refused_windows", "gauge", "Those of them that were sent and not confirmed.",
	  FIGURE(refused_windows), has_fleet },
	{ "fleet_uploaded_windows_total", "counter", "Windows whose upload was confirmed.",
	  FIGURE(uploaded_windows), has_fleet },
	{ "fleet_uploaded_bytes_total", "counter", "Their rows as sent, compressed.",
	  FIGURE(uploaded_bytes), has_fleet },
	{ "fleet_failed_uploads_total", "counter", "Uploads that failed.", FIGURE(failed_uploads),
	  has_fleet },
	{ "fleet_lost_windows_total", "counter",
	  "Windows that were deleted or given up before their upload.", FIGURE(unsent), has_fleet },
	{ "http_connections", "gauge", "Clients of this port.", FIGURE(http_connections) },
	{ "socket_connections", "gauge", "Clients of the socket.", FIGURE(connections) },
	{ "socket_refused_total", "counter", "Connections and requests that met a limit.",
	  FIGURE(refused) },
	{ "socket_stalled_total", "counter", "Connections dropped in mid-request or mid-answer.",
	  FIGURE(stalled) },
	{ "failed_reloads_total", "counter", "Reloads that kept the old settings.",
	  FIGURE(failed_reloads) },
};

/* With a label, the family is brprof_LABEL_NAME, so that summing a family never counts twice. */
static void write_family(struct page page, const struct family *family, const char *label)
{
	const struct totals *totals = &page.daemon->totals;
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

void metrics_write(struct daemon *daemon, FILE *out)
{
	struct figures figures = figures_of(daemon);
	struct page page = { .out = out, .daemon = daemon, .figures = &figures };
	int breakdown = daemon->totals.settings.breakdown;

	totals_expire(&daemon->totals);
	for (const struct family *family = families; family < families + LENGTH(families);
	     family++) {
		if (family->known && !family->known(daemon))
			continue;
		write_family(page, family, NULL);
		if (family->by_label && breakdown != BREAKDOWN_NONE)
			write_family(page, family, breakdown_names[breakdown]);
	}
}
