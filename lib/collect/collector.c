/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/collector.h"

#include "lib/aggregate/drain.h"
#include "lib/base/log.h"
#include "lib/collect/bursts.h"
#include "lib/collect/counter_deltas.h"
#include "lib/collect/span_clock.h"
#include "lib/collect/targets.h"
#include "lib/kernel/user_reads.h"
#include "lib/naming/sampled_files.h"
#include "lib/process/kernel_code.h"
#include "lib/source/probe.h"
#include "lib/source/source.h"
#include "lib/unwind/unwinder.h"
#include "lib/worker/loop.h"

/* A program that maps code all the time must not make the profiler drain all the time. */
#define TRACKER_DRAIN_GAP (250 * MILLISECOND)

/* When the sampling period is varied, each value is kept for about this many samples. */
#define SAMPLES_A_PERIOD 64
#define SHORTEST_PERIOD_TIME (20 * MILLISECOND)

/* The periods are tuned soon after the start, and then less often. */
#define FIRST_TUNING (250 * MILLISECOND)
#define TUNING_INTERVAL (2 * SECOND)

#define USUAL_DEPTH 32
#define USUAL_CALLERS 2
#define STACK_IN_RECORDS 4

struct collector {
	struct collector_settings settings;
	struct plan plan;
	struct window window; /* its counters are those since the last drain */
	struct aggregator *aggregator;
	const struct programs *programs; /* owned by the aggregator */
	struct side_band *side_band;
	struct samplers *samplers;
	struct bursts bursts;
	uint64_t tuning_delay;
	struct bpf_link *probe;
	struct ring_batch batch;
	struct unwinder *unwinder;
	struct sampled_files *files;
	struct tracker *tracker;
	struct cgroups *cgroups;
	struct kernel_code *kernel;
	struct counter_deltas deltas;
	struct exclusions exclusions;
	struct span_clock clock; /* times the span since the last drain */
	bool suspended;
	bool stopped;
	sd_event_source *timer, *request, *events, *new_files, *variation;
};

/* Also requests the newly sampled files' symbols. Returns true if the tracker wants a drain. */
static bool read_side_band(struct collector *collector)
{
	bool wants_drain;

	sampled_files_read(collector->files);
	side_band_read(collector->side_band, &collector->batch);
	wants_drain = tracker_apply(collector->tracker, &collector->batch.events);
	sampled_files_request(collector->files);
	return wants_drain;
}

static void bill_switches(struct collector *collector)
{
	struct effort *effort = collector->settings.effort;
	uint64_t time = plan_switch_cost(&collector->plan);

	if (!time)
		return;

	time *= bursts_take_switches(&collector->bursts);
	effort->switch_time += time;
	effort->fixed_switch_time += collector->plan.burst_factor ? 0 : time;
}

static void update_counters(struct collector *collector)
{
	uint64_t time_before = collector->deltas.stats.time;

	counter_deltas_add(&collector->deltas, collector->samplers, collector->aggregator,
			   &collector->window);
	collector->settings.effort->bpf_time += collector->deltas.stats.time - time_before;
	bill_switches(collector);
}

/* Periodic upkeep. Among other things, it opens the events of CPUs that have come online. */
static void check_events(struct collector *collector)
{
	int r;

	update_counters(collector);
	side_band_reopen(collector->side_band, &collector->batch, &collector->exclusions);
	r = collector->suspended || collector->stopped ? 0 : samplers_open(collector->samplers);
	if (r < 0)
		log_warning("%s", error_text(r));
	if (collector->unwinder)
		unwinder_update(collector->unwinder);
}

static void close_window(struct collector *collector, uint64_t now, struct window *window)
{
	span_clock_lap(&collector->clock, now, !collector->suspended, window);
	bursts_lap(&collector->bursts, now, window);
	window->traces = collector->window.traces;
	for (size_t i = 0; i < LOSS_COUNT; i++)
		window->losses[i] += collector->window.losses[i] + collector->batch.losses[i];

	window_forget_counters(&collector->window);
	memset(collector->batch.losses, 0, sizeof(collector->batch.losses));
}

