/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The BPF loader. It loads and attaches the programs that one run needs, and is the only user of
 * the generated skeleton: other modules get their maps, programs and variables from here.
 */
#pragma once

#include <bpf/libbpf.h>

#include "lib/base/base.h"
#include "live.h"
#include "symbol_query.h"
#include "table.h"

/* Only x86-64 has the programs that read processes' memory: the unwinder and look-ahead. */
#ifdef __x86_64__
#define HAS_UNWINDER 1
#else
#define HAS_UNWINDER 0
#endif

#define UNWIND_MIN_MEMORY (64 * KIB)
#define UNWIND_MAX_MEMORY (4 * GIB)

#define REPLAY_PROGRAM "replay"

struct program_settings {
	const char *program;         /* the source's entry program */
	const char *traced_function; /* for an fentry or fexit program; else NULL */
	uint64_t memory;             /* the most bytes for both tables together */
	uint64_t records_a_drain;    /* about the most that one CPU adds in a drain; 0 if unknown */
	uint64_t unwind_memory;      /* 0 for a run that takes no live stacks */
	uint64_t kernel_start;
	uint32_t callers;
	struct source_settings source;
	struct probe_settings probe;
	enum scope scope;
	bool unwinds;            /* the program unwinds user stacks itself */
	bool in_interrupt;       /* samples come in a timer's or a PMU's interrupt */
	bool reads_can_deadlock; /* set for a kernel on which BPF must read no user memory */
};

/* The variables that user space shares with the loaded programs. */
struct program_variables {
	struct symbol_query *symbol_query;
	struct exclusions *exclusions;
	__u64 *burst_duty;           /* if it is over 1, a sample stands for this many periods */
	__u64 *burst_ends_at;        /* in bursts, samples count only before this monotonic time */
	__u32 *probe_armed;          /* a probe takes snapshots only while this is set */
	__u64 *unwind_requests_full; /* NULL without an unwinder */
};

struct programs;

/* `shards` is the number of CPUs that count into each table. */
int programs_load(const struct program_settings *settings, const struct table_layout *layout,
		  uint32_t shards, struct programs **result);
void programs_free(struct programs *programs);

/* All that these return belongs to `programs`. Names are those in bpf/, and must exist. */
struct bpf_program *programs_entry(const struct programs *programs);
int programs_program_fd(const struct programs *programs, const char *name);
struct bpf_map *programs_map(const struct programs *programs, const char *name);
int programs_map_fd(const struct programs *programs, const char *name);
struct program_variables programs_variables(const struct programs *programs);

/* Calls a program with these arguments. Returns its result, or a negative errno. */
int program_call(int fd, const uint64_t *arguments, size_t count);
