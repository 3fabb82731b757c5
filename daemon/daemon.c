/* SPDX-License-Identifier: BSD-2-Clause */
/* brprofd: joins the parts on one event loop, and handles the start, reloads and the stop. */
#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "daemon/config/listeners.h"
#include "daemon/http/metrics.h"
#include "daemon/http/pprof.h"
#include "daemon/varlink/server.h"
#include "lib/base/log.h"
#include "lib/kernel/privileges.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

#define START_PATIENCE SECOND
#define READ_PATIENCE (60 * SECOND)
#define STOP_PATIENCE (15 * SECOND)

struct daemon {
	int argc;
	char **argv;
	struct config config; /* the parts keep pointers into this, and so see a reload */
	sd_event *loop;
	bool stopping;

	/* A reload reads the next configuration, and then loads a collector if need be. */
	struct job reading;
	struct config next_config;
	struct load reload;

	struct sampler sampler;
	struct history *history;
	struct uploads *uploads;
	struct queries *queries;
	struct status_sources status;
	struct exclusion_status exclusions;

	struct listeners listeners;
	struct server *server;
	struct http *http; /* NULL if HTTP is off, as is `pprof` */
	struct pprof_route *pprof;
};

static void on_named(struct profile *profile, void *context)
{
	struct daemon *daemon = context;

	if (daemon->pprof && !profile->window.sampling_config.capture)
		pprof_route_add(daemon->pprof, profile);
	history_add(daemon->history, profile, !*daemon->config.replay);
	queries_wake(daemon->queries);
}

static size_t drain_before_flush(void *sampler)
{
	return sampler_drain(sampler);
}

static bool same_exclusions(const struct config *a, const struct config *b)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): config_load zeroes the padding */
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

	/* End the captures, which would otherwise go on sampling what is now excluded. */
	if (!same_exclusions(config, old) || !streq(config->target.cgroup, old->target.cgroup))
		captures_end_all(daemon->sampler.captures, "reload");

	keep_until_restart("socket", config->socket, old->socket);
	keep_until_restart("listen", config->listen, old->listen);
	keep_until_restart("state_dir", config->history.state_dir, old->history.state_dir);
	daemon->config = *config;
	server_reconfigure(daemon->server);
	history_flush(daemon->history);
	uploads_restart(daemon->uploads);
	sampler_reconfigure(&daemon->sampler);
}

/* The old collector stops only once the new one is ready, so a failure changes nothing. */
static void finish_reload(struct collector *collector, int result, void *context)
{
	struct daemon *daemon = context;

	if (collector)
		sampler_replace_collector(&daemon->sampler, collector);
	if (result < 0) {
		log_error("%s; the old settings stay", error_text(result));
		daemon->status.counts.failed_reloads++;
	} else {
		apply_config(daemon, &daemon->next_config);
		log_info("reloaded the configuration");
	}
	sd_notify(false, "READY=1");
}

/* Runs in a worker. A file that has vanished is an error: the defaults may keep less history. */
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

static void on_config_read(void *context, int result, struct buffer *bytes)
{
	struct daemon *daemon = context;
	struct config *config = &daemon->next_config;

	if (result >= 0)
		memcpy(config, bytes->data, sizeof(*config));
	if (result < 0 || !daemon->sampler.collector || same_sampling(config, &daemon->config)) {
		finish_reload(NULL, result, daemon);
		return;
	}

	daemon->reload = (struct load){ .settings = sampler_settings(&daemon->sampler, config),
					.loaded = finish_reload,
					.context = daemon };
	loader_submit(daemon->sampler.loader, &daemon->reload);
}

static void cancel_reload(struct daemon *daemon)
{
	job_cancel(&daemon->reading);
	loader_cancel(daemon->sampler.loader, &daemon->reload);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct daemon *daemon = context;
	int r;

	(void)source, (void)signal;
	sd_notify(false, "RELOADING=1");
	cancel_reload(daemon);
	daemon->reading = (struct job){
		.what = "reading the configuration and looking up its group",
		.loop = daemon->loop,
		.timeout = READ_PATIENCE,
		.done = on_config_read,
		.context = daemon,
	};
	r = job_start_answer(&daemon->reading, read_config, daemon);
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
	int r;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	r = loop_new(&daemon->loop);
	if (r < 0)
		return r;
	r = loop_on_signal(daemon->loop, SIGTERM, on_stop, daemon);
	if (r < 0)
		return r;
	r = loop_on_signal(daemon->loop, SIGINT, on_stop, daemon);
	if (r < 0)
		return r;
	return loop_on_signal(daemon->loop, SIGHUP, on_reload, daemon);
}

