/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/log.h"

#include <systemd/sd-journal.h>

#include "lib/base/progress.h"
#include "lib/base/text.h"

#define LINE_SIZE 2048

static bool to_journal;

bool log_debugging(void)
{
	return getenv("BRPROF_DEBUG") != NULL;
}

void log_prefer_journal(void)
{
	AUTO_FREE char *identity = NULL;
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return;
	identity = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	to_journal = streq(getenv("JOURNAL_STREAM"), identity);
}

void log_to_stderr(void)
{
	to_journal = false;
}

void log_line(int priority, const char *format, ...)
{
	AUTO_FREE char *printable = NULL;
	char line[LINE_SIZE];
	va_list arguments;

	if (priority == LOG_DEBUG && !log_debugging())
		return;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	printable = text_printable(line);

	if (to_journal && sd_journal_print(priority, "%s", printable) >= 0)
		return;

	flockfile(stderr);
	progress_erase();
	fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
		priority == LOG_WARNING ? "warning: " : "", printable);
	funlockfile(stderr);
}

int log_failure(int error)
{
	log_error("%s", error_text(error));
	return EXIT_FAILURE;
}
