/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A small program whose branches and callers are known, to hold a source's records against.
 *
 * It is written in assembly, once for each architecture, so no compiler can change it. Each branch
 * instruction adds itself to a table (known_program.inc), and all that this header tells is worked
 * out from that table. One round takes eight branches:
 *
 *	do {
 *		if (a random bit)
 *			first();	which works, and calls the leaf
 *		else
 *			second();	the same, through a pointer
 *	} while (there are rounds left);
 *
 * The loop is the outermost frame of its stack, so a whole stack has only the program's frames.
 */
#pragma once

/* The kinds of branch instruction, which the assembly names too. */
#define KNOWN_RANDOM 0 /* taken half of the time, in no order that a CPU could learn */
#define KNOWN_LOOP 1   /* conditional, and taken until the program ends */
#define KNOWN_JUMP 2
#define KNOWN_CALL 3
#define KNOWN_INDIRECT_CALL 4
#define KNOWN_RETURN 5

#ifndef __ASSEMBLER__

#include "lib/base/base.h"
#include "sample.h"

/* The leaf's symbol, which the Makefile exports so that stripping leaves it for a uprobe. */
#define KNOWN_LEAF "known_program_leaf"

#define KNOWN_MAX_CALLERS 2
#define KNOWN_MAX_EDGES 32

/* Runs at least one round. It reads `*rounds` after each, so another process can end it. */
void known_program_run(const volatile uint64_t *rounds);

/* Whether the kernel's walk of a stack adds the link register, and takes the PMU's address. */
extern const bool known_stacks_have_link_register;

/* The calls that have not returned, from the innermost outward. */
struct known_callers {
	size_t count;
	struct known_call {
		uint64_t site;
		uint64_t return_address;
	} calls[KNOWN_MAX_CALLERS];
};

/* A taken branch under one list of callers, and the straight code that follows it. */
struct known_edge {
	uint64_t from, to;
	int kind;
	uint64_t first_end, last_end; /* the next taken branch; two if the first is random */
	struct known_callers callers, range_callers;
};

/* The first two edges are the random branch, and the jump that is taken when that one is not. */
#define KNOWN_RANDOM_TAKEN 0
#define KNOWN_RANDOM_NOT_TAKEN 1

struct known_truth {
	struct known_edge edges[KNOWN_MAX_EDGES];
	size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `edge` is being declared */
#define FOR_EACH_KNOWN(edge, truth)                                                                \
	for (const struct known_edge *edge = (truth)->edges;                                       \
	     edge < (truth)->edges + (truth)->count; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The addresses are those in this process, and so also those in a child that it forks. */
struct known_truth known_truth(void);

/* Gives the first edge between these addresses, or NULL if the program takes no such branch. */
const struct known_edge *known_find(const struct known_truth *truth, uint64_t from, uint64_t to);

bool known_contains(uint64_t address);

/* Gives an address as an offset in the program, which tells nothing of this process. Free it. */
char *known_describe(uint64_t address);

enum branch_type known_type(const struct known_edge *edge);

/*
 * Whether every CPU predicts the branch. That is not so for indirect calls and returns, whose
 * prediction some defences against speculation turn off.
 */
bool known_is_predictable(const struct known_edge *edge);

enum known_range {
	RANGE_RIGHT,
	RANGE_INTERRUPTED, /* the range ends early, as when the next entry is an interrupt */
	RANGE_REPEATED,    /* the entry came twice, as the newest one does on Skylake */
	RANGE_REVERSED,    /* the range ends at the branch that ran before */
	RANGE_SKIPS,       /* the range ends at some other branch, so entries are missing */
};

/* Judges a record in which the entry after this edge comes from `end`. */
enum known_range known_judge_range(const struct known_truth *truth, const struct known_edge *edge,
				   uint64_t end);

#endif
