/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * subject SCENE MILLISECONDS [NUMBER]: stays in one kind of frame for that much CPU time.
 * It is built without frame pointers and without tail calls.
 */
#include <alloca.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define PAGE 4096

/* In frames.S */
void chained(void (*callee)(void));
void unchained(void);
void beyond_rules(void);
void off_the_stack(void);
void on_other_stack(char *stack);
void bare_return(void);
void trap_at_entry(void);
void call_last(void (*callee)(void));
extern const char chained_end[];

static volatile long number;
static volatile int forever = 1;

/* Without a local, gcc gives a leaf no frame pointer even when told to. */
FRAME void spin(void)
{
	volatile int again = forever;

	while (again)
		continue;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void descend(void)
{
	if (--number > 0)
		descend();
	else
		spin();
}

#define LINK(name, next)                                                                           \
	FRAME void name(void)                                                                      \
	{                                                                                          \
		volatile char locals[__LINE__ * 4];                                                \
                                                                                                   \
		locals[0] = 0;                                                                     \
		next();                                                                            \
		(void)locals[0];                                                                   \
	}

/* With spin, main and three frames of start-up code, these make twenty. */
LINK(link_15, spin)
LINK(link_14, link_15)
LINK(link_13, link_14)
LINK(link_12, link_13)
LINK(link_11, link_12)
LINK(link_10, link_11)
LINK(link_9, link_10)
LINK(link_8, link_9)
LINK(link_7, link_8)
LINK(link_6, link_7)
LINK(link_5, link_6)
LINK(link_4, link_5)
LINK(link_3, link_4)
LINK(link_2, link_3)
LINK(twenty, link_2)

FRAME void call_library(void)
{
	while (forever)
		pthread_testcancel();
}

FRAME void call_vdso(void)
{
	struct timespec now;

	while (forever)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void call_kernel(void)
{
	static char bytes[64 * PAGE];
	int fd = open("/dev/zero", O_RDONLY);

	while (read(fd, bytes, sizeof(bytes)) > 0)
		continue;
}

FRAME void handle(int signal)
{
	(void)signal;
	spin();
}

FRAME void signalled(void)
{
	static char other_stack[64 * PAGE];

	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	sigaction(SIGILL, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK },
		  NULL);
	trap_at_entry();
}

/* The C library would put in its own restorer. */
FRAME void signalled_barely(void)
{
	const unsigned long has_restorer = 0x04000000;
	unsigned long action[] = { (unsigned long)handle, has_restorer, (unsigned long)bare_return,
				   0 };

	syscall(SYS_rt_sigaction, SIGILL, action, NULL, sizeof(action[0]));
	trap_at_entry();
}

/* Over-aligned and of varying size: its frame is found through a pointer that is in memory. */
FRAME void realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *varying = alloca(number + 1);

	aligned[0] = varying[0] = 0;
	link_15();
	(void)aligned[0];
}

FRAME void never_returning(void)
{
	call_last(spin);
}

FRAME void *in_thread(void *unused)
{
	spin();
	return unused;
}

FRAME void threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

FRAME void undescribed(void)
{
	chained(link_15);
}

FRAME void generated(void)
{
	void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, chained, chained_end - (const char *)chained);
	((void (*)(void (*)(void)))code)(link_15);
}

/* A BPF array has the flags of a device's mapping, and is safe to get wrong. */
static char *map_as_device(void)
{
	union bpf_attr array = { .map_type = BPF_MAP_TYPE_ARRAY,
				 .key_size = sizeof(int),
				 .value_size = PAGE,
				 .max_entries = 1,
				 .map_flags = BPF_F_MMAPABLE };
	int fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &array, sizeof(array));
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		exit(EXIT_FAILURE);
	return page;
}

FRAME void near_device(void)
{
	map_as_device();
	spin();
}

FRAME void on_device(void)
{
	on_other_stack(map_as_device());
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
#define SCENE(name)                                                                                \
	{                                                                                          \
#name, name                                                                        \
	}
	SCENE(spin),        SCENE(descend),         SCENE(twenty),       SCENE(call_library),
	SCENE(call_vdso),   SCENE(call_kernel),     SCENE(signalled),    SCENE(signalled_barely),
	SCENE(realigned),   SCENE(never_returning), SCENE(threaded),     SCENE(undescribed),
	SCENE(generated),   SCENE(unchained),       SCENE(beyond_rules), SCENE(off_the_stack),
	SCENE(near_device), SCENE(on_device),
};

static void finish(int signal)
{
	(void)signal;
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	static char last_stack[16 * PAGE];
	long time;

	if (argc < 3)
		return EXIT_FAILURE;
	time = strtol(argv[2], NULL, 10);
	number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;

	sigaltstack(&(stack_t){ .ss_sp = last_stack, .ss_size = sizeof(last_stack) }, NULL);
	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = finish, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_PROF,
		  &(struct itimerval){ .it_value = { time / 1000, time % 1000 * 1000 } }, NULL);

	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			scenes[i].play();
	return EXIT_FAILURE;
}
