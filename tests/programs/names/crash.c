/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded, it gives libelf a bug that is fatal for files of one size. */
#include <dlfcn.h>
#include <libelf.h>
#include <sys/stat.h>

#ifndef FATAL_SIZE
#define FATAL_SIZE 0
#endif

Elf *elf_begin(int fd, Elf_Cmd command, Elf *parent)
{
	__typeof__(elf_begin) *real = dlsym(RTLD_NEXT, "elf_begin");
	struct stat status;

	if (fstat(fd, &status) == 0 && status.st_size == FATAL_SIZE)
		__builtin_trap();
	return real(fd, command, parent);
}
