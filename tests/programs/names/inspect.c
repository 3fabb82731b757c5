/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded, it stops each process that parses an ELF file, so that a test can look at it. */
#include <libelf.h>
#include <unistd.h>

Elf *elf_begin(int fd, Elf_Cmd command, Elf *parent)
{
	(void)fd, (void)command, (void)parent;
	for (;;)
		sleep(1);
}
