/* SPDX-License-Identifier: BSD-2-Clause */
/* What the subject's code says of a branch whose record has no type. */
#pragma once

#include "lib/optimize/subject.h"
#include "sample.h"

struct branch_types;

/* The subject must outlast it. It disassembles a function when that is first asked about. */
struct branch_types *branch_types_new(const struct subject *subject);
void branch_types_free(struct branch_types *types);
DEFINE_CLEANUP(struct branch_types *, branch_types_free);

/* BRANCH_UNKNOWN if no branch instruction begins there. */
enum branch_type branch_type_at(struct branch_types *types, uint64_t address);

bool follows_a_call(struct branch_types *types, uint64_t address);
