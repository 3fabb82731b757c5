/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Infers how often a function's code ran where look-ahead's traces could not count it. A trace ends
 * at a branch that it cannot decide, or at a system call, and the code after that is in its shadow:
 * it runs, but few traces or none see it. Four rules fill the shadows.
 *
 * 1. What flows into a block flows out of it. Flow that traces did not see leave is passed on,
 * until it reaches a block that they saw at least a third as often as flow arrives. That block
 * keeps its own count, so inference changes nothing where traces pass.
 * 2. Flow divides at a branch as the traces that passed it did. With few of those, it divides by
 * the samples in the code that each way leads to.
 * 3. A block that has samples ran, and was reached from code that ran.
 * 4. A loop goes round no more often than its samples leave time for.
 *
 * All figures are in runs: weighted counts, which need not be whole numbers.
 */
#pragma once

#include "lib/code/instruction.h"

/* What is known of one instruction. */
struct instruction_evidence {
	double runs;       /* the ranges that reached it */
	double falls;      /* those of them that ran on past it */
	double taken;      /* those of them that ended at it, with a taken branch */
	double departures; /* its edges, of which a trace's first has no range */
	uint64_t outcomes; /* the raw count behind `falls` and `taken` */
	uint64_t seen;     /* the raw count behind `runs` or `departures`, whichever is more */
	uint64_t samples;  /* the samples in it, or traces that ran over it from their sample */
};

/* The runs of a jump. `to` is an instruction like `from`, or NO_ROW if it is outside the function.
 */
struct jump_runs {
	uint32_t from, to;
	double runs;
};

struct function_evidence {
	const struct instructions *code;
	struct instruction_evidence *instructions;
	struct dict jumps; /* a list of jump_runs: the edges seen, in the order of `from` */
	double entries;    /* the calls of the function; 0 if unknown */
	double branches_per_sample; /* in the whole profile, which tells what a sample stands for */
};

/* Makes evidence with nothing seen. The code must outlast it. */
struct function_evidence function_evidence_new(const struct instructions *code,
					       const struct counters *totals);
void function_evidence_clear(struct function_evidence *evidence);
#define AUTO_EVIDENCE __attribute__((cleanup(function_evidence_clear)))

/* No range runs over a call, so the ranges that begin after one tell how often it came back. */
double evidence_falls(const struct function_evidence *evidence, size_t index);

/* Counts traces that began at one instruction and stopped at another, with no branch taken. */
void evidence_add_brief_traces(struct function_evidence *evidence, uint64_t start, uint64_t end,
			       uint64_t count);

/* Each figure is a total, which includes what was seen, or is 0 where the evidence stands as it is.
 */
struct inference {
	struct inferred_instruction {
		double runs;
		double falls; /* only for a basic block's last instruction */
		bool ends_block;
	} * instructions;
	struct dict jumps; /* a list of jump_runs, in the order of `from` */
	double entries;    /* the runs of the first block that no jump or known call accounts for */
};

struct inference infer_runs(const struct function_evidence *evidence);
void inference_clear(struct inference *inference);
#define AUTO_INFERENCE __attribute__((cleanup(inference_clear)))
