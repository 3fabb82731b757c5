/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An epoch is a time in which each address of a process's generated code held one function. It is a
 * binary of its own in a profile, so a JIT compiler that reuses addresses renames no earlier
 * sample. A name that comes late is one more symbol of that binary, and no count has to change.
 */
#pragma once

#include "lib/naming/jit_question.h"
#include "lib/profile/binary.h"
#include "table.h"

struct jit_epoch {
	/* It has the fingerprint. A symbol without a name marks an address that must get none. */
	struct binary named;
	struct binary late;  /* names of earlier samples, which have yet to be passed on */
	struct dict waiting; /* the sampled addresses that nothing has named yet */
	size_t name_bytes;
};

struct jit_epoch jit_epoch_new(void);
void jit_epoch_clear(struct jit_epoch *epoch);

size_t jit_epoch_size(const struct jit_epoch *epoch); /* in bytes */

void jit_epoch_wait_for(struct jit_epoch *epoch, uint64_t address, struct span seen);

/* Adds a query of this group for each waiting address. */
void jit_epoch_ask(const struct jit_epoch *epoch, uint32_t group, struct jit_search *search);
size_t jit_epoch_count_waiting(const struct jit_epoch *epoch);

/* The findings below are in order of address. */

/* Takes the findings for waiting addresses. */
void jit_epoch_learn_late(struct jit_epoch *epoch, const struct jit_finding *findings,
			  size_t count);

/* Whether the findings for new samples would rename no address that was sampled in the epoch. */
bool jit_epoch_admits(const struct jit_epoch *epoch, const struct jit_finding *findings,
		      size_t count);

/* Takes findings that it admits. */
void jit_epoch_learn(struct jit_epoch *epoch, const struct jit_finding *findings, size_t count);
