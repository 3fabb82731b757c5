/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof: finds the subcommand, and runs it. */
#include "cli/commands.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/options/options.h"

#define MAX_TYPOS 2

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *about;
} commands[] = {
	{ "record", command_record, "profile a command or a running process" },
	{ "import", command_import, "turn a perf.data file into a profile" },
	{ "advise", command_advise, "say what is worth changing, and what it costs" },
	{ "report", command_report, "show the hottest branches, functions and stacks" },
	{ "annotate", command_annotate, "show a function's source and code with their counts" },
	{ "top", command_top, "watch the daemon's processes, functions and branches" },
	{ "diff", command_diff, "show what changed between two profiles, times or hosts" },
	{ "export", command_export, "write a profile in another tool's format" },
	{ "optimize", command_optimize,
	  "make a binary faster with BOLT, or a profile for its compiler" },
	{ "merge", command_merge, "join profiles from several runs or machines" },
	{ "fleet", command_fleet, "set up, list or expire the database that daemons upload to" },
	{ "status", command_status, "show what the daemon is doing" },
	{ "capture", command_capture, "have the daemon sample in another way for a while" },
	{ "pause", command_pause, "have the daemon leave the PMU to other tools for a while" },
	{ "doctor", command_doctor, "say what this machine can record, and what to change" },
};

static void print_help(FILE *out)
{
	fputs("Usage: brprof COMMAND [OPTION...]\n\nA branch profiler.\n\nCommands:\n", out);
	for (size_t i = 0; i < LENGTH(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].about);
	fputs("\nTo begin, run 'sudo brprof record -- ./program' and then 'brprof report'.\n"
	      "'brprof help COMMAND' or --help tells more, and 'brprof --version' the version.\n",
	      out);
}

/* Turns "help fleet init" into "fleet init --help", which has as many words. */
static void move_help_to_end(int argc, char **argv)
{
	static char option[] = "--help";

	memmove(argv, argv + 1, (argc - 1) * sizeof(*argv));
	argv[argc - 1] = option;
}

static void refuse_command(const char *word)
{
	static const struct usage usage = { .command = "brprof" };
	const char *nearest = commands[0].name;

	for (size_t i = 1; i < LENGTH(commands); i++)
		if (text_distance(word, commands[i].name) < text_distance(word, nearest))
			nearest = commands[i].name;
	if (text_distance(word, nearest) <= MAX_TYPOS)
		usage_error(&usage, "unknown command '%s'; the nearest is '%s'", word, nearest);
	usage_error(&usage, "unknown command '%s'", word);
}

static int run(int argc, char **argv)
{
	if (argc < 1) {
		print_help(stderr);
		return EXIT_USAGE;
	}

	if (streq(argv[0], "help"))
		move_help_to_end(argc, argv);
	for (size_t i = 0; i < LENGTH(commands); i++)
		if (streq(argv[0], commands[i].name))
			return commands[i].run(argc, argv);

	if (streq(argv[0], "--version"))
		printf("brprof %s\n", brprof_version);
	else if (streq(argv[0], "--help") || streq(argv[0], "-h") || streq(argv[0], "help"))
		print_help(stdout);
	else
		refuse_command(argv[0]);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	int status = run(argc - 1, argv + 1);

	if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)))
		status = fail_errno("cannot write standard output");
	return status < 0 ? log_failure(status) : status;
}
