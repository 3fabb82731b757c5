/* SPDX-License-Identifier: BSD-2-Clause */
/* brprofd */
#include "daemon/daemon.h"
#include "lib/base/log.h"

int main(int argc, char **argv)
{
	log_prefer_journal();
	return daemon_run(argc, argv);
}
