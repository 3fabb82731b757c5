/* SPDX-License-Identifier: BSD-2-Clause */
/* Whole traces of small programs, through the native build. rdi points at a buffer of zeros. */
#include <string.h>
#include <sys/mman.h>

#include "bpf/lookahead/trace.h"
#include "native.h"

#define RSP 4
#define RSI 6
#define RDI 7
#define BUFFER_PAGES 8

/* The code is never run, only interpreted. Each begins with a taken jump, which must be kept. */
#define PROGRAM(name, text)                                                                        \
	extern const char(name)[];                                                                 \
	__asm__(".pushsection .text\n" #name ": jmp 0f; 0: " text "\n.popsection")

PROGRAM(endless, "1: jmp 1b");
PROGRAM(straight, ".rept 2000; nop; .endr");
PROGRAM(shuffles, ".rept 20; vpshufb %zmm0, %zmm1, %zmm2; .endr; jmp 0b");
PROGRAM(enters_kernel, "syscall");
PROGRAM(asks_cpu, "cpuid");
PROGRAM(tests_float, "ucomisd %xmm0, %xmm1; ja 0b");
PROGRAM(counts_in_doubles,
	"mov $3, %eax; cvtsi2sd %eax, %xmm1; movsd (%rdi), %xmm0;"
	"1: addsd %xmm1, %xmm0; cvttsd2si %xmm0, %eax; cmp $30, %eax; jne 1b; syscall");
PROGRAM(tests_parity, "mov $3, %al; test %al, %al; jp 1f; ud2; 1: inc %al; jp 0b; syscall");
PROGRAM(rounds_upward, "movl $0x5f80, 8(%rdi); ldmxcsr 8(%rdi); movl $0, 8(%rdi); mov $3, %eax;"
		       "cvtsi2sd %eax, %xmm0; sqrtsd %xmm0, %xmm1; comisd %xmm0, %xmm1; jb 0b");
PROGRAM(tests_clock, "rdtsc; mov %eax, (%rdi); cmpb $0, 3(%rdi); je 0b");
PROGRAM(tests_beside_clock, "rdtsc; mov %eax, (%rdi); cmpb $0, 4(%rdi); je 0b");
PROGRAM(jumps_to_vector, "movq %xmm0, %rax; jmp *%rax");
PROGRAM(loads_anywhere, "movq %xmm0, %rax; mov (%rax), %rax; jmp 0b");
PROGRAM(stores_anywhere, "movq %xmm0, %rax; movb $0, (%rax)");
PROGRAM(loads_null, "xor %eax, %eax; mov (%rax), %rax");
PROGRAM(jumps_to_data, "jmp *%rdi");
PROGRAM(jumps_to_data_last, "mov $31, %ecx; 1: dec %ecx; jnz 1b; jmp *%rdi");
PROGRAM(touches_everything, "mov %rdi, %rsi; .rept 300; add $64, %rsi; incb (%rsi); .endr");
PROGRAM(divides_by_zero, "xor %ecx, %ecx; div %ecx");
PROGRAM(checks_canary, "mov %fs:0x28, %rax; cmp 0x28(%rdi), %rax; je 0b; ud2");
PROGRAM(reads_short_fill, "mov $100, %ecx; mov $7, %al; rep stosb; cmpb $7, -1(%rdi); je 1f; ud2;"
			  "1: syscall");
PROGRAM(reads_long_fill, "mov $9000, %ecx; rep stosb; cmpb $0, -1(%rdi); je 0b");
PROGRAM(reads_past_long_fill,
	"mov $9000, %ecx; rep stosb; cmpb $0, (%rdi); je 1f; ud2; 1: syscall");
PROGRAM(patches_code, "movb $0xcc, (%rsi); jmp *%rsi");
PROGRAM(every_type, "xor %eax, %eax; jne 0b; je 1f; ud2;"
		    "1: call 3f; lea 3f(%rip), %r8; call *%r8; lea 2f(%rip), %rax; jmp *%rax;"
		    "2: syscall; 3: ret");

/* A page of code that can be written, as a JIT compiler has. rsi points at it. */
static __u8 *generated;
static __u64 buffer[BUFFER_PAGES * PAGE_BYTES / sizeof(__u64)];
static struct sample sample;

static int trace(const void *program, __u32 depth)
{
	struct lookahead_start start = { .ip = (__u64)program, .depth = depth };

	start.registers[RDI] = start.fs_base = (__u64)buffer;
	start.registers[RSP] = (__u64)buffer + sizeof(buffer);
	start.registers[RSI] = (__u64)generated;
	memset(&sample, 0xff, sizeof(sample));
	return lookahead_trace(&start, &sample);
}

static void each_obstacle_ends_a_trace_and_keeps_what_came_before(void **state)
{
	static const struct {
		const char *program;
		enum lookahead_stop stop;
		__u32 entries;
	} cases[] = {
		{ endless, LOOKAHEAD_COMPLETE, 32 },
		{ straight, LOOKAHEAD_STEP_LIMIT, 1 },
		{ enters_kernel, LOOKAHEAD_SYSTEM_CALL, 1 },
		{ asks_cpu, LOOKAHEAD_UNSUPPORTED, 1 },
		{ tests_float, LOOKAHEAD_UNKNOWN_CONDITION, 1 },
		{ counts_in_doubles, LOOKAHEAD_SYSTEM_CALL, 10 },
		{ tests_parity, LOOKAHEAD_SYSTEM_CALL, 2 },
		{ rounds_upward, LOOKAHEAD_UNKNOWN_CONDITION, 1 },
		{ tests_clock, LOOKAHEAD_UNKNOWN_CONDITION, 1 },
		{ tests_beside_clock, LOOKAHEAD_COMPLETE, 32 },
		{ jumps_to_vector, LOOKAHEAD_UNKNOWN_TARGET, 1 },
		{ loads_anywhere, LOOKAHEAD_COMPLETE, 32 },
		{ stores_anywhere, LOOKAHEAD_UNKNOWN_ADDRESS, 1 },
		{ loads_null, LOOKAHEAD_UNREADABLE, 1 },
		{ jumps_to_data, LOOKAHEAD_NOT_CODE, 1 },
		{ jumps_to_data_last, LOOKAHEAD_NOT_CODE, 31 },
		{ touches_everything, LOOKAHEAD_MEMORY_FULL, 1 },
		{ divides_by_zero, LOOKAHEAD_TRAP, 1 },
		{ checks_canary, LOOKAHEAD_COMPLETE, 32 },
		{ reads_short_fill, LOOKAHEAD_SYSTEM_CALL, 2 },
		{ reads_long_fill, LOOKAHEAD_UNKNOWN_CONDITION, 1 },
		{ reads_past_long_fill, LOOKAHEAD_SYSTEM_CALL, 2 },
		{ patches_code, LOOKAHEAD_CODE_WRITTEN, 2 },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		enum lookahead_stop stop = trace(cases[i].program, 32);

		if (stop != cases[i].stop || sample.entry_count != cases[i].entries)
			fail_msg("case %zu: stop %d with %u entries", i, stop, sample.entry_count);
		assert_int_equal(sample.entries[sample.entry_count - 1].from, cases[i].program);
	}
}

static void an_early_end_names_its_instruction_if_that_is_code(void **state)
{
	(void)state;
	/* The first jump has 2 bytes, ucomisd 4, and a nop 1. */
	assert_int_equal(trace(tests_float, 32), LOOKAHEAD_UNKNOWN_CONDITION);
	assert_int_equal(sample.stopped_at, tests_float + 6);
	assert_int_equal(trace(straight, 32), LOOKAHEAD_STEP_LIMIT);
	assert_int_equal(sample.stopped_at, straight + 2 + 32 * LOOKAHEAD_STEPS_PER_BRANCH - 1);
	assert_int_equal(trace(jumps_to_data, 32), LOOKAHEAD_NOT_CODE);
	assert_int_equal(sample.stopped_at, jumps_to_data + 2);

	assert_int_equal(trace(buffer, 32), LOOKAHEAD_NOT_CODE);
	assert_int_equal(sample.stopped_at, 0);
	assert_int_equal(trace(endless, 32), LOOKAHEAD_COMPLETE);
	assert_int_equal(sample.stopped_at, 0);
}

static void entries_are_typed_and_newest_first(void **state)
{
	/* Offsets and lengths as `objdump -d` shows them. */
	struct entry expected[] = {
		{ .from = 32, .to = 34, .type = BRANCH_INDIRECT_JUMP },
		{ .from = 36, .to = 25, .type = BRANCH_RETURN },
		{ .from = 22, .to = 36, .type = BRANCH_INDIRECT_CALL, .length = 3 },
		{ .from = 36, .to = 15, .type = BRANCH_RETURN },
		{ .from = 10, .to = 36, .type = BRANCH_CALL, .length = 5 },
		{ .from = 6, .to = 10, .type = BRANCH_CONDITIONAL },
		{ .from = 0, .to = 2, .type = BRANCH_JUMP },
	};
	const size_t count = sizeof(expected) / sizeof(expected[0]);

	(void)state;
	for (size_t i = 0; i < count; i++) {
		expected[i].from += (__u64)every_type;
		expected[i].to += (__u64)every_type;
	}
	assert_int_equal(trace(every_type, 32), LOOKAHEAD_SYSTEM_CALL);
	assert_int_equal(sample.entry_count, count);
	assert_memory_equal(sample.entries, expected, sizeof(expected));
}

static void the_depth_is_kept_between_16_and_128(void **state)
{
	static const __u32 asked_and_given[][2] = {
		{ 0, 16 }, { 16, 16 }, { 77, 77 }, { 128, 128 }, { ~0U, 128 },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(asked_and_given) / sizeof(asked_and_given[0]); i++) {
		assert_int_equal(trace(endless, asked_and_given[i][0]), LOOKAHEAD_COMPLETE);
		assert_int_equal(sample.entry_count, asked_and_given[i][1]);
	}
}

static void slow_instructions_use_up_the_cap_sooner(void **state)
{
	(void)state;
	/* Twenty plain instructions to a branch would be within it. */
	assert_int_equal(trace(shuffles, 32), LOOKAHEAD_STEP_LIMIT);
}

static void stores_reach_neither_the_process_nor_the_next_trace(void **state)
{
	static const __u8 zeros[sizeof(buffer)];

	(void)state;
	assert_int_equal(trace(tests_clock, 32), LOOKAHEAD_UNKNOWN_CONDITION);
	assert_int_equal(trace(reads_short_fill, 32), LOOKAHEAD_SYSTEM_CALL);
	assert_memory_equal(buffer, zeros, sizeof(buffer));
	assert_int_equal(trace(tests_beside_clock, 32), LOOKAHEAD_COMPLETE);
}

static void code_that_changes_between_traces_is_decoded_again(void **state)
{
	(void)state;
	memset(generated, 0xcc, PAGE_BYTES);
	generated[0] = 0xeb;
	for (__u8 distance = 0; distance < 3; distance++) {
		generated[1] = distance;
		assert_int_equal(trace(generated, 32), LOOKAHEAD_TRAP);
		assert_int_equal(sample.entries[0].to, generated + 2 + distance);
	}
}

static void code_runs_to_the_last_byte_of_a_mapping_and_no_further(void **state)
{
	__u8 *end = generated + PAGE_BYTES;

	(void)state;
	end[-2] = 0xeb;
	end[-1] = 0xfe;
	assert_int_equal(trace(end - 2, 32), LOOKAHEAD_COMPLETE);

	end[-1] = 0xeb;
	assert_int_equal(trace(end - 1, 32), LOOKAHEAD_UNREADABLE);
	assert_int_equal(sample.entry_count, 0);
}

/* The page after the generated code can be read, but is no code. */
static int map_generated(void **state)
{
	(void)state;
	generated = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1, 0);
	return mprotect(generated, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_obstacle_ends_a_trace_and_keeps_what_came_before),
		cmocka_unit_test(an_early_end_names_its_instruction_if_that_is_code),
		cmocka_unit_test(entries_are_typed_and_newest_first),
		cmocka_unit_test(the_depth_is_kept_between_16_and_128),
		cmocka_unit_test(slow_instructions_use_up_the_cap_sooner),
		cmocka_unit_test(stores_reach_neither_the_process_nor_the_next_trace),
		cmocka_unit_test(code_that_changes_between_traces_is_decoded_again),
		cmocka_unit_test(code_runs_to_the_last_byte_of_a_mapping_and_no_further),
	};

	return cmocka_run_group_tests(tests, map_generated, NULL);
}
