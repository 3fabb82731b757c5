/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/output/profile_file.h"

#include "cli/output/previous_profile.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/store/store.h"

const struct option_spec profile_file_options[] = {
	{ "output", "FILE", "the profile to write", OPTION_TEXT, 0, DEFAULT_PROFILE,
	  .letter = 'o' },
	{ 0 },
};

/* A profile can be read only if its stream carries nothing else. */
static int check_stream(const struct output *output)
{
	int fd = fileno(output->stream);
	struct stat status;

	if (fstat(fd, &status) < 0)
		return fail_errno("cannot write %s", output->path);
	if (isatty(fd))
		return fail(-EINVAL, "a profile is not text; give -o a file");
	if (!S_ISCHR(status.st_mode) && same_open_file(fd, STDERR_FILENO))
		return fail(-EINVAL, "messages would spoil the profile: %s is also standard error",
			    output->path);
	if (S_ISREG(status.st_mode) && status.st_size)
		return fail(-EEXIST, "will not write a profile to %s: that file is not empty",
			    output->path);
	return 0;
}

int profile_file_open(struct output *output, const char *path)
{
	int r = output_open(output, path);

	if (r < 0)
		return r;
	return output->is_file ? previous_profile_check(output) : check_stream(output);
}

static bool is_among(const char *path, char **inputs)
{
	for (; inputs && *inputs; inputs++)
		if (same_file_at(path, *inputs))
			return true;
	return false;
}

static bool repeats_previous(const struct output *output)
{
	AUTO_CLOSE int fd = output_open_previous(output);

	return fd >= 0 && same_contents(fd, fileno(output->stream));
}

int profile_file_commit(struct output *output, char **inputs)
{
	int r = output_flush(output);

	if (r < 0 || !output->is_file)
		return r;

	/* Another file may have taken the name during the work. */
	r = previous_profile_check(output);
	if (r < 0)
		return r;

	/* If a mistaken command is repeated, FILE.old must keep what the first try moved there. */
	if (!is_among(output->path, inputs) && !repeats_previous(output)) {
		r = previous_profile_keep(output);
		if (r < 0)
			return r;
	}
	previous_profile_remove_log(output);
	return output_commit(output);
}

void add_profile_totals(struct counters *sum, const struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++) {
		struct counters counters = profile_totals(profiles->items[i]);

		counters_add(sum, &counters);
	}
}

void profile_file_announce(const char *path, const struct counters *totals)
{
	log_info("wrote %s samples with %s branches to %s", GROUPED(totals->count[COUNT_SAMPLES]),
		 GROUPED(totals->count[COUNT_BRANCHES]), path);
}

int profile_file_write(struct output *output, const struct profiles *profiles)
{
	AUTO_BUFFER struct buffer image = { 0 };
	struct counters totals = { 0 };
	int r;

	progress_stage(0, "writing the profile");
	r = store_make_image(profiles, &image);
	if (r < 0)
		return r;

	fwrite(image.data, 1, image.size, output->stream);
	r = profile_file_commit(output, NULL);
	progress_stop();
	if (r < 0)
		return r;

	add_profile_totals(&totals, profiles);
	profile_file_announce(output->path, &totals);
	return 0;
}
