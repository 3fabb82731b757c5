/* SPDX-License-Identifier: BSD-2-Clause */
/* Reduces what libdw knows about an x86-64 frame to a rule that BPF can follow. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind_table.h"

/* Equal rules are equal as bytes. One that cannot be expressed is UNWIND_UNSUPPORTED. */
struct unwind_rule cfi_rule_of(Dwarf_Frame *frame);

/* For code that has touched neither the stack nor a saved register since it was called. */
struct unwind_rule cfi_rule_at_entry(void);
