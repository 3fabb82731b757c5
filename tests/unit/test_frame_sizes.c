/* SPDX-License-Identifier: BSD-2-Clause */
/* Rules that are worked out from a library's instructions, against its compiler's own .eh_frame. */
#include <dlfcn.h>
#include <lzma.h>
#include <sqlite3.h>

#include "lib/symbols/go_module.h"
#include "lib/unwind/architecture.h"
#include "lib/unwind/cfi.h"
#include "tests/unit/unit.h"

struct tally {
	uint64_t described, found, wrong; /* in bytes of code */
};

static const struct unwind_rule *rule_at(const struct unwind_rows *rows, size_t *row,
					 uint64_t offset)
{
	while (*row + 1 < rows->count && rows->starts[*row + 1] <= offset)
		++*row;
	return dict_row(&rows->rules, rows->rule_numbers[*row]);
}

/* A compiler goes on saying where rbp was saved after it has been popped. */
static bool agree(const struct unwind_rule *found, const struct unwind_rule *described)
{
	bool popped = described->rbp.load && -described->rbp.offset > described->cfa.offset;

	if (found->kind != UNWIND_CALL || found->cfa.offset != described->cfa.offset)
		return false;
	return found->rbp.load ? found->rbp.offset == described->rbp.offset
			       : !described->rbp.load || popped;
}

static struct tally compare_library_of(const void *function)
{
	CLEANUP(unwind_rows_free) struct unwind_rows *found = unwind_rows_new();
	CLEANUP(unwind_rows_free) struct unwind_rows *described = unwind_rows_new();
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	size_t found_row = 0, described_row = 0;
	struct tally tally = { 0 };
	Dl_info library;
	GElf_Shdr text;

	assert_true(dladdr(function, &library));
	assert_int_equal(elf_file_open_unmapped(open(library.dli_fname, O_RDONLY), &file), 0);
	assert_non_null(elf_file_section(file, ".text", &text));
	frame_sizes_find(&(struct undescribed_code){ go_bytes_at(file, text.sh_addr).next,
						     text.sh_size, text.sh_addr, text.sh_offset },
			 found);
	cfi_read(file, &(struct debug_frame){ 0 }, described);

	for (uint64_t offset = text.sh_offset; offset < text.sh_offset + text.sh_size; offset++) {
		const struct unwind_rule *ours = rule_at(found, &found_row, offset);
		const struct unwind_rule *theirs = rule_at(described, &described_row, offset);

		if (theirs->kind != UNWIND_CALL || theirs->cfa.base != UNWIND_RSP)
			continue;
		tally.described++;
		tally.found += ours->kind != UNWIND_UNDESCRIBED;
		tally.wrong += ours->kind != UNWIND_UNDESCRIBED && !agree(ours, theirs);
	}
	print_message("%s: rules for %" PRIu64 " of %" PRIu64 " bytes; %" PRIu64 " differ\n",
		      library.dli_fname, tally.found, tally.described, tally.wrong);
	return tally;
}

TEST(most_code_gets_a_rule_and_hardly_any_a_wrong_one)
{
#ifdef __x86_64__
	const void *functions[] = { sqlite3_libversion, lzma_version_string, elf_version };

	for (size_t i = 0; i < LENGTH(functions); i++) {
		struct tally tally = compare_library_of(functions[i]);

		assert_true(tally.found > tally.described * 0.85);
		assert_true(tally.wrong < tally.found / 1000); /* as in padding, which never runs */
	}
#else
	(void)compare_library_of;
	skip();
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(most_code_gets_a_rule_and_hardly_any_a_wrong_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
