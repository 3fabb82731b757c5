/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof doctor: says what this machine can sample, and what stands in the way. */
#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/doctor_verify.h"
#include "lib/aggregate/aggregator.h"
#include "lib/base/files.h"
#include "lib/base/version.h"
#include "lib/kernel/kernel_features.h"
#include "lib/kernel/privileges.h"
#include "lib/process/procfs.h"
#include "lib/report/summary.h"
#include "lib/source/self_test.h"
#include "lib/source/source.h"
#include "lib/symbols/kallsyms.h"

#define DAEMON_FREQUENCY 49

struct settings {
	bool verify;
	int source;
};

static const struct option_spec options[] = {
	{ "verify", NULL, "profile a known program with each source, and check the results",
	  OPTION_FLAG, .offset = offsetof(struct settings, verify) },
	{ "source", "S", "verify only this source", OPTION_CHOICE,
	  offsetof(struct settings, source), .choices = source_names },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof doctor",
	.synopsis = "[--verify [--source S]]",
	.about =
		"Says what this machine can record, why not more, and what to change. It opens\n"
		"each source's event and loads its program, and samples nothing else.\n"
		"The exit status is 1 if no source works.\n"
		"With --verify it samples a small program of its own, whose branches are known,\n"
		"and prints lines for a bug report. The status is 0 only if the results are right.",
	.examples = "  sudo brprof doctor\n"
		    "  sudo brprof doctor --verify\n",
};

static bool is_virtual(void)
{
	AUTO_FREE char *info = read_text("/proc/cpuinfo");

	return info && strstr(info, " hypervisor");
}

static void print_machine(void)
{
	struct window window = { 0 };
	struct utsname system = { 0 };
	struct pmus pmus;

	uname(&system);
	procfs_describe_machine(&window);
	pmus_scan(&pmus, PMU_DIRECTORY);

	print_field(stdout, "Version", "brprof %s", brprof_version);
	print_field(stdout, "Kernel", "%s on %s, %s BTF", system.release, system.machine,
		    access(KERNEL_BTF_PATH, R_OK) == 0 ? "with" : "without");
	print_field(stdout, "CPU", "%s%s", window.sampling_config.cpu_model,
		    is_virtual() ? ", in a virtual machine" : "");
	if (!pmus.count)
		print_field(stdout, "PMU", "none");
	for (const struct pmu *pmu = pmus.items; pmu < pmus.items + pmus.count; pmu++) {
		AUTO_FREE char *depth = xasprintf(", %u branch records", pmu->depth);
		AUTO_FREE char *counters = xasprintf(", %u branch counters", pmu->branch_counters);

		print_field(stdout, "PMU", "%s (%s)%s%s", pmu->name,
			    branch_hardware_of_machine()->name, pmu->depth ? depth : "",
			    pmu->branch_counters ? counters : "");
	}
	print_field(stdout, "Limits",
		    "perf_event_paranoid is %ld, and at most %ld samples a second",
		    read_integer(PARANOID_PATH, 0), read_integer(MAX_RATE_PATH, 0));
}

static int try_source(enum source source)
{
	struct sampling sampling = { .frequency = DAEMON_FREQUENCY, .callers = 2, .memory = MIB };
	CLEANUP(aggregator_free) struct aggregator *aggregator = NULL;
	struct plan plan;
	int r;

	if (source == SOURCE_SNAPSHOT)
		fill_text(sampling.at, sizeof(sampling.at), "tracepoint:sched_switch");
	r = source_probe(source, &sampling, SCOPE_TREE, &plan);
	if (r < 0)
		return r;
	return aggregator_open(&plan.bpf, &aggregator);
}

static void advise(enum source source)
{
	if (source != SOURCE_HARDWARE)
		return;
	if (is_virtual())
		print_field(stdout, "",
			    "use a bare-metal machine, or a hypervisor that passes the PMU on");
	else
		print_field(stdout, "",
			    "it needs Intel LBR, AMD Zen 3 or later, POWER8 or later, or Arm BRBE");
}

static const char *remark(enum source source, bool best)
{
	if (source == SOURCE_CALL_STACK)
		return kernel_keeps_call_stacks()
			       ? ""
			       : ", for a pid or a command; for more it needs Linux 6.15";
	return best && source != SOURCE_SNAPSHOT ? ", and auto picks it" : "";
}

/* Prints a line for each branch source, and gives whether any works. */
static bool print_sources(void)
{
	bool any = false;

	for (enum source source = SOURCE_AUTO + 1; source < SOURCE_COUNT; source++) {
		int r = try_source(source);

		if (r < 0) {
			print_field(stdout, source_names[source], "no: %s", error_text(r));
			if (r != WRONG_BRANCHES)
				advise(source);
		} else {
			print_field(stdout, source_names[source], "yes%s", remark(source, !any));
			any |= source != SOURCE_CALL_STACK;
		}
		fflush(stdout);
	}
	return any;
}

static bool note_first_function(const struct kallsyms_line *line, void *address)
{
	if (!kallsyms_is_code(line))
		return true;
	*(uint64_t *)address = line->address;
	return false;
}

static void print_names(void)
{
	uint64_t address = 0;

	kallsyms_visit(KALLSYMS_PATH, note_first_function, &address);
	if (address)
		print_field(stdout, "Names", "kernel functions can be named");
	else
		print_field(stdout, "Names",
			    "kernel functions go unnamed: that needs CAP_SYSLOG, and "
			    "kernel.kptr_restrict below 2");
	if (!has_capability(CAP_SYS_PTRACE))
		print_field(stdout, "",
			    "other users' code goes unnamed: that needs CAP_SYS_PTRACE");
}

static int check_privileges(void)
{
	int r = check_bpf_privileges();

	return r < 0 ? r : check_perf_privileges();
}

int command_doctor(int argc, char **argv)
{
	struct settings settings = { .source = EVERY_SOURCE };
	const struct option_group groups[] = { { .specs = options, .settings = &settings }, { 0 } };
	bool works;
	int r;

	options_parse_all(&usage, groups, argc, argv);
	if (settings.source != EVERY_SOURCE && !settings.verify)
		usage_error(&usage, "--source needs --verify");

	print_machine();
	putchar('\n');

	r = check_privileges();
	if (r < 0) {
		print_field(stdout, "Sources", "none can be tried: %s", error_text(r));
		return EXIT_FAILURE;
	}

	if (settings.verify)
		return doctor_verify(settings.source) ? EXIT_SUCCESS : EXIT_FAILURE;

	works = print_sources();
	putchar('\n');
	print_names();
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
