/* SPDX-License-Identifier: BSD-2-Clause */
/* brprofd */
#include <malloc.h>

#include "daemon/backoff.h"
#include "daemon/daemon.h"
#include "lib/base/log.h"

int main(int argc, char **argv)
{
	int status;

	/* What the loader's thread frees is then of use to the loop. */
	mallopt(M_ARENA_MAX, 1);
	log_prefer_journal();
	if (!backoff_wait())
		return EXIT_SUCCESS;

	status = daemon_run(argc, argv);
	if (status == EXIT_SUCCESS)
		backoff_reset();
	return status;
}
