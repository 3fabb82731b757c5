/* SPDX-License-Identifier: BSD-2-Clause */
#include <fcntl.h>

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

TEST(a_file_over_its_limit_does_not_inherit_an_ignored_message)
{
	AUTO_CLOSE int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer bytes = { 0 };

	set_error(-EFBIG, "an ignored failure");
	assert_string_equal(error_text(read_rest(fd, &bytes, 1)), strerror(EFBIG));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_call_does_not_inherit_an_ignored_message),
		cmocka_unit_test(a_file_over_its_limit_does_not_inherit_an_ignored_message),
		cmocka_unit_test(a_message_outlasts_a_failed_call_with_another_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
