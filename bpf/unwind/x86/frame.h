/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the files of the x86-64 unwinder share. */
#pragma once

#include "bpf/unwind/state.h"

/* A register's bit in `known` and `deferred`. */
#define BIT(number) (1U << ((number) % REGISTER_SLOTS))

/*
 * Infers a rule for code with no table from its next eight bytes. `exact` says that they are not at
 * a return address.
 */
int unwind_infer_rule(__u64 next, int exact, struct unwind_rule *rule);

/* Whether these eight bytes, which lie before an address, may end with a call. */
int unwind_follows_call(__u64 before);
