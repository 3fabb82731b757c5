/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/pmu.h"

#include <dirent.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"

static uint32_t read_number(const char *directory, const char *name, const char *file)
{
	AUTO_FREE char *path = format_text("%s/%s/%s", directory, name, file);

	return read_integer(path, 0);
}

/* Other PMUs, such as those of memory controllers, have a `cpumask` and no `cpus`. */
static void consider(struct pmus *pmus, const char *directory, const char *name)
{
	AUTO_FREE char *cpus = read_text("%s/%s/cpus", directory, name);
	struct pmu *pmu = &pmus->items[pmus->count];

	if (pmus->count == MAX_PMUS || (!cpus && !same_text(name, "cpu")))
		return;

	fill_text(pmu->name, sizeof(pmu->name), name);
	fill_text(pmu->cpus, sizeof(pmu->cpus), cpus);
	pmu->type = read_number(directory, name, "type");
	pmu->depth = read_number(directory, name, "caps/branches");
	pmus->count++;
}

void pmus_scan(struct pmus *pmus, const char *directory)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, NULL, alphasort);

	*pmus = (struct pmus){ 0 };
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
		depth = most(depth, pmus->items[i].depth);
	return depth;
}

static bool serves(const struct pmu *pmu, int cpu)
{
	AUTO_FREE bool *cpus = allocate(cpu + 1, sizeof(*cpus));

	parse_cpu_list(pmu->cpus, cpus, cpu + 1);
	return cpus[cpu];
}

void pmus_direct(const struct pmus *pmus, int cpu, struct perf_event_attr *attributes)
{
	if (pmus->count < 2 || attributes->type != PERF_TYPE_HARDWARE)
		return;

	for (size_t i = 0; i < pmus->count; i++)
		if (serves(&pmus->items[i], cpu))
			attributes->config |= (uint64_t)pmus->items[i].type << PERF_PMU_TYPE_SHIFT;
}