int collector_drain(struct collector *collector)
{
	uint64_t now = monotonic_now();
	struct quiet_table table;
	struct profile *profile;
	int r;

	r = aggregator_swap(collector->aggregator, &table);
	if (r < 0)
		return r;

	check_events(collector);
	read_side_band(collector);
	sampled_files_confirm(collector->files);
	kernel_code_update(collector->kernel, &collector->tracker->kernel);

	profile = profile_new(&collector->window);
	drain_table(&table, &(struct drain_target){
				    .profiles = &profile,
				    .profile_count = 1,
				    .tracker = collector->tracker,
				    .cgroups = collector->cgroups,
				    .kernel_start = KERNEL_START_64,
				    .batch = &collector->batch,
				    .pool_names = collector->settings.pool_names,
			    });
	aggregator_recycle(collector->aggregator);
	tracker_sweep(collector->tracker, now);
	kernel_code_name(collector->kernel, profile);
	close_window(collector, now, &profile->window);

	collector->settings.effort->drains++;
	collector->settings.effort->drain_time += monotonic_now() - now;
	timer_set(collector->timer, collector->settings.drain_interval);
	collector->settings.drained(profile, collector->settings.context);
	return 0;
}

static int drain_or_warn(struct collector *collector)
{
	int r = collector_drain(collector);

	if (r < 0) {
		log_warning("%s", error_text(r));
		timer_set(collector->timer, collector->settings.drain_interval);
	}
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	return drain_or_warn(context);
}

static int on_request(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct collector *collector = context;

	(void)source, (void)fd, (void)events;
	if (!aggregator_take_request(collector->aggregator))
		return 0;
	collector->settings.effort->early_drains++;
	return drain_or_warn(collector);
}

static int on_side_band_events(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct collector *collector = context;

	(void)source, (void)fd, (void)events;
	if (read_side_band(collector) &&
	    monotonic_now() - collector->clock.began >= TRACKER_DRAIN_GAP)
		return drain_or_warn(collector);
	return 0;
}

static void vary_period(struct collector *collector)
{
	uint64_t period = min(collector->plan.event.attributes.sample_period, SECOND);

	samplers_vary(collector->samplers);
	timer_set(collector->variation, max(SAMPLES_A_PERIOD * period, SHORTEST_PERIOD_TIME));
}

static void renew_periods(struct collector *collector)
{
	if (collector->plan.varies_period) {
		vary_period(collector);
	} else if (collector->plan.assumed_rate) {
		samplers_tune(collector->samplers);
		collector->tuning_delay =
			min(2 * collector->tuning_delay ?: FIRST_TUNING, TUNING_INTERVAL);
		timer_set(collector->variation, collector->tuning_delay);
	}
}

static int on_variation(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	renew_periods(context);
	return 0;
}

/* A busy machine can delay a drain by this long, however often drains are due. */
#define SHORTEST_PLAN (500 * MILLISECOND)

/* Estimates one CPU's records: each entry may be a new step, a third of them under new callers. */
static uint64_t records_a_drain(const struct plan *plan, uint64_t interval)
{
	uint64_t samples = plan->sampling_config.frequency * max(interval, SHORTEST_PLAN) / SECOND;
	uint64_t depth = plan->sampling_config.depth ?: USUAL_DEPTH;
	uint64_t entries = depth / max(plan->bpf.source.trace_stride, 1);

	if (plan->probed || plan->sampling_config.callers > USUAL_CALLERS)
		return 0;
	return samples * (entries * 4 / 3 + STACK_IN_RECORDS);
}

/* A probe takes no snapshot until it is armed, so it can be attached before the events are open. */
static int load_programs(struct collector *collector)
{
	CLEANUP(aggregator_free) struct aggregator *aggregator = NULL;
	const struct plan *plan = &collector->plan;
	int r;

	r = aggregator_open(&plan->bpf, &aggregator);
	if (r < 0)
		return r;
	if (plan->probed) {
		r = probe_attach(&collector->settings.sampling, plan,
				 aggregator_programs(aggregator), &collector->probe);
		if (r < 0)
			return r;
	}

	collector->aggregator = TAKE(aggregator);
	return 0;
}

