/* SPDX-License-Identifier: BSD-2-Clause */
/* What a trace costs and weighs, with made-up times for its copies, and how programs settle. */
#include "bpf/lookahead/settling.h"
#include "bpf/lookahead/trace.h"
#include "bpf/lookahead/weight.h"
#include "native.h"

#define RDI 7
#define LINE 64
#define SECOND 1000000000ULL
#define TRACES_TO_CALIBRATE 400

#define PROGRAM(name, text)                                                                        \
	extern const char(name)[];                                                                 \
	__asm__(".pushsection .text\n" #name ": " text "\n.popsection")

PROGRAM(walks, "1: mov (%rdi), %rax; add $64, %rdi; jmp 1b");
PROGRAM(passes_three, "1: xor %eax, %eax; jne 1b; jne 1b; jne 1b; nop; nop; nop; jmp 1b");
PROGRAM(alternates, "xor %eax, %eax; 1: xor $1, %eax; jne 1b; jmp 1b");
PROGRAM(spins, "1: jmp 1b");

static _Alignas(LINE) __u8 buffer[LOOKAHEAD_MAX_DEPTH * LINE];
static struct sample sample;
static __u64 hit_time, miss_time, missing_lines, last_line, timed_copies;

/* The first few lines miss the cache, unless one is copied twice in a row. */
static __u64 copy_time(__u64 address)
{
	bool misses = address != last_line && (address - (__u64)buffer) / LINE < missing_lines;

	last_line = address;
	timed_copies++;
	return misses ? miss_time : hit_time;
}

static struct lookahead_work work_of(const void *program)
{
	struct lookahead_start start = { .ip = (__u64)program, .depth = LOOKAHEAD_MAX_DEPTH };

	start.registers[RDI] = (__u64)buffer;
	timed_copies = 0;
	assert_int_equal(lookahead_trace(&start, &sample), LOOKAHEAD_COMPLETE);
	return start.work;
}

/* The nanoseconds of stalls in a walk, once the CPU has had time to calibrate on such walks. */
static __u32 stalls_on(__u64 hit, __u64 miss, __u64 lines)
{
	host_copy_time = copy_time;
	hit_time = hit;
	miss_time = miss;
	missing_lines = lines;
	for (int i = 0; i < TRACES_TO_CALIBRATE; i++)
		work_of(walks);
	return work_of(walks).stalled;
}

static void a_miss_is_told_from_a_hit_on_fast_and_slow_machines(void **state)
{
	(void)state;
	assert_in_range(stalls_on(40, 130, 10), 10 * 50, 10 * 90);
	assert_int_equal(stalls_on(130, 130, 10), 0);
	assert_in_range(stalls_on(130, 330, 10), 10 * 90, 10 * 200);
	assert_int_equal(stalls_on(330, 400, 10), 0);
	assert_in_range(stalls_on(40, 130, 10), 10 * 50, 10 * 90);
}

static void a_program_that_always_misses_does_not_pass_for_a_slow_machine(void **state)
{
	(void)state;
	assert_true(stalls_on(100, 300, LOOKAHEAD_MAX_DEPTH) > 100 * LOOKAHEAD_MAX_DEPTH);
}

static void a_pause_of_the_cpu_counts_as_one_miss(void **state)
{
	(void)state;
	assert_int_equal(stalls_on(100, 5000000, 1), stalls_on(100, 500, 1));
}

static void a_slow_or_coarse_clock_is_read_only_to_calibrate(void **state)
{
	(void)state;
	assert_int_equal(stalls_on(3000, 9000, 10), 0);
	assert_int_equal(timed_copies, 1);
	assert_int_equal(stalls_on(0, 4000000, 10), 0);
	assert_int_equal(timed_copies, 1);
	assert_true(stalls_on(100, 300, 10) > 0);
}

static void only_a_change_of_course_is_a_flip(void **state)
{
	(void)state;
	assert_int_equal(work_of(passes_three).flips, 0);
	/* The first branch has no target before it, and the second has nothing to differ from. */
	assert_int_equal(work_of(alternates).flips, LOOKAHEAD_MAX_DEPTH - 2);
}

/* A counter starts traces in a loop as much more often as a turn has more of its events. */
static void a_counter_weighs_a_trace_by_its_own_event(void **state)
{
	static const double events_a_turn[] = {
		[MEASURE_OF_INSTRUCTIONS] = 8,
		[MEASURE_OF_BRANCHES] = 4,
		[MEASURE_OF_TAKEN_BRANCHES] = 1,
	};
	struct lookahead_work plain = work_of(spins), longer = work_of(passes_three);

	(void)state;
	for (int measure = MEASURE_OF_INSTRUCTIONS; measure <= MEASURE_OF_TAKEN_BRANCHES; measure++)
		assert_float_equal((double)trace_weight(&plain, LOOKAHEAD_MAX_DEPTH, measure) /
					   trace_weight(&longer, LOOKAHEAD_MAX_DEPTH, measure),
				   events_a_turn[measure], 0.01);
}

static void stalls_lighten_only_the_traces_of_a_timer(void **state)
{
	struct lookahead_work cached = { .steps = 1000, .lines = 10 }, stalled = cached;

	(void)state;
	stalled.stalled = 1000;
	for (int measure = MEASURE_OF_NOTHING; measure <= MEASURE_OF_TAKEN_BRANCHES; measure++)
		assert_int_equal(trace_weight(&stalled, 100, measure) <
					 trace_weight(&cached, 100, measure),
				 measure == MEASURE_OF_TIME);
}

/* The factor after a program has had so many drawn samples a second, for so many seconds. */
static __u64 factor_after(__u64 *account, __u64 *now, __u64 rate, __u64 seconds)
{
	__u64 passed = 0;

	for (__u64 i = 0; i < rate * seconds; i++) {
		*now += SECOND / rate;
		if (++passed >= settling_factor(*account, *now)) {
			*account = settling_charge(*account, *now, SECOND);
			passed = 0;
		}
	}
	return settling_factor(*account, *now);
}

static void only_a_busy_program_settles_and_only_while_it_stays_busy(void **state)
{
	__u64 account = 0, now = 1000000 * SECOND;

	(void)state;
	assert_int_equal(factor_after(&account, &now, 1, 86400), 1);
	assert_int_equal(factor_after(&account, &now, 12, 40), 1);
	assert_int_equal(factor_after(&account, &now, 12, 3600), 8);
	assert_int_equal(factor_after(&account, &now, 1000, 3600), 8);
	assert_int_equal(settling_factor(account, now + 3600 * SECOND), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_miss_is_told_from_a_hit_on_fast_and_slow_machines),
		cmocka_unit_test(a_program_that_always_misses_does_not_pass_for_a_slow_machine),
		cmocka_unit_test(a_pause_of_the_cpu_counts_as_one_miss),
		cmocka_unit_test(a_slow_or_coarse_clock_is_read_only_to_calibrate),
		cmocka_unit_test(only_a_change_of_course_is_a_flip),
		cmocka_unit_test(a_counter_weighs_a_trace_by_its_own_event),
		cmocka_unit_test(stalls_lighten_only_the_traces_of_a_timer),
		cmocka_unit_test(only_a_busy_program_settles_and_only_while_it_stays_busy),
	};

	host_trust(buffer, sizeof(buffer));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
