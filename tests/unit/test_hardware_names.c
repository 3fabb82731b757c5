/* SPDX-License-Identifier: BSD-2-Clause */
/* Recognizing branch hardware in /proc/cpuinfo, and events by their names. */
#include "lib/kernel/branch_hardware.h"
#include "lib/kernel/event_names.h"
#include "tests/unit/unit.h"

#define X86(vendor, flags)                                                                         \
	"processor\t: 0\nvendor_id\t: " vendor "\nflags\t\t: fpu vme de pse " flags                \
	"\nbugs\t\t: spectre_v1 spectre_v2\n"
#define POWER(cpu) "processor\t: 0\ncpu\t\t: " cpu ", altivec supported\nplatform\t: pSeries\n"

TEST(cpuinfo_names_the_branch_hardware)
{
	static const char *const machines[][2] = {
		{ X86("GenuineIntel", "arch_perfmon pebs bts ibrs ibpb"), "Intel LBR" },
		{ X86("GenuineIntel", "ibrs_enhanced arch_lbr ibt"), "Intel architectural LBR" },
		{ X86("AuthenticAMD", "ibrs ibpb lbrv"), "AMD, with no branch records" },
		{ X86("AuthenticAMD", "ibrs amd_ppin brs arat lbrv"), "AMD BRS" },
		{ X86("AuthenticAMD", "amd_lbr_v2 ibrs ibrs_enhanced"),
		  "AMD LbrExtV2 without freeze" },
		{ X86("AuthenticAMD", "amd_lbr_v2 amd_lbr_pmc_freeze"), "AMD LbrExtV2" },
		{ X86("CentaurHauls", "ibrs"), "an unknown CPU" },
		{ POWER("POWER8E (raw)"), "POWER8 BHRB" },
		{ POWER("POWER9"), "POWER9 BHRB" },
		{ POWER("POWER10 (architected)"), "POWER10 BHRB" },
		{ POWER("Power11 (architected)"), "POWER11 BHRB" },
		{ "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n", "Arm BRBE" },
		{ "", "an unknown CPU" },
	};

	for (size_t i = 0; i < LENGTH(machines); i++)
		assert_string_equal(branch_hardware_find(machines[i][0])->name, machines[i][1]);
}

/* The kernel refuses a mask with any other: these are from its asm/perf_regs.h. */
TEST(power_has_the_registers_of_its_generation)
{
	const int sier = 43;
	const uint64_t base = 3ULL << sier;

	assert_int_equal(branch_hardware_find(POWER("POWER8"))->registers, 0);
	assert_int_equal(branch_hardware_find(POWER("POWER9"))->registers << sier,
			 base | 0x07f8e00000000000);
	assert_int_equal(branch_hardware_find(POWER("POWER10"))->registers << sier,
			 base | 0x07ffe00000000000);
}

/* The raw numbers are those of Intel's manual for Skylake. */
TEST(events_are_known_by_generic_raw_and_vendor_names)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} events[] = {
		{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
		{ "r20c4", PERF_TYPE_RAW, 0x20c4 },
		{ "0xC4", PERF_TYPE_RAW, 0xc4 },
		{ "br_inst_retired.near_taken", PERF_TYPE_RAW, 0x20c4 },
		{ "BR_INST_RETIRED:NEAR_CALL", PERF_TYPE_RAW, 0x02c4 },
		{ "mem_load_retired.l3_miss", PERF_TYPE_RAW, 0x20d1 },
		{ "resource_stalls.any", PERF_TYPE_RAW, 0x01a2 },
	};

	for (size_t i = 0; i < LENGTH(events); i++) {
		struct perf_event_attr attributes = { 0 };

		assert_int_equal(event_encode(events[i].name, &attributes), 0);
		assert_int_equal(attributes.type, events[i].type);
		assert_int_equal(attributes.config, events[i].config);
	}
}

TEST(other_names_are_refused)
{
	static const char *const names[] = {
		"", "r", "r20g4", "r11112222333344445", "br_inst_retired.nonsense",
	};
	struct perf_event_attr attributes = { 0 };

	for (size_t i = 0; i < LENGTH(names); i++)
		assert_int_equal(event_encode(names[i], &attributes), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpuinfo_names_the_branch_hardware),
		cmocka_unit_test(power_has_the_registers_of_its_generation),
		cmocka_unit_test(events_are_known_by_generic_raw_and_vendor_names),
		cmocka_unit_test(other_names_are_refused),
	};

	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
