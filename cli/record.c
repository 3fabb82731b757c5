/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof record: samples a command, a process or the machine into a profile file. */
#include <sys/syscall.h>

#include "cli/child.h"
#include "cli/commands.h"
#include "cli/output/profile_file.h"
#include "cli/output/recording_writer.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/collect/collector.h"
#include "lib/naming/namer.h"
#include "lib/source/probe.h"
#include "lib/symbols/jit_runtimes.h"
#include "lib/worker/loop.h"

/* Drains are frequent, so that a short-lived process's files are read while it has them. */
#define DRAIN_INTERVAL (500 * MILLISECOND)
#define NAMING_TIMEOUT MINUTE

struct settings {
	struct collector_settings collector;
	char output[OPTION_TEXT_SIZE];
	uint64_t duration;
	bool all;
	bool jit;
};

struct recorder {
	sd_event *loop;
	struct collector *collector;
	struct namer *namer;
	struct child child;
	int target_fd;
	sd_event_source *deadline;
	bool interrupted;
	bool over;
	int status;
	struct effort effort;
	struct counters counters;
	struct recording_writer *writer;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "pid", "PID", "profile this process and its descendants", OPTION_NUMBER,
	  AT(collector.target.pid), NULL, 1, INT32_MAX, .letter = 'p' },
	{ "cgroup", "PATH", "profile this cgroup and those below it", OPTION_TEXT,
	  .offset = AT(collector.target.cgroup) },
	{ "all", NULL, "profile the whole machine", OPTION_FLAG, AT(all), .letter = 'a' },
	{ "duration", "SECONDS", "stop after this long (default: at Ctrl-C, or the process's end)",
	  OPTION_DURATION, AT(duration), NULL, MILLISECOND, 365 * DAY, .letter = 'd' },
	{ "jit", NULL, "have the command's Java, Node.js, Python, .NET or Erlang name its code",
	  OPTION_FLAG, .offset = AT(jit) },
	FREQUENCY_OPTION(AT(collector.sampling.frequency), "999"),
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof record",
	.synopsis = "[OPTION...] (-- COMMAND... | -p PID [-d SECONDS])",
	.about = "Profiles a command or a process, with its threads and children, into a file.\n"
		 "It needs root, and no daemon. Ctrl-C ends it and keeps the profile.",
	.examples = "  sudo brprof record -o xz.brprof -- xz -k big.tar\n"
		    "  sudo brprof record -p 4242 -d 30 --callers all\n",
	.runs_command = true,
};

static void recorder_clear(struct recorder *recorder)
{
	collector_free(recorder->collector);
	namer_free(recorder->namer);
	sd_event_source_unref(recorder->deadline);
	sd_event_unref(recorder->loop);
	close_descriptor(&recorder->target_fd);
	child_cancel(&recorder->child);
	recording_writer_free(recorder->writer);
}

static void on_drained(struct profile *profile, void *context)
{
	struct recorder *recorder = context;
	struct counters counters = profile_totals(profile);

	counters_add(&recorder->counters, &counters);
	progress_stage(0, "recording: %s samples%s",
		       GROUPED(recorder->counters.count[COUNT_SAMPLES]),
		       recorder->child.pid ? "" : "; Ctrl-C stops and keeps them");
	namer_submit(recorder->namer, profile, LOCATE_LIVE);
}

static void on_named(struct profile *profile, void *context)
{
	recording_writer_add(((struct recorder *)context)->writer, profile);
	profile_free(profile);
}

static int on_target_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct recorder *recorder = context;

	(void)source, (void)fd, (void)events;
	if (recorder->child.pid)
		recorder->status = child_wait(&recorder->child);
	recorder->over = true;
	return 0;
}

static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	((struct recorder *)context)->over = true;
	return 0;
}

/* Passes a first signal on to the command, unless the terminal sent it. Otherwise ends the run. */
static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct recorder *recorder = context;

	(void)source;
	if (!recorder->child.pid || recorder->interrupted)
		recorder->over = true;
	else if (signal->ssi_code != SI_KERNEL)
		kill(recorder->child.pid, (int)signal->ssi_signo);
	recorder->interrupted = true;
	return 0;
}

static int watch_for_end(struct recorder *recorder, const struct settings *settings)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	pid_t pid = (pid_t)settings->collector.target.pid;
	int r = timer_add(recorder->loop, &recorder->deadline, on_deadline, recorder);

	if (r < 0)
		return r;
	for (size_t i = 0; i < LENGTH(signals); i++) {
		/* Keep ignoring SIGHUP under nohup: the loop would otherwise still receive it. */
		if (signals[i] == SIGHUP && signal_is_ignored(SIGHUP))
			continue;
		r = loop_on_signal(recorder->loop, signals[i], on_signal, recorder);
		if (r < 0)
			return r;
	}
	if (!pid)
		return 0;
	recorder->target_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (recorder->target_fd < 0)
		return fail_errno("cannot follow process %d", pid);
	return loop_on_input(recorder->loop, NULL, recorder->target_fd, on_target_end, recorder);
}

