/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/output/recording_file.h"

#include "cli/output/previous_profile.h"
#include "lib/base/log.h"
#include "lib/store/recording.h"

/* Windows of half a second become windows of 5 s, 30 s and 12 min as they age. */
#define MERGE_AFTER (5 * SECOND)
#define SEAL_ATTEMPTS 3

struct recording_file {
	/* The output that was asked for. An unnamed file here holds room for the last write. */
	struct output requested;

	/* Where the file belongs. The directory's path is absolute, and has no links. */
	char *path;
	char *directory_path;
	struct stat directory_status;
	bool displaced;
	bool has_previous; /* the name was in use at the start, and has not been taken over yet */

	/* These stay open from the first window on, since closing any would drop SQLite's locks. */
	struct output database;
	int log_fd;
	int index_fd;
	struct store *store;

	uint64_t next_sequence;
};

static int set_path(struct recording_file *file, const char *path)
{
	AUTO_FREE char *parent = directory_name(path);
	AUTO_FREE char *resolved = realpath(parent, NULL);

	if (!resolved || stat(resolved, &file->directory_status) < 0)
		return fail_errno("cannot create %s", path);
	replace_text(&file->path, path);
	replace_text(&file->directory_path, resolved);
	return 0;
}

static int set_temporary_path(struct recording_file *file)
{
	AUTO_FREE char *path = xasprintf("%s/recording-%08" PRIx64 ".brprof", temporary_directory(),
					 draw_below(UINT32_MAX));

	return set_path(file, path);
}

