/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/whole_traces.h"

#include <math.h>

#include "lib/profile/program.h"
#include "lib/profile/threads.h"

struct program_samples {
	struct process_id key;
	uint64_t samples;
};

/* Traces start at random moments, so taking every nth is as good as taking them at random. */
struct dict whole_traces_draw(const struct process *process, struct trace_draw *draw)
{
	struct dict drawn = LIST_OF(struct drawn_trace);
	uint32_t count = process->traces.count;
	double share = draw && draw->quota < count ? draw->quota / count : 1;

	FOR_EACH(const struct whole_trace, trace, &process->traces) {
		struct drawn_trace taken = { trace, trace->weight };

		if (draw && share < 1) {
			draw->credit += share;
			if (draw->credit < 0.5)
				continue;
			draw->credit--;
			taken.weight = (uint64_t)fmin((double)trace->weight / share + 0.5, 0x1p63);
		}
		*(struct drawn_trace *)dict_append(&drawn) = taken;
	}
	return drawn;
}

void whole_traces_add(struct process *into, const struct process *process, const struct dict *drawn,
		      const uint32_t *places, uint64_t weight)
{
	/* Each edge's number in `into`, plus one; 0 until a trace has needed it. */
	AUTO_FREE uint32_t *numbers = allocate(process->trace_edges.count, sizeof(*numbers));

	FOR_EACH(const struct drawn_trace, taken, drawn) {
		struct whole_trace *trace = dict_append(&into->traces);

		trace->weight = taken->weight * weight;
		trace->length = taken->trace->length;
		for (size_t i = 0; i < trace->length; i++) {
			const struct trace_edge_key *edge = trace_edge_at(process, taken->trace, i);
			uint32_t *number = &numbers[taken->trace->edges[i]];

			if (!*number)
				*number = 1 + dict_add(&into->trace_edges,
						       &(struct trace_edge_key){ places[edge->from],
										 places[edge->to],
										 edge->type });
			trace->edges[i] = *number - 1;
		}
	}
}

static void keep_drawn(struct process *process, struct trace_draw *draw)
{
	AUTO_DICT struct dict drawn = whole_traces_draw(process, draw);
	struct dict kept = LIST_OF(struct whole_trace);

	FOR_EACH(const struct drawn_trace, taken, &drawn) {
		struct whole_trace *trace = dict_append(&kept);

		*trace = *taken->trace;
		trace->weight = taken->weight;
	}
	dict_clear(&process->traces);
	process->traces = kept;
}

static struct program_samples *samples_of(struct dict *programs, const struct process *process)
{
	struct process program = program_of(process), whole = process_with_thread(&program, NULL);

	return dict_put(programs, &whole.key);
}

double *whole_traces_quotas(const struct profile *profile, double limit)
{
	AUTO_DICT struct dict programs = DICT_OF(struct program_samples);
	double *quotas = allocate(profile->processes.count, sizeof(*quotas));

	FOR_EACH(const struct process, process, &profile->processes)
		if (process->traces.count)
			samples_of(&programs, process)->samples +=
				process->counters.count[COUNT_SAMPLES];
	FOR_EACH(const struct process, process, &profile->processes)
		if (process->traces.count)
			quotas[dict_number(&profile->processes, process)] =
				limit * (double)process->counters.count[COUNT_SAMPLES] /
				(double)max(samples_of(&programs, process)->samples, 1);
	return quotas;
}

void whole_traces_bound(struct profile *profile, double limit)
{
	AUTO_FREE double *quotas = whole_traces_quotas(profile, limit);
	struct trace_draw draw = { 0 };

	FOR_EACH(struct process, process, &profile->processes) {
		draw.quota = quotas[dict_number(&profile->processes, process)];
		if (draw.quota < process->traces.count)
			keep_drawn(process, &draw);
	}
}
