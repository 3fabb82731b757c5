/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads a BPF program called "churn", waits for a line if it has an argument, and runs it. */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LENGTH 2000
#define PACKET_SIZE 64
#define REPEATS 100

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	static char packet[PACKET_SIZE];
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet, .data_size_in = sizeof(packet),
		    .repeat = REPEATS);
	int fd;

	(void)argv;
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "churn", "BSD", code, LENGTH, NULL);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot load");

	if (argc > 1 && puts("loaded") >= 0 && fflush(stdout) == 0)
		getchar();
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		if (bpf_prog_test_run_opts(fd, &run) < 0)
			err(EXIT_FAILURE, "cannot run");
	if (argc > 1 && puts("ran") >= 0 && fflush(stdout) == 0)
		getchar();
	return EXIT_SUCCESS;
}
