/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a command with the real BPF interpreter on a cpu-clock event of its first thread, and
 * writes a line of JSON for each trace. With --verify, each sample also stops the thread, which is
 * then single-stepped to see whether the trace comes true.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <getopt.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"
#include "probe.skel.h"
#include "stepper.h"

#define USAGE                                                                                      \
	"usage: sampler [--verify [--limit N]] [--statistics] [--depth N] [--frequency HZ] "       \
	"REPORT -- COMMAND..."
#define LOG_STATISTICS 4
#define UNVERIFIED (-1)
#define POLL_MICROSECONDS 100000

struct sampler {
	bool verifies;
	bool shows_statistics; /* the verifier's */
	unsigned long depth;
	unsigned long frequency;
	unsigned long limit; /* on the traces that are verified; 0 for none */
	unsigned long traces;
	FILE *output;
	pid_t pid;
	int status; /* of the command's latest stop, or its end */
	struct probe_bpf *probe;
	struct ring_buffer *reports;
};

static const char *const stop_names[] = {
#define STOP_NAME(constant, name, description) name,
	LOOKAHEAD_STOPS(STOP_NAME)
};

/* Gives how many entries are wrong, counting all that follow the first. */
static int count_wrong(struct sampler *sampler, const struct probe_report *report)
{
	struct entry truth[SAMPLE_MAX_ENTRIES];
	int count = report->sample.entry_count, taken;

	if (!WIFSTOPPED(sampler->status) || !stepper_is_at(sampler->pid, &report->start))
		return UNVERIFIED;
	taken = stepper_follow(sampler->pid, truth, count, report->start.work.steps,
			       &sampler->status);
	if (taken < 0)
		return UNVERIFIED;

	for (int i = 0; i < count; i++) {
		const struct entry *predicted = &report->sample.entries[count - 1 - i];

		if (i == taken || memcmp(predicted, &truth[i], sizeof(*predicted)) != 0)
			return count - i;
	}
	return 0;
}

static int write_report(void *context, void *data, size_t size)
{
	const struct probe_report *report = data;
	struct sampler *sampler = context;
	int wrong = sampler->verifies ? count_wrong(sampler, report) : UNVERIFIED;

	if (size != PROBE_REPORT_SIZE || report->stop >= LOOKAHEAD_STOP_COUNT)
		errx(1, "a report is malformed");

	fprintf(sampler->output, "{\"start\": %llu, \"stop\": \"%s\", \"steps\": %u, ",
		report->start.ip, stop_names[report->stop], report->start.work.steps);
	fprintf(sampler->output, "\"nanoseconds\": %llu, ", report->nanoseconds);
	if (wrong != UNVERIFIED)
		fprintf(sampler->output, "\"wrong\": %d, ", wrong);
	fputs("\"targets\": [", sampler->output);
	for (__u32 i = 0; i < report->sample.entry_count; i++)
		fprintf(sampler->output, "%s%llu", i ? ", " : "", report->sample.entries[i].to);
	fputs("]}\n", sampler->output);
	sampler->traces++;
	return 0;
}

static void load_probe(struct sampler *sampler)
{
	static char log[1 << 16];

	sampler->probe = probe_bpf__open();
	if (!sampler->probe)
		err(1, "cannot open the BPF program");
	sampler->probe->rodata->depth = sampler->depth;
	sampler->probe->rodata->stops_thread = sampler->verifies;
	if (sampler->shows_statistics) {
		bpf_program__set_log_buf(sampler->probe->progs.probe, log, sizeof(log));
		bpf_program__set_log_level(sampler->probe->progs.probe, LOG_STATISTICS);
	}
	if (probe_bpf__load(sampler->probe) < 0)
		err(1, "cannot load the BPF program, which needs root\n%s", log);
	fputs(log, stdout);

	sampler->reports = ring_buffer__new(bpf_map__fd(sampler->probe->maps.reports), write_report,
					    sampler, NULL);
	if (!sampler->reports)
		err(1, "cannot map the ring buffer");
}

