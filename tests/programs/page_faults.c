/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes as many page faults as its argument says, besides those of starting. */
#include <stdlib.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 2 || page == MAP_FAILED)
		return EXIT_FAILURE;

	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		*(volatile char *)page = 1;
		madvise(page, 1, MADV_DONTNEED);
	}
	return EXIT_SUCCESS;
}
