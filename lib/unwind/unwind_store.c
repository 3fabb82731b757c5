/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_store.h"

#include <bpf/bpf.h>

#include "lib/base/dict.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"

/* A table used this recently is never evicted, or two tables could keep evicting each other. */
#define IN_USE_TIME (2 * SECOND)
#define MAX_DELAY (10 * MINUTE)
#define MAX_DOUBLINGS 16
#define CLAIMED UINT64_MAX

struct stored {
	struct unwind_file key;
	struct unwind_entry entry; /* as last written; BPF may have a later time of use */
	uint32_t table;            /* the key of its pages, set before it is published */
	bool forgotten;
};

struct unwind_store {
	int files_fd;
	int pages_fd;
	uint32_t page_budget;
	uint32_t pages_used;
	uint32_t last_table;
	struct dict files;
};

struct unwind_store *unwind_store_new(int files_fd, int pages_fd, uint32_t page_budget)
{
	struct unwind_store *store = NEW(struct unwind_store);

	store->files_fd = files_fd;
	store->pages_fd = pages_fd;
	store->page_budget = page_budget;
	store->files = DICT_OF(struct stored);
	return store;
}

void unwind_store_free(struct unwind_store *store)
{
	if (!store)
		return;

	dict_clear(&store->files);
	free(store);
}

static void drop_pages(struct unwind_store *store, struct stored *stored)
{
	for (uint32_t page = 0; page < stored->entry.shape.pages; page++)
		bpf_map_delete_elem(store->pages_fd,
				    &(struct unwind_page_key){ stored->table, page });
	store->pages_used -= stored->entry.shape.pages;
	stored->entry.shape = (struct unwind_shape){ 0 };
}

static void forget(struct unwind_store *store, struct stored *stored)
{
	if (stored->entry.table)
		log_debug("evicting the unwind table of inode %llu",
			  (unsigned long long)stored->key.inode);
	bpf_map_delete_elem(store->files_fd, &stored->key);
	drop_pages(store, stored);
	stored->forgotten = true;
}

static bool is_remembered(void *row, void *context)
{
	(void)context;
	return !((const struct stored *)row)->forgotten;
}

/* If the entry cannot be written, the file is forgotten, and BPF simply asks for it again. */
static void write_entry(struct unwind_store *store, struct stored *stored)
{
	if (bpf_map_update_elem(store->files_fd, &stored->key, &stored->entry, BPF_ANY) == 0)
		return;
	forget(store, stored);
	dict_filter(&store->files, is_remembered, NULL);
}

static bool is_idle(const struct stored *stored, uint64_t idle, uint64_t now)
{
	return stored->entry.ask_after != CLAIMED && stored->entry.used_at + idle < now;
}

static int use_order(const void *left, const void *right)
{
	return compare_numbers(((const struct stored *)left)->entry.used_at,
			       ((const struct stored *)right)->entry.used_at);
}

/* Sorts files by last use. Only those that seem idle are looked up, as a lookup loses samples. */
static void sort_by_use(struct unwind_store *store, uint64_t idle, uint64_t now)
{
	FOR_EACH(struct stored, stored, &store->files) {
		struct unwind_entry entry;

		if (is_idle(stored, idle, now) &&
		    bpf_map_lookup_elem(store->files_fd, &stored->key, &entry) == 0)
			stored->entry.used_at = entry.used_at;
	}
	dict_sort(&store->files, use_order);
}

/* Forgets the files that have been idle longest, until that many pages and entries are freed. */
static void evict(struct unwind_store *store, uint64_t idle, int64_t pages, int64_t entries)
{
	uint64_t now = monotonic_now();

	sort_by_use(store, idle, now);
	FOR_EACH(struct stored, stored, &store->files) {
		if (is_idle(stored, idle, now) &&
		    (entries > 0 || (pages > 0 && stored->entry.shape.pages))) {
			pages -= stored->entry.shape.pages;
			entries--;
			forget(store, stored);
		}
	}
	dict_filter(&store->files, is_remembered, NULL);
}

void unwind_store_expire(struct unwind_store *store, uint64_t idle)
{
	evict(store, idle, 0, store->files.count);
}

bool unwind_store_claim(struct unwind_store *store, const struct unwind_file *file)
{
	struct stored *stored = dict_get(&store->files, file);
	uint64_t now = monotonic_now();

	if (stored && (stored->entry.table || now < stored->entry.ask_after))
		return false;
	if (!stored && store->files.count == UNWIND_MAX_FILES) {
		limit_reached(LIMIT_UNWIND_FILES);
		evict(store, 0, 0, UNWIND_MAX_FILES / 16);
	}

	stored = dict_put(&store->files, file);
	stored->entry.ask_after = CLAIMED;
	stored->entry.used_at = now;
	write_entry(store, stored);
	return dict_get(&store->files, file);
}

static int64_t pages_short(const struct unwind_store *store, uint32_t wanted)
{
	return (int64_t)store->pages_used + wanted - store->page_budget;
}

int unwind_store_reserve(struct unwind_store *store, const struct unwind_file *file,
			 const struct unwind_shape *shape)
{
	struct stored *stored;

	limit_reached_times(LIMIT_UNWIND_MEMORY, pages_short(store, shape->pages) > 0);
	if (shape->pages <= store->page_budget && pages_short(store, shape->pages) > 0)
		evict(store, IN_USE_TIME, pages_short(store, shape->pages), 0);
	if (pages_short(store, shape->pages) > 0)
		return fail(-ENOSPC, "its %llu KiB do not fit; raise --unwind-memory",
			    (unsigned long long)shape->pages * UNWIND_PAGE_COST / KIB);

	stored = dict_put(&store->files, file);
	stored->table = ++store->last_table;
	stored->entry.shape = *shape;
	store->pages_used += shape->pages;
	return 0;
}

int unwind_store_put(struct unwind_store *store, const struct unwind_file *file, uint32_t number,
		     const struct unwind_page *page)
{
	const struct stored *stored = dict_put(&store->files, file);
	int r = bpf_map_update_elem(
		store->pages_fd, &(struct unwind_page_key){ stored->table, number }, page, BPF_ANY);

	return r < 0 ? fail(r, "the kernel refused it: %s", strerror(-r)) : 0;
}

void unwind_store_publish(struct unwind_store *store, const struct unwind_file *file)
{
	struct stored *stored = dict_put(&store->files, file);

	stored->entry.table = stored->table;
	stored->entry.ask_after = 0;
	stored->entry.used_at = monotonic_now();
	write_entry(store, stored);
}

void unwind_store_abandon(struct unwind_store *store, const struct unwind_file *file,
			  uint64_t delay, uint64_t longest)
{
	struct stored *stored = dict_put(&store->files, file);

	drop_pages(store, stored);
	delay <<= min(stored->entry.failures++, MAX_DOUBLINGS);
	stored->entry.ask_after = monotonic_now() + min(delay, min(longest, MAX_DELAY));
	write_entry(store, stored);
}
