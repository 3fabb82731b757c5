/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which cgroup a live sample belongs to, and what that cgroup is called. */
#pragma once

#include "aggregate.h"

/* Fills in the sample's cgroup from the current task. */
int cgroup_identify(struct sample *sample);

/* Adds the names of the sample's cgroup and its ancestors to the table, unless they are there. */
int cgroup_record_path(struct sample *sample, struct tally *tally);
