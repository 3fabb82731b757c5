/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/text.h"
#include "tests/unit/unit.h"

#define BAD "\xef\xbf\xbd"

static void expect(char *(*rewrite)(const char *), const char *text, const char *wanted)
{
	AUTO_FREE char *found = rewrite(text);

	assert_string_equal(found, wanted);
}

TEST(valid_text_of_every_width_is_unchanged)
{
	const char *text = "a\xc2\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf";

	expect(text_valid, text, text);
	expect(text_printable, text, text);
}

TEST(cut_overlong_surrogate_and_too_large_characters_are_replaced)
{
	expect(text_valid, "\xe2\x82", BAD BAD);
	expect(text_valid, "\xc0\xaf", BAD BAD);
	expect(text_valid, "\xed\xa0\x80", BAD BAD BAD);
	expect(text_valid, "\xf4\x90\x80\x80", BAD BAD BAD BAD);
	expect(text_valid, "\xffz", BAD "z");
}

TEST(nothing_printable_steers_a_terminal)
{
	expect(text_printable, "\x1b[m\n\x7f", "\\x1b[m\\x0a\\x7f");
	expect(text_printable, "\xc2\x9b", "\\xc2\\x9b");
	expect(text_printable, "\xe2\x80\xa8", "\\xe2\\x80\\xa8");
	expect(text_escaped_json, "\"\xc2\x9bJ\xe2\x80\xa8\xc2\xb5\"",
	       "\"\\u009bJ\\u2028\xc2\xb5\"");
}

TEST(hexadecimal_is_whole_bytes_that_fit)
{
	uint8_t bytes[2];
	char text[5];

	assert_int_equal(hex_decode("00Fe", bytes, sizeof(bytes)), 2);
	hex_encode(bytes, sizeof(bytes), text);
	assert_string_equal(text, "00fe");
	assert_int_equal(hex_decode("abc", bytes, sizeof(bytes)), -EINVAL);
	assert_int_equal(hex_decode("0g", bytes, sizeof(bytes)), -EINVAL);
	assert_int_equal(hex_decode("010203", bytes, sizeof(bytes)), -EINVAL);
}

TEST(digits_are_grouped_in_threes)
{
	assert_string_equal(GROUPED(0), "0");
	assert_string_equal(GROUPED(999), "999");
	assert_string_equal(GROUPED(UINT64_MAX), "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(valid_text_of_every_width_is_unchanged),
		cmocka_unit_test(cut_overlong_surrogate_and_too_large_characters_are_replaced),
		cmocka_unit_test(nothing_printable_steers_a_terminal),
		cmocka_unit_test(hexadecimal_is_whole_bytes_that_fit),
		cmocka_unit_test(digits_are_grouped_in_threes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
