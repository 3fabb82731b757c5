/* SPDX-License-Identifier: BSD-2-Clause */
/* Seals itself as a worker does, and prints which of some harmless attempts then succeed. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/worker/sandbox.h"

static void report(const char *attempt, long result)
{
	if (result >= 0)
		dprintf(STDOUT_FILENO, "%s\n", attempt);
}

int main(int argc, char **argv)
{
	if (argc != 2 || worker_confine(GIB, 1, true) < 0)
		return EXIT_FAILURE;

	report("write", write(STDOUT_FILENO, "", 0));
	report("open", open(argv[1], O_RDONLY));
	report("unlink", unlink(argv[1]));
	report("socket", socket(AF_UNIX, SOCK_STREAM, 0));
	report("kill", kill(getpid(), 0));
	report("fork", fork());
	return EXIT_SUCCESS;
}
