/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/bursts.h"

#include "lib/kernel/cpus.h"
#include "lib/worker/loop.h"

/* Sets the timer to a random moment in the next frame. The burst may reach past that frame. */
static void await_burst(struct bursts *bursts, uint64_t now)
{
	uint64_t frame = bursts->duty * bursts->length;
	uint64_t missed = (now - min(now, bursts->next_frame)) / frame * frame;
	uint64_t begins_at = bursts->next_frame + missed + draw_below(frame);

	bursts->missed += missed;
	bursts->next_frame += missed + frame;
	timer_set(bursts->timer, begins_at - min(begins_at, now));
}

static void enable(struct bursts *bursts)
{
	bursts->enabled_at = monotonic_now();
	samplers_enable(bursts->samplers, true);
}

static void note_disabled(struct bursts *bursts, uint64_t now)
{
	bursts->enabled_time += bursts->enabled_at ? now - bursts->enabled_at : 0;
	bursts->enabled_at = 0;
}

/*
 * The burst begins once all CPUs are on. Enabling them would otherwise be sampled in every burst,
 * and the hardware has then replaced the branches that the last burst left in it.
 */
static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct bursts *bursts = context;

	(void)time;
	if (bursts->enabled_at) {
		samplers_enable(bursts->samplers, false);
		note_disabled(bursts, monotonic_now());
		await_burst(bursts, monotonic_now());
		return 0;
	}

	enable(bursts);
	*bursts->variables.burst_ends_at = bursts->ends_at = monotonic_now() + bursts->length;
	bursts->begun += bursts->length;
	timer_set(source, bursts->length);
	return 0;
}

int bursts_open(struct bursts *bursts, sd_event *loop, struct samplers *samplers,
		const struct programs *programs)
{
	bursts->samplers = samplers;
	bursts->variables = programs_variables(programs);
	return timer_add(loop, &bursts->timer, on_timer, bursts);
}

void bursts_close(struct bursts *bursts)
{
	sd_event_source_disable_unref(bursts->timer);
}

void bursts_start(struct bursts *bursts, const struct plan *plan)
{
	*bursts->variables.burst_duty = bursts->duty = plan_duty(plan);
	if (bursts->duty == 1) {
		enable(bursts);
		return;
	}

	bursts->length = plan->sampling_config.burst_interval / bursts->duty;
	bursts->next_frame = monotonic_now();
	await_burst(bursts, bursts->next_frame);
}

static uint64_t rest_of_burst(const struct bursts *bursts, uint64_t now)
{
	return bursts->ends_at - min(bursts->ends_at, now);
}

void bursts_stop(struct bursts *bursts)
{
	uint64_t now = monotonic_now();

	bursts->begun -= rest_of_burst(bursts, now);
	*bursts->variables.burst_ends_at = bursts->ends_at = 0;
	note_disabled(bursts, now);
	sd_event_source_set_enabled(bursts->timer, SD_EVENT_OFF);
}

void bursts_lap(struct bursts *bursts, uint64_t now, struct window *window)
{
	if (bursts->duty <= 1)
		return;

	window->duration = (bursts->begun - rest_of_burst(bursts, now)) * bursts->duty;
	window->losses[LOSS_GAP] += bursts->missed / MILLISECOND;
	bursts->begun = rest_of_burst(bursts, now);
	bursts->missed = 0;
}

/* Bursts come at random times, so they have the same share of the switches as of the time. */
uint64_t bursts_take_switches(struct bursts *bursts)
{
	uint64_t switches = cpu_switches(), now = monotonic_now(), taken;

	if (bursts->enabled_at) {
		note_disabled(bursts, now);
		bursts->enabled_at = now;
	}
	taken = (unsigned __int128)(switches - min(switches, bursts->switches)) *
		bursts->enabled_time / max(now - bursts->switches_read_at, 1);
	bursts->switches = switches;
	bursts->switches_read_at = now;
	bursts->enabled_time = 0;
	return taken;
}
