/* SPDX-License-Identifier: BSD-2-Clause */
/* What is never sampled, though it is within the scope. */
#pragma once

/* Whether this CPU, or the current task's cgroup or one above it, is excluded. */
int task_is_excluded(void);
