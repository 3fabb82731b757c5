/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * reader FILE OFFSET [replace]: maps a page of the file ("-" for plain memory), and from SIGCONT
 * until SIGTERM does two things in turn. It branches on the page's first word, and it makes the
 * page its stack frame, so that an unwinder would look for a return address in the second word. It
 * then prints how often the kernel read that word, which it never touches itself: a watchpoint
 * counts that, as a device could.
 *
 * With "replace" it stays in that frame, and maps the file and untouched memory there in turn.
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
#define IDLE_TURNS 24
#define ROUNDS 10000

/* So many pages keep the driver busy for most of the time, with the first already in place. */
#define REPLACED_SIZE (64 << 20)

static volatile sig_atomic_t stopping;
static volatile unsigned long sink;

static void stop(int number)
{
	stopping = number;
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

/* These have no call frame information, so they are left to the frame pointer. */
void spin_on_frame(const volatile uint64_t *frame, long turns);
long map_on_frame(const volatile uint64_t *frame, long size, long rights, long flags, long fd,
		  long offset);
__asm__(".macro on_frame name, body:vararg\n"
	".type \\name, @function\n"
	"\\name: push %rbx; push %rbp; mov %rsp, %rbx\n"
	"mov %rdi, %rsp; mov %rdi, %rbp\n"
	".irp line, \\body; \\line; .endr\n"
	"mov %rbx, %rsp; pop %rbp; pop %rbx; ret\n"
	".size \\name, . - \\name\n"
	".endm\n"
	".pushsection .text\n"
	"on_frame spin_on_frame, \"1: dec %rsi\", \"jnz 1b\"\n"
	"on_frame map_on_frame, \"mov %rcx, %r10\", \"mov $9, %eax\", \"syscall\"\n"
	".popsection");

__attribute__((noinline)) static void spin_on_page(const volatile uint64_t *page)
{
	for (int round = 0; round < ROUNDS; round++)
		for (uint64_t turn = *page & 1; turn < IDLE_TURNS; turn++)
			sink++;
}

static void replace(const volatile uint64_t *page, int flags, int fd, off_t offset)
{
	if (map_on_frame(page, REPLACED_SIZE, PROT_READ, MAP_FIXED | flags, fd, offset) < 0)
		errx(EXIT_FAILURE, "cannot replace the mapping");
}

static void stop_at_signal(void)
{
	static char stack[16 * PAGE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = stop, .sa_flags = SA_ONSTACK }, NULL);
}

int main(int argc, char **argv)
{
	int fd = argc < 3 || strcmp(argv[1], "-") == 0 ? -1 : open(argv[1], O_RDONLY), counter;
	volatile uint64_t *page;
	uint64_t reads;
	off_t offset;

	if (argc < 3)
		errx(EXIT_FAILURE, "usage: reader FILE OFFSET [replace]");

	offset = strtol(argv[2], NULL, 0);
	page = mmap(NULL, argc > 3 ? REPLACED_SIZE : PAGE, PROT_READ,
		    MAP_SHARED | (*argv[1] == '-' ? MAP_ANONYMOUS : 0), fd, offset);
	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "%s", argv[1]);

	stop_at_signal();
	counter = watch(page + 1);
	dprintf(STDOUT_FILENO, "pid %d\n", getpid());
	sink = *page; /* a page that is not resident cannot be read by BPF either */
	raise(SIGSTOP);
	while (!stopping) {
		if (argc > 3) {
			replace(page, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			replace(page, MAP_SHARED, fd, offset);
		} else {
			spin_on_page(page);
			spin_on_frame(page, (long)ROUNDS * IDLE_TURNS * 2);
		}
	}

	if (read(counter, &reads, sizeof(reads)) != sizeof(reads))
		err(EXIT_FAILURE, "watchpoint");
	dprintf(STDOUT_FILENO, "reads %lu\n", reads);
	return EXIT_SUCCESS;
}
