/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes what the daemon's pprof route would for a profile file, which a test can make up. */
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/export/pprof.h"
#include "lib/profile/merge.h"
#include "lib/profile/selection.h"
#include "lib/store/store.h"

int main(int argc, char **argv)
{
	CLEANUP(store_close) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *stacks = NULL;
	AUTO_SELECTION struct selection selection = { 0 };
	AUTO_BUFFER struct buffer packed = { 0 };
	int r;

	if (argc != 2)
		return EXIT_USAGE;

	r = store_open_file(argv[1], &store);
	if (r >= 0)
		r = store_read(store, &(struct filter){ 0 }, NULL, &selection.parts);
	if (r < 0)
		return log_failure(r);

	selection_sum(&selection);
	stacks = profile_new(&selection.sum->window);
	profile_merge_stacks(stacks, selection.sum);
	r = pprof_pack_public(stacks, &packed)
		    ?: write_all(STDOUT_FILENO, packed.data, packed.size);
	return r < 0 ? log_failure(r) : EXIT_SUCCESS;
}
