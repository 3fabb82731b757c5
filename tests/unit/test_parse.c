/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/parse.h"
#include "tests/unit/unit.h"

#define REFUSED 12345

typedef int parser(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/* A failure must leave the result alone. */
static uint64_t parsed(parser *parse, const char *text)
{
	uint64_t result = REFUSED;
	int r = parse(text, 1, INT64_MAX, &result);

	assert_int_equal(r < 0, result == REFUSED);
	return result;
}

static int any_time(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	(void)low, (void)high;
	return parse_time(text, result);
}

TEST(what_is_no_number_in_range_is_refused)
{
	static const char *const texts[] = { "",     "0",   "-1",
					     "0x10", "1e3", "nan",
					     "1..",  "5x",  "99999999999999999999" };

	for (size_t i = 0; i < LENGTH(texts); i++) {
		assert_int_equal(parsed(parse_number, texts[i]), REFUSED);
		assert_int_equal(parsed(parse_duration, texts[i]), REFUSED);
		assert_int_equal(parsed(parse_size, texts[i]), REFUSED);
	}
}

TEST(durations_and_sizes_take_units_and_fractions)
{
	assert_int_equal(parsed(parse_duration, "2"), 2000000000);
	assert_int_equal(parsed(parse_duration, "250ms"), 250000000);
	assert_int_equal(parsed(parse_duration, "1.5 H"), 5400000000000);
	assert_int_equal(parsed(parse_size, "32m"), 33554432);
	assert_int_equal(parsed(parse_size, "0.5 KiB"), 512);
}

TEST(dates_and_timestamps_are_exact)
{
	assert_int_equal(parsed(any_time, "@1700000000.000000001"), 1700000000000000001);
	assert_int_equal(parsed(any_time, "2023-11-14T22:13:20Z"), 1700000000000000000);
	assert_int_equal(parsed(any_time, "2023-11-14 23:13:20 +0100"), 1700000000000000000);
	assert_int_equal(parsed(any_time, "2023-02-30"), REFUSED);
}

TEST(age_is_counted_back_from_now)
{
	uint64_t before = wall_now(), time = parsed(any_time, "2h ago");

	assert_in_range(time + 2 * HOUR, before, wall_now());
}

TEST(cpu_list_stays_within_its_array)
{
	const bool wanted[] = { true, false, true, true, false, true };
	bool cpus[LENGTH(wanted)];

	parse_cpu_list("0,2-3,5-4095", cpus, LENGTH(cpus));
	assert_memory_equal(cpus, wanted, sizeof(cpus));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_no_number_in_range_is_refused),
		cmocka_unit_test(durations_and_sizes_take_units_and_fractions),
		cmocka_unit_test(dates_and_timestamps_are_exact),
		cmocka_unit_test(age_is_counted_back_from_now),
		cmocka_unit_test(cpu_list_stays_within_its_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
