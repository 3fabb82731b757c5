/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/ring.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/kernel/privileges.h"

/* Rings shrink as CPUs grow in number, to stay within the total. */
#define RINGS_TOTAL_SIZE (8 * MIB)
#define RING_MAX_SIZE (512 * KIB)
#define RING_MIN_SIZE (32 * KIB)
#define LONGEST_RECORD (5 * KIB) /* the record of a mapping with the longest path */

#define CLOCK_ATTEMPTS 12

/* The positions of 64-bit words in a sample record, whose header is word 0. */
enum {
	SAMPLE_IP_WORD = 1,
	SAMPLE_PID_WORD,
	SAMPLE_TIME_WORD,
};

int perf_open(struct perf_event_attr *attributes, int pid, int cpu, int group)
{
	long fd;

	attributes->size = sizeof(*attributes);
	fd = syscall(SYS_perf_event_open, attributes, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? negative_errno() : (int)fd;
}

void ring_prepare_attributes(struct perf_event_attr *attributes)
{
	attributes->sample_type |= PERF_SAMPLE_TIME;
	attributes->sample_id_all = 1;
	attributes->use_clockid = 1;
	attributes->clockid = CLOCK_MONOTONIC;
}

static size_t choose_size(int cpu_count)
{
	size_t size = RING_MAX_SIZE;

	while (size > RING_MIN_SIZE && size * cpu_count > RINGS_TOTAL_SIZE)
		size /= 2;
	return max(size, sysconf(_SC_PAGESIZE));
}

/*
 * The event asks for inodes rather than build ids: inodes also tell apart files that have no build
 * id or share one, and the kernel's flag for build ids can leak into other tools' records.
 */
int ring_open(struct ring *ring, int cpu, int cpu_count)
{
	size_t size = choose_size(cpu_count);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.ksymbol = 1,
		.watermark = 1,
		.wakeup_watermark = size / 4,
	};
	AUTO_CLOSE int fd = -1;
	void *header;

	ring_prepare_attributes(&attributes);
	fd = perf_open(&attributes, -1, cpu, -1);
	if (fd < 0)
		return explain_perf_failure(fd, "for process tracking");

	header =
		mmap(NULL, sysconf(_SC_PAGESIZE) + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (header == MAP_FAILED)
		return fail_errno(
			"cannot map a perf ring (see ulimit -l and kernel.perf_event_mlock_kb)");

	*ring = (struct ring){ .fd = take_fd(&fd), .header = header, .data_size = size };
	ring->opened_at = monotonic_now();
	ring->last_time = ring->opened_at;
	return 0;
}

void ring_close(struct ring *ring)
{
	if (ring->header)
		munmap(TAKE(ring->header), sysconf(_SC_PAGESIZE) + ring->data_size);
	close_descriptor(&ring->fd);
}

/* Tests whether the event's enabled time still runs. A coarse clock needs a moment to show it. */
bool ring_is_alive(const struct ring *ring)
{
	struct event_reading first, later;

	if (read(ring->fd, &first, sizeof(first)) != sizeof(first))
		return false;

	for (int attempt = 0; attempt < CLOCK_ATTEMPTS; attempt++) {
		if (read(ring->fd, &later, sizeof(later)) == sizeof(later) &&
		    later.time_enabled != first.time_enabled)
			return true;
		usleep(MILLISECOND / MICROSECOND);
	}
	return false;
}

static void copy_out(const struct ring *ring, uint64_t position, void *into, size_t size)
{
	const uint8_t *data = (const uint8_t *)ring->header + ring->header->data_offset;
	size_t at = position & (ring->data_size - 1);
	size_t before_wrap = min(size, ring->data_size - at);

	memcpy(into, data + at, before_wrap);
	memcpy((uint8_t *)into + before_wrap, data, size - before_wrap);
}

/* The registers are the record's last words. */
static void take_sample(const struct ring *ring, const uint64_t *words, size_t count,
			struct ring_batch *batch)
{
	const uint64_t *value = words + count - __builtin_popcount(ring->registers);
	struct ring_sample *sample = APPEND(batch->samples, batch->sample_count);

	sample->address = words[SAMPLE_IP_WORD];
	sample->pid = (int32_t)words[SAMPLE_PID_WORD];
	sample->time = words[SAMPLE_TIME_WORD];
	sample->mask = ring->registers;
	for (int number = 0; number < REGISTER_COUNT; number++)
		if (ring->registers >> number & 1)
			sample->registers[number] = *value++;
}

static void take_record(struct ring *ring, const struct perf_event_header *header, uint64_t time,
			struct ring_batch *batch)
{
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));

	if (header->type == PERF_RECORD_LOST) {
		take_u64(&body);
		batch->losses[LOSS_SIDE_BAND] += take_u64(&body);
	} else if (header->type == PERF_RECORD_SAMPLE) {
		take_sample(ring, (const uint64_t *)header, header->size / sizeof(uint64_t), batch);
	} else if (side_band_events_parse(&batch->events, header, body, time) < 0) {
		batch->losses[LOSS_SIDE_BAND]++;
	}
	ring->last_time = time;
}

void ring_read(struct ring *ring, uint64_t until, struct ring_batch *batch)
{
	static union {
		struct perf_event_header header;
		uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
	} record;
	uint64_t head = __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->header->data_tail;
	uint64_t full_at = tail + ring->data_size - LONGEST_RECORD;

	while (tail < head) {
		uint64_t time;

		copy_out(ring, tail, &record, sizeof(record.header));
		copy_out(ring, tail, &record, record.header.size);
		time = record.words[record.header.type == PERF_RECORD_SAMPLE
					    ? SAMPLE_TIME_WORD
					    : record.header.size / sizeof(uint64_t) - 1];
		if (time >= until)
			break;

		take_record(ring, &record.header, time, batch);
		tail += record.header.size;
	}
	__atomic_store_n(&ring->header->data_tail, tail, __ATOMIC_RELEASE);

	/* Assume a loss if the ring was full: the kernel reports it only with its next record. */
	if (__atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE) > full_at)
		side_band_events_add_lost(&batch->events, ring->last_time, monotonic_now());
}
