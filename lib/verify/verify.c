/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/verify/verify.h"

#include "lib/base/files.h"
#include "lib/collect/collector.h"
#include "lib/kernel/privileges.h"
#include "lib/naming/namer.h"
#include "lib/worker/loop.h"

#define FREQUENCY 999
#define WANTED_SAMPLES 500
#define DRAIN_INTERVAL (100 * MILLISECOND)

/*
 * After this much of the subject's CPU time, fewer samples will do. After as much without a sample,
 * and so many drains, the run gives up. So a busy or a slow machine only takes longer.
 */
#define PATIENCE (2 * SECOND)
#define EMPTY_DRAINS 10
#define SUFFICIENT_SAMPLES (2ULL * VERIFY_MIN_SAMPLES)

/* These two end the waits for an unwind table, and for a subject that gets no CPU time. */
#define TABLE_TIMEOUT MINUTE
#define SAMPLING_TIMEOUT (2 * MINUTE)

struct run {
	struct subject *subject;
	sd_event *loop;
	struct namer *namer;
	struct collector *collector;
	struct effort effort;
	struct evidence evidence;
	uint64_t began;         /* on the monotonic clock */
	uint64_t tallied_since; /* in the subject's CPU time, as is the next field */
	uint64_t sampled_at;
	uint64_t last_samples;     /* the samples in the latest drain */
	unsigned int empty_drains; /* drains without a sample since `sampled_at` */
	bool over;
};

static void run_clear(struct run *run)
{
	collector_free(run->collector);
	namer_free(run->namer);
	sd_event_unref(run->loop);
}

void verify_sampling(enum source source, struct sampling *sampling)
{
	*sampling = (struct sampling){ 0 };
	options_reset((const struct option_group[]){
		{ .specs = sampling_options, .settings = sampling },
		{ .specs = counting_options, .settings = sampling },
		{ 0 },
	});
	sampling->source = source;
	sampling->trace_every = 1;
	sampling->frequency = min(FREQUENCY, read_integer(MAX_RATE_PATH, FREQUENCY));

	if (source == SOURCE_SNAPSHOT) {
		fill_text(sampling->at, sizeof(sampling->at), "uprobe:/proc/self/exe:" KNOWN_LEAF);
		sampling->frequency = MAX_FREQUENCY;
	}
}

/* Under KVM, where the CPU is real, QEMU describes the hypervisor in the device tree. */
static bool is_emulated_power(void)
{
	AUTO_FREE char *info = read_text("/proc/cpuinfo");

	return info && strstr(info, "pSeries (emulated by qemu)") &&
	       access("/proc/device-tree/hypervisor", F_OK) < 0;
}

static bool is_over(const struct run *run, uint64_t cpu_time)
{
	uint64_t wanted =
		cpu_time - run->tallied_since < PATIENCE ? WANTED_SAMPLES : SUFFICIENT_SAMPLES;

	return run->evidence.tally.user_samples >= wanted ||
	       (cpu_time - run->sampled_at >= PATIENCE && run->empty_drains >= EMPTY_DRAINS) ||
	       monotonic_now() - run->began >= SAMPLING_TIMEOUT || !subject_is_alive(run->subject);
}

/* The tally begins anew for as long as the unwinder lacks the program's table. */
static void on_drained(struct profile *profile, void *context)
{
	struct run *run = context;
	struct evidence *evidence = &run->evidence;
	struct counters counters = profile_totals(profile);
	uint64_t elapsed = monotonic_now() - run->began, cpu_time = subject_cpu_time(run->subject);

	run->last_samples = counters.count[COUNT_SAMPLES];
	run->empty_drains = run->last_samples ? 0 : run->empty_drains + 1;
	if (run->last_samples)
		run->sampled_at = cpu_time;
	if (!run->over && counters.count[COUNT_CUT_NO_TABLE] && elapsed < TABLE_TIMEOUT) {
		evidence->tally = (struct tally){ 0 };
		run->tallied_since = cpu_time;
	} else if (!run->over) {
		tally_add(&evidence->tally, &evidence->truth, evidence->rules, profile);
		run->over = is_over(run, cpu_time);
	}
	profile_free(profile);
}