static int open_source(struct collector *collector)
{
	const struct collector_settings *settings = &collector->settings;
	struct plan *plan = &collector->plan;
	int r;

	r = source_choose(&settings->sampling, target_scope(&settings->target), plan);
	if (r < 0)
		return r;

	if (settings->sampling.bursts)
		plan_bursts(plan);
	collector->window.sampling_config = plan->sampling_config;
	collector->window.sampling_config.capture = settings->capture;
	memcpy(collector->window.reason, plan->reason, sizeof(plan->reason));
	procfs_describe_machine(&collector->window);

	plan->bpf.records_a_drain = records_a_drain(plan, settings->drain_interval);
	r = load_programs(collector);
	if (r < 0 && probe_fall_back(plan))
		r = load_programs(collector);
	if (r < 0)
		return r;
	r = side_band_open(plan->event.attributes.sample_regs_intr >> PERF_FIRST_PMU_REGISTER,
			   &collector->side_band);
	if (r < 0)
		return r;

	collector->programs = aggregator_programs(collector->aggregator);
	*programs_variables(collector->programs).exclusions = collector->exclusions;
	collector->samplers = samplers_new(
		plan, bpf_program__fd(programs_entry(collector->programs)),
		(int32_t)settings->target.pid, collector->side_band, &collector->exclusions);
	return samplers_open(collector->samplers);
}

static int join_loop(struct collector *collector, sd_event *loop)
{
	int r;

	r = timer_add(loop, &collector->timer, on_timer, collector);
	if (r < 0)
		return r;
	r = timer_add(loop, &collector->variation, on_variation, collector);
	if (r < 0)
		return r;
	r = bursts_open(&collector->bursts, loop, collector->samplers, collector->programs);
	if (r < 0)
		return r;
	r = loop_on_input(loop, &collector->request, aggregator_request_fd(collector->aggregator),
			  on_request, collector);
	if (r < 0)
		return r;
	r = loop_on_input(loop, &collector->events, side_band_fd(collector->side_band),
			  on_side_band_events, collector);
	if (r < 0)
		return r;
	return loop_on_input(loop, &collector->new_files, sampled_files_fd(collector->files),
			     on_side_band_events, collector);
}

static void detach_probe(struct collector *collector)
{
	bpf_link__destroy(TAKE(collector->probe));
}

int collector_load(const struct collector_settings *settings, struct collector **result)
{
	CLEANUP(collector_free) struct collector *collector = NEW(struct collector);
	int r;

	collector->settings = *settings;
	collector->cgroups = cgroups_new();

	r = procfs_check_process((int32_t)settings->target.pid);
	if (r < 0)
		return r;
	r = exclusions_compile(&settings->target.excluded, &collector->exclusions);
	if (r < 0)
		return r;
	r = open_source(collector);
	if (r < 0)
		return r;
	collector->kernel = kernel_code_new(collector->programs);
	r = targets_find(&settings->target, collector->programs, &collector->tracker);
	if (r < 0)
		return r;

	*result = TAKE(collector);
	return 0;
}

int collector_join(struct collector *collector, sd_event *loop)
{
	const struct programs *programs = collector->programs;
	int r;

	r = sampled_files_open(programs, collector->tracker, collector->settings.symbol_tables,
			       &collector->files);
	if (r < 0)
		return r;
	r = join_loop(collector, loop);
	if (r < 0)
		return r;
	r = HAS_UNWINDER ? unwinder_open(loop, programs, collector->tracker, &collector->unwinder)
			 : 0;
	if (r < 0)
		return r;

	update_counters(collector);
	return 0;
}

int collector_open(sd_event *loop, const struct collector_settings *settings,
		   struct collector **result)
{
	CLEANUP(collector_free) struct collector *collector = NULL;
	AUTO_COMMAND_FILES struct command_files files = { 0 };
	int r;

	if (HAS_UNWINDER && settings->command)
		files = command_files_begin(loop, settings->command);

