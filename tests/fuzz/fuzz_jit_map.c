/* SPDX-License-Identifier: BSD-2-Clause */
/* A JIT's map of its code. */
#include <fcntl.h>

#include "lib/symbols/functions.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint64_t addresses[] = { 0, 0x10, 0x11, 0x1000, 0x1008, 0x2000, UINT64_MAX };
	uint64_t settled = size / 2;
	AUTO_FUNCTIONS struct functions found = jit_map_find(
		open(as_file(data, size), O_RDONLY), addresses, LENGTH(addresses), &settled);

	require(settled <= size && found.count <= LENGTH(addresses));
	for (size_t i = 0; i < found.count; i++) {
		require(*found.items[i].name && found.items[i].size);
		require(!i || found.items[i - 1].address < found.items[i].address);
	}
	return 0;
}