/* Leaves the command stopped at its first instruction. */
static void start_command(struct sampler *sampler, char **command)
{
	sampler->pid = fork();
	if (sampler->pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(command[0], command);
		err(127, "cannot run %s", command[0]);
	}
	if (sampler->pid < 0 || waitpid(sampler->pid, &sampler->status, 0) < 0 ||
	    ptrace(PTRACE_SETOPTIONS, sampler->pid, NULL, PTRACE_O_EXITKILL) < 0)
		err(1, "cannot start %s", command[0]);
}

static void attach_event(struct sampler *sampler)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / sampler->frequency,
		.exclude_kernel = 1,
		.disabled = 1,
	};
	int event = syscall(SYS_perf_event_open, &attributes, sampler->pid, -1, -1, 0);

	if (event < 0 || !bpf_program__attach_perf_event(sampler->probe->progs.probe, event))
		err(1, "cannot attach to a cpu-clock event");
}

static void verify_until_exit(struct sampler *sampler)
{
	while (WIFSTOPPED(sampler->status)) {
		long number = WSTOPSIG(sampler->status);

		if (number == SIGSTOP || number == SIGTRAP)
			number = 0;
		if (ptrace(PTRACE_CONT, sampler->pid, NULL, number) < 0 ||
		    waitpid(sampler->pid, &sampler->status, 0) < 0)
			err(1, "cannot resume the command");
		if (WIFSTOPPED(sampler->status) && WSTOPSIG(sampler->status) == SIGSTOP) {
			ring_buffer__consume(sampler->reports);
			sampler->probe->data->armed =
				!sampler->limit || sampler->traces < sampler->limit;
		}
	}
}

static void watch_until_exit(struct sampler *sampler)
{
	if (ptrace(PTRACE_DETACH, sampler->pid, NULL, NULL) < 0)
		err(1, "cannot release the command");
	while (waitpid(sampler->pid, &sampler->status, WNOHANG) == 0) {
		usleep(POLL_MICROSECONDS);
		ring_buffer__consume(sampler->reports);
	}
	ring_buffer__consume(sampler->reports);
}

static void parse_options(struct sampler *sampler, int argc, char **argv)
{
	static const struct option options[] = {
		{ "verify", no_argument, NULL, 'v' },
		{ "statistics", no_argument, NULL, 's' },
		{ "depth", required_argument, NULL, 'd' },
		{ "frequency", required_argument, NULL, 'f' },
		{ "limit", required_argument, NULL, 'l' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'v')
			sampler->verifies = true;
		else if (option == 's')
			sampler->shows_statistics = true;
		else if (option == 'd')
			sampler->depth = strtoul(optarg, NULL, 10);
		else if (option == 'f')
			sampler->frequency = strtoul(optarg, NULL, 10);
		else if (option == 'l')
			sampler->limit = strtoul(optarg, NULL, 10);
		else
			errx(2, USAGE);
	}
	if (argc - optind < 2 || !sampler->frequency)
		errx(2, USAGE);
}

int main(int argc, char **argv)
{
	struct sampler sampler = { .depth = LOOKAHEAD_DEFAULT_DEPTH, .frequency = 997 };

	parse_options(&sampler, argc, argv);
	sampler.output = fopen(argv[optind], "we");
	if (!sampler.output)
		err(1, "cannot write %s", argv[optind]);

	load_probe(&sampler);
	start_command(&sampler, &argv[optind + 1]);
	attach_event(&sampler);
	if (sampler.verifies)
		verify_until_exit(&sampler);
	else
		watch_until_exit(&sampler);

	if (fclose(sampler.output) != 0)
		err(1, "cannot write %s", argv[optind]);
	return WIFEXITED(sampler.status) ? WEXITSTATUS(sampler.status) : 1;
}
