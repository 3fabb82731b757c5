/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/files.h"
#include "tests/unit/unit.h"

TEST(a_failed_call_does_not_inherit_an_ignored_message)
{
	set_error(-EBADF, "an ignored failure");
	assert_string_equal(error_text(write_all(-1, "x", 1)), strerror(EBADF));
}

TEST(a_message_outlasts_a_failed_call_with_another_number)
{
	set_error(-ENOENT, "the cause");
	assert_int_equal(write_all(-1, "x", 1), -EBADF);
	assert_string_equal(error_text(-ENOENT), "the cause");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_call_does_not_inherit_an_ignored_message),
		cmocka_unit_test(a_message_outlasts_a_failed_call_with_another_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
