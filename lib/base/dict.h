/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rows of one type, numbered in the order they were added, and found by the key that each begins
 * with. The numbers are what profiles and their files refer to things by, which is why this is no
 * general hash table. Keys are compared as bytes, so they must have no padding.
 */
#pragma once

#include "lib/base/base.h"

#define NO_ROW UINT32_MAX

struct dict {
	void *rows;
	uint32_t *slots;
	uint32_t count;
	uint32_t slot_count;
	uint16_t row_size;
	uint16_t key_size;
};

/* Makes an empty dict whose rows are of this struct type. Its first member must be `key`. */
#define DICT_OF(type)                                                                              \
	((struct dict){ .row_size = sizeof(type),                                                  \
			.key_size = sizeof(__typeof__(((type *)0)->key)) })

/* Makes an empty dict without keys. Its rows are added by dict_append, and cannot be looked up. */
#define LIST_OF(type) ((struct dict){ .row_size = sizeof(type) })

/* Adds a zeroed row to a list, which moves the rows. */
void *dict_append(struct dict *list) __attribute__((returns_nonnull));

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is being declared */
#define FOR_EACH(type, row, dict)                                                                  \
	for (type *row = (dict)->rows; row && row < (type *)(dict)->rows + (dict)->count; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Gives the number of the row with this key. A new row is zeroed, and adding it moves the rows. */
uint32_t dict_add(struct dict *dict, const void *key);
uint32_t dict_find(const struct dict *dict, const void *key); /* NO_ROW if the key is absent */

/*
 * Calls dict_add for up to DICT_BATCH keys that lie `stride` bytes apart. In a dict that outgrows
 * the CPU's cache this is several times as fast, since it waits for all their memory at once.
 */
#define DICT_BATCH 64
void dict_add_batch(struct dict *dict, const void *keys, size_t stride, size_t count,
		    uint32_t *numbers);

/* Makes room for this many rows in all, which saves growing in steps. */
void dict_reserve(struct dict *dict, uint32_t count);

/* Leaves the dict empty and usable. */
void dict_clear(struct dict *dict);
#define AUTO_DICT __attribute__((cleanup(dict_clear)))

static inline void *dict_row(const struct dict *dict, uint32_t number)
{
	return (char *)dict->rows + (size_t)number * dict->row_size;
}

static inline uint32_t dict_number(const struct dict *dict, const void *row)
{
	return ((const char *)row - (const char *)dict->rows) / dict->row_size;
}

/* These are dict_add and dict_find, but give the row itself. dict_get gives NULL for none. */
void *dict_put(struct dict *dict, const void *key) __attribute__((returns_nonnull));
void *dict_get(const struct dict *dict, const void *key);

/* Frees the memory that finds rows by their keys. The next dict_add makes it again. */
void dict_drop_index(struct dict *dict);

/* Call this after changing keys in place. The rows keep their numbers. */
void dict_reindex(struct dict *dict);

/* Orders the rows, which renumbers them. */
void dict_sort(struct dict *dict, int (*compare)(const void *, const void *));

/* Orders the rows by a figure, highest first. Rows with equal figures keep their order. */
void dict_rank(struct dict *dict, uint64_t (*figure_of)(const void *row));

/* Removes the rows that `keep` refuses, which renumbers the others. */
void dict_filter(struct dict *dict, bool (*keep)(void *row, void *context), void *context);

/* A 128-bit hash, which serves as a key for things of any length. Feed it their parts in turn. */
struct digest {
	uint64_t low, high;
};

void digest_bytes(struct digest *digest, const void *bytes, size_t size);
void digest_text(struct digest *digest, const char *text);

static inline struct digest digest_of(const char *text)
{
	struct digest digest = { 0 };

	digest_text(&digest, text);
	return digest;
}
