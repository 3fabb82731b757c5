/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/captures.h"

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/unwind/unwinder.h"
#include "lib/worker/loop.h"

#define MAX_CAPTURES 4
#define CAPTURE_DRAIN_INTERVAL SECOND
#define CAPTURE_UNWIND_MEMORY (16 * MIB)

/* The shortest period keeps to the highest frequency on a CPU that does 10^10 events a second. */
#define MAX_CAPTURE_FREQUENCY 5000
#define MIN_CAPTURE_PERIOD (10000000000 / MAX_CAPTURE_FREQUENCY)
#define MAX_CAPTURE_TIME (10 * MINUTE)

struct capture {
	struct captures *all;
	const struct capture_listener *listener; /* NULL while the slot is free */
	void *context;
	uint32_t uid;
	struct load load;
	struct collector *collector; /* NULL until it is loaded */
	uint64_t duration;
	sd_event_source *deadline;
	struct counters counters;
};

struct captures {
	const struct config *config;
	struct loader *loader;
	struct namer *namer;
	struct effort *effort;
	struct collector *continuous;
	struct capture items[MAX_CAPTURES];
	uint64_t last_id;
	bool paused;
	sd_event_source *resumption;
};

#define AT(field) .offset = offsetof(struct capture_request, field)

const struct option_spec capture_options[] = {
	{ "duration", .type = OPTION_DURATION, AT(duration), "10s", MILLISECOND, MAX_CAPTURE_TIME },
	{ "frequency", .type = OPTION_NUMBER, AT(collector.sampling.frequency), "999", 1,
	  MAX_CAPTURE_FREQUENCY },
	{ "period", .type = OPTION_NUMBER, AT(collector.sampling.period), NULL, MIN_CAPTURE_PERIOD,
	  INT64_MAX / 2 },
	{ "memory", .type = OPTION_SIZE, AT(collector.sampling.memory), NULL, TABLES_MIN_MEMORY,
	  CAPTURE_MEMORY },
	{ "unwind-memory", .type = OPTION_SIZE, AT(collector.sampling.unwind_memory), NULL,
	  UNWIND_MIN_MEMORY, CAPTURE_UNWIND_MEMORY },
	{ "pid", .type = OPTION_NUMBER, AT(collector.target.pid), NULL, 1, INT32_MAX },
	{ 0 },
};

static uint64_t setting_of(const struct collector *collector)
{
	return collector ? plan_branch_setting(collector_plan(collector)) : 0;
}

/* Counts the running captures that need another setting of the hardware than this collector. */
static unsigned int count_rivals(const struct captures *captures, const struct collector *collector)
{
	unsigned int count = 0;

	for (size_t i = 0; i < MAX_CAPTURES && setting_of(collector); i++) {
		uint64_t setting = setting_of(captures->items[i].collector);

		count += setting && setting != setting_of(collector);
	}
	return count;
}

/* Suspends or resumes the continuous collector, as a pause and the running captures require. */
static void arbitrate(struct captures *captures)
{
	if (captures->continuous)
		collector_suspend(captures->continuous,
				  captures->paused || count_rivals(captures, captures->continuous));
}

void captures_set_continuous(struct captures *captures, struct collector *continuous)
{
	captures->continuous = continuous;
	arbitrate(captures);
}

/* Drops a capture that has not started. If `error` is 0, the listener is not told. */
static void call_off(struct capture *capture, int error)
{
	const struct capture_listener *listener = TAKE(capture->listener);

	loader_cancel(capture->all->loader, &capture->load);
	if (error)
		listener->failed(error, capture->context);
}

/* Ends a running capture. If `why` is NULL, the listener is not told. */
static void end(struct capture *capture, const char *why)
{
	const struct capture_listener *listener = TAKE(capture->listener);
	int r = collector_stop(capture->collector);

	if (r < 0)
		log_warning("%s", error_text(r));
	if (why)
		listener->ended(capture->collector, why, &capture->counters, capture->context);
	collector_free(TAKE(capture->collector));
	sd_event_source_set_enabled(capture->deadline, SD_EVENT_OFF);
	arbitrate(capture->all);
}

void captures_cancel(struct captures *captures, const void *context)
{
	for (size_t i = 0; i < MAX_CAPTURES; i++) {
		struct capture *capture = &captures->items[i];

		if (!capture->listener || capture->context != context)
			continue;
		if (capture->collector)
			end(capture, NULL);
		else
			call_off(capture, 0);
	}
}

void captures_end_all(struct captures *captures, const char *why)
{
	for (size_t i = 0; i < MAX_CAPTURES; i++)
		if (captures->items[i].collector)
			end(&captures->items[i], why);
		else if (captures->items[i].listener)
			call_off(&captures->items[i], fail(-EBUSY, "a %s came first", why));
}

