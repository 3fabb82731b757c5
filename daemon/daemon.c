/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/daemon.h"

#include <systemd/sd-daemon.h>

#include "daemon/captures.h"
#include "daemon/http.h"
#include "daemon/pprof.h"
#include "daemon/server.h"
#include "lib/base/log.h"
#include "lib/import/import.h"
#include "lib/kernel/privileges.h"
#include "lib/process/procfs.h"
#include "lib/profile/selection.h"
#include "lib/worker/loop.h"

/* However often clients ask, they cause no more drains than this allows. */
#define REFRESH_GAP (250 * MILLISECOND)
#define START_PATIENCE SECOND
#define READ_PATIENCE (60 * SECOND)
#define STOP_PATIENCE (15 * SECOND)

static void on_drained(struct profile *profile, void *context)
{
	struct daemon *daemon = context;

	totals_add(&daemon->totals, profile);
	namer_submit(daemon->namer, profile, LOCATE_LIVE);
}

static void on_named(struct profile *profile, void *context)
{
	struct daemon *daemon = context;

	if (!profile->window.sampling_config.capture) {
		totals_add_losses(&daemon->totals, profile);
		pprof_route_add(daemon->pprof, profile);
	}
	history_add(daemon->history, profile, !*daemon->config.replay);
	server_wake(daemon->server);
}

static void drain_all(struct daemon *daemon)
{
	int r;

	captures_drain(daemon->captures);
	r = collector_drain(daemon->collector);
	if (r < 0)
		log_warning("%s", error_text(r));
	daemon->refreshed_at = monotonic_now();
}

void daemon_refresh(struct daemon *daemon)
{
	if (daemon->collector && monotonic_now() - daemon->refreshed_at >= REFRESH_GAP)
		drain_all(daemon);
}

void daemon_refresh_for(struct daemon *daemon, const struct peer *peer)
{
	allowances_stop_clock(&daemon->allowances);
	if (peer->privileged || overhead_has_room(daemon))
		daemon_refresh(daemon);
	allowances_start_clock(&daemon->allowances);
}

static size_t gather(void *context)
{
	struct daemon *daemon = context;

	if (daemon->collector)
		drain_all(daemon);
	return namer_backlog(daemon->namer);
}

static int stop_sampling(struct daemon *daemon)
{
	int r = daemon->collector ? collector_stop(daemon->collector) : 0;

	collector_free(TAKE(daemon->collector));
	return r;
}

static struct collector_settings settings_of(struct daemon *daemon, const struct config *config)
{
	return (struct collector_settings){
		.sampling = config->sampling,
		.target = config->target,
		.drain_interval = config->drain_interval,
		.effort = &daemon->effort,
		.symbol_tables = namer_tables(daemon->namer),
		.drained = on_drained,
		.context = daemon,
	};
}

/* The old collector stops only once the new one is ready, so a failure changes nothing. */
static void use_collector(struct daemon *daemon, struct collector *collector)
{
	int r = stop_sampling(daemon);

	if (r < 0)
		log_warning("%s", error_text(r));

	daemon->collector = collector;
	daemon->window = *collector_window(collector);
	totals_set_mode(&daemon->totals, daemon->window.sampling_config.mode);
	collector_start(collector);
	collector_log_source(collector);
	captures_arbitrate(daemon->captures);
}

static int start_sampling(struct daemon *daemon)
{
	struct collector_settings settings = settings_of(daemon, &daemon->config);
	struct collector *collector;
	int r;

	r = collector_open(daemon->loop, &settings, &collector);
	if (r < 0)
		return r;
	use_collector(daemon, collector);
	return overhead_restart(daemon);
}

/* A recording is dated now, or an old one would be pruned as soon as it was stored. */
static int replay(struct daemon *daemon)
{
	AUTO_PROFILES struct profiles profiles = { 0 };
	uint64_t now;
	int r;

	r = import_recording(daemon->config.replay, daemon->config.sampling.callers, &profiles);
	if (r < 0)
		return r;

	now = wall_now();
	totals_set_mode(&daemon->totals, profiles_usual_mode(&profiles));
	for (size_t i = 0; i < profiles.count; i++) {
		struct profile *profile = TAKE(profiles.items[i]);

		profile->window.end = now;
		profile->window.start = now - min(profile->window.duration, now - 1);
		if (i == 0)
			daemon->window = profile->window;
		totals_add(&daemon->totals, profile);
		on_named(profile, daemon);
	}
	log_info("replayed %s", daemon->config.replay);
	return 0;
}

