/* SPDX-License-Identifier: BSD-2-Clause */
/* A packed symbol table names every address as the whole table does. */
#include "lib/naming/packed_names.h"
#include "tests/unit/unit.h"

#define FUNCTIONS 6000
#define SPACING 64

/* Every seventh function holds the next three, and a gap follows each of the others. */
static void make_up(struct file_names *names)
{
	names->debuglink = xstrdup("made.debug");
	names->contents.fingerprint = 42;
	binary_add_segment(&names->contents, &(struct segment){ 0, 0x400000, 0x100000 });
	for (uint64_t i = 1; i <= FUNCTIONS; i++) {
		AUTO_FREE char *name = xasprintf("_ZN6shapes3Box%" PRIu64 "areaERKSt6vectorIiE", i);

		binary_add_symbol(&names->contents, i * SPACING, i % 7 ? SPACING / 2 : 4 * SPACING,
				  name);
	}
}

static const char *name_at(const struct file_names *names, uint64_t offset)
{
	const struct symbol *symbol = binary_symbol_at(&names->contents, offset);

	return symbol ? symbol->name : "none";
}

static void check_every(uint64_t stride, const struct file_names *all, const struct buffer *packed)
{
	AUTO_FILE_NAMES struct file_names found = { 0 };
	struct offsets wanted = { 0 };

	for (uint64_t offset = 0; offset < (FUNCTIONS + 8) * SPACING; offset += stride)
		*APPEND(wanted.items, wanted.count) = offset;

	assert_true(packed_names_find(cursor_over(packed->data, packed->size), &wanted, &found));
	assert_string_equal(found.debuglink, "made.debug");
	assert_int_equal(found.contents.fingerprint, 42);
	assert_int_equal(found.contents.segment_count, 1);
	assert_in_range(found.contents.symbol_count, 1, 4 * wanted.count);
	for (size_t i = 0; i < wanted.count; i++)
		assert_string_equal(name_at(&found, wanted.items[i]),
				    name_at(all, wanted.items[i]));
	free(wanted.items);
}

static void names_survive_packing_in_far_less_room(void **state)
{
	AUTO_BUFFER struct buffer report = { 0 }, packed = { 0 };
	AUTO_FILE_NAMES struct file_names all = { 0 };

	(void)state;
	make_up(&all);
	put_file_names(&report, &all);
	packed_names_write(&packed, cursor_over(report.data, report.size));

	assert_true(packed.size < report.size / 4);
	check_every(1, &all, &packed);
	check_every(997, &all, &packed);
	check_every(50021, &all, &packed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_survive_packing_in_far_less_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
