/* SPDX-License-Identifier: BSD-2-Clause */
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/analysis/hot.h"
#include "lib/estimate/estimates.h"
#include "lib/json/objects.h"
#include "lib/profile/merge.h"

/* libFuzzer keeps the input of an abort, and not that of an _exit. */
__attribute__((constructor)) static void abort_when_out_of_memory(void)
{
	before_dying_of_memory = abort;
}

const char *as_file(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	require(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static int discard_item(struct item_part part, void *context)
{
	(void)context;
	json_object_put(part.value);
	return 0;
}

void use_profile(const struct profile *profile)
{
	CLEANUP(profile_free) struct profile *copy = profile_new(&profile->window);
	AUTO_COVERAGE struct coverage coverage = coverage_of(profile);
	AUTO_DICT struct dict branches = hot_branches(&coverage, BY_COUNT, UINT64_MAX);
	CLEANUP(estimates_free) struct estimates *estimates = estimates_new(profile);
	AUTO_DICT struct dict parts = estimates_by_process(estimates);
	AUTO_LISTED struct dict listed = { 0 };
	struct counters before = profile_totals(profile), after;

	profile_merge(copy, profile, NULL);
	after = profile_totals(copy);
	require(memcmp(&before, &after, sizeof(before)) == 0);

	listed = list_processes(copy);
	FOR_EACH(const struct listed_process, process, &listed)
		for (enum list list = 0; list < LIST_COUNT; list++)
			json_visit_list(copy, process, list, discard_item, NULL);
}
