/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/pmu.h"

#include <dirent.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"

static uint32_t read_number(const char *directory, const char *name, const char *file)
{
	AUTO_FREE char *path = xasprintf("%s/%s/%s", directory, name, file);

	return read_integer(path, 0);
}

/* Adds the PMU if it is a CPU's. Others, such as a memory controller's, have no file `cpus`. */
static void consider(struct pmus *pmus, const char *directory, const char *name)
{
	AUTO_FREE char *cpus = read_text("%s/%s/cpus", directory, name);
	AUTO_FREE char *model = read_text("%s/%s/caps/pmu_name", directory, name);
	struct pmu *pmu = &pmus->items[pmus->count];

	if (pmus->count == MAX_PMUS || (!cpus && !streq(name, "cpu")))
		return;

	fill_text(pmu->name, sizeof(pmu->name), name);
	fill_text(pmu->model, sizeof(pmu->model), model);
	pmu->type = read_number(directory, name, "type");
	pmu->depth = read_number(directory, name, "caps/branches");
	pmu->branch_counters = read_number(directory, name, "caps/branch_counter_nr");
	pmus->count++;
}

void pmus_scan(struct pmus *pmus, const char *directory)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, NULL, alphasort);

	*pmus = (struct pmus){ 0 };
	fill_text(pmus->directory, sizeof(pmus->directory), directory);
	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			consider(pmus, directory, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

uint32_t pmus_depth(const struct pmus *pmus)
{
	uint32_t depth = 0;

	for (size_t i = 0; i < pmus->count; i++)
		depth = max(depth, pmus->items[i].depth);
	return depth;
}

uint32_t pmus_branch_counters(const struct pmus *pmus)
{
	uint32_t count = pmus->count ? UINT32_MAX : 0;

	for (size_t i = 0; i < pmus->count; i++)
		count = min(count, pmus->items[i].branch_counters);
	return count;
}

const struct pmu *pmus_of_cpu(const struct pmus *pmus, int cpu)
{
	AUTO_FREE bool *cpus = allocate(cpu + 1, sizeof(*cpus));

	if (pmus->count == 1)
		return pmus->items;

	for (size_t i = 0; i < pmus->count; i++) {
		AUTO_FREE char *list =
			read_text("%s/%s/cpus", pmus->directory, pmus->items[i].name);

		parse_cpu_list(list ?: "", cpus, cpu + 1);
		if (cpus[cpu])
			return &pmus->items[i];
	}
	return NULL;
}

void pmus_direct(const struct pmus *pmus, const struct pmu *pmu, struct perf_event_attr *attributes)
{
	if (pmus->count < 2 || !pmu)
		return;

	if (attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE)
		attributes->config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	else if (attributes->type == PERF_TYPE_RAW)
		attributes->type = pmu->type;
}
