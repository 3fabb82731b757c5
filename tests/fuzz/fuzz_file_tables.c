/* SPDX-License-Identifier: BSD-2-Clause */
/* The lists of files in a binary's line tables, which are respelt in a copy for BOLT. */
#include <unistd.h>

#include "lib/toolchain/file_tables.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *copy = xasprintf("/dev/shm/brprof-fuzz-%d", getpid());
	int r = file_tables_mend(AT_FDCWD, as_file(data, size), copy);

	require(unlink(copy) == 0 || r != FILE_TABLES_MENDED);
	return 0;
}
