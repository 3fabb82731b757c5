/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Schedules queries. Each runs in a worker at idle priority, and its CPU time is exempt from the
 * overhead budget. Quotas bound the workers, and users take turns for them.
 */
#pragma once

#include "daemon/history/history.h"
#include "daemon/query/query.h"
#include "daemon/sampling/sampler.h"

struct queries;

int queries_new(struct sampler *sampler, const struct history *history, struct queries **result);
void queries_free(struct queries *queries);

/* The caller keeps the query, and must not use its socket until the loop calls `done`. */
void queries_submit(struct queries *queries, struct query *query);

/* Makes sure that `done` is not called. The query need not have been submitted. */
void queries_cancel(struct queries *queries, const struct query *query);

/* Call this when counts have reached the history, since queries may be waiting for them. */
void queries_wake(struct queries *queries);
