/* SPDX-License-Identifier: BSD-2-Clause */
/* The registers of POWER's PMU, as a sample has them. Shared by BPF and user space. */
#pragma once

#include <linux/types.h>

/* perf's sample_regs_intr has the registers in the order of enum pmu_register, from this bit on. */
#define PERF_FIRST_PMU_REGISTER 43

enum pmu_register {
	REGISTER_SIER,
	REGISTER_MMCRA,
	REGISTER_MMCR0,
	REGISTER_MMCR1,
	REGISTER_MMCR2,
	REGISTER_MMCR3,
	REGISTER_SIER2,
	REGISTER_SIER3,
	REGISTER_PMC1, /* PMC2 to PMC6 follow */
	REGISTER_SDAR = REGISTER_PMC1 + 6,
	REGISTER_SIAR,
	REGISTER_COUNT,
};

/* BPF can read only these registers. The kernel reads the others as it writes to a perf ring. */
#define REGISTERS_IN_BPF (1U << REGISTER_SIER | 1U << REGISTER_MMCRA)

/* A register's values over some samples. Bounds suit a counter, and bits a set of flags. */
struct register_summary {
	__u64 samples;
	__u64 min;
	__u64 max;
	__u64 ever_set;
	__u64 always_set;
};

static inline __attribute__((always_inline)) struct register_summary
register_summary_of(__u64 value)
{
	return (struct register_summary){
		.samples = 1, .min = value, .max = value, .ever_set = value, .always_set = value
	};
}

static inline __attribute__((always_inline)) void
register_summary_add(struct register_summary *into, struct register_summary other)
{
	if (!into->samples || other.min < into->min)
		into->min = other.min;
	if (other.max > into->max)
		into->max = other.max;
	into->ever_set |= other.ever_set;
	into->always_set = into->samples ? into->always_set & other.always_set : other.always_set;
	into->samples += other.samples;
}
