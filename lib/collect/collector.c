/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/collector.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/collect/drain.h"
#include "lib/collect/events.h"
#include "lib/collect/kernel_code.h"

/* A program that swaps its code all the time must not make the profiler drain all the time. */
#define REPLACEMENT_DRAIN_GAP (250 * MILLISECOND)

struct collector {
	struct collector_settings settings;
	struct plan plan;
	struct window window; /* its losses are those since the last drain */
	struct aggregator *aggregator;
	struct events *events;
	struct tracker *tracker;
	struct cgroups *cgroups;
	struct kernel_code *kernel;
	sd_event_source *timer, *request, *side_band;

	struct collector_status status;
	struct source_stats reported;
	uint64_t reported_estimate;
};

static bool read_side_band(struct collector *collector, struct notices *notices)
{
	events_read(collector->events, notices, collector->window.losses);
	return tracker_apply(collector->tracker, notices);
}

/*
 * What the events counted, less the periods of the samples that reached BPF, is what the kernel
 * dropped. Each CPU is also part of the way through a period.
 */
static void count_losses(struct collector *collector, uint64_t counted)
{
	struct source_stats stats = aggregator_stats(collector->aggregator);
	uint64_t *losses = collector->window.losses;
	uint64_t period = stats.runs ? stats.periods / stats.runs : 0;
	uint64_t explained = stats.periods + period * events_cpu_count(collector->events);
	uint64_t estimate = period && counted > explained ? (counted - explained) / period : 0;

	losses[LOSS_KERNEL_ESTIMATE] += estimate - least(estimate, collector->reported_estimate);
	losses[LOSS_UNFOLLOWED] += stats.tree_full - collector->reported.tree_full;
	collector->settings.effort->bpf_time += stats.time - collector->reported.time;
	collector->reported_estimate = most(estimate, collector->reported_estimate);
	collector->reported = stats;
}

static struct profile *close_window(struct collector *collector, uint64_t now)
{
	struct profile *profile = profile_new(&collector->window);
	struct window *window = &profile->window;

	window->sequence = collector->status.last_drain_at;
	window->duration = now - collector->status.last_drain_at;
	window->end = wall_now();
	window->start = window->end - window->duration;
	memcpy(window->losses, collector->window.losses, sizeof(window->losses));
	window_forget_counters(&collector->window);
	return profile;
}

