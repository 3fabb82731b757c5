/* SPDX-License-Identifier: BSD-2-Clause */
/* Preloaded into a daemon, so that a test can move its clocks, and hold up or burden its work. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <systemd/sd-event.h>
#include <time.h>
#include <unistd.h>

/* The file that MEDDLE_FILE names. */
static volatile struct {
	int64_t date_shift; /* in seconds, as is the next */
	int64_t slept;
	int64_t hold_loads;
	int64_t loads_held;
	int64_t burden;      /* milliseconds of CPU time for each worker, and for the next drain */
	int64_t hurry;       /* a timer of ten minutes takes this many milliseconds */
	int64_t skipped;     /* milliseconds by which the monotonic clocks are ahead */
	int64_t feigned;     /* milliseconds of CPU time that the next drain only seems to take */
	int64_t fatal_write; /* counts pwrite's calls down; the one that makes it 0 is the last */
	int64_t upkeep;      /* milliseconds of CPU time for each tidying of the history */
} * knobs;

static int64_t feigned_so_far;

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

static void add_milliseconds(struct timespec *time, int64_t milliseconds)
{
	int64_t sum = time->tv_sec * 1000000000 + time->tv_nsec + milliseconds * 1000000;

	/* To a timer, a time of 0 means never. */
	if (sum < 1)
		sum = 1;
	*time = (struct timespec){ .tv_sec = sum / 1000000000, .tv_nsec = sum % 1000000000 };
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = (int)syscall(SYS_clock_gettime, clock, time);

	if (knobs && clock == CLOCK_REALTIME)
		time->tv_sec += knobs->date_shift + knobs->slept;
	if (knobs && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE ||
		      clock == CLOCK_BOOTTIME))
		add_milliseconds(time, knobs->skipped);
	if (knobs && clock == CLOCK_BOOTTIME)
		time->tv_sec += knobs->slept;
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		add_milliseconds(time, feigned_so_far);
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

static void bear_burden(int64_t milliseconds)
{
	int64_t began = microseconds_on(CLOCK_THREAD_CPUTIME_ID);

	while (microseconds_on(CLOCK_THREAD_CPUTIME_ID) - began < milliseconds * 1000)
		continue;
}

/* The fatal write stores half of its bytes, and kills its worker and the daemon that leads it. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
	if (!knobs || --knobs->fatal_write != 0)
		return syscall(SYS_pwrite64, fd, bytes, size, offset);

	syscall(SYS_pwrite64, fd, bytes, size / 2, offset);
	kill(getpgrp(), SIGKILL);
	return raise(SIGKILL);
}

/* The history's writer renews its reserve of disk space before it merges windows. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fallocate(int fd, int mode, off_t offset, off_t size)
{
	bear_burden(knobs->upkeep);
	return (int)syscall(SYS_fallocate, fd, mode, offset, size);
}

int cap_set_proc(void *capabilities);

/* Each worker gives up its capabilities before it begins. */
int cap_set_proc(void *capabilities)
{
	bear_burden(knobs->burden);
	return ((int (*)(void *))dlsym(RTLD_NEXT, __func__))(capabilities);
}

int bpf_map_update_elem(int map, const void *key, const void *value, uint64_t flags);

/* A drain begins with this. */
int bpf_map_update_elem(int map, const void *key, const void *value, uint64_t flags)
{
	typeof(bpf_map_update_elem) *update = dlsym(RTLD_NEXT, __func__);

	if (knobs->burden) {
		bear_burden(knobs->burden);
		knobs->burden = 0;
	}
	if (knobs->feigned) {
		feigned_so_far += knobs->feigned;
		knobs->feigned = 0;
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

/* The event loop sets its timers by the clock that is ahead, and the kernel knows the true one. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int timerfd_settime(int fd, int flags, const struct itimerspec *wanted, struct itimerspec *old)
{
	struct itimerspec time = *wanted;

	if (knobs->skipped && (flags & TFD_TIMER_ABSTIME) && time.it_value.tv_sec)
		add_milliseconds(&time.it_value, -knobs->skipped);
	return (int)syscall(SYS_timerfd_settime, fd, flags, &time, old);
}

/* Waits in short turns, so that time which is skipped meanwhile counts towards the timeout. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int poll(struct pollfd *fds, nfds_t count, int timeout)
{
	int64_t deadline = microseconds_on(CLOCK_MONOTONIC) + (int64_t)timeout * 1000;
	struct timespec turn = { .tv_nsec = (timeout < 10 ? timeout : 10) * 1000000 };
	int ready;

	do
		ready = ppoll(fds, count, timeout < 0 ? NULL : &turn, NULL);
	while (ready == 0 && microseconds_on(CLOCK_MONOTONIC) < deadline);
	return ready;
}
