/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names a process's anonymous code from the map or dump that its JIT compiler writes. Code that has
 * no name yet is remembered, and a later profile brings its names, in a binary marked `late`.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/offsets.h"

/* What has been learned of each process. Nothing here touches a file, except jit_open. */
struct jit;

struct jit *jit_new(void);
void jit_free(struct jit *jit);

/* Whose files are read for a profile, besides those of the processes that it has samples of. */
enum jit_scope {
	JIT_ENDED,   /* processes that have ended while code of theirs was waiting for names */
	JIT_WAITING, /* all that have such code */
	JIT_FINAL,   /* the same, and nothing waits any longer for a writer to empty its buffer */
};

/* Gives each process's anonymous mappings a binary of JIT_PATH, and adds those of the scope. */
void jit_attach(struct jit *jit, struct profile *profile, enum jit_scope scope);

/* One such binary of a profile, and its sampled addresses. */
struct jit_binary {
	struct jit *jit;
	const struct profile *profile;
	struct binary *binary;
	const struct offsets *addresses;
};

/* In a forked worker: opens the file and words the question. Returns -1 if there is none to ask. */
int jit_open(const struct jit_binary *sampled, struct buffer *question);

/* Names the binary by the answer at the cursor. Returns false if that is malformed. */
bool jit_learn(const struct jit_binary *sampled, struct cursor *report);

/* Gives a binary that got no answer its identity, and lets its addresses wait. */
void jit_do_without(const struct jit_binary *sampled);

/* Adds the late names to a profile that is complete, and forgets what is old or takes too much. */
void jit_finish(struct jit *jit, struct profile *profile);