static int open_collector(struct run *run, const struct sampling *sampling)
{
	struct collector_settings settings = {
		.sampling = *sampling,
		.target.pid = run->subject->pid,
		.drain_interval = DRAIN_INTERVAL,
		.effort = &run->effort,
		.drained = on_drained,
		.context = run,
	};
	int r;

	r = loop_new(&run->loop);
	if (r < 0)
		return r;

	/* The collector needs a namer, but it gets no profile: only addresses are compared. */
	r = namer_new(run->loop, NULL, NULL, &run->namer);
	if (r < 0)
		return r;
	settings.symbol_tables = namer_tables(run->namer);
	return collector_open(run->loop, &settings, &run->collector);
}

static int gather_evidence(struct run *run, enum source source)
{
	struct evidence *evidence = &run->evidence;
	int r;

	evidence->truth = known_truth();
	evidence->config = collector_window(run->collector)->sampling_config;
	evidence->has_branches = source != SOURCE_STACKS;
	evidence->emulated = is_emulated_power();
	evidence->rules = (struct stack_rules){
		.call_sites = source == SOURCE_CALL_STACK,
		.link_register = known_stacks_have_link_register,
		.frame_pointer = !HAS_UNWINDER && !known_stacks_have_link_register,
	};

	r = subject_spin(run->subject);
	if (r < 0)
		return r;

	run->began = monotonic_now();
	run->tallied_since = run->sampled_at = subject_cpu_time(run->subject);
	collector_start(run->collector);
	r = loop_run_until(run->loop, &run->over);
	if (r < 0)
		return r;
	return subject_rest(run->subject);
}

/* Estimates one sample's cost. The two drains tell how many samples were taken between them. */
static struct estimate cost_of_sample(struct run *run)
{
	struct estimate share, unknown = { 0 };
	uint64_t sampled_time;

	if (collector_drain(run->collector) < 0)
		return unknown;
	share = cost_of_sampling(run->subject, &sampled_time);
	if (collector_drain(run->collector) < 0 || !run->last_samples)
		return unknown;
	return estimate_scaled(share, (double)sampled_time / (double)run->last_samples);
}

/* A probe traps even when its event is off, so compare with rounds timed before attaching it. */
static struct estimate cost_of_hit(struct run *run, struct estimate unprobed)
{
	struct estimate probed = cost_of_round(run->subject);

	return (struct estimate){ probed.known && unprobed.known, probed.median - unprobed.median,
				  probed.low - unprobed.high, probed.high - unprobed.low };
}

int verify_source(const struct sampling *sampling, int cpu, struct verification *result)
{
	AUTO_SUBJECT struct subject subject = { 0 };
	__attribute__((cleanup(run_clear))) struct run run = { &subject };
	const struct counters *counters = &run.evidence.tally.counters;
	bool probed = sampling->source == SOURCE_SNAPSHOT;
	struct estimate unprobed = { 0 };
	int r;

	r = subject_start(&subject, cpu);
	if (r < 0)
		return r;
	if (probed)
		unprobed = cost_of_round(&subject);
	r = open_collector(&run, sampling);
	if (r < 0)
		return r;
	r = gather_evidence(&run, sampling->source);
	if (r < 0)
		return r;

	*result = (struct verification){
		.config = run.evidence.config,
		.samples = counters->count[COUNT_SAMPLES],
		.entries = counters->count[COUNT_ENTRIES],
	};
	result->verdict = checks_run(&run.evidence, result->checks);
	result->sample_cost = probed ? cost_of_hit(&run, unprobed) : cost_of_sample(&run);
	result->switch_cost = cost_of_switch(&subject);
	result->assumed_switch_cost = plan_switch_cost(collector_plan(run.collector));
	return 0;
}
