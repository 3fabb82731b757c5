/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding a hybrid CPU's PMUs in a made-up sysfs tree, and pointing events at them. */
#include <ftw.h>

#include "lib/base/files.h"
#include "lib/kernel/branch_hardware.h"
#include "tests/unit/unit.h"

#define CORE_TYPE 4
#define ATOM_TYPE 10

/* Alder Lake, but with records that differ, so that the rules for combining them show. */
static const char *const hybrid_files[][2] = {
	{ "cpu_core/type", "4" },
	{ "cpu_core/cpus", "0-7,16" },
	{ "cpu_core/caps/pmu_name", "alderlake_hybrid" },
	{ "cpu_core/caps/branches", "32" },
	{ "cpu_core/caps/branch_counter_nr", "4" },
	{ "cpu_atom/type", "10" },
	{ "cpu_atom/cpus", "8-15" },
	{ "cpu_atom/caps/pmu_name", "alderlake_hybrid" },
	{ "cpu_atom/caps/branches", "16" },
	{ "software/type", "1" },
	{ "uncore_imc_0/type", "21" },
	{ "uncore_imc_0/cpumask", "0" },
	{ NULL },
};

static const char *const plain_files[][2] = {
	{ "cpu/type", "4" },
	{ "cpu/caps/pmu_name", "goldmont" },
	{ "cpu/caps/branch_counter_nr", "4" },
	{ "software/type", "1" },
	{ NULL },
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static char root[] = "/tmp/brprof-test-XXXXXX";

__attribute__((constructor)) static void make_root(void)
{
	must(mkdtemp(root));
}

__attribute__((destructor)) static void remove_root(void)
{
	nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct pmus scan(const char *const files[][2])
{
	AUTO_FREE char *directory = xasprintf("%s/XXXXXX", root);
	struct pmus pmus;

	assert_non_null(mkdtemp(directory));
	for (size_t i = 0; files[i][0]; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, files[i][0]);
		AUTO_FCLOSE FILE *file = NULL;

		make_parents(path);
		file = must(fopen(path, "we"));
		fprintf(file, "%s\n", files[i][1]);
	}
	pmus_scan(&pmus, directory);
	return pmus;
}

static struct perf_event_attr directed(const struct pmus *pmus, int cpu, uint32_t type,
				       uint64_t config)
{
	struct perf_event_attr attributes = { .type = type, .config = config };

	pmus_direct(pmus, pmus_of_cpu(pmus, cpu), &attributes);
	return attributes;
}

TEST(each_cpu_has_the_pmu_that_lists_it)
{
	struct pmus pmus = scan(hybrid_files);

	assert_int_equal(pmus.count, 2);
	for (int cpu = 0; cpu <= 16; cpu++)
		assert_string_equal(pmus_of_cpu(&pmus, cpu)->name,
				    cpu >= 8 && cpu < 16 ? "cpu_atom" : "cpu_core");
	assert_null(pmus_of_cpu(&pmus, 17));
}

TEST(hybrid_has_the_deepest_record_and_the_fewest_counters)
{
	struct pmus pmus = scan(hybrid_files);

	assert_int_equal(pmus_depth(&pmus), 32);
	assert_int_equal(pmus_branch_counters(&pmus), 0);
}

TEST(hybrid_events_name_their_pmu)
{
	const uint64_t misses = PERF_COUNT_HW_BRANCH_MISSES;
	struct pmus pmus = scan(hybrid_files);

	assert_int_equal(directed(&pmus, 0, PERF_TYPE_HARDWARE, misses).config,
			 (uint64_t)CORE_TYPE << 32 | misses);
	assert_int_equal(directed(&pmus, 8, PERF_TYPE_HARDWARE, misses).config,
			 (uint64_t)ATOM_TYPE << 32 | misses);
	assert_int_equal(directed(&pmus, 8, PERF_TYPE_RAW, 0xc4).type, ATOM_TYPE);
	assert_int_equal(directed(&pmus, 8, PERF_TYPE_RAW, 0xc4).config, 0xc4);
	assert_int_equal(directed(&pmus, 8, PERF_TYPE_SOFTWARE, 0).type, PERF_TYPE_SOFTWARE);
}

TEST(each_kind_of_core_has_its_own_event_for_taken_branches)
{
	const struct branch_hardware *intel = branch_hardware_find("vendor_id\t: GenuineIntel\n");
	struct pmus hybrid = scan(hybrid_files), plain = scan(plain_files);

	assert_int_equal(branch_hardware_taken_branches(intel, pmus_of_cpu(&hybrid, 0)), 0x20c4);
	assert_int_equal(branch_hardware_taken_branches(intel, pmus_of_cpu(&hybrid, 8)), 0xc0c4);
	assert_int_equal(branch_hardware_taken_branches(intel, pmus_of_cpu(&plain, 0)), 0x80c4);
	assert_int_equal(
		branch_hardware_taken_branches(intel, &(struct pmu){ .model = "unheard_of" }), 0);
}

TEST(single_pmu_serves_every_cpu_with_events_unchanged)
{
	struct pmus pmus = scan(plain_files);

	assert_int_equal(pmus.count, 1);
	assert_int_equal(pmus_branch_counters(&pmus), 4);
	assert_string_equal(pmus_of_cpu(&pmus, 200)->name, "cpu");
	assert_int_equal(directed(&pmus, 200, PERF_TYPE_HARDWARE, 0).config, 0);
}

TEST(virtual_machine_may_have_no_pmu)
{
	static const char *const files[][2] = { { "software/type", "1" }, { NULL } };
	struct pmus pmus = scan(files);

	assert_int_equal(pmus.count, 0);
	assert_int_equal(pmus_branch_counters(&pmus), 0);
	assert_null(pmus_of_cpu(&pmus, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cpu_has_the_pmu_that_lists_it),
		cmocka_unit_test(hybrid_has_the_deepest_record_and_the_fewest_counters),
		cmocka_unit_test(hybrid_events_name_their_pmu),
		cmocka_unit_test(each_kind_of_core_has_its_own_event_for_taken_branches),
		cmocka_unit_test(single_pmu_serves_every_cpu_with_events_unchanged),
		cmocka_unit_test(virtual_machine_may_have_no_pmu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
