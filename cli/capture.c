/* SPDX-License-Identifier: BSD-2-Clause */

#include "cli/commands.h"
#include "cli/output/profile_file.h"
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/source/probe.h"
#include "lib/store/store.h"

/* How often to ask for a capture. The daemon holds each try a few seconds while naming it. */
#define FETCH_ATTEMPTS 20

struct settings {
	struct sampling sampling;
	uint64_t duration;
	uint64_t pid;
	char output[OPTION_TEXT_SIZE];
	char socket[OPTION_TEXT_SIZE];
	json *parameters; /* the options for the daemon, as they were typed */
	uint64_t id;
	uint64_t samples; /* 0 if the capture was ended by hanging up */
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "duration", "TIME", "how long, at most 10m", OPTION_DURATION, AT(duration), "10s",
	  MILLISECOND, DAY, .letter = 'd' },
	{ "pid", "PID", "only this process and its descendants", OPTION_NUMBER, AT(pid), NULL, 1,
	  INT32_MAX, .letter = 'p' },
	FREQUENCY_OPTION(AT(sampling.frequency), "999"),
	{ 0 },
};

static void pass_on(const struct option_spec *spec, const char *text, void *context)
{
	if (spec != socket_options && spec != profile_file_options)
		json_set_text(context, spec->name, text ?: "true");
}

static void on_signal(int number)
{
	(void)number;
	varlink_cancelled = true;
}

static int take_reply(json *reply, void *context)
{
	struct settings *settings = context;
	const char *ended = json_get_text(reply, "ended");

	if (!settings->id)
		log_info("capturing with the source %s, as number %" PRIu64,
			 json_get_text(reply, "source") ?: "", json_get_number(reply, "capture"));
	if (!settings->id && json_get_text(reply, "warning"))
		log_warning("%s", json_get_text(reply, "warning"));
	if (ended && !streq(ended, "duration"))
		log_warning("the capture was cut short by a %s", ended);
	settings->id = json_get_number(reply, "capture");
	settings->samples = json_get_number(json_get(reply, "totals"), "samples");
	return 0;
}

/* Waits for the capture to end. A signal closes the connection, which ends it early. */
static int run_capture(struct settings *settings)
{
	struct sigaction once = { .sa_handler = on_signal, .sa_flags = SA_RESETHAND };
	int r;

	sigaction(SIGINT, &once, NULL);
	sigaction(SIGTERM, &once, NULL);
	r = varlink_call(settings->socket, "io.brprof.Capture",
			 json_object_get(settings->parameters), true, take_reply, settings);
	r = varlink_cancelled && settings->id ? 0 : r;
	varlink_cancelled = false;
	return r;
}

static int sum_counters(const struct buffer *image, struct counters *totals)
{
	AUTO_FREE struct filter *everything = NEW(struct filter);
	AUTO_PROFILES struct profiles profiles = { 0 };
	CLEANUP(store_close) struct store *store = NULL;
	int r;

	r = store_open_image(image, &store);
	if (r < 0)
		return r;

	everything->detail = COUNTERS_ONLY;
	r = store_read(store, everything, NULL, &profiles);
	if (r < 0)
		return r;

	*totals = (struct counters){ 0 };
	add_profile_totals(totals, &profiles);
	return 0;
}

/* Downloads the capture's windows as the history has them, so that the two can be merged. */
static int fetch(const struct settings *settings, struct buffer *image, struct counters *totals)
{
	for (int attempt = 0; attempt < FETCH_ATTEMPTS; attempt++) {
		json *parameters = json_new();
		int r;

		buffer_clear(image);
		json_set_number(parameters, "capture", settings->id);
		r = remote_download(settings->socket, parameters, image);
		if (r < 0)
			return r;

		r = sum_counters(image, totals);
		if (r < 0 || totals->count[COUNT_SAMPLES] >= settings->samples)
			return r;
	}
	log_warning("the daemon has not yet stored all %" PRIu64
		    " samples; ask it later with --capture",
		    settings->samples);
	return 0;
}

static int capture(struct settings *settings)
{
	AUTO_BUFFER struct buffer image = { 0 };
	AUTO_OUTPUT struct output output = { 0 };
	struct counters totals;
	int r;

	r = profile_file_open(&output, settings->output);
	if (r < 0)
		return r;

	r = run_capture(settings);
	if (r < 0)
		return r;

	r = fetch(settings, &image, &totals);
	if (r < 0)
		return r;

	fwrite(image.data, 1, image.size, output.stream);
	r = profile_file_commit(&output, NULL);
	if (r < 0)
		return r;

	probe_warn_if_empty(&settings->sampling, &totals);
	profile_file_announce(output.path, &totals);
	return 0;
}

int command_capture(int argc, char **argv)
{
	AUTO_JSON json *parameters = json_new();
	struct settings settings = { .parameters = parameters };
	const struct usage usage = {
		.command = "brprof capture",
		.synopsis = "[OPTION...] [-d TIME] [-o FILE]",
		.about = "Has the daemon sample in another way for a while, and saves the result. "
			 "It is for\n"
			 "root and the group brprof; --at is for root alone. Ctrl-C ends it early.",
		.examples = "  brprof capture --source callstack -p 4242 -d 30s -o stacks.brprof\n"
			    "  sudo brprof capture --at kprobe:do_sys_openat2 --returns '<0'\n",
		.given = pass_on,
		.context = parameters,
	};
	const struct option_group groups[] = {
		{ .specs = profile_file_options, .settings = settings.output },
		{ .specs = socket_options, .settings = settings.socket },
		{ .specs = options, .settings = &settings },
		{ .specs = sampling_options, .settings = &settings.sampling },
		{ .specs = counting_options, .settings = &settings.sampling },
		{ 0 },
	};
	int r;

	options_reset(groups);
	options_parse_all(&usage, groups, argc, argv);
	r = sampling_check(&settings.sampling);
	if (r < 0)
		usage_error(&usage, "%s", error_text(r));

	return capture(&settings);
}
