/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/dict.h"

#include "lib/base/sort.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_SLOT_COUNT 8

/*
 * A slot is a row's number plus 1. The bits above that hold a part of the row's hash, so a search
 * hardly ever looks at a row that it does not want.
 */
static uint32_t tag_of(const struct dict *dict, uint64_t hash)
{
	return (hash >> 32) & -dict->slot_count;
}

static uint32_t row_in(const struct dict *dict, uint32_t slot)
{
	return (slot & (dict->slot_count - 1)) - 1;
}

/* The usual sizes of keys get code of their own, without a call or a loop. */
#define BY_KEY_SIZE(dict, function, ...)                                                           \
	((dict)->key_size == 4    ? function(__VA_ARGS__, 4)                                       \
	 : (dict)->key_size == 8  ? function(__VA_ARGS__, 8)                                       \
	 : (dict)->key_size == 16 ? function(__VA_ARGS__, 16)                                      \
	 : (dict)->key_size == 24 ? function(__VA_ARGS__, 24)                                      \
				  : function(__VA_ARGS__, (dict)->key_size))

static __attribute__((flatten)) uint64_t hash_of(const struct dict *dict, const void *key)
{
	return BY_KEY_SIZE(dict, XXH3_64bits, key);
}

static inline bool has_key(const struct dict *dict, uint32_t row, const void *key)
{
	return BY_KEY_SIZE(dict, !memcmp, dict_row(dict, row), key);
}

/* Finds the key's slot, or the empty one where it belongs. A NULL key matches no row. */
static inline __attribute__((always_inline)) uint32_t *probe(const struct dict *dict,
							     const void *key, uint64_t hash)
{
	uint32_t mask = dict->slot_count - 1, tag = tag_of(dict, hash);

	for (uint32_t i = hash;; i++) {
		uint32_t *slot = &dict->slots[i & mask];

		if (!*slot ||
		    (key && (*slot & ~mask) == tag && has_key(dict, row_in(dict, *slot), key)))
			return slot;
	}
}

/* Rebuilds the slots. Those of a large dict miss the CPU's cache, so they are prefetched. */
void dict_reindex(struct dict *dict)
{
	uint64_t hashes[DICT_BATCH];

	if (!dict->key_size)
		return;

	free(dict->slots);
	dict->slots = allocate(dict->slot_count, sizeof(uint32_t));
	for (uint32_t first = 0; first < dict->count; first += DICT_BATCH) {
		uint32_t count = min(dict->count - first, DICT_BATCH);

		for (uint32_t i = 0; i < count; i++) {
			hashes[i] = hash_of(dict, dict_row(dict, first + i));
			__builtin_prefetch(&dict->slots[hashes[i] & (dict->slot_count - 1)], 1);
		}
		for (uint32_t i = 0; i < count; i++)
			*probe(dict, NULL, hashes[i]) = tag_of(dict, hashes[i]) | (first + i + 1);
	}
}

void dict_drop_index(struct dict *dict)
{
	free_pointer(&dict->slots);
	dict->slot_count = 0;
}

uint32_t dict_find(const struct dict *dict, const void *key)
{
	return dict->count ? row_in(dict, *probe(dict, key, hash_of(dict, key))) : NO_ROW;
}

void dict_reserve(struct dict *dict, uint32_t count)
{
	count = max(count, dict->count);
	if (count <= dict->slot_count / 2)
		return;

	dict->slot_count = dict->slot_count ?: FIRST_SLOT_COUNT;
	while (count > dict->slot_count / 2)
		dict->slot_count *= 2;
	dict->rows = must(reallocarray(dict->rows, dict->slot_count / 2, dict->row_size));
	dict_reindex(dict);
}

static inline uint32_t add_hashed(struct dict *dict, const void *key, uint64_t hash)
{
	uint32_t *slot;

	if (dict->count >= dict->slot_count / 2)
		dict_reserve(dict, dict->count + 1);

	slot = probe(dict, key, hash);
	if (!*slot) {
		memset(dict_row(dict, dict->count), 0, dict->row_size);
		memcpy(dict_row(dict, dict->count), key, dict->key_size);
		*slot = tag_of(dict, hash) | ++dict->count;
	}
	return row_in(dict, *slot);
}

