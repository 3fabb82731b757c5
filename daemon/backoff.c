/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/backoff.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"

#define VARIABLE "BRPROF_BACKOFF_FILE"

/* In seconds. */
#define FIRST_DELAY 10
#define LONGEST_DELAY 300
#define HEALTHY_TIME 3600 /* a run of this length starts the count afresh */
#define TIME_TO_START 90

/* The file has the delay that the next start is due, and the time at which the last one began. */
static uint64_t take_turn(const char *path)
{
	AUTO_FREE char *text = read_text("%s", path);
	AUTO_FCLOSE FILE *file = fopen(path, "we");
	uint64_t now = monotonic_now() / SECOND, delay = 0;
	char *rest;

	if (text) {
		delay = min(strtoull(text, &rest, 10), LONGEST_DELAY);
		if (now > strtoull(rest, NULL, 10) + HEALTHY_TIME)
			delay = 0;
	}

	/* The first failure, which may be a chance one, costs no delay. */
	if (file)
		fprintf(file, "%" PRIu64 " %" PRIu64 "\n", text ? max(2 * delay, FIRST_DELAY) : 0,
			now + delay);
	return delay;
}

bool backoff_wait(void)
{
	const char *path = getenv(VARIABLE);
	uint64_t delay = path ? take_turn(path) : 0;
	sigset_t signals;

	if (!delay)
		return true;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	log_warning("the last runs failed; waiting %" PRIu64 " s before this one", delay);
	sd_notifyf(false, "STATUS=Waiting after failures\nEXTEND_TIMEOUT_USEC=%llu",
		   (delay + TIME_TO_START) * SECOND / MICROSECOND);
	if (sigtimedwait(&signals, NULL, &(struct timespec){ .tv_sec = (time_t)delay }) < 0)
		return true;
	backoff_reset();
	return false;
}

void backoff_reset(void)
{
	const char *path = getenv(VARIABLE);

	if (path)
		unlink(path);
}
