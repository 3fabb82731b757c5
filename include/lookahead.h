/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a look-ahead trace starts, and why it ends. Shared by BPF and user space. */
#pragma once

#include <linux/types.h>

#define LOOKAHEAD_MIN_DEPTH 16
#define LOOKAHEAD_DEFAULT_DEPTH 128
#define LOOKAHEAD_MAX_DEPTH 128

/* The weight of a trace whose cost is 1. Under a timer, that is the time of one instruction. */
#define FULL_WEIGHT (1 << 22)

/* The stride is the mean number of samples from one trace to the next. */
#define LOOKAHEAD_DEFAULT_STRIDE 4
#define LOOKAHEAD_MAX_STRIDE 1000
_Static_assert(FULL_WEIGHT <= ~0U / LOOKAHEAD_MAX_STRIDE, "a weight has 32 bits");

/*
 * See bpf/lookahead/settling.h. A trace is charged as much time as so many periods take, which is
 * a second at the daemon's default frequency. The step is in nanoseconds.
 */
#define SETTLING_CHARGE_PERIODS 49
#define SETTLING_STEP 500000000000ULL
#define SETTLING_MAX_FACTOR 8

/* The interpreter runs with interrupts off, so a trace gets this many steps for each branch. */
#define LOOKAHEAD_STEPS_PER_BRANCH 32

#define LOOKAHEAD_REGISTERS 16

/* What the event that starts the traces counts, of the things that a trace can measure. */
enum trace_measure {
	MEASURE_OF_NOTHING,
	MEASURE_OF_TIME,
	MEASURE_OF_INSTRUCTIONS,
	MEASURE_OF_BRANCHES,
	MEASURE_OF_TAKEN_BRANCHES,
};

/* What a trace passed, besides its taken branches. */
struct lookahead_work {
	__u32 steps;     /* instructions */
	__u32 lines;     /* of data */
	__u32 not_taken; /* conditional branches that fell through */
	__u32 flips;     /* see bpf/lookahead/flips.h */
	__u32 stalled;   /* nanoseconds that the thread would wait for memory; 0 if unknown */
};

/* A 64-bit thread, interrupted in user mode. */
struct lookahead_start {
	/* In the order of their encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15. */
	__u64 registers[LOOKAHEAD_REGISTERS];
	__u64 ip;
	__u64 flags;
	__u64 fs_base;
	__u64 mxcsr;
	__u32 depth; /* how many taken branches to find; clamped to the limits above */
	struct lookahead_work work; /* set by the trace */
};

/* The reasons why a trace ends, each as X(constant, name, description). */
#define LOOKAHEAD_STOPS(X)                                                                         \
	X(COMPLETE, "complete", "the trace reached its depth")                                     \
	X(STEP_LIMIT, "step_limit", "the cap on instructions was reached")                         \
	X(SYSTEM_CALL, "system_call", "the thread is about to enter the kernel")                   \
	X(UNSUPPORTED, "unsupported", "an instruction is in none of the tables")                   \
	X(UNKNOWN_CONDITION, "unknown_condition", "a branch or a repeat tests an unknown value")   \
	X(UNKNOWN_TARGET, "unknown_target", "an indirect branch or return has an unknown target")  \
	X(UNKNOWN_ADDRESS, "unknown_address", "a store goes to an unknown address")                \
	X(UNREADABLE, "unreadable", "a page is not resident, or not mapped")                       \
	X(NOT_CODE, "not_code", "the path leaves the executable mappings")                         \
	X(CODE_WRITTEN, "code_written", "the trace would run code that it has stored to")          \
	X(MEMORY_FULL, "memory_full", "the private copy of the process's memory is full")          \
	X(TRAP, "trap", "an instruction is about to raise a signal")                               \
	X(INTERNAL, "internal", "the interpreter lacks an argument or its scratch space")

enum lookahead_stop {
#define LOOKAHEAD_STOP_CONSTANT(constant, name, description) LOOKAHEAD_##constant,
	LOOKAHEAD_STOPS(LOOKAHEAD_STOP_CONSTANT)
#undef LOOKAHEAD_STOP_CONSTANT
	LOOKAHEAD_STOP_COUNT,
};
