/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/branch_hardware.h"

#include <ctype.h>

#include "lib/base/files.h"
#include "registers.h"

#define TYPES PERF_SAMPLE_BRANCH_TYPE_SAVE
#define POWER10_REGISTERS ((1U << REGISTER_COUNT) - 1)
#define POWER9_REGISTERS                                                                           \
	(POWER10_REGISTERS & ~(1U << REGISTER_MMCR3 | 1U << REGISTER_SIER2 | 1U << REGISTER_SIER3))

#define AMD_TAKEN 0xc4
#define POWER_TAKEN 0x200fa
#define ARM_RETIRED 0x21 /* this also counts branches that were not taken */

/* No event here is precise: AMD would turn it into IBS, and Intel could into large PEBS. */
static const struct branch_hardware kinds[] = {
	{ "Intel architectural LBR", "arch_lbr", "cycles", .rich_flags = TYPES,
	  .snapshot_function = "intel_pmu_snapshot_arch_branch_stack", .call_stacks = true },
	{ "Intel LBR", "GenuineIntel", "cycles", .wipes_each_entry = true, .rich_flags = TYPES,
	  .snapshot_function = "intel_pmu_snapshot_branch_stack", .call_stacks = true },
	{ "AMD LbrExtV2", "amd_lbr_pmc_freeze", "cycles", .wipes_each_entry = true,
	  .rich_flags = TYPES, .taken_branches = AMD_TAKEN,
	  .snapshot_function = "amd_pmu_v2_snapshot_branch_stack" },
	{ "AMD LbrExtV2 without freeze", "amd_lbr_v2", "cycles", .wipes_each_entry = true,
	  .user_branches_only = true, .rich_flags = TYPES, .taken_branches = AMD_TAKEN,
	  .snapshot_function = "amd_pmu_v2_snapshot_branch_stack" },
	{ "AMD BRS", "brs", "taken-branches", 400000000, .taken_branches = AMD_TAKEN },
	{ "AMD, with no branch records", "AuthenticAMD", "cycles", .taken_branches = AMD_TAKEN },
	{ "POWER11 BHRB", "Power11", "cycles", .user_branches_only = true,
	  .taken_branches = POWER_TAKEN, .registers = POWER10_REGISTERS },
	{ "POWER10 BHRB", "POWER10", "cycles", .user_branches_only = true,
	  .taken_branches = POWER_TAKEN, .registers = POWER10_REGISTERS },
	{ "POWER9 BHRB", "POWER9", "cycles", .taken_branches = POWER_TAKEN,
	  .registers = POWER9_REGISTERS },
	{ "POWER8 BHRB", "POWER8", "cycles", .taken_branches = POWER_TAKEN },
	{ "Arm BRBE", "CPU implementer", "cycles", .rich_flags = TYPES,
	  .taken_branches = ARM_RETIRED },
	{ "an unknown CPU", "", "cycles", .rich_flags = TYPES },
};

/*
 * Intel's event for taken branches, by the driver's name for the core. A row with a PMU's name is
 * for that part of a hybrid CPU.
 */
static const struct {
	const char *model;
	const char *pmu;
	uint64_t config;
} intel_taken_branches[] = {
	{ "sandybridge", NULL, 0x20c4 },
	{ "ivybridge", NULL, 0x20c4 },
	{ "haswell", NULL, 0x20c4 },
	{ "broadwell", NULL, 0x20c4 },
	{ "skylake", NULL, 0x20c4 },
	{ "icelake", NULL, 0x20c4 },
	{ "sapphire_rapids", NULL, 0x20c4 },
	{ "granite_rapids", NULL, 0x20c4 },
	{ "alderlake_hybrid", "cpu_core", 0x20c4 },
	{ "alderlake_hybrid", "cpu_atom", 0xc0c4 },
	{ "meteorlake_hybrid", "cpu_core", 0x20c4 },
	{ "meteorlake_hybrid", "cpu_atom", 0xc0c4 },
	{ "lunarlake_hybrid", "cpu_core", 0x20c4 },
	{ "lunarlake_hybrid", "cpu_atom", 0xc0c4 },
	{ "gracemont", NULL, 0xc0c4 },
	{ "crestmont", NULL, 0xc0c4 },
	{ "silvermont", NULL, 0x80c4 },
	{ "goldmont", NULL, 0x80c4 },
	{ "goldmont_plus", NULL, 0x80c4 },
};

/* A mark must begin a word: "ibrs" is not "brs", but "POWER8E" is a "POWER8". */
static bool has_mark(const char *text, const char *mark)
{
	for (const char *at = text; (at = strstr(at, mark)); at++)
		if (at == text || isspace((unsigned char)at[-1]))
			return true;
	return false;
}

const struct branch_hardware *branch_hardware_find(const char *cpuinfo)
{
	const struct branch_hardware *hardware = kinds;

	while (!has_mark(cpuinfo, hardware->cpu_mark))
		hardware++;
	return hardware;
}

const struct branch_hardware *branch_hardware_of_machine(void)
{
	AUTO_FREE char *cpuinfo = read_text("/proc/cpuinfo");

	return branch_hardware_find(cpuinfo ?: "");
}

uint64_t branch_hardware_taken_branches(const struct branch_hardware *hardware,
					const struct pmu *pmu)
{
	for (size_t i = 0; pmu && i < LENGTH(intel_taken_branches); i++)
		if (streq(pmu->model, intel_taken_branches[i].model) &&
		    (!intel_taken_branches[i].pmu || streq(pmu->name, intel_taken_branches[i].pmu)))
			return intel_taken_branches[i].config;
	return hardware->taken_branches;
}
