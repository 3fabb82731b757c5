/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/doctor_verify.h"

#include <sched.h>

#include "lib/base/text.h"
#include "lib/report/summary.h"
#include "lib/source/source.h"
#include "lib/verify/verify.h"

/* Prints the checks. Consecutive checks with the same finding share a line. */
static void print_checks(const struct check checks[CHECK_COUNT])
{
	AUTO_FREE char *names = NULL;

	for (const struct check *check = checks; check < checks + CHECK_COUNT; check++) {
		text_extend(&names, ", ", xstrdup(check->name));
		if (check + 1 < checks + CHECK_COUNT && check->verdict != VERDICT_RIGHT &&
		    check[1].verdict == check->verdict && streq(check[1].text, check->text))
			continue;
		print_field(stdout, "", "%s: %s (%s)", names, verdict_names[check->verdict],
			    check->text);
		free_pointer(&names);
	}
}

static char *describe_cost(struct estimate cost)
{
	cost = estimate_scaled(cost, 1.0 / MICROSECOND);
	if (!cost.known)
		return xstrdup("not measured");
	return xasprintf("%.2f us (%.2f to %.2f)", cost.median, cost.low, cost.high);
}

static void print_verification(enum source source, const char *place,
			       const struct verification *result)
{
	AUTO_FREE char *sample = describe_cost(result->sample_cost);
	AUTO_FREE char *context_switch = describe_cost(result->switch_cost);
	AUTO_FREE char *entries = xasprintf(", with %s entries", GROUPED(result->entries));
	const struct sampling_config *config = &result->config;

	print_field(stdout, source_names[source], "%s%s: %s samples on %s%s%s%s",
		    verdict_names[result->verdict], place, GROUPED(result->samples),
		    source == SOURCE_SNAPSHOT ? "a uprobe" : config->event,
		    result->entries ? entries : "", *config->filter ? " of " : "", config->filter);
	print_checks(result->checks);
	print_field(stdout, "", "cost: a sample %s, a context switch %s", sample, context_switch);
	if (result->assumed_switch_cost)
		print_field(stdout, "", "the overhead budget assumes %.2f us for a context switch",
			    (double)result->assumed_switch_cost / MICROSECOND);
}

/* Prefers the CPU that the scheduler chose for brprof. Gives -1 if none of the PMU's is allowed. */
static int choose_cpu(const struct pmus *pmus, const struct pmu *pmu)
{
	cpu_set_t allowed = { 0 };
	int current = sched_getcpu();

	if (!pmu || pmus_of_cpu(pmus, current) == pmu)
		return current;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && pmus_of_cpu(pmus, cpu) == pmu)
			return cpu;
	return -1;
}

/* `pmu` is one of a hybrid CPU's, or NULL for any CPU. */
static enum verdict verify_on(const struct sampling *sampling, const struct pmus *pmus,
			      const struct pmu *pmu)
{
	AUTO_FREE char *place = pmu ? xasprintf(" on %s", pmu->name) : xstrdup("");
	const char *name = source_names[sampling->source];
	int r, cpu = choose_cpu(pmus, pmu);
	struct verification result;

	if (cpu < 0) {
		print_field(stdout, name, "not checked%s: brprof may not run on its CPUs", place);
		return VERDICT_NOT_CHECKED;
	}

	r = verify_source(sampling, cpu, &result);
	if (r < 0) {
		print_field(stdout, name, "%s%s: %s", verdict_names[VERDICT_UNDECIDED], place,
			    error_text(r));
		return VERDICT_UNDECIDED;
	}
	print_verification(sampling->source, place, &result);
	return result.verdict;
}

static enum verdict verify(enum source source)
{
	enum verdict worst = VERDICT_NOT_CHECKED;
	struct sampling sampling;
	struct plan plan;
	int r;

	verify_sampling(source, &sampling);
	r = source_probe(source, &sampling, SCOPE_TREE, &plan);
	if (r < 0) {
		worst = r == -EOPNOTSUPP ? VERDICT_NOT_CHECKED : VERDICT_UNDECIDED;
		print_field(stdout, source_names[source], "%s: %s", verdict_names[worst],
			    error_text(r));
		return worst;
	}

	if (plan.pmus.count < 2 || !plan_uses_pmu(&plan))
		return verify_on(&sampling, &plan.pmus, NULL);
	for (size_t i = 0; i < plan.pmus.count; i++)
		worst = max(worst, verify_on(&sampling, &plan.pmus, &plan.pmus.items[i]));
	return worst;
}

/* Returns the source that `auto` picks. If none works, it is the last one tried. */
static enum source picked_by_auto(void)
{
	enum source source = SOURCE_AUTO + 1;
	struct sampling sampling;
	struct plan plan;

	verify_sampling(SOURCE_AUTO, &sampling);
	if (source_choose(&sampling, SCOPE_TREE, &plan) < 0)
		return SOURCE_STACKS;
	while (!streq(source_names[source], plan.sampling_config.source))
		source++;
	return source;
}

bool doctor_verify(int wanted)
{
	static const char *const conclusions[] = {
		[VERDICT_NOT_CHECKED] = "failed: nothing could be checked",
		[VERDICT_RIGHT] = "passed: all that was checked is right",
		[VERDICT_UNDECIDED] =
			("failed: a source could not be judged; if another profiler or "
			 "brprofd has the PMU, pause it and try again"),
		[VERDICT_WRONG] = "failed: some results are wrong; please report these lines",
	};
	enum verdict worst = VERDICT_NOT_CHECKED;

	if (wanted == SOURCE_AUTO)
		wanted = picked_by_auto();
	for (int source = SOURCE_AUTO + 1; source < SOURCE_COUNT; source++) {
		fflush(stdout);
		if (wanted == EVERY_SOURCE || wanted == source)
			worst = max(worst, verify(source));
	}

	putchar('\n');
	print_field(stdout, "Verdict", "%s", conclusions[worst]);
	return worst == VERDICT_RIGHT;
}
