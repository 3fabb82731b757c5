/* SPDX-License-Identifier: BSD-2-Clause */
/* The kinds of branch hardware, and what each one's driver wants. docs/hardware.md has more. */
#pragma once

#include "lib/kernel/pmu.h"

struct branch_hardware {
	const char *name;
	const char *cpu_mark; /* in /proc/cpuinfo */
	const char *event;    /* to sample by default */

	/* For a driver that takes no frequency: about how many events a busy second has. */
	uint64_t events_a_second;

	uint64_t rich_flags;           /* branch flags that are dropped if refused */
	uint64_t taken_branches;       /* the raw event; 0 if it depends on the model */
	uint64_t registers;            /* bits of enum pmu_register */
	const char *snapshot_function; /* the kernel has it if it can take snapshots */
	bool call_stacks;
	bool wipes_each_entry; /* the kernel does, at each context switch */

	/*
	 * A sample can have no kernel branches. POWER10 records none. A record that does not freeze
	 * at an overflow would hold only the way into the interrupt's handler.
	 */
	bool user_branches_only;
};

/* Returns the first kind that matches this text of /proc/cpuinfo. The last kind matches any. */
const struct branch_hardware *branch_hardware_find(const char *cpuinfo);
const struct branch_hardware *branch_hardware_of_machine(void);

/* The raw event for retired taken branches on one PMU, or 0 if it is not known. */
uint64_t branch_hardware_taken_branches(const struct branch_hardware *hardware,
					const struct pmu *pmu);
