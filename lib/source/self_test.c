/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/self_test.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/base/bytes.h"
#include "lib/source/known_program.h"

#define SELF_TEST_TIME (100 * MILLISECOND)
#define SUSPICIOUS_TEST_TIME SECOND
#define SELF_TEST_PERIOD 200003
#define TAKEN_BRANCHES_PERIOD 10007
#define RING_PAGES 16

/* Each call runs many rounds, so that few records reach back to before the program began. */
#define ROUNDS_AT_A_TIME 1024
#define MIN_RUNS 32

/*
 * If one sample in twenty of a sound PMU were wrong, most of 16 would be so once in 60 million
 * tests.
 */
#define WANTED_SAMPLES 16
#define MIN_SAMPLES 8

enum fault {
	FAULT_NONE,
	FAULT_FALSE_EDGE,
	FAULT_REVERSED,
	FAULT_MISSING,
	FAULT_TYPE,
	FAULT_FLAGS,
	FAULT_KERNEL_ONLY,
	FAULT_COUNT,
};

static const char *const fault_texts[FAULT_COUNT] = {
	[FAULT_FALSE_EDGE] = "branches that the program does not take",
	[FAULT_REVERSED] = "their entries in reversed order",
	[FAULT_MISSING] = "missing entries",
	[FAULT_TYPE] = "wrong branch types",
	[FAULT_FLAGS] = "wrong misprediction flags",
	[FAULT_KERNEL_ONLY] = "only the kernel's branches, which --user may mend",
};

struct findings {
	unsigned int samples;
	bool entries;
	unsigned int judged; /* samples in the known program that had entries */
	unsigned int faults[FAULT_COUNT];
};

/* What one sample's entries have shown so far, from the newest on. */
struct record_walk {
	uint64_t next_from; /* the source of the entry that came after; 0 if it was passed over */
	unsigned int present, known, predictable, mispredicted;
	enum fault fault;
};

static enum fault judge_entry(const struct known_truth *truth, const struct entry *entry,
			      struct record_walk *walk)
{
	const struct known_edge *edge = known_find(truth, entry->from, entry->to);
	enum known_range range;

	if (!edge)
		return FAULT_FALSE_EDGE;

	walk->known++;
	walk->predictable += known_is_predictable(edge);
	walk->mispredicted += known_is_predictable(edge) && entry->mispredicted;
	if (entry->type != BRANCH_UNKNOWN && entry->type != known_type(edge))
		return FAULT_TYPE;

	range = walk->next_from ? known_judge_range(truth, edge, walk->next_from) : RANGE_RIGHT;
	if (range == RANGE_REVERSED)
		return FAULT_REVERSED;
	return range == RANGE_SKIPS ? FAULT_MISSING : FAULT_NONE;
}

/* Empty and speculated entries are passed over as the aggregator does, and so are interrupts. */
static struct record_walk walk_record(const struct known_truth *truth, struct cursor *body)
{
	struct record_walk walk = { 0 };

	for (uint64_t left = take_u64(body); left && !walk.fault; left--) {
		const struct entry *entry = (const void *)take_bytes(body, sizeof(*entry));
		bool counts;

		if (body->overrun)
			break;
		counts = entry->from && entry->to && entry->spec != SPEC_WRONG_PATH;
		walk.present += counts;
		counts &= max(entry->from, entry->to) < KERNEL_START_64;
		if (counts)
			walk.fault = judge_entry(truth, entry, &walk);
		walk.next_from = counts ? entry->from : 0;
	}

	if (!walk.fault && !walk.known)
		walk.fault = FAULT_KERNEL_ONLY;
	if (!walk.fault && 2 * walk.mispredicted > walk.predictable)
		walk.fault = FAULT_FLAGS;
	return walk;
}

/* Judges the samples in the ring. Nothing consumes the ring, so its records never wrap. */
static struct findings examine(const struct known_truth *truth,
			       const struct perf_event_mmap_page *ring)
{
	struct cursor records = cursor_over((const char *)ring + ring->data_offset,
					    __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE));
	struct findings findings = { 0 };

	while (records.left) {
		uint32_t type = take_u32(&records);
		uint32_t size = take_u32(&records) >> 16;
		struct cursor body = take_cursor(&records, size - sizeof(struct perf_event_header));
		struct record_walk walk;
		uint64_t address;

		if (type != PERF_RECORD_SAMPLE)
			continue;
		address = take_u64(&body);
		take_u64(&body); /* skips the time */
		walk = walk_record(truth, &body);

		findings.samples++;
		findings.entries |= walk.present > 0;
		if (walk.present && known_contains(address)) {
			findings.judged++;
			findings.faults[walk.fault]++;
		}
	}
	return findings;
}