	r = collector_load(settings, &collector);
	if (r < 0)
		return r;
	r = collector_join(collector, loop);
	if (r < 0)
		return r;
	if (collector->plan.bpf.unwinds)
		unwinder_prepare(collector->unwinder, &files);

	*result = TAKE(collector);
	return 0;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;

	sd_event_source_disable_unref(collector->timer);
	sd_event_source_disable_unref(collector->request);
	sd_event_source_disable_unref(collector->events);
	sd_event_source_disable_unref(collector->new_files);
	sd_event_source_disable_unref(collector->variation);
	bursts_close(&collector->bursts);
	detach_probe(collector);
	samplers_free(collector->samplers);
	side_band_free(collector->side_band);
	unwinder_free(collector->unwinder);
	sampled_files_free(collector->files);
	aggregator_free(collector->aggregator);
	side_band_events_clear(&collector->batch.events);
	free(collector->batch.samples);
	tracker_free(collector->tracker);
	cgroups_free(collector->cgroups);
	kernel_code_free(collector->kernel);
	free(collector);
}

void collector_log_source(const struct collector *collector)
{
	const struct window *window = &collector->window;
	AUTO_FREE char *reasons = xstrdup(*window->reason ? window->reason : NULL);

	log_info("sampling with the source %s%s", window->sampling_config.source,
		 window->sampling_config.looks_ahead ? ", which works branches out from the code"
						     : "");
	for (char *rest = reasons, *reason; (reason = strsep(&rest, "\n"));)
		log_info("%s", reason);
	if (collector->plan.warning)
		log_warning("%s", collector->plan.warning);
	if (collector->plan.bpf.reads_can_deadlock)
		log_warning("user stacks have only their innermost frame: " USER_READS_UNSAFE);
}

static void begin_sampling(struct collector *collector)
{
	renew_periods(collector);
	bursts_start(&collector->bursts, &collector->plan);
	*programs_variables(collector->programs).probe_armed = true;
}

static void end_sampling(struct collector *collector)
{
	*programs_variables(collector->programs).probe_armed = false;
	bursts_stop(&collector->bursts);
	update_counters(collector);
	samplers_close(collector->samplers);
	sd_event_source_set_enabled(collector->variation, SD_EVENT_OFF);
}

void collector_start(struct collector *collector)
{
	collector->clock = span_clock_start();
	timer_set(collector->timer, collector->settings.drain_interval);
	begin_sampling(collector);
}

/* Drains at each suspension and resumption, so that the gap stays apart from sampled time. */
void collector_suspend(struct collector *collector, bool suspend)
{
	if (suspend == collector->suspended)
		return;

	drain_or_warn(collector);
	collector->suspended = suspend;
	if (suspend) {
		end_sampling(collector);
	} else {
		check_events(collector);
		begin_sampling(collector);
	}
}

/* The events are opened anew, since inherited ones keep their period. */
void collector_slow(struct collector *collector, uint64_t factor)
{
	if (plan_slow(&collector->plan, factor) ==
	    sampling_config_weight(&collector->window.sampling_config))
		return;

	end_sampling(collector);
	drain_or_warn(collector);
	collector->window.sampling_config.slowdown = collector->plan.sampling_config.slowdown;
	collector->window.sampling_config.burst_interval =
		collector->plan.sampling_config.burst_interval;
	if (!collector->suspended)
		begin_sampling(collector);
}

int collector_stop(struct collector *collector)
{
	end_sampling(collector);
	detach_probe(collector);
	collector->stopped = true;
	return collector_drain(collector);
}

const struct window *collector_window(const struct collector *collector)
{
	return &collector->window;
}

const struct plan *collector_plan(const struct collector *collector)
{
	return &collector->plan;
}

struct collector_status collector_status(const struct collector *collector)
{
	return (struct collector_status){
		.cpus = collector->plan.per_task || collector->suspended
				? 0
				: collector->deltas.samplers,
		.max_rate = collector->deltas.max_rate,
		.suspended = collector->suspended,
		.tracked_processes = collector->tracker->pids.count,
		.table_memory = aggregator_memory(collector->aggregator),
		.fill = aggregator_fill(collector->aggregator),
	};
}
