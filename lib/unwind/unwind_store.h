/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The unwind tables in the kernel: which files have one, within what memory, and for how long.
 * A file that is claimed is not asked for again until it is published or abandoned.
 */
#pragma once

#include "lib/base/base.h"
#include "unwind_files.h"

struct unwind_store;

/* The descriptors of the two maps stay the caller's. */
struct unwind_store *unwind_store_new(int files_fd, int pages_fd, uint32_t page_budget);
void unwind_store_free(struct unwind_store *store);

/* Returns false if the file has a table, is claimed, or failed too recently. */
bool unwind_store_claim(struct unwind_store *store, const struct unwind_file *file);

/* Sets aside room for a claimed file's pages, at the cost of tables that are not in use. */
int unwind_store_reserve(struct unwind_store *store, const struct unwind_file *file,
			 const struct unwind_shape *shape);

int unwind_store_put(struct unwind_store *store, const struct unwind_file *file, uint32_t number,
		     const struct unwind_page *page);
void unwind_store_publish(struct unwind_store *store, const struct unwind_file *file);

/* BPF may ask again after the delay, which doubles with each failure. */
void unwind_store_abandon(struct unwind_store *store, const struct unwind_file *file,
			  uint64_t delay, uint64_t longest);

/* Forgets the files that no sample has needed for this long. */
void unwind_store_expire(struct unwind_store *store, uint64_t idle);