static bool is_enough(const struct findings *findings)
{
	return findings->judged >= WANTED_SAMPLES ||
	       findings->samples >= (findings->entries ? 2 * WANTED_SAMPLES : MIN_SAMPLES);
}

static bool looks_wrong(const struct findings *findings)
{
	return 2 * findings->faults[FAULT_NONE] < findings->judged;
}

/*
 * The limits are in CPU time, so that a busy machine does not end the test before it has run. A
 * hypervisor can take that time too, so there is also a least amount of work.
 */
static struct findings run_until_known(const struct perf_event_mmap_page *ring)
{
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	const struct known_truth truth = known_truth();
	const uint64_t rounds = ROUNDS_AT_A_TIME;

	for (unsigned int runs = 1;; runs++) {
		struct findings findings;
		uint64_t limit;

		known_program_run(&rounds);
		findings = examine(&truth, ring);
		limit = looks_wrong(&findings) ? SUSPICIOUS_TEST_TIME : SELF_TEST_TIME;
		if (is_enough(&findings) ||
		    (runs >= MIN_RUNS && clock_now(CLOCK_THREAD_CPUTIME_ID) - start >= limit))
			return findings;
	}
}

static int conclude(const struct findings *findings)
{
	enum fault commonest = FAULT_NONE + 1;

	if (findings->samples && !findings->entries)
		return fail(-EOPNOTSUPP, "the event opens, but its samples have no branch records");
	if (findings->judged < MIN_SAMPLES || !looks_wrong(findings))
		return 0;

	for (enum fault fault = commonest; fault < FAULT_COUNT; fault++)
		if (findings->faults[fault] > findings->faults[commonest])
			commonest = fault;
	return fail(WRONG_BRANCHES,
		    "its branches are wrong: in a trial, %u of %u samples had %s; "
		    "'brprof doctor --verify' tells more",
		    findings->faults[commonest], findings->judged, fault_texts[commonest]);
}

/*
 * The test asks for any branch in user space, as a narrower filter may rightly see none. It keeps
 * the kernel's branches if the plan has them: a record that does not freeze fills up with those.
 */
static struct plan plan_test(const struct plan *plan)
{
	struct plan test = *plan;
	struct perf_event_attr *attributes = &test.event.attributes;

	test.counter_count = 0;
	attributes->branch_sample_type &= PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_TYPE_SAVE;
	attributes->branch_sample_type |= PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	attributes->exclude_user = 0;
	attributes->exclude_kernel = 1;
	attributes->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK;
	attributes->sample_regs_intr = 0;
	attributes->freq = 0;
	attributes->sample_period =
		test.event.taken_branches ? TAKEN_BRANCHES_PERIOD : SELF_TEST_PERIOD;
	return test;
}

int self_test(const struct sampling *sampling, struct plan *plan)
{
	size_t size = (1 + RING_PAGES) * sysconf(_SC_PAGESIZE);
	AUTO_EVENT_GROUP struct event_group group = { 0 };
	struct plan test = plan_test(plan);
	struct perf_event_mmap_page *ring;
	struct findings findings;
	int r;

	if (plan_open(&test, pmus_of_cpu(&plan->pmus, sched_getcpu()), 0, -1, &group) < 0)
		return 0;

	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, group.fds[0], 0);
	if (ring == MAP_FAILED)
		return 0;

	ioctl(group.fds[0], PERF_EVENT_IOC_ENABLE, 0);
	findings = run_until_known(ring);
	munmap(ring, size);

	r = conclude(&findings);
	if (r != WRONG_BRANCHES || sampling_source(sampling) == SOURCE_AUTO)
		return r;
	plan->warning = "this source gave wrong branches in a trial, so its profiles may be wrong "
			"too; 'brprof doctor --verify' tells more";
	return 0;
}
