/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/advise/footprint.h"

#include <math.h>

#define HOT_SHARE 0.99
#define LINE_SIZE 64
#define CACHE_SIZE (32 * KIB)

/* A longer gap between two points comes only from a damaged range, and is not walked. */
#define MAX_PIECE_SIZE (64 * KIB)

/* Code whose instructions all ran equally often, or a line of the cache. */
struct piece {
	uint64_t key; /* its offset in the binary */
	uint64_t size;
	double runs;
};

static int hottest_first(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return (a->runs < b->runs) - (a->runs > b->runs) ?: compare_numbers(a->key, b->key);
}

static struct dict find_pieces(const struct cost_model *model, uint32_t first, uint32_t end)
{
	const struct point *points = model->code_index->coverage.points.rows;
	struct dict pieces = LIST_OF(struct piece);

	for (uint32_t i = first; i + 1 < end; i++) {
		struct piece piece = { points[i].site.offset,
				       points[i + 1].site.offset - points[i].site.offset,
				       times_passed(model, i) };

		if (piece.runs > 0 && piece.size <= MAX_PIECE_SIZE)
			*(struct piece *)dict_append(&pieces) = piece;
	}
	return pieces;
}

/* A line is fetched about as often as its hottest instruction runs. */
static struct dict lines_of(const struct dict *pieces)
{
	struct dict lines = DICT_OF(struct piece);

	FOR_EACH(const struct piece, piece, pieces) {
		for (uint64_t at = piece->key - piece->key % LINE_SIZE;
		     at < piece->key + piece->size; at += LINE_SIZE) {
			struct piece *line = dict_put(&lines, &at);

			line->size = LINE_SIZE;
			line->runs = fmax(line->runs, piece->runs);
		}
	}
	return lines;
}

/* Orders the pieces, and counts the fetches of those that the hotter ones leave no room for. */
static double count_misses(struct dict *pieces)
{
	uint64_t filled = 0;
	double misses = 0;

	dict_sort(pieces, hottest_first);
	FOR_EACH(const struct piece, piece, pieces) {
		filled += piece->size;
		if (filled > CACHE_SIZE)
			misses += piece->runs * (double)piece->size / LINE_SIZE;
	}
	return misses;
}

static void measure_hot_code(const struct dict *hottest_pieces, struct footprint *footprint)
{
	AUTO_DICT struct dict pages = DICT_OF(struct piece);
	double left = 0;

	FOR_EACH(const struct piece, piece, hottest_pieces)
		left += HOT_SHARE * piece->runs * (double)piece->size;
	FOR_EACH(const struct piece, piece, hottest_pieces) {
		if (left <= 0)
			break;
		left -= piece->runs * (double)piece->size;
		footprint->hot_bytes += piece->size;
		for (uint64_t page = piece->key / CODE_PAGE_SIZE;
		     page <= (piece->key + piece->size - 1) / CODE_PAGE_SIZE; page++)
			dict_add(&pages, &page);
	}
	footprint->hot_pages = pages.count;
}

struct footprint footprint_of(const struct cost_model *model, uint32_t first, uint32_t end)
{
	AUTO_DICT struct dict pieces = find_pieces(model, first, end);
	AUTO_DICT struct dict lines = lines_of(&pieces);
	struct footprint footprint = { .misses = count_misses(&lines) };

	footprint.packed_misses = fmin(count_misses(&pieces), footprint.misses);
	measure_hot_code(&pieces, &footprint);
	return footprint;
}
