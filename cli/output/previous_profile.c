/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/output/previous_profile.h"

#include <sys/xattr.h>

#include "lib/base/log.h"
#include "lib/store/recording.h"

#define OLD_SUFFIX ".old"
#define FAILED_ATTRIBUTE "user.brprof.failed"

/* This is 5 s at the default rate. A failed command with more samples is no false start. */
#define MAX_FALSE_START_SAMPLES 5000

/* A sibling is an output's name plus a suffix. It borrows the directory, and has no stream. */
#define AUTO_SIBLING __attribute__((cleanup(sibling_clear)))

static struct output sibling_of(const struct output *output, const char *suffix)
{
	return (struct output){ .path = xasprintf("%s%s", output->path, suffix),
				.is_file = true,
				.directory = output->directory };
}

static void sibling_clear(struct output *sibling)
{
	free(sibling->path);
}

/* Reads the file through the open directory, as the path typed may no longer lead there. */
static int summarize(const struct output *output, struct store_summary *summary)
{
	AUTO_FREE char *path =
		xasprintf("/proc/self/fd/%d/%s", output->directory, base_name(output->path));

	return store_summarize(path, summary);
}

static int check_profile(const struct output *output)
{
	AUTO_CLOSE int fd = output_open_previous(output);
	struct store_summary summary;
	enum store_kind kind;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	kind = store_kind_of(fd);
	if (kind == STORE_SEALED)
		return 0;
	if (kind != STORE_LOGGED)
		return fail(-EEXIST,
			    "will not replace %s: it is not a profile; give -o another name",
			    output->path);
	if (store_is_in_use(fd))
		return fail(-EEXIST, "will not replace %s: another brprof is recording into it",
			    output->path);
	if (summarize(output, &summary) < 0 || !summary.is_recording)
		return fail(-EEXIST,
			    "will not replace %s: it is a daemon's history; give -o another name",
			    output->path);
	return 0;
}

static int check_companion(const struct output *output, const char *suffix, enum store_kind kind)
{
	AUTO_SIBLING struct output sibling = sibling_of(output, suffix);
	AUTO_CLOSE int fd = output_open_previous(&sibling);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	if (store_kind_of(fd) != kind)
		return fail(-EEXIST, "will not replace %s: SQLite needs that name for %s",
			    sibling.path, output->path);
	return 0;
}

static int check_name(const struct output *output)
{
	int r = check_profile(output);

	if (r < 0)
		return r;
	r = check_companion(output, STORE_LOG_SUFFIX, STORE_LOG);
	if (r < 0)
		return r;
	return check_companion(output, STORE_INDEX_SUFFIX, STORE_INDEX);
}

/* Whether the existing output is worth moving to FILE.old: it is a regular file, and not empty. */
static bool needs_keeping(const struct output *output)
{
	struct stat status;

	return output->is_file &&
	       fstatat(output->directory, base_name(output->path), &status, AT_SYMLINK_NOFOLLOW) ==
		       0 &&
	       S_ISREG(status.st_mode) && status.st_size;
}

int previous_profile_check(const struct output *output)
{
	AUTO_SIBLING struct output old = sibling_of(output, OLD_SUFFIX);
	int r;

	if (!output->is_file)
		return 0;

	r = check_name(output);
	if (r < 0)
		return r;
	return needs_keeping(output) ? check_name(&old) : 0;
}

void previous_profile_mark_failed(const struct output *output)
{
	fsetxattr(fileno(output->stream), FAILED_ATTRIBUTE, "", 0, 0);
}

static bool is_marked_failed(const struct output *output)
{
	AUTO_CLOSE int fd = output_open_previous(output);

	return fd >= 0 && fgetxattr(fd, FAILED_ATTRIBUTE, NULL, 0) >= 0;
}

/*
 * Whether the previous profile comes from a run that was empty or failed early. A failed run counts
 * only if it is much smaller than FILE.old, since a test suite, say, may fail every time.
 */
static bool is_false_start(const struct output *output, const struct output *old)
{
	struct store_summary previous, older;

	if (!needs_keeping(old) || summarize(output, &previous) < 0 || summarize(old, &older) < 0)
		return false;
	if (is_marked_failed(output))
		return previous.samples < min(older.samples / 2, MAX_FALSE_START_SAMPLES);
	return !previous.samples && older.samples;
}

static void remove_sibling(const struct output *output, const char *suffix)
{
	AUTO_SIBLING struct output sibling = sibling_of(output, suffix);

	unlinkat(sibling.directory, base_name(sibling.path), 0);
}

void previous_profile_remove_log(const struct output *output)
{
	remove_sibling(output, STORE_LOG_SUFFIX);
	remove_sibling(output, STORE_INDEX_SUFFIX);
}

static int move(const struct output *from, const struct output *to, const char *suffix)
{
	AUTO_SIBLING struct output source = sibling_of(from, suffix);
	AUTO_SIBLING struct output target = sibling_of(to, suffix);

	if (renameat(from->directory, base_name(source.path), to->directory,
		     base_name(target.path)) < 0 &&
	    errno != ENOENT)
		return fail_errno("cannot rename %s to %s", source.path, target.path);
	return 0;
}

int previous_profile_keep(const struct output *output)
{
	AUTO_SIBLING struct output old = sibling_of(output, OLD_SUFFIX);
	int r;

	if (!needs_keeping(output))
		return 0;
	if (is_false_start(output, &old)) {
		log_info("the previous %s is of a failed or empty run, so %s stays", output->path,
			 old.path);
		return 0;
	}

	previous_profile_remove_log(&old);
	r = move(output, &old, "");
	if (r < 0)
		return r;

	log_info("the previous %s is now %s", output->path, old.path);
	return move(output, &old, STORE_LOG_SUFFIX);
}
