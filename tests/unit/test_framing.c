/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/varlink/framing.h"
#include "tests/unit/unit.h"

#define EXPECT(bytes, ended, size, terminator)                                                     \
	expect(bytes, sizeof(bytes) - 1, ended, size, terminator)

static void expect(const char *bytes, size_t length, bool ended, size_t size, char terminator)
{
	struct frame frame = { 0 };

	assert_true(frame_find(bytes, length, ended, &frame));
	assert_int_equal(frame.size, size);
	assert_int_equal(frame.terminator, terminator);
}

TEST(request_ends_at_a_nul_a_newline_or_the_end_of_input)
{
	EXPECT("{}\0{}\n", false, 2, '\0');
	EXPECT("{}\n{}\0", false, 2, '\n');
	EXPECT("{}", true, 2, '\n');
}

TEST(newlines_within_a_request_do_not_end_it)
{
	EXPECT("{\"a\":\n1}\0", false, 8, '\0');
	EXPECT("{\n  \"a\": 1\n}\n", false, 12, '\n');
}

TEST(unfinished_request_is_awaited)
{
	static const char *const texts[] = { "", " \n", "{\"a\"", "{\n  \"a\": 1\n" };
	struct frame frame;

	for (size_t i = 0; i < LENGTH(texts); i++)
		assert_false(frame_find(texts[i], strlen(texts[i]), false, &frame));
}

TEST(only_one_whole_object_is_a_message)
{
	static const char *const texts[] = { "", "null", "[]", "{", "{}{}", "{\"a\":1,}" };
	AUTO_JSON json *message = frame_parse(" {} ", 4);

	assert_non_null(message);
	for (size_t i = 0; i < LENGTH(texts); i++)
		assert_null(frame_parse(texts[i], strlen(texts[i])));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(request_ends_at_a_nul_a_newline_or_the_end_of_input),
		cmocka_unit_test(newlines_within_a_request_do_not_end_it),
		cmocka_unit_test(unfinished_request_is_awaited),
		cmocka_unit_test(only_one_whole_object_is_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