int collector_drain(struct collector *collector)
{
	uint64_t now = monotonic_now();
	struct notices notices = { 0 };
	struct quiet_table table;
	struct profile *profile;
	int r;

	r = aggregator_swap(collector->aggregator, &table);
	if (r < 0)
		return r;

	count_losses(collector, events_tend(collector->events, &notices, collector->window.losses));
	read_side_band(collector, &notices);
	kernel_code_update(collector->kernel, &collector->tracker->kernel);

	profile = close_window(collector, now);
	drain_table(&table, &(struct drain_target){ &profile, 1, collector->tracker,
						    collector->cgroups, KERNEL_START_64 });
	aggregator_recycle(collector->aggregator);
	tracker_sweep(collector->tracker, now);
	kernel_code_name(collector->kernel, profile);

	collector->settings.effort->drains++;
	collector->settings.effort->drain_time += monotonic_now() - now;
	collector->status.last_drain_at = now;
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

static int on_side_band(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct collector *collector = context;

	(void)source, (void)fd, (void)events;
	if (read_side_band(collector, &(struct notices){ 0 }) &&
	    monotonic_now() - collector->status.last_drain_at >= REPLACEMENT_DRAIN_GAP)
		return drain_or_warn(collector);
	return 0;
}

/* Forks are followed from the moment a process is a member, so a second look finds the rest. */
static int join_tree(struct collector *collector, struct pid_list *members)
{
	const struct target *target = &collector->settings.target;

	if (target->after_exec) {
		*APPEND(members->pids, members->count) = target->pid;
		return aggregator_add_member(collector->aggregator, target->pid, MEMBER_AFTER_EXEC);
	}

	for (int look = 0; look < 2; look++) {
		pid_list_clear(members);
		procfs_list_tree(target->pid, members);
		for (size_t i = 0; i < members->count; i++) {
			int r = aggregator_add_member(collector->aggregator, members->pids[i],
						      MEMBER_NOW);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int join_cgroup(struct collector *collector, struct pid_list *members)
{
	AUTO_CLOSE int fd = cgroup_open(collector->settings.target.cgroup);

	if (fd < 0)
		return fd;
	cgroup_list(fd, members);
	return aggregator_set_cgroup(collector->aggregator, fd);
}

static int find_targets(struct collector *collector)
{
	enum scope scope = target_scope(&collector->settings.target);
	AUTO_PID_LIST struct pid_list members = { 0 };
	int r = 0;

	if (scope == SCOPE_TREE)
		r = join_tree(collector, &members);
	else if (scope == SCOPE_CGROUP)
		r = join_cgroup(collector, &members);
	else
		procfs_list_all(&members);
	if (r < 0)
		return r;

	collector->tracker = tracker_new(scope == SCOPE_TREE ? TRACK_FAMILIES : TRACK_MACHINE);
	for (size_t i = 0; i < members.count; i++)
		tracker_scan(collector->tracker, members.pids[i]);
	return 0;
}

static int open_source(struct collector *collector)
{
	const struct collector_settings *settings = &collector->settings;
	struct plan *plan = &collector->plan;
	struct aggregator_settings loading;
	int r;

	r = source_choose(&settings->sampling, plan);
	if (r < 0)
		return r;

	collector->window.recipe = plan->recipe;
	memcpy(collector->window.reason, plan->reason, sizeof(plan->reason));
	procfs_describe_machine(&collector->window);

	loading = plan_aggregator(plan, &settings->sampling, target_scope(&settings->target));
	r = aggregator_open(&loading, &collector->aggregator);
	if (r < 0)
		return r;
	return events_open(plan, aggregator_program_fd(collector->aggregator), &collector->events);
}

static int join_loop(struct collector *collector, sd_event *loop)
{
	int r;

	r = timer_add(loop, &collector->timer, on_timer, collector);
	if (r >= 0)
		r = sd_event_add_io(loop, &collector->request,
				    aggregator_request_fd(collector->aggregator), EPOLLIN,
				    on_request, collector);
	if (r >= 0)
		r = sd_event_add_io(loop, &collector->side_band, events_fd(collector->events),
				    EPOLLIN, on_side_band, collector);
	if (r < 0)
		return fail(r, "cannot wait for samples: %s", strerror(-r));

	return 0;
}

int collector_open(sd_event *loop, const struct collector_settings *settings,
		   struct collector **result)
{
	CLEANUP(collector_free) struct collector *collector = NEW(struct collector);
	int r;

	collector->settings = *settings;
	collector->cgroups = cgroups_new();
	collector->kernel = kernel_code_new();

	r = procfs_check_process(settings->target.pid);
	if (r < 0)
		return r;

	/* The side band is on before /proc is read, so that nothing falls between the two. */
	r = open_source(collector) ?: find_targets(collector) ?: join_loop(collector, loop);
	if (r < 0)
		return r;

	*result = TAKE(collector);
	return 0;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;

	sd_event_source_disable_unref(collector->timer);
	sd_event_source_disable_unref(collector->request);
	sd_event_source_disable_unref(collector->side_band);
	events_free(collector->events);
	aggregator_free(collector->aggregator);
	tracker_free(collector->tracker);
	cgroups_free(collector->cgroups);
	kernel_code_free(collector->kernel);
	free(collector);
}

void collector_log_source(const struct collector *collector)
{
	const struct window *window = &collector->window;
	AUTO_FREE char *reasons = copy_text(*window->reason ? window->reason : NULL);

	log_info("sampling with the source %s%s", window->recipe.source,
		 window->recipe.predicted ? ", whose branches are predicted from the code" : "");
	for (char *rest = reasons, *reason; (reason = strsep(&rest, "\n"));)
		log_info("%s", reason);
}

void collector_start(struct collector *collector)
{
	collector->status.last_drain_at = monotonic_now();
	timer_set(collector->timer, collector->settings.drain_interval);
	events_enable(collector->events, true);
}

int collector_stop(struct collector *collector)
{
	int r;

	events_enable(collector->events, false);
	r = collector_drain(collector);
	sd_event_source_set_enabled(collector->timer, SD_EVENT_OFF);
	sd_event_source_set_enabled(collector->request, SD_EVENT_OFF);
	sd_event_source_set_enabled(collector->side_band, SD_EVENT_OFF);
	return r;
}

const struct window *collector_window(const struct collector *collector)
{
	return &collector->window;
}

struct collector_status collector_status(const struct collector *collector)
{
	struct collector_status status = collector->status;

	status.cpus = events_cpu_count(collector->events);
	status.tracked_processes = collector->tracker->pids.count;
	status.fill = aggregator_fill(collector->aggregator);
	return status;
}
