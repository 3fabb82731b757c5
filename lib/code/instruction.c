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
	size_t low = 0, high = instructions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (instructions->items[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
