/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile file. Its blobs have checksums, so what is in them has a target of its own. */
#include "lib/json/objects.h"
#include "lib/store/store.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct filter everything;
	AUTO_BUFFER struct buffer image = { 0 };
	AUTO_SELECTION struct selection selection = { 0 };
	CLEANUP(store_close) struct store *store = NULL;

	put_bytes(&image, data, size);
	if (store_open_image(&image, &store) < 0 ||
	    store_read(store, &everything, NULL, &selection.parts) < 0)
		return 0;

	selection_sum(&selection);
	json_object_put(json_of_selection(&selection));
	use_profile(selection.sum);
	return 0;
}
