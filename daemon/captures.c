/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/captures.h"

#include "daemon/daemon.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/json/objects.h"
#include "lib/unwind/unwinder.h"
#include "lib/worker/loop.h"

#define MAX_CAPTURES 4
#define CAPTURE_MEMORY (8 * MIB)
#define CAPTURE_DRAIN_INTERVAL SECOND
#define CAPTURE_UNWIND_MEMORY (16 * MIB)

/* Ten thousand million instructions a second is about the most that a CPU does. */
#define MAX_CAPTURE_FREQUENCY 5000
#define MIN_CAPTURE_PERIOD (10000000000 / MAX_CAPTURE_FREQUENCY)
#define MAX_CAPTURE_TIME (10 * MINUTE)

struct capture {
	struct captures *all;
	struct call *call; /* NULL while the slot is free */
	struct load load;
	struct collector *collector; /* NULL until it is loaded */
	uint64_t duration;
	sd_event_source *deadline;
	struct counters counters;
};

struct captures {
	struct daemon *daemon;
	struct capture items[MAX_CAPTURES];
	uint64_t last_id;
	bool paused;
	sd_event_source *resumption;
};

struct request {
	struct collector_settings collector;
	uint64_t duration;
};

#define AT(field) .offset = offsetof(struct request, field)

static const struct option_spec capture_parameters[] = {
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

static const struct option_spec pause_parameters[] = {
	{ "duration", .type = OPTION_DURATION, .high = DAY },
	{ 0 },
};

static uint64_t setting_of(const struct collector *collector)
{
	return collector ? plan_branch_setting(collector_plan(collector)) : 0;
}

/* How many running captures need the hardware set otherwise. */
static unsigned int count_rivals(const struct captures *captures, const struct collector *collector)
{
	unsigned int count = 0;

	for (size_t i = 0; i < MAX_CAPTURES && setting_of(collector); i++) {
		uint64_t setting = setting_of(captures->items[i].collector);

		count += setting && setting != setting_of(collector);
	}
	return count;
}

void captures_arbitrate(struct captures *captures)
{
	struct collector *continuous = captures->daemon->collector;

	if (continuous)
		collector_suspend(continuous,
				  captures->paused || count_rivals(captures, continuous));
}

static json *describe(const struct capture *capture)
{
	json *reply = json_new();

	json_add_sampling_config(reply, collector_window(capture->collector));
	json_set_text(reply, "warning", collector_plan(capture->collector)->warning);
	return reply;
}

static void refuse(struct call *call, int error)
{
	call_fail(call, error == -EBUSY ? ERROR_BUSY : ERROR_FAILED, "reason", error_text(error));
}

/* For one that has not begun. With no error, there is nobody to tell. */
static void call_off(struct capture *capture, int error)
{
	struct call *call = TAKE(capture->call);

	loader_cancel(capture->all->daemon->loader, &capture->load);
	call->capture = NULL;
	if (!error)
		return;
	refuse(call, error);
	call->answered(call);
}

/* With no `why`, likewise. */
static void end(struct capture *capture, const char *why)
{
	struct call *call = TAKE(capture->call);
	int r = collector_stop(capture->collector);
	AUTO_JSON json *reply = describe(capture);

	if (r < 0)
		log_warning("%s", error_text(r));
	collector_free(TAKE(capture->collector));
	sd_event_source_set_enabled(capture->deadline, SD_EVENT_OFF);
	captures_arbitrate(capture->all);

	call->capture = NULL;
	if (!why)
		return;
	json_set_text(reply, "ended", why);
	json_set(reply, "totals", json_of_totals(&capture->counters, NULL));
	call_reply(call, TAKE(reply), false);
	call->answered(call);
}

void capture_abandon(struct call *call)
{
	if (call->capture && call->capture->collector)
		end(call->capture, NULL);
	else if (call->capture)
		call_off(call->capture, 0);
}

void captures_end_all(struct captures *captures, const char *why)
{
	for (size_t i = 0; i < MAX_CAPTURES; i++)
		if (captures->items[i].collector)
			end(&captures->items[i], why);
		else if (captures->items[i].call)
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
	namer_submit(capture->all->daemon->namer, profile, LOCATE_LIVE);
}

/* A capture sees no more than the daemon was told to. */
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
	struct call *call = capture->call;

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
	captures_arbitrate(capture->all);
	collector_start(collector);
	timer_set(capture->deadline, capture->duration);
	log_info("user %u captures with the source %s for %.1f s", call->peer.owner.uid,
		 collector_window(collector)->sampling_config.source,
		 (double)capture->duration / SECOND);
	if (call->more) {
		call_reply(call, describe(capture), true);
		call->answered(call);
	}
}