void captures_drain(struct captures *captures)
{
	for (size_t i = 0; i < MAX_CAPTURES; i++)
		if (captures->items[i].collector &&
		    collector_drain(captures->items[i].collector) < 0)
			log_warning("cannot drain a capture");
}

static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	end(context, "duration");
	return 0;
}

static void on_drained(struct profile *profile, void *context)
{
	struct capture *capture = context;
	struct counters counters = profile_totals(profile);

	counters_add(&capture->counters, &counters);
	namer_submit(capture->all->namer, profile, LOCATE_LIVE);
}

/* A capture samples nothing outside the scope and the exclusions of the daemon. */
static int choose_target(const struct config *config, struct target *target)
{
	if (*config->replay)
		return fail(-EINVAL, "this daemon serves a recording, and samples nothing");
	if (target->pid && target_scope(&config->target) != SCOPE_MACHINE)
		return fail(-EINVAL,
			    "a pid can be given only to a daemon that samples the whole machine");
	if (!target->pid)
		*target = config->target;
	target->excluded = config->target.excluded;
	return 0;
}

static void on_loaded(struct collector *collector, int result, void *context)
{
	struct capture *capture = context;

	if (collector && count_rivals(capture->all, collector)) {
		collector_free(collector);
		result = fail(-EBUSY,
			      "another capture has the branch hardware, with another filter");
	}
	if (result < 0) {
		call_off(capture, result);
		return;
	}

	capture->collector = collector;
	capture->counters = (struct counters){ 0 };
	arbitrate(capture->all);
	collector_start(collector);
	timer_set(capture->deadline, capture->duration);
	log_info("user %u captures with the source %s for %.1f s", capture->uid,
		 collector_window(collector)->sampling_config.source,
		 (double)capture->duration / SECOND);
	capture->listener->started(collector, capture->context);
}

int captures_begin(struct captures *captures, struct capture_request *request)
{
	struct collector_settings *settings = &request->collector;
	struct capture *capture = captures->items;
	int r;

	if (captures->paused)
		return fail(-EBUSY, "sampling is paused");
	while (capture->listener)
		if (++capture == captures->items + MAX_CAPTURES) {
			limit_reached(LIMIT_CAPTURES);
			return fail(-EBUSY, "%d captures are running already", MAX_CAPTURES);
		}

	r = choose_target(captures->config, &settings->target);
	if (r < 0)
		return r;

	/* A capture's number is a time, so that none from before a restart is used again. */
	captures->last_id = max(captures->last_id + 1, wall_now() / MILLISECOND);
	settings->capture = captures->last_id;
	settings->drain_interval = CAPTURE_DRAIN_INTERVAL;
	settings->effort = captures->effort;
	settings->symbol_tables = namer_tables(captures->namer);
	settings->drained = on_drained;
	settings->context = capture;

	capture->listener = request->listener;
	capture->context = request->context;
	capture->uid = request->uid;
	capture->duration = request->duration;
	capture->load =
		(struct load){ .settings = *settings, .loaded = on_loaded, .context = capture };
	loader_submit(captures->loader, &capture->load);
	return 0;
}

static void set_paused(struct captures *captures, bool paused)
{
	if (paused != captures->paused)
		log_info("sampling %s", paused ? "is paused" : "resumes");
	captures->paused = paused;
	arbitrate(captures);
}

static int on_resumption(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	set_paused(context, false);
	return 0;
}

void captures_pause(struct captures *captures, uint64_t duration)
{
	set_paused(captures, duration > 0);
	if (captures->paused)
		captures_end_all(captures, "pause");
	timer_set(captures->resumption, duration);
}

bool captures_paused(const struct captures *captures)
{
	return captures->paused;
}

unsigned int captures_count(const struct captures *captures)
{
	unsigned int count = 0;

	for (size_t i = 0; i < MAX_CAPTURES; i++)
		count += captures->items[i].listener != NULL;
	return count;
}

DEFINE_CLEANUP(struct captures *, captures_free);

int captures_new(sd_event *loop, const struct config *config, struct loader *loader,
		 struct namer *namer, struct effort *effort, struct captures **result)
{
	CLEANUP(captures_free) struct captures *captures = NEW(struct captures);
	int r;

	*captures = (struct captures){
		.config = config, .loader = loader, .namer = namer, .effort = effort
	};
	r = timer_add(loop, &captures->resumption, on_resumption, captures);
	if (r < 0)
		return r;

	for (struct capture *capture = captures->items; capture < captures->items + MAX_CAPTURES;
	     capture++) {
		capture->all = captures;
		r = timer_add(loop, &capture->deadline, on_deadline, capture);
		if (r < 0)
			return r;
	}

	*result = TAKE(captures);
	return 0;
}

void captures_free(struct captures *captures)
{
	if (!captures)
		return;

	for (size_t i = 0; i < MAX_CAPTURES; i++)
		sd_event_source_disable_unref(captures->items[i].deadline);
	sd_event_source_disable_unref(captures->resumption);
	free(captures);
}