uint32_t dict_add(struct dict *dict, const void *key)
{
	return add_hashed(dict, key, hash_of(dict, key));
}

/* Prefetches the first row whose tag matches the hash, which is nearly always the wanted one. */
static void prefetch_row(const struct dict *dict, uint64_t hash)
{
	uint32_t mask = dict->slot_count - 1, tag = tag_of(dict, hash), slot;

	for (uint32_t i = hash; (slot = dict->slots[i & mask]); i++) {
		if ((slot & ~mask) == tag) {
			const char *row = dict_row(dict, row_in(dict, slot));

			__builtin_prefetch(row, 1);
			__builtin_prefetch(row + dict->row_size - 1, 1);
			return;
		}
	}
}

void dict_add_batch(struct dict *dict, const void *keys, size_t stride, size_t count,
		    uint32_t *numbers)
{
	uint64_t hashes[DICT_BATCH];

	if (count)
		dict_reserve(dict, 1);
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(dict, (const char *)keys + i * stride);
		__builtin_prefetch(&dict->slots[hashes[i] & (dict->slot_count - 1)], 1);
	}
	for (size_t i = 0; i < count; i++)
		prefetch_row(dict, hashes[i]);
	for (size_t i = 0; i < count; i++)
		numbers[i] = add_hashed(dict, (const char *)keys + i * stride, hashes[i]);
}

void *dict_put(struct dict *dict, const void *key)
{
	return dict_row(dict, dict_add(dict, key));
}

void *dict_get(const struct dict *dict, const void *key)
{
	uint32_t number = dict_find(dict, key);

	return number == NO_ROW ? NULL : dict_row(dict, number);
}

void *dict_append(struct dict *list)
{
	list->rows = grow_array(list->rows, list->count, list->row_size);
	return dict_row(list, list->count++);
}

void dict_clear(struct dict *dict)
{
	free(dict->rows);
	free(dict->slots);
	*dict = (struct dict){ .row_size = dict->row_size, .key_size = dict->key_size };
}

void dict_sort(struct dict *dict, int (*compare)(const void *, const void *))
{
	sort_array(dict->rows, dict->count, dict->row_size, compare);
	dict_reindex(dict);
}

void dict_rank(struct dict *dict, uint64_t (*figure_of)(const void *row))
{
	AUTO_FREE struct sort_item *order = allocate(dict->count, sizeof(*order));
	AUTO_FREE char *rows = NULL;

	if (!dict->count)
		return;

	for (uint32_t row = 0; row < dict->count; row++)
		order[row] = (struct sort_item){ ~figure_of(dict_row(dict, row)), row };
	sort_items(order, dict->count);

	rows = allocate(dict->count, dict->row_size);
	for (size_t i = 0; i < dict->count; i++)
		memcpy(rows + i * dict->row_size, dict_row(dict, order[i].row), dict->row_size);
	memcpy(dict->rows, rows, (size_t)dict->count * dict->row_size);
	dict_reindex(dict);
}

void dict_filter(struct dict *dict, bool (*keep)(void *row, void *context), void *context)
{
	uint32_t kept = 0;

	for (uint32_t row = 0; row < dict->count; row++)
		if (keep(dict_row(dict, row), context))
			memmove(dict_row(dict, kept++), dict_row(dict, row), dict->row_size);

	if (kept < dict->count) {
		dict->count = kept;
		dict_reindex(dict);
	}
}

void digest_bytes(struct digest *digest, const void *bytes, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, digest->low);

	digest->low = hash.low64;
	digest->high += hash.high64;
}

void digest_text(struct digest *digest, const char *text)
{
	digest_bytes(digest, text ?: "", text ? strlen(text) + 1 : 0);
}
