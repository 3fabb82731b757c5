/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded into a daemon, so that a test can move its clocks, and hold up or burden its work. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <systemd/sd-event.h>
#include <time.h>
#include <unistd.h>

/* The file that MEDDLE_FILE names. */
static volatile struct {
	int64_t date_shift; /* in seconds, as is the next */
	int64_t slept;
	int64_t hold_loads;
	int64_t loads_held;
	int64_t burden;   /* milliseconds of CPU time for each worker, and for the next drain */
	int64_t hurry;    /* a timer of ten minutes takes this many milliseconds */
	int64_t cpu_step; /* seconds that a thread seems to use between two looks at its clock */
} * knobs;

__attribute__((constructor)) static void map_knobs(void)
{
	/* A worker that is executed afresh keeps LD_PRELOAD, but not this variable. */
	const char *path = getenv("MEDDLE_FILE");
	int fd = path ? open(path, O_RDWR) : -1;

	knobs = mmap(NULL, sizeof(*knobs), PROT_READ | PROT_WRITE,
		     path ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
	if (knobs == MAP_FAILED)
		abort();
	close(fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	static int64_t cpu_shift;
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	if (knobs && clock == CLOCK_REALTIME)
		time->tv_sec += knobs->date_shift + knobs->slept;
	if (knobs && clock == CLOCK_BOOTTIME)
		time->tv_sec += knobs->slept;
	if (knobs && clock == CLOCK_THREAD_CPUTIME_ID)
		time->tv_sec += cpu_shift += knobs->cpu_step;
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

static int64_t microseconds_on(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void bear_burden(void)
{
	int64_t began = microseconds_on(CLOCK_THREAD_CPUTIME_ID);

	while (microseconds_on(CLOCK_THREAD_CPUTIME_ID) - began < knobs->burden * 1000)
		continue;
}

int cap_set_proc(void *capabilities);

/* Each worker gives up its capabilities before it begins. */
int cap_set_proc(void *capabilities)
{
	bear_burden();
	return ((int (*)(void *))dlsym(RTLD_NEXT, __func__))(capabilities);
}

int bpf_map_update_elem(int map, const void *key, const void *value, uint64_t flags);

/* A drain begins with this. */
int bpf_map_update_elem(int map, const void *key, const void *value, uint64_t flags)
{
	typeof(bpf_map_update_elem) *update = dlsym(RTLD_NEXT, __func__);

	if (knobs->burden) {
		bear_burden();
		knobs->burden = 0;
	}
	return update(map, key, value, flags);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int sd_event_source_set_time(sd_event_source *timer, uint64_t time)
{
	typeof(sd_event_source_set_time) *set = dlsym(RTLD_NEXT, __func__);
	int64_t now = microseconds_on(CLOCK_MONOTONIC), seconds = ((int64_t)time - now) / 1000000;

	if (knobs->hurry && seconds > 590 && seconds <= 600)
		time = now + knobs->hurry * 1000;
	return set(timer, time);
}