/* What the command prints must not land in the profile, so it goes to standard error instead. */
static int command_output(const struct output *output)
{
	struct stat status;

	if (output->stream == stdout && fstat(STDOUT_FILENO, &status) == 0 &&
	    !S_ISCHR(status.st_mode))
		return STDERR_FILENO;
	return STDOUT_FILENO;
}

/*
 * The command may be a script that starts any runtime, so all of them are prepared. The user's own
 * values are not shown, as they may hold a password or Erlang's cookie.
 */
static void prepare_runtimes(void)
{
	for (const struct jit_runtime *runtime = jit_runtimes; runtime->name; runtime++) {
		const char *own = getenv(runtime->variable);
		bool was_set = own && *own;

		jit_runtime_prepare(runtime);
		if (was_set && !runtime->program)
			log_info("for %s: %s stays as you set it", runtime->name,
				 runtime->variable);
		else
			log_info("for %s: %s='%s'%s", runtime->name, runtime->variable,
				 runtime->value, was_set ? ", and then your own flags" : "");
	}
}

static int prepare(struct recorder *recorder, struct settings *settings, char **command)
{
	struct collector_settings *collector = &settings->collector;
	AUTO_OUTPUT struct output output = { 0 };
	int r;

	r = profile_file_open(&output, settings->output);
	if (r < 0)
		return r;

	if (settings->jit)
		prepare_runtimes();
	if (*command) {
		r = child_prepare(&recorder->child, command, command_output(&output));
		if (r < 0)
			return r;
		collector->target.pid = recorder->child.pid;
		collector->target.after_exec = true;
		collector->command = *command;
	}

	/* Neither a limit on file size nor a reader of messages that has left may end the run. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	r = recording_writer_new(&output, &recorder->writer);
	if (r < 0)
		return r;

	collector->drain_interval = DRAIN_INTERVAL;
	collector->effort = &recorder->effort;
	collector->drained = on_drained;
	collector->context = recorder;

	r = loop_new(&recorder->loop);
	if (r < 0)
		return r;
	r = namer_new(recorder->loop, on_named, recorder, &recorder->namer);
	if (r < 0)
		return r;

	collector->symbol_tables = namer_tables(recorder->namer);
	r = collector_open(recorder->loop, collector, &recorder->collector);
	return r < 0 ? r : watch_for_end(recorder, settings);
}

static int sample(struct recorder *recorder, const struct settings *settings)
{
	int r;

	if (settings->duration)
		timer_set(recorder->deadline, settings->duration);
	r = loop_run_until(recorder->loop, &recorder->over);
	if (r < 0)
		return r;
	namer_set_scope(recorder->namer, JIT_FINAL);
	r = collector_stop(recorder->collector);
	if (r < 0)
		return r;

	probe_warn_if_empty(&settings->collector.sampling, &recorder->counters);
	return 0;
}

/* Gives the exit status. What was drained is written even if sampling has failed. */
static int run(struct recorder *recorder, const struct settings *settings)
{
	int r, status;

	collector_log_source(recorder->collector);
	collector_start(recorder->collector);
	if (recorder->child.pid) {
		r = child_release(&recorder->child);
		if (r < 0)
			return log_failure(r);
	}

	progress_start(recorder->child.pid ? PROGRESS_MARGIN : PROGRESS_OWN_LINE);
	r = sample(recorder, settings);
	status = r < 0 ? log_failure(r) : recorder->status;

	progress_stage(0, "reading names");
	namer_finish(recorder->namer, NAMING_TIMEOUT);
	progress_stage(0, "writing the profile");
	r = recording_writer_finish(recorder->writer, status && !recorder->interrupted);
	return r < 0 ? log_failure(r) : status;
}

static char **parse(struct settings *settings, int argc, char **argv)
{
	const struct target *target = &settings->collector.target;
	const struct option_group groups[] = {
		{ .specs = profile_file_options, .settings = settings->output },
		{ .specs = options, .settings = settings },
		{ .specs = sampling_options, .settings = &settings->collector.sampling },
		{ .specs = counting_options, .settings = &settings->collector.sampling },
		{ 0 },
	};
	char **command;
	int r;

	options_reset(groups);
	command = argv + options_parse(&usage, groups, argc, argv);
	if (!!*command + !!target->pid + !!*target->cgroup + settings->all != 1)
		usage_error(&usage, "give one of: -- COMMAND, -p PID, --cgroup PATH, --all");
	r = sampling_check(&settings->collector.sampling);
	if (r < 0)
		usage_error(&usage, "%s", error_text(r));
	if (*command && settings->duration)
		usage_error(&usage, "-d does not go with a command, which is recorded to its end");
	if (settings->jit && !*command)
		usage_error(&usage,
			    "--jit needs a command, as a runtime takes its flags only when it "
			    "starts; `brprof report` names those flags");
	return command;
}

int command_record(int argc, char **argv)
{
	__attribute__((cleanup(recorder_clear))) struct recorder recorder = { .target_fd = -1 };
	struct settings settings = { 0 };
	char **command = parse(&settings, argc, argv);
	int r;

	r = prepare(&recorder, &settings, command);
	return r < 0 ? log_failure(r) : run(&recorder, &settings);
}
