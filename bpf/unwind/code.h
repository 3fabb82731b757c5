/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From an address in the current process to the rule for unwinding it. */
#pragma once

#include "bpf/kernel.h"
#include "unwind_files.h"

/* A mapping, and the table of its file. */
struct code {
	__u64 start;
	__u64 size;
	__u64 offset;  /* of `start` in the file */
	__u32 table;   /* 0 for anonymous code, whose shape has no height */
	__u32 missing; /* the file has no table yet */
	struct unwind_shape shape;
};

/* Gives false unless the address is executable. It asks user space for a table that is missing. */
int unwind_find_code(__u64 address, __u64 now, struct code *code);

/* Differs between address spaces, and after any change to one. 0 if the kernel cannot tell. */
__u64 unwind_mappings_version(void);

/* For an offset in a file whose table has a height. Gives false if the table is gone. */
int unwind_find_rule(const struct code *code, __u32 offset, struct unwind_rule *rule);

/* The rule for undescribed code. `exact`: the code was interrupted there, and made no call. */
int unwind_infer_rule(__u64 address, int exact, struct unwind_rule *rule);
