/* SPDX-License-Identifier: BSD-2-Clause */
/* The rows of an unwind table, and their layout as the pages that BPF searches. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/dict.h"
#include "unwind_table.h"

struct unwind_rows {
	uint32_t *starts;
	uint16_t *rule_numbers;
	size_t count;
	struct dict rules;
};

/* In a new table, all of the file is undescribed. */
struct unwind_rows *unwind_rows_new(void);
void unwind_rows_free(struct unwind_rows *rows);
DEFINE_CLEANUP(struct unwind_rows *, unwind_rows_free);

/* The rule holds from this offset in the file on. An offset before the last row's is ignored. */
void unwind_rows_add(struct unwind_rows *rows, uint64_t start, const struct unwind_rule *rule);

/* Gives the code that has no description the rules that `fallback` has for it. */
void unwind_rows_fill(struct unwind_rows *rows, const struct unwind_rows *fallback);

/* Adds the rows of a file that lies within this one, after all that has rows so far. */
void unwind_rows_append(struct unwind_rows *rows, const struct unwind_rows *inner, uint64_t offset,
			uint64_t size);

/* Appends the table's shape, and then each of its pages. */
void unwind_rows_pack(const struct unwind_rows *rows, struct buffer *into);

/* Gives the rule at an offset from a packed table, of which nothing is trusted. */
struct unwind_rule unwind_packed_rule(struct cursor table, uint64_t offset);
