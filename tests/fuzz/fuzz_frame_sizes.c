/* SPDX-License-Identifier: BSD-2-Clause */
/* Code that has no call frame information, and the unwind rules that are worked out for it. */
#include "lib/unwind/architecture.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESS 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint64_t exported[] = { ADDRESS, ADDRESS + 16 };
	CLEANUP(unwind_rows_free) struct unwind_rows *found = unwind_rows_new();
	CLEANUP(unwind_rows_free) struct unwind_rows *rows = unwind_rows_new();

	frame_sizes_find(&(struct undescribed_code){ data, size, ADDRESS, ADDRESS, exported,
						     LENGTH(exported) },
			 found);
	unwind_rows_fill(rows, found);
	for (size_t i = 1; i < rows->count; i++)
		require(rows->starts[i - 1] < rows->starts[i] && rows->starts[i] <= ADDRESS + size);
	return 0;
}
