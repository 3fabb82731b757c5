/* SPDX-License-Identifier: BSD-2-Clause */
/* filler MAP_ID: keeps the device guard's map full, with keys that are no address space. */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PAUSE_MICROSECONDS 1000

int main(int argc, char **argv)
{
	int map = argc == 2 ? bpf_map_get_fd_by_id(strtoul(argv[1], NULL, 10)) : -1;
	const __u64 value[2] = { 0 };
	__u64 key = 1;

	if (map < 0)
		errx(EXIT_FAILURE, "usage: filler MAP_ID");

	for (int round = 0;; round++) {
		while (bpf_map_update_elem(map, &key, value, BPF_NOEXIST) == 0)
			key++;
		if (round == 0)
			dprintf(STDOUT_FILENO, "full\n");
		usleep(PAUSE_MICROSECONDS);
	}
}
