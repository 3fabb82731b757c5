/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded, it makes fexecve fail for as long as the file $NO_EXEC_WHILE exists. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

int fexecve(int fd, char *const argv[], char *const envp[])
{
	__typeof__(fexecve) *real = dlsym(RTLD_NEXT, "fexecve");
	const char *path = getenv("NO_EXEC_WHILE");

	if (!path || access(path, F_OK) != 0)
		return real(fd, argv, envp);
	errno = ENOMEM;
	return -1;
}
