/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/profile_file.h"

#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/store/store.h"

const struct option_spec profile_file_options[] = {
	{ "output", "FILE", "the profile to write", OPTION_TEXT, 0, "profile.brprof",
	  .letter = 'o' },
	{ 0 },
};

int profile_file_open(struct output *output, const char *path)
{
	int r = output_open(output, path, 0600);

	if (r >= 0 && isatty(fileno(output->stream)))
		return fail(-EINVAL, "a profile is not text; give -o a file");
	return r;
}

int profile_file_write(struct output *output, const struct profiles *profiles)
{
	AUTO_BUFFER struct buffer image = { 0 };
	struct books totals = { 0 };
	int r;

	progress_stage(0, "writing the profile");
	r = store_make_image(profiles, &image);
	if (r < 0)
		return r;

	fwrite(image.data, 1, image.size, output->stream);
	r = output_commit(output);
	progress_stop();
	if (r < 0)
		return r;

	for (size_t i = 0; i < profiles->count; i++) {
		struct books books = profile_totals(profiles->items[i]);

		books_add(&totals, &books);
	}
	log_info("wrote %s samples with %s branches to %s", GROUPED(totals.count[COUNT_SAMPLES]),
		 GROUPED(totals.count[COUNT_BRANCHES]), output->path);
	return 0;
}