static int begin(struct captures *captures, struct call *call, struct request *request)
{
	struct collector_settings *settings = &request->collector;
	struct capture *capture = captures->items;
	int r;

	if (captures->paused || captures->daemon->stopping)
		return fail(-EBUSY, "sampling is paused");
	while (capture->call)
		if (++capture == captures->items + MAX_CAPTURES) {
			limit_reached(LIMIT_CAPTURES);
			return fail(-EBUSY, "%d captures are running already", MAX_CAPTURES);
		}

	r = choose_target(&captures->daemon->config, &settings->target);
	if (r < 0)
		return r;

	/* Numbers are times, so that one from before a restart is not used again. */
	captures->last_id = max(captures->last_id + 1, wall_now() / MILLISECOND);
	settings->capture = captures->last_id;
	settings->drain_interval = CAPTURE_DRAIN_INTERVAL;
	settings->effort = &captures->daemon->effort;
	settings->symbol_tables = namer_tables(captures->daemon->namer);
	settings->drained = on_drained;
	settings->context = capture;

	capture->call = call;
	capture->duration = request->duration;
	capture->load = (struct load){ *settings, on_loaded, capture };
	call->capture = capture;
	loader_submit(captures->daemon->loader, &capture->load);
	return 0;
}

static bool is_allowed(struct call *call, bool needs_root)
{
	bool allowed = needs_root ? call->peer.owner.uid == 0 : call->peer.privileged;

	if (!allowed)
		call_fail(call, ERROR_PERMISSION_DENIED, NULL, NULL);
	return allowed;
}

void method_capture(struct call *call, json *parameters)
{
	AUTO_FREE struct request *request = NEW(struct request);
	struct sampling *sampling = &request->collector.sampling;
	const struct option_group groups[] = {
		{ .specs = capture_parameters, .settings = request },
		{ .specs = sampling_options, .settings = sampling },
		{ .specs = counting_options, .settings = sampling },
		{ 0 },
	};
	int r;

	options_reset(groups);
	sampling->memory = CAPTURE_MEMORY;
	if (!is_allowed(call, false) || !call_take_parameters(call, parameters, groups) ||
	    !is_allowed(call, *sampling->at))
		return;

	r = begin(call->daemon->captures, call, request);
	if (r < 0)
		refuse(call, r);
}

static void set_paused(struct captures *captures, bool paused)
{
	if (paused != captures->paused)
		log_info("sampling %s", paused ? "is paused" : "resumes");
	captures->paused = paused;
	captures_arbitrate(captures);
}

static int on_resumption(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	set_paused(context, false);
	return 0;
}

void method_pause(struct call *call, json *parameters)
{
	struct captures *captures = call->daemon->captures;
	uint64_t duration = UINT64_MAX;
	const struct option_group groups[] = { { .specs = pause_parameters, .settings = &duration },
					       { 0 } };

	if (!is_allowed(call, false) || !call_take_parameters(call, parameters, groups))
		return;
	if (duration == UINT64_MAX) {
		call_fail(call, ERROR_INVALID_PARAMETER, "parameter", "duration");
		return;
	}

	set_paused(captures, duration > 0);
	if (captures->paused)
		captures_end_all(captures, "pause");
	timer_set(captures->resumption, duration);
	call_reply(call, json_new(), false);
}

void captures_describe(const struct captures *captures, json *status)
{
	const struct collector *continuous = captures->daemon->collector;
	unsigned int count = 0;

	for (size_t i = 0; i < MAX_CAPTURES; i++)
		count += captures->items[i].call != NULL;
	json_set_number(status, "captures", count);
	if (continuous && collector_status(continuous).suspended)
		json_set_text(status, "suspended", captures->paused ? "pause" : "capture");
}

DEFINE_CLEANUP(struct captures *, captures_free);

int captures_new(struct daemon *daemon, struct captures **result)
{
	CLEANUP(captures_free) struct captures *captures = NEW(struct captures);
	int r;

	captures->daemon = daemon;
	r = timer_add(daemon->loop, &captures->resumption, on_resumption, captures);
	for (struct capture *capture = captures->items;
	     capture < captures->items + MAX_CAPTURES && r >= 0; capture++) {
		capture->all = captures;
		r = timer_add(daemon->loop, &capture->deadline, on_deadline, capture);
	}
	if (r < 0)
		return r;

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
