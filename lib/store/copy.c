/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies a selection of one store's windows into another. Each window keeps its identity. */
#include "lib/profile/merge.h"
#include "lib/store/rows.h"

struct selected_process {
	struct process_id key;
};

struct copier {
	struct store *into;
	const struct filter *filter;
	const struct profiles *pending;
	struct dict in_binary; /* with a build id in the filter: the processes that it takes */
};

static bool is_in_binary(void *row, void *context)
{
	struct process *process = row;
	bool taken = dict_get(context, &process->key) != NULL;

	if (!taken)
		process_clear(process);
	return taken;
}

static void copy_window(const struct profile *profile, const struct parts *parts, void *context)
{
	struct copier *copier = context;
	CLEANUP(profile_free) struct profile *selected = profile_new(&profile->window);
	CLEANUP(profile_free) struct profile *narrowed = NULL;
	struct filter by_labels = *copier->filter;

	*by_labels.build_id = '\0';
	profile_merge(selected, profile, &by_labels);
	if (!*copier->filter->build_id) {
		write_window(copier->into, selected, parts);
		return;
	}

	/* Merging once more leaves out the binaries that only the other processes ran. */
	dict_filter(&selected->processes, is_in_binary, &copier->in_binary);
	window_forget_counters(&selected->window);
	narrowed = profile_new(&profile->window);
	profile_merge(narrowed, selected, NULL);
	write_window(copier->into, narrowed, parts);
}

/* A process that ran the binary in one window is taken in all of them, as a report takes it. */
static void note_processes_in_binary(const struct profile *profile, const struct parts *parts,
				     void *context)
{
	struct copier *copier = context;

	(void)parts;
	FOR_EACH(const struct process, process, &profile->processes)
		if (filter_takes_code(copier->filter, profile, process))
			dict_add(&copier->in_binary, &process->key);
}

static int copy_windows(struct store *from, void *context)
{
	struct copier *copier = context;
	int r;

	sql_script(from, "BEGIN");
	sql_script(copier->into, "BEGIN IMMEDIATE");
	if (*copier->filter->build_id)
		read_each_window(from, copier->filter, copier->pending, note_processes_in_binary,
				 copier);
	read_each_window(from, copier->filter, copier->pending, copy_window, copier);

	r = sql_result(from, "read");
	if (r < 0) {
		sql_script(copier->into, "ROLLBACK");
		return r;
	}
	return sql_result(copier->into, "write");
}

int store_copy(struct store *into, struct store *from, const struct filter *filter,
	       const struct profiles *pending)
{
	struct copier copier = { .into = into,
				 .filter = filter,
				 .pending = pending,
				 .in_binary = DICT_OF(struct selected_process) };
	int r = read_or_salvage(from, copy_windows, &copier);

	dict_clear(&copier.in_binary);
	return r;
}
