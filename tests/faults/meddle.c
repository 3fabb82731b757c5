/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded into a daemon, so that a test can move its clocks and hold up its loading of BPF. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The file that MEDDLE_FILE names. */
static volatile struct {
	int64_t date_shift; /* in seconds, as is the next */
	int64_t slept;
	int64_t hold_loads;
	int64_t loads_held;
} * knobs;

__attribute__((constructor)) static void map_knobs(void)
{
	int fd = open(getenv("MEDDLE_FILE") ?: "", O_RDWR);

	knobs = mmap(NULL, sizeof(*knobs), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (knobs == MAP_FAILED)
		abort();
	close(fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	if (knobs && clock == CLOCK_REALTIME)
		time->tv_sec += knobs->date_shift + knobs->slept;
	if (knobs && clock == CLOCK_BOOTTIME)
		time->tv_sec += knobs->slept;
	return result;
}

int bpf_object__load_skeleton(void *skeleton);

int bpf_object__load_skeleton(void *skeleton)
{
	int (*load)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, __func__);

	knobs->loads_held += knobs->hold_loads;
	while (knobs->hold_loads)
		usleep(1000);
	return load(skeleton);
}