static bool same_exclusions(const struct config *a, const struct config *b)
{
	return memcmp(&a->target.excluded, &b->target.excluded, sizeof(a->target.excluded)) == 0;
}

static bool same_sampling(const struct config *a, const struct config *b)
{
	return sampling_equal(&a->sampling, &b->sampling) &&
	       a->drain_interval == b->drain_interval &&
	       streq(a->target.cgroup, b->target.cgroup) && same_exclusions(a, b);
}

static void keep_until_restart(const char *key, char *new, const char *old)
{
	if (!streq(new, old))
		log_warning("%s stays %s until the daemon is restarted", key, old);
	fill_text(new, OPTION_TEXT_SIZE, old);
}

static void apply_config(struct daemon *daemon, struct config *config)
{
	const struct config *old = &daemon->config;

	/* A capture would go on sampling what is excluded now. */
	if (!same_exclusions(config, old) || !streq(config->target.cgroup, old->target.cgroup))
		captures_end_all(daemon->captures, "reload");

	keep_until_restart("socket", config->socket, old->socket);
	keep_until_restart("listen", config->listen, old->listen);
	keep_until_restart("state_dir", config->history.state_dir, old->history.state_dir);
	daemon->config = *config;
	totals_configure(&daemon->totals, &config->metrics);
	server_set_group(daemon->server, config->group_id);
	server_wake(daemon->server);
	history_flush(daemon->history);
	uploads_restart(daemon->uploads);
	if (daemon->collector)
		overhead_restart(daemon);
}

static void finish_reload(struct collector *collector, int result, void *context)
{
	struct daemon *daemon = context;

	if (collector)
		use_collector(daemon, collector);
	if (result < 0) {
		log_error("%s; the old settings stay", error_text(result));
		daemon->failed_reloads++;
	} else {
		apply_config(daemon, &daemon->next_config);
		log_info("reloaded the configuration");
	}
	sd_notify(false, "READY=1");
}

/* In a worker. A file that has vanished must not give way to defaults that keep less. */
static int read_config(void *context, struct buffer *result)
{
	const struct daemon *daemon = context;
	AUTO_FREE struct config *config = NEW(struct config);
	int r = config_load(daemon->argc, daemon->argv, config);

	if (r < 0)
		return r;
	if (*daemon->config.file && !*config->file)
		return fail(-ENOENT, "%s is gone", daemon->config.file);
	put_bytes(result, config, sizeof(*config));
	return 0;
}

static void on_config_read(int result, const struct buffer *bytes, void *context)
{
	struct daemon *daemon = context;
	struct config *config = &daemon->next_config;

	if (result >= 0)
		memcpy(config, bytes->data, sizeof(*config));
	if (result < 0 || !daemon->collector || same_sampling(config, &daemon->config)) {
		finish_reload(NULL, result, daemon);
		return;
	}

	daemon->reload = (struct load){ settings_of(daemon, config), finish_reload, daemon };
	loader_submit(daemon->loader, &daemon->reload);
}

static void cancel_reload(struct daemon *daemon)
{
	background_cancel(&daemon->reading);
	loader_cancel(daemon->loader, &daemon->reload);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct daemon *daemon = context;
	int r;

	(void)source, (void)signal;
	if (daemon->stopping)
		return 0;

	sd_notify(false, "RELOADING=1");
	cancel_reload(daemon);
	daemon->reading = (struct background){ "reading the configuration and looking up its group",
					       READ_PATIENCE, read_config, on_config_read, daemon };
	r = background_start(&daemon->reading, daemon->loop);
	if (r < 0)
		finish_reload(NULL, r, daemon);
	return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	(void)source, (void)signal;
	((struct daemon *)context)->stopping = true;
	return 0;
}

static int start_loop(struct daemon *daemon)
{
	int r = loop_new(&daemon->loop);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (r >= 0)
		r = loop_on_signal(daemon->loop, SIGTERM, on_stop, daemon);
	if (r >= 0)
		r = loop_on_signal(daemon->loop, SIGINT, on_stop, daemon);
	if (r >= 0)
		r = loop_on_signal(daemon->loop, SIGHUP, on_reload, daemon);
	return r;
}

