/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_cache.h"

#include "lib/base/limit.h"

#define SIZE_LIMIT (4 * MIB)

/* A debug file that is installed later is found after this long. */
#define MAX_AGE HOUR

/* These sizes include the overhead of the allocator and of the dict. */
#define SYMBOL_COST (2 * sizeof(struct symbol))
#define OFFSET_COST (3 * sizeof(uint64_t))
#define FILE_COST (3 * sizeof(struct known_file))
#define MEMBER_COST (2 * sizeof(struct named_member))

static void forget(struct known_file *known)
{
	file_names_clear(&known->names);
	dict_clear(&known->nameless);
}

void name_cache_clear(struct dict *cache)
{
	FOR_EACH(struct known_file, known, cache)
		forget(known);
	dict_clear(cache);
}

bool known_file_answers(const struct known_file *known, uint64_t offset)
{
	return binary_symbol_at(&known->names.contents, offset) ||
	       dict_get(&known->nameless, &offset);
}

static bool vouches_for(const struct known_file *known, const struct binary *binary)
{
	return known && known->from <= binary->origin.earliest.since &&
	       binary->origin.latest.since <= known->until;
}

bool name_cache_answers(const struct dict *cache, const struct binary *binary,
			const struct offsets *offsets)
{
	const struct known_file *known = dict_get(cache, &binary->key);

	if (!vouches_for(known, binary))
		return false;
	for (size_t i = 0; i < offsets->count; i++)
		if (!known_file_answers(known, offsets->items[i]))
			return false;
	return true;
}

static void renew(struct known_file *known, const struct binary *binary,
		  const struct file_names *names)
{
	forget(known);
	*known = (struct known_file){
		.key = binary->key,
		.nameless = DICT_OF(struct { uint64_t key; }),
		.from = UINT64_MAX,
		.created_at = monotonic_now(),
		.size = FILE_COST + names->member_count * MEMBER_COST,
	};
	file_names_copy_identity(&known->names, names);
}

void name_cache_learn(struct dict *cache, const struct binary *binary,
		      const struct offsets *offsets, const struct file_names *names,
		      uint64_t read_at)
{
	struct known_file *known = dict_put(cache, &binary->key);
	struct binary *contents = &known->names.contents;

	if (!known->created_at || known->names.stamp != names->stamp)
		renew(known, binary, names);

	known->names.stamp = names->stamp;
	known->from = min(known->from, binary->origin.earliest.since);
	known->until = max(read_at, binary->origin.latest.since);
	for (size_t i = 0; i < names->contents.symbol_count; i++) {
		const struct symbol *symbol = &names->contents.symbols[i];
		size_t before = contents->symbol_count;

		binary_add_symbol(contents, symbol->offset, symbol->size, symbol->name);
		known->size +=
			(contents->symbol_count - before) * (SYMBOL_COST + strlen(symbol->name));
	}

	for (size_t i = 0; i < offsets->count && !names->unfinished; i++) {
		if (known_file_answers(known, offsets->items[i]))
			continue;
		dict_add(&known->nameless, &offsets->items[i]);
		known->size += OFFSET_COST;
	}
}

const struct file_names *name_cache_find(const struct dict *cache, const struct binary *binary)
{
	const struct known_file *known = dict_get(cache, &binary->key);

	return vouches_for(known, binary) ? &known->names : NULL;
}

void name_cache_apply(struct dict *cache, struct binary *binary, const struct offsets *offsets)
{
	struct known_file *known = dict_get(cache, &binary->key);
	const struct symbol *last = NULL;

	if (!vouches_for(known, binary))
		return;

	known->used_at = monotonic_now();
	if (known->names.contents.fingerprint)
		binary_copy_identity(binary, &known->names.contents);
	for (size_t i = 0; i < offsets->count; i++) {
		const struct symbol *symbol =
			binary_symbol_at(&known->names.contents, offsets->items[i]);

		if (symbol && symbol != last)
			binary_add_symbol(binary, symbol->offset, symbol->size, symbol->name);
		last = symbol;
	}
}

static int recency_order(const void *left, const void *right)
{
	return compare_numbers(((const struct known_file *)right)->used_at,
			       ((const struct known_file *)left)->used_at);
}

static bool still_fits(void *row, void *context)
{
	struct known_file *known = row;
	size_t *room = context;

	limit_reached_times(LIMIT_NAME_CACHE, known->size > *room);
	if (known->size > *room || monotonic_now() - known->created_at > MAX_AGE) {
		forget(known);
		return false;
	}
	*room -= known->size;
	return true;
}

void name_cache_trim(struct dict *cache)
{
	size_t room = SIZE_LIMIT;

	if (!cache->count)
		return;
	dict_sort(cache, recency_order);
	dict_filter(cache, still_fits, &room);
}
