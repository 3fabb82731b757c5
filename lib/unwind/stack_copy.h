/* SPDX-License-Identifier: BSD-2-Clause */
/* Unwinds a copy of a thread's stack, by the tables and in the way that BPF unwinds a live one. */
#pragma once

#include "counters.h"
#include "lib/base/bytes.h"
#include "unwind_table.h"

/* What uname and perf call the architecture whose stacks can be unwound. */
extern const char stack_copy_architecture[];

/* A thread's state in user space, as perf samples it. */
struct stack_copy {
	bool is_64_bit;
	uint64_t register_mask;  /* by perf's numbers */
	struct cursor registers; /* a word for each bit of the mask */
	struct cursor stack;     /* from the stack pointer upward */
};

enum code_state {
	CODE_HAS_RULE, /* which may be UNWIND_UNDESCRIBED */
	CODE_LACKS_TABLE,
	CODE_NOT_MAPPED,
};

typedef enum code_state rule_finder(uint64_t address, struct unwind_rule *rule, void *context);

struct unwound {
	size_t count; /* 0 if the copy lacks the instruction pointer or the stack pointer */
	bool is_whole;
	enum counter reason; /* why it is not whole */
};

/* Fills `frames` from the innermost outward, as docs/stacks.md describes them. */
struct unwound stack_copy_unwind(const struct stack_copy *copy, rule_finder *find, void *context,
				 __u64 *frames, size_t room);
