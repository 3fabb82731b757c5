/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the samples of a process record the names and the cgroup that they were taken under. */
#pragma once

#include "lib/process/tracker.h"
#include "lib/profile/profile.h"

/*
 * One process may have this many names, and as many cgroups, in one hour. Samples under further
 * ones go without that label.
 */
#define LABEL_VALUES_PER_HOUR 256

/*
 * One process's threads may have LABEL_VALUES_PER_HOUR names too. Further ones are replaced by the
 * names of their pools, of which there may be this many, and then by a lone wildcard.
 */
#define THREAD_POOLS_PER_HOUR 32

/*
 * Returns the process image that the samples belong to, or NULL. Records from within an exec are
 * judged by what the others have told of their process, so pass the others first.
 */
struct process_image *labels_find_process_image(struct tracker *tracker,
						const struct process_record *record);

/*
 * Returns the record's row in the profile, adding it if needed. `image` and `cgroup` may be NULL.
 * `pool_names` limits the names within one pool of threads further, unless it is 0.
 */
struct process *labels_put_process(struct profile *profile, const struct process_record *record,
				   struct process_image *image, const char *cgroup,
				   size_t pool_names);