/* The history's lock comes before the sockets, so that a second daemon cannot disturb the first. */
static int open_parts(struct daemon *daemon)
{
	const struct config *config = &daemon->config;
	int r;

	r = history_open(daemon->loop, &config->history, drain_before_flush, &daemon->sampler,
			 &exempt_cpu_time, &daemon->history);
	if (r < 0)
		return r;
	r = uploads_new(daemon->loop, config, daemon->history, &exempt_cpu_time, &daemon->uploads);
	if (r < 0)
		return r;
	r = listeners_open(&daemon->listeners, config->socket, config->listen);
	if (r < 0)
		return r;
	r = sampler_open(&daemon->sampler, daemon->loop, config, on_named, daemon);
	if (r < 0)
		return r;

	daemon->status = (struct status_sources){
		.config = config,
		.sampler = &daemon->sampler,
		.history = daemon->history,
		.uploads = daemon->uploads,
		.listen = daemon->listeners.http_name,
		.started_at = monotonic_now(),
	};
	daemon->exclusions.loop = daemon->loop;
	daemon->exclusions.excluded = &config->target.excluded;
	return queries_new(&daemon->sampler, daemon->history, &daemon->queries);
}

static int open_servers(struct daemon *daemon)
{
	struct backend backend = {
		.sampler = &daemon->sampler,
		.queries = daemon->queries,
		.status = &daemon->status,
		.exclusions = &daemon->exclusions,
	};
	int r;

	r = server_open(daemon->listeners.varlink, backend, &daemon->server);
	if (r < 0 || daemon->listeners.http < 0)
		return r;

	r = http_open(daemon->loop, daemon->listeners.http, &daemon->sampler.overhead,
		      &daemon->status.counts, &daemon->http);
	if (r < 0)
		return r;
	metrics_add_route(daemon->http, &daemon->status);
	return pprof_route_new(daemon->http, &daemon->sampler, &daemon->pprof);
}

static int start(struct daemon *daemon)
{
	int r;

	r = config_load(daemon->argc, daemon->argv, &daemon->config);
	if (r < 0)
		return r;
	r = check_bpf_privileges();
	if (r < 0)
		return r;
	r = start_loop(daemon);
	if (r < 0)
		return r;
	r = open_parts(daemon);
	if (r < 0)
		return r;
	r = open_servers(daemon);
	if (r < 0)
		return r;
	r = sampler_start(&daemon->sampler);
	if (r < 0)
		return r;

	/* The first flush checks the history. A long check goes on while the daemon serves. */
	history_flush(daemon->history);
	history_settle(daemon->history, *daemon->config.replay ? STOP_PATIENCE : START_PATIENCE);
	uploads_restart(daemon->uploads);
	return 0;
}

static int serve(struct daemon *daemon)
{
	int drained, written, r;

	sd_event_set_watchdog(daemon->loop, true);
	sd_notifyf(false, "READY=1\nSTATUS=Source: %s",
		   sampler_window(&daemon->sampler)->sampling_config.source);
	log_info("ready%s%s", daemon->listeners.http_name ? "; metrics are on " : "",
		 daemon->listeners.http_name ?: "");

	r = loop_run_until(daemon->loop, &daemon->stopping);
	if (r < 0)
		log_failure(r);
	sd_notify(false, "STOPPING=1");
	cancel_reload(daemon);
	uploads_stop(daemon->uploads);

	namer_set_scope(daemon->sampler.namer, JIT_FINAL);
	drained = sampler_stop(&daemon->sampler);
	if (drained < 0)
		log_failure(drained);
	captures_end_all(daemon->sampler.captures, "shutdown");
	namer_finish(daemon->sampler.namer, STOP_PATIENCE);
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
	exclusion_status_clear(&daemon->exclusions);
	queries_free(daemon->queries);
	listeners_close(&daemon->listeners);
	sampler_close(&daemon->sampler);
	uploads_free(daemon->uploads);
	history_free(daemon->history);
	sd_event_unref(daemon->loop);
	free(daemon);
}

DEFINE_CLEANUP(struct daemon *, daemon_free);

int main(int argc, char **argv)
{
	CLEANUP(daemon_free) struct daemon *daemon = NEW(struct daemon);
	int r;

	/* With one arena, the loop can reuse the memory that the loader's thread frees. */
	mallopt(M_ARENA_MAX, 1);
	log_prefer_journal();

	daemon->argc = argc;
	daemon->argv = argv;
	daemon->listeners = LISTENERS_NONE;
	r = start(daemon);
	return r < 0 ? log_failure(r) : serve(daemon);
}
