/* SPDX-License-Identifier: BSD-2-Clause */
/* A copy of a stack from a recording, unwound by a table from a worker. One input is both. */
#include "lib/unwind/stack_copy.h"
#include "lib/unwind/unwind_rows.h"
#include "tests/fuzz/fuzz.h"

#define ALL_REGISTERS 0xff0fff
#define REGISTERS_SIZE (20 * sizeof(uint64_t))

static enum code_state find_rule(uint64_t address, struct unwind_rule *rule, void *context)
{
	*rule = unwind_packed_rule(*(const struct cursor *)context, address);
	return CODE_HAS_RULE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor table = cursor_over(data, size);
	struct stack_copy copy = { true, ALL_REGISTERS, take_cursor(&table, REGISTERS_SIZE) };
	struct unwound unwound;
	__u64 frames[32];

	copy.stack = table;
	unwound = stack_copy_unwind(&copy, find_rule, &table, frames, LENGTH(frames));
	require(unwound.count <= LENGTH(frames) && unwound.reason < COUNTER_COUNT);
	return 0;
}
