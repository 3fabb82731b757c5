/* SPDX-License-Identifier: BSD-2-Clause */
/* Usage: member_host FILE OFFSET... Maps the page of each offset in turn, and calls the code there.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096
#define TURNS 40000000

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);

	for (int i = 2; i < argc; i++) {
		long offset = strtol(argv[i], NULL, 10);
		char *page = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
				  offset / PAGE * PAGE);

		if (page == MAP_FAILED)
			return EXIT_FAILURE;
		((void (*)(long))(page + offset % PAGE))(TURNS);
	}
	return EXIT_SUCCESS;
}
