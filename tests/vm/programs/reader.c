/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * reader FILE OFFSET [fork|exec|stack]: maps a page of the file ("-" for plain memory) and branches
 * on its first word, from SIGCONT until SIGTERM. It then prints how often the kernel read the
 * second word, which it never touches itself: a watchpoint counts that, as a device could.
 *
 * With "fork" a child does so, through the mapping that it inherited. With "exec" the program
 * starts again on plain memory. With "stack" the page is its stack frame, so the second word is
 * where an unwinder would look for a return address.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define IDLE_TURNS 4

static volatile sig_atomic_t stopping;
static volatile unsigned long sink;

static void stop(int number)
{
	stopping = number;
}

static volatile uint64_t *map(const char *path, off_t offset)
{
	int plain = strcmp(path, "-") == 0;
	int fd = plain ? -1 : open(path, O_RDONLY);
	void *page =
		mmap(NULL, PAGE, PROT_READ, MAP_SHARED | (plain ? MAP_ANONYMOUS : 0), fd, offset);

	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	return page;
}

static int watch(const volatile uint64_t *word)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.bp_type = HW_BREAKPOINT_RW,
		.bp_addr = (uintptr_t)word,
		.bp_len = sizeof(*word),
		.exclude_user = 1,
	};
	long fd = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "watchpoint");
	return (int)fd;
}

/* It has no call frame information, so it is left to the frame pointer. */
void spin_on_frame(const volatile uint64_t *frame, const volatile sig_atomic_t *until);
__asm__(".pushsection .text\n"
	".type spin_on_frame, @function\n"
	"spin_on_frame: mov %rsp, %rax; mov %rbp, %rdx\n"
	"mov %rdi, %rsp; mov %rdi, %rbp\n"
	"1: cmpl $0, (%rsi); je 1b\n"
	"mov %rax, %rsp; mov %rdx, %rbp; ret\n"
	".size spin_on_frame, . - spin_on_frame\n"
	".popsection");

/* Unlike main, it runs only while the page is mapped. */
__attribute__((noinline)) static void spin_on_page(const volatile uint64_t *page)
{
	while (!stopping)
		for (uint64_t turn = *page & 1; turn < IDLE_TURNS; turn++)
			sink++;
}

static void stop_at_signal(void)
{
	static char stack[16 * PAGE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = stop, .sa_flags = SA_ONSTACK }, NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 3 ? argv[3] : "";
	volatile uint64_t *page;
	uint64_t reads;
	int counter;

	if (argc < 3)
		errx(EXIT_FAILURE, "usage: reader FILE OFFSET [fork|exec|stack]");

	page = map(argv[1], strtol(argv[2], NULL, 0));
	if (strcmp(mode, "exec") == 0)
		execl(argv[0], argv[0], "-", "0", NULL);
	if (strcmp(mode, "fork") == 0 && fork() != 0)
		return pause();

	stop_at_signal();
	counter = watch(page + 1);
	dprintf(STDOUT_FILENO, "pid %d\n", getpid());
	sink = *page; /* a page that is not resident cannot be read by BPF either */
	raise(SIGSTOP);
	if (strcmp(mode, "stack") == 0)
		spin_on_frame(page, &stopping);
	spin_on_page(page);

	if (read(counter, &reads, sizeof(reads)) != sizeof(reads))
		err(EXIT_FAILURE, "watchpoint");
	dprintf(STDOUT_FILENO, "reads %lu\n", reads);
	return EXIT_SUCCESS;
}
