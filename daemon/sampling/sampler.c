/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/sampler.h"

#include "lib/base/log.h"
#include "lib/import/import.h"
#include "lib/process/procfs.h"
#include "lib/profile/selection.h"

/* However often clients ask, the drains that they cause are at least this far apart. */
#define REFRESH_GAP (250 * MILLISECOND)

static void on_drained(struct profile *profile, void *context)
{
	struct sampler *sampler = context;

	totals_add(&sampler->totals, profile);
	namer_submit(sampler->namer, profile, LOCATE_LIVE);
}

static void on_named(struct profile *profile, void *context)
{
	struct sampler *sampler = context;

	if (!profile->window.sampling_config.capture)
		totals_add_losses(&sampler->totals, profile);
	sampler->named(profile, sampler->context);
	if (sampler->overhead.refreshing && --sampler->overhead.refreshing == 0)
		namer_charge(sampler->namer, NULL);
}

size_t sampler_drain(struct sampler *sampler)
{
	if (sampler->collector) {
		int r;

		captures_drain(sampler->captures);
		namer_set_scope(sampler->namer, JIT_WAITING);
		r = collector_drain(sampler->collector);
		namer_set_scope(sampler->namer, JIT_ENDED);
		if (r < 0)
			log_warning("%s", error_text(r));
		sampler->drained_at = monotonic_now();
	}
	return namer_backlog(sampler->namer);
}

void sampler_refresh(struct sampler *sampler)
{
	if (!sampler->collector || monotonic_now() - sampler->drained_at < REFRESH_GAP ||
	    !overhead_grant_refresh(&sampler->overhead))
		return;

	sampler->overhead.refreshing = sampler_drain(sampler);
	if (sampler->overhead.refreshing)
		namer_charge(sampler->namer, &refresh_cpu_time);
}

const struct window *sampler_window(const struct sampler *sampler)
{
	return sampler->collector ? collector_window(sampler->collector) : &sampler->window;
}

int sampler_stop(struct sampler *sampler)
{
	int r = sampler->collector ? collector_stop(sampler->collector) : 0;

	captures_set_continuous(sampler->captures, NULL);
	collector_free(TAKE(sampler->collector));
	return r;
}

/* Each thread's name has counts of its own, which for a large pool would fill the open window. */
#define POOL_NAMES 16

struct collector_settings sampler_settings(struct sampler *sampler, const struct config *config)
{
	return (struct collector_settings){
		.pool_names = POOL_NAMES,
		.sampling = config->sampling,
		.target = config->target,
		.drain_interval = config->drain_interval,
		.effort = &sampler->overhead.effort,
		.symbol_tables = namer_tables(sampler->namer),
		.drained = on_drained,
		.context = sampler,
	};
}

void sampler_replace_collector(struct sampler *sampler, struct collector *collector)
{
	int r = sampler_stop(sampler);

	if (r < 0)
		log_warning("%s", error_text(r));

	sampler->collector = collector;
	totals_set_mode(&sampler->totals, collector_window(collector)->sampling_config.mode);
	collector_start(collector);
	collector_log_source(collector);
	captures_set_continuous(sampler->captures, collector);
	overhead_restart(&sampler->overhead, collector);
}

void sampler_reconfigure(struct sampler *sampler)
{
	totals_configure(&sampler->totals, &sampler->config->metrics);
	if (sampler->collector)
		overhead_restart(&sampler->overhead, sampler->collector);
}

/* A recording is dated now, or an old one would be pruned as soon as it was stored. */
static int replay(struct sampler *sampler)
{
	AUTO_PROFILES struct profiles profiles = { 0 };
	uint64_t now;
	int r;

	r = import_recording(sampler->config->replay, sampler->config->sampling.callers, &profiles);
	if (r < 0)
		return r;

	now = wall_now();
	totals_set_mode(&sampler->totals, profiles_usual_mode(&profiles));
	for (size_t i = 0; i < profiles.count; i++) {
		struct profile *profile = TAKE(profiles.items[i]);

		profile->window.end = now;
		profile->window.start = now - min(profile->window.duration, now - 1);
		if (i == 0)
			sampler->window = profile->window;
		totals_add(&sampler->totals, profile);
		on_named(profile, sampler);
	}
	log_info("replayed %s", sampler->config->replay);
	return 0;
}

int sampler_start(struct sampler *sampler)
{
	struct collector_settings settings = sampler_settings(sampler, sampler->config);
	struct collector *collector;
	int r;

	if (*sampler->config->replay)
		return replay(sampler);

	r = collector_open(sampler->loop, &settings, &collector);
	if (r < 0)
		return r;
	sampler_replace_collector(sampler, collector);
	return 0;
}

int sampler_open(struct sampler *sampler, sd_event *loop, const struct config *config,
		 named_callback *named, void *context)
{
	int r;

	*sampler = (struct sampler){
		.loop = loop, .config = config, .named = named, .context = context
	};
	procfs_describe_machine(&sampler->window);
	totals_configure(&sampler->totals, &config->metrics);

	r = overhead_open(&sampler->overhead, loop, config);
	if (r < 0)
		return r;
	r = loader_new(loop, &sampler->loader);
	if (r < 0)
		return r;
	r = namer_new(loop, on_named, sampler, &sampler->namer);
	if (r < 0)
		return r;
	return captures_new(loop, config, sampler->loader, sampler->namer,
			    &sampler->overhead.effort, &sampler->captures);
}

void sampler_close(struct sampler *sampler)
{
	captures_free(sampler->captures);
	loader_free(sampler->loader);
	overhead_close(&sampler->overhead);
	collector_free(sampler->collector);
	namer_free(sampler->namer);
	totals_clear(&sampler->totals);
}
