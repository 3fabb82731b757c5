/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds branch types in the subject's code, for records that have none. */
#pragma once

#include "lib/optimize/subject.h"
#include "sample.h"

struct branch_types;

/* The subject must outlast the result. A function is disassembled when first needed. */
struct branch_types *branch_types_new(const struct subject *subject);
void branch_types_free(struct branch_types *types);
DEFINE_CLEANUP(struct branch_types *, branch_types_free);

/* The type of the branch at an address, or BRANCH_UNKNOWN if none begins there. */
enum branch_type branch_type_at(struct branch_types *types, uint64_t address);

bool follows_a_call(struct branch_types *types, uint64_t address);