/* Opens a directory. A removed one is made again, with the owner and mode of the output's. */
static int enter(const struct recording_file *file, int parent, const char *name)
{
	const struct stat *like = &file->directory_status;
	bool made = mkdirat(parent, name, 0700) == 0;
	int fd = openat(parent, name,
			(made ? O_RDONLY : O_PATH) | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return fail_errno("cannot make the directory of %s again", file->path);
	if (made && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
	    fchown(fd, like->st_uid, like->st_gid) == 0)
		fchmod(fd, like->st_mode & ALLPERMS);
	return fd;
}

/* Opens the file's directory without following links, by which a user could misdirect root. */
static int open_directory(const struct recording_file *file)
{
	AUTO_FREE char *names = xstrdup(file->directory_path);
	int fd = open("/", O_PATH | O_CLOEXEC);

	if (fd < 0)
		return fail_errno("cannot create %s", file->path);
	for (char *rest = names, *name; fd >= 0 && (name = strtok_r(rest, "/", &rest));) {
		AUTO_CLOSE int parent = fd;

		fd = enter(file, parent, name);
	}
	return fd;
}

static bool has_name(const struct recording_file *file, int fd, const char *suffix)
{
	AUTO_FREE char *path =
		xasprintf("%s/%s%s", file->directory_path, base_name(file->path), suffix);

	return file_has_name(fd, AT_FDCWD, path);
}

static bool database_has_name(const struct recording_file *file)
{
	return file->database.stream && has_name(file, fileno(file->database.stream), "");
}

static bool is_in_place(const struct recording_file *file)
{
	return database_has_name(file) && has_name(file, file->log_fd, STORE_LOG_SUFFIX) &&
	       has_name(file, file->index_fd, STORE_INDEX_SUFFIX);
}

static void remove_companion(const struct output *database, int fd, const char *suffix)
{
	AUTO_FREE char *name = xasprintf("%s%s", base_name(database->path), suffix);

	if (file_has_name(fd, database->directory, name))
		unlinkat(database->directory, name, 0);
}

/* Closes the files. A log left without its database would be applied to the next of that name. */
static void close_files(struct recording_file *file)
{
	const struct output *database = &file->database;

	store_close(TAKE(file->store));
	if (database->stream && !file_has_name(fileno(database->stream), database->directory,
					       base_name(database->path))) {
		remove_companion(database, file->log_fd, STORE_LOG_SUFFIX);
		remove_companion(database, file->index_fd, STORE_INDEX_SUFFIX);
	}
	output_discard(&file->database);
	close_descriptor(&file->log_fd);
	close_descriptor(&file->index_fd);
}

/* Creates SQLite's log or index. SQLite itself would accept a file planted by another user. */
static int create_companion(const struct output *database, const char *suffix)
{
	AUTO_FREE char *path = xasprintf("%s%s", database->path, suffix);
	int fd = output_create_at(database->directory, base_name(path));

	return fd < 0 ? fail_errno("cannot create %s", path) : fd;
}

static int copy_into(int from, int to, const char *path)
{
	int r = copy_whole_file(from, to);

	return r < 0 ? fail(r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

/* Gives a complete database its name, with a copy of the log so far, and makes it the file. */
static int publish(struct recording_file *file, struct output *database)
{
	AUTO_CLOSE int log_fd = -1, index_fd = -1;
	int r;

	previous_profile_remove_log(database);
	log_fd = create_companion(database, STORE_LOG_SUFFIX);
	if (log_fd < 0)
		return log_fd;
	index_fd = create_companion(database, STORE_INDEX_SUFFIX);
	if (index_fd < 0)
		return index_fd;
	if (file->log_fd >= 0) {
		r = copy_into(file->log_fd, log_fd, database->path);
		if (r < 0)
			return r;
	}
	r = output_commit(database);
	if (r < 0)
		return r;

	store_mark_in_use(fileno(database->stream));
	close_files(file);
	file->has_previous = false;
	file->database = *database;
	*database = (struct output){ 0 };
	file->log_fd = take_fd(&log_fd);
	file->index_fd = take_fd(&index_fd);
	return 0;
}

static bool name_is_taken(const struct output *output)
{
	return faccessat(output->directory, base_name(output->path), F_OK, AT_SYMLINK_NOFOLLOW) ==
	       0;
}

/* Checks that the name is free. A file that appeared during the recording stays, even if empty. */
static int check_name(const struct recording_file *file, const struct output *database)
{
	if (!file->has_previous && name_is_taken(database))
		return fail(-EEXIST, "will not replace %s: another file has taken that name",
			    file->path);
	return previous_profile_check(database);
}

/* Clears the way for the recording, which takes another name if a file there must stay. */
static int free_name(struct recording_file *file, struct output *database)
{
	int r;

	if (database_has_name(file))
		return 0;

	r = check_name(file, database);
	if (r == -EEXIST && !file->displaced) {
		AUTO_FREE char *other = xasprintf("%s.%d", file->path, getpid());

		log_warning("recording into %s, and %s", other, error_text(r));
		replace_text(&file->path, other);
		replace_text(&database->path, other);
		file->displaced = true;
		r = check_name(file, database);
	}
	if (r < 0)
		return r;
	return previous_profile_keep(database);
}

/* Makes the file anew at its path: from an image if there is one, or else as a copy of itself. */
static int recreate(struct recording_file *file, const struct buffer *image)
{
	AUTO_CLOSE int directory = open_directory(file);
	AUTO_OUTPUT struct output database = { 0 };
	int r;

	if (directory < 0)
		return directory;
	r = output_open_in(&database, directory, file->path);
	if (r < 0)
		return r;

	if (image)
		fwrite(image->data, 1, image->size, database.stream);
	else
		r = copy_into(fileno(file->database.stream), fileno(database.stream), file->path);
	if (r < 0)
		return r;
	r = output_flush(&database);
	if (r < 0)
		return r;

	r = free_name(file, &database);
	if (r < 0)
		return r;
	return publish(file, &database);
}

/* SQLite opens files by name, so this checks that it got the very ones that were made here. */
static int open_store(struct recording_file *file)
{
	int r = store_open_recording(file->database.directory, file->path, &file->store);

	if (r >= 0 && !is_in_place(file)) {
		store_close(TAKE(file->store));
		return fail(-ENOENT, "cannot add to %s: it was removed", file->path);
	}
	return r;
}

static void remove_names(const struct recording_file *file)
{
	unlinkat(file->database.directory, base_name(file->path), 0);
	previous_profile_remove_log(&file->database);
}

/* Makes the file again if any part of it has lost its name, and opens it. */
static int restore(struct recording_file *file)
{
	int r;

	if (!file->requested.is_file && file->store)
		return 0;

	if (!is_in_place(file)) {
		r = recreate(file, NULL);
		if (r < 0)
			return r;
		log_info("the recording lost its name, and was written again to %s", file->path);
	}
	if (file->store)
		return 0;

	r = open_store(file);
	if (!file->requested.is_file)
		remove_names(file);
	return r;
}

static int write_first(struct recording_file *file, const struct profiles *profiles)
{
	AUTO_BUFFER struct buffer image = { 0 };
	int r;

	r = store_make_recording_image(profiles, &image);
	if (r < 0)
		return r;
	r = recreate(file, &image);
	if (r < 0)
		return r;

	/* The windows are in the file now. If it cannot be opened, the next write says why. */
	restore(file);
	return 0;
}

/* Merging and checkpoints may fail: that costs only room, and the next write tries again. */
static int write_next(struct recording_file *file, const struct profiles *profiles)
{
	const struct retention retention = { .merge_after = MERGE_AFTER, .is_recording = true };
	struct upkeep upkeep = { 0 };
	int r;

	r = restore(file);
	if (r < 0)
		return r;

	store_set_clock(file->store, boot_now());
	r = store_write(file->store, profiles);
	if (r < 0)
		return r;

	store_coarsen(file->store, &retention, &upkeep);
	store_checkpoint(file->store);
	return 0;
}

bool recording_file_abandon_if_overwritten(struct recording_file *file)
{
	if (!file->database.stream || store_kind_of(fileno(file->database.stream)) == STORE_LOGGED)
		return false;

	remove_companion(&file->database, file->log_fd, STORE_LOG_SUFFIX);
	remove_companion(&file->database, file->index_fd, STORE_INDEX_SUFFIX);
	close_files(file);
	return true;
}

int recording_file_write(struct recording_file *file, struct profiles *profiles)
{
	int r;

	for (size_t i = 0; i < profiles->count; i++)
		profiles->items[i]->window.sequence = file->next_sequence + i;

	r = file->database.stream ? write_next(file, profiles) : write_first(file, profiles);
	if (r < 0)
		return r;
	file->next_sequence += profiles->count;
	return 0;
}

static int reserve_room(struct output *output)
{
	AUTO_BUFFER struct buffer image = { 0 };
	int r = store_make_image(&(struct profiles){ 0 }, &image);

	if (r < 0)
		return r;
	r = write_all(fileno(output->stream), image.data, image.size);
	return r < 0 ? fail(r, "cannot write %s: %s", output->path, strerror(-r)) : 0;
}

static int prepare_file(struct recording_file *file)
{
	int r = set_path(file, file->requested.path);

	if (r < 0)
		return r;
	file->has_previous = name_is_taken(&file->requested);
	return reserve_room(&file->requested);
}

static int prepare_stream(struct recording_file *file)
{
	AUTO_OUTPUT struct output probe = { 0 };
	int r = set_temporary_path(file);

	if (r < 0)
		return r;
	return output_open(&probe, file->path);
}

int recording_file_new(struct output *output, struct recording_file **result)
{
	CLEANUP(recording_file_free) struct recording_file *file = NEW(struct recording_file);
	int r;

	file->requested = *output;
	*output = (struct output){ 0 };
	file->log_fd = file->index_fd = -1;

	/* A merged window stands for a span of sequence numbers, so each recording has its own. */
	file->next_sequence = RECORDING_SEQUENCE + draw_below(RECORDING_SEQUENCE / 2);

	r = file->requested.is_file ? prepare_file(file) : prepare_stream(file);
	if (r < 0)
		return file->requested.is_file ? r : fail(r, "%s (see TMPDIR)", error_text(r));

	*result = TAKE(file);
	return 0;
}

void recording_file_free(struct recording_file *file)
{
	if (!file)
		return;

	close_files(file);
	output_discard(&file->requested);
	free(file->path);
	free(file->directory_path);
	free(file);
}

void recording_file_prepare_end(struct recording_file *file)
{
	int r;

	if (!file->requested.is_file)
		return;

	fclose(TAKE(file->requested.stream));
	if (!file->database.stream || store_kind_of(fileno(file->database.stream)) != STORE_LOGGED)
		return;

	r = restore(file);
	if (r < 0 && (!database_has_name(file) || !file->store)) {
		log_error("%s", error_text(r));
		file->displaced |= set_temporary_path(file) == 0;
	}
}

/* Tries to seal the file. If a reader prevents that, a copy replaces it for the next try. */
static int seal_once(struct recording_file *file)
{
	int r = restore(file);

	if (r < 0)
		return r;
	r = store_sum_windows(file->store);
	if (r < 0)
		log_warning("the profile is larger than it need be: %s", error_text(r));

	r = store_seal(file->store);
	if (r == -EBUSY) {
		r = recreate(file, NULL);
		return r < 0 ? r : -EAGAIN;
	}
	if (r < 0)
		return r;

	store_close(TAKE(file->store));
	return !file->requested.is_file || database_has_name(file) ? 0 : -EAGAIN;
}

int recording_file_finish(struct recording_file *file, bool failed)
{
	int r = -EAGAIN;

	if (!file->database.stream)
		return fail(-ENODATA, "nothing was written to %s", file->requested.path);

	if (failed)
		previous_profile_mark_failed(&file->database);
	for (int attempt = 0; attempt < SEAL_ATTEMPTS && r == -EAGAIN; attempt++)
		r = seal_once(file);
	if (r == -EAGAIN)
		return fail(-EBUSY, "cannot finish %s: it keeps being opened or removed",
			    file->path);
	if (r < 0)
		return r;

	if (!file->requested.is_file)
		return copy_into(fileno(file->database.stream), fileno(file->requested.stream),
				 file->requested.path);
	previous_profile_remove_log(&file->database);
	return output_flush(&file->database);
}

const char *recording_file_path(const struct recording_file *file)
{
	return file->requested.is_file ? file->path : file->requested.path;
}

bool recording_file_is_displaced(const struct recording_file *file)
{
	return file->displaced;
}
