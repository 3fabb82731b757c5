/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies the path of a live sample's cgroup into the counting table. */
#pragma once

#include "bpf/aggregate/aggregate.h"

/* Adds the names of the sample's cgroup and its ancestors to the table, unless they are there. */
int cgroup_record_path(struct sample *sample, struct sample_state *state);
