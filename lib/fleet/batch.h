/* SPDX-License-Identifier: BSD-2-Clause */
/* Windows on their way to the fleet. Sending one again, whole or in part, changes no sum. */
#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/profile/profile.h"

struct batch;

struct batch *batch_new(void);
void batch_free(struct batch *batch);
DEFINE_CLEANUP(struct batch *, batch_free);

/* Adds the rows of a profile, which must be exactly one closed window. */
void batch_add(struct batch *batch, const struct profile *profile, const struct fleet_list *labels);

/* Gives the size of the batch's rows in bytes, before compression. */
size_t batch_size(const struct batch *batch);

/* Sends the batch, and adds its bytes to `sent`. Readers see a window only once all has arrived. */
int batch_send(const struct batch *batch, struct clickhouse *server, uint64_t *sent);