/* The lock comes before the sockets, so that a second daemon cannot disturb the first one's. */
static int start(struct daemon *daemon)
{
	const struct config *config = &daemon->config;
	int r;

	r = check_bpf_privileges() ?: start_loop(daemon);
	if (r >= 0)
		r = loader_new(daemon->loop, &daemon->loader);
	if (r >= 0)
		r = allowances_open(&daemon->allowances, daemon->loop, &config->overhead_budget);
	if (r >= 0)
		r = history_open(daemon->loop, &config->history, gather, daemon, &daemon->history);
	if (r >= 0)
		r = uploads_new(daemon->loop, config, daemon->history, &daemon->uploads);
	if (r >= 0)
		r = listeners_open(&daemon->listeners, config->socket, config->listen);
	if (r >= 0)
		r = namer_new(daemon->loop, on_named, daemon, &daemon->namer);
	if (r >= 0)
		r = captures_new(daemon, &daemon->captures)
			    ?: pprof_route_new(daemon, &daemon->pprof);
	if (r >= 0)
		r = server_open(daemon, daemon->listeners.varlink, &daemon->server);
	if (r >= 0 && daemon->listeners.http >= 0)
		r = http_open(daemon, daemon->listeners.http, &daemon->http);
	if (r < 0)
		return r;

	server_set_group(daemon->server, config->group_id);
	totals_configure(&daemon->totals, &config->metrics);
	r = *config->replay ? replay(daemon) : start_sampling(daemon);
	if (r < 0)
		return r;

	/* The first writer checks the history, which for a large one goes on while it serves. */
	history_flush(daemon->history);
	history_settle(daemon->history, *config->replay ? STOP_PATIENCE : START_PATIENCE);
	uploads_restart(daemon->uploads);
	return 0;
}

static int serve(struct daemon *daemon)
{
	int drained, written, r;

	sd_event_set_watchdog(daemon->loop, true);
	sd_notifyf(false, "READY=1\nSTATUS=Source: %s", daemon->window.sampling_config.source);
	log_info("ready%s%s", daemon->listeners.http_name ? "; metrics are on " : "",
		 daemon->listeners.http_name ?: "");

	r = loop_run_until(daemon->loop, &daemon->stopping);
	if (r < 0)
		log_failure(r);
	sd_notify(false, "STOPPING=1");
	cancel_reload(daemon);
	uploads_stop(daemon->uploads);

	drained = stop_sampling(daemon);
	if (drained < 0)
		log_failure(drained);
	captures_end_all(daemon->captures, "shutdown");
	namer_finish(daemon->namer, STOP_PATIENCE);
	written = history_finish(daemon->history, STOP_PATIENCE);
	if (written < 0)
		log_failure(written);
	uploads_finish(daemon->uploads);
	return written < 0 || drained < 0 || r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void daemon_free(struct daemon *daemon)
{
	pprof_route_free(daemon->pprof);
	http_free(daemon->http);
	server_free(daemon->server);
	captures_free(daemon->captures);
	loader_free(daemon->loader);
	sd_event_source_disable_unref(daemon->overhead.timer);
	allowances_close(&daemon->allowances);
	listeners_close(&daemon->listeners);
	collector_free(daemon->collector);
	namer_free(daemon->namer);
	uploads_free(daemon->uploads);
	history_free(daemon->history);
	totals_clear(&daemon->totals);
	sd_event_unref(daemon->loop);
	free(daemon);
}

DEFINE_CLEANUP(struct daemon *, daemon_free);

int daemon_run(int argc, char **argv)
{
	CLEANUP(daemon_free) struct daemon *daemon = NEW(struct daemon);
	int r;

	daemon->argc = argc;
	daemon->argv = argv;
	daemon->listeners = LISTENERS_NONE;
	daemon->started_at = monotonic_now();
	procfs_describe_machine(&daemon->window);
	memcpy(daemon->boot_id, daemon->window.boot_id, sizeof(daemon->boot_id));

	r = config_load(argc, argv, &daemon->config) ?: start(daemon);
	return r < 0 ? log_failure(r) : serve(daemon);
}
