/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gives drained profiles their binaries' identities, program headers and function names. They come
 * from the symbol tables that were read at each file's first sample. A file that has none is read
 * now, in a worker; one that crashes or stalls that worker goes without names.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/locate/locate.h"
#include "lib/naming/jit.h"
#include "lib/naming/symbol_tables.h"
#include "lib/profile/profile.h"

struct namer;

/* The callback takes over the profile. Profiles come back in the order they were submitted. */
typedef void named_callback(struct profile *profile, void *context);

int namer_new(sd_event *loop, named_callback *named, void *context, struct namer **result);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer *, namer_free);

/* Takes over the profile. `recorded_at` is as for locate_binary. */
void namer_submit(struct namer *namer, struct profile *profile, uint64_t recorded_at);

/* Says whose late names the profiles that are submitted from now on look for. At first JIT_ENDED.
 */
void namer_set_scope(struct namer *namer, enum jit_scope scope);

/* Returns the symbol tables, which a collector fills as it samples. */
struct symbol_tables *namer_tables(const struct namer *namer);

/* Has its workers' CPU time added to `*cpu_time` from now on, as in a struct job. */
void namer_charge(struct namer *namer, uint64_t *cpu_time);

size_t namer_backlog(const struct namer *namer);

/*
 * Waits, without running the loop, until every submitted profile has come back. Once `patience`
 * nanoseconds have passed, the remaining ones come back without further names.
 */
void namer_finish(struct namer *namer, uint64_t patience);
