/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/instruction.h"

void instructions_clear(struct instructions *instructions)
{
	for (size_t i = 0; i < instructions->count; i++)
		free(instructions->items[i].text);
	free(instructions->items);
	*instructions = (struct instructions){ 0 };
}

size_t instructions_from(const struct instructions *instructions, uint64_t offset)
{
	return lower_bound(instructions->items, instructions->count, sizeof(struct instruction),
			   &offset, address_order);
}
