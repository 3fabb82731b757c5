/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Interprets glibc's string functions from call to return, and compares with really calling them.
 * The argument names the family that GLIBC_TUNABLES should have picked: sse2, avx2 or avx512.
 */
#include <dlfcn.h>
#include <string.h>

#include "bpf/lookahead/x86/execute.h"
#include "bpf/lookahead/x86/fetch.h"
#include "chance.h"
#include "native.h"

#define CASES 150
#define MAX_LENGTH 300
#define MAX_STEPS 5000
#define RETURN_ADDRESS 0x1000

typedef __u64 string_function(__u64, __u64, __u64);

/* The arguments: two strings a and b, a character c, and a length n. */
static const struct subject {
	const char *name;
	const char *arguments;
} subjects[] = {
	{ "strlen", "a" },    { "strnlen", "an" },  { "strchr", "ac" },   { "strchrnul", "ac" },
	{ "strrchr", "ac" },  { "memchr", "acn" },  { "memrchr", "acn" }, { "strcmp", "ab" },
	{ "strncmp", "abn" }, { "memcmp", "abn" },  { "memcpy", "abn" },  { "memmove", "abn" },
	{ "memset", "acn" },  { "strcpy", "ab" },   { "stpcpy", "ab" },   { "strncpy", "abn" },
	{ "strcat", "ab" },   { "mempcpy", "abn" }, { "wcslen", "a" },
};

static const char *family;
static struct machine machine;
static struct fetcher fetcher;
static __u64 stack[512];
static __u8 text[4 * PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));
static bool saw_vex, saw_evex;

/* Functions take another path near the end of a page, so half the strings cross one. */
static __u8 *random_start(size_t page)
{
	return text + page * PAGE_BYTES + (chance_one_in(2) ? 512 : 0) - 4UL * chance_below(64);
}

static void choose_arguments(const struct subject *subject, __u64 *arguments)
{
	__u8 *a = random_start(1), *b = random_start(3);
	size_t length = 1 + chance_below(chance_one_in(2) ? 40 : MAX_LENGTH);

	memset(text, 0, sizeof(text));
	for (size_t i = 0; i < length; i++)
		a[i] = b[i] = 'a' + chance_below(26);
	b[chance_below(length)] ^= chance_below(2);

	for (size_t i = 0; subject->arguments[i]; i++) {
		char kind = subject->arguments[i];

		if (kind == 'a' || kind == 'b')
			arguments[i] = (__u64)(kind == 'a' ? a : b);
		else
			arguments[i] =
				kind == 'c' ? 'a' + chance_below(30) : chance_below(length + 9);
	}
}

static void interpret(const struct subject *subject, void *function, const __u64 *arguments)
{
	struct lookahead_start start = { .ip = (__u64)function };

	start.registers[SLOT_RDI] = arguments[0];
	start.registers[SLOT_RSI] = arguments[1];
	start.registers[SLOT_RDX] = arguments[2];
	start.registers[SLOT_RSP] = (__u64)&stack[COUNT_OF(stack) - 1];
	stack[COUNT_OF(stack) - 1] = RETURN_ADDRESS;
	lookahead_reset(&machine, &start);

	for (int steps = 0; machine.slots[SLOT_IP].bits != RETURN_ADDRESS; steps++) {
		const __u8 *address = (const __u8 *)machine.slots[SLOT_IP].bits;
		const struct instruction *instruction;
		int stop = fetch(&fetcher, &machine, &instruction);
		__u32 taken;

		if (!stop)
			stop = execute(&machine, instruction, &taken);
		if (stop || steps == MAX_STEPS)
			fail_msg("%s: stop %d at %+td", subject->name, stop,
				 address - (__u8 *)function);
		saw_vex |= *address == 0xc4 || *address == 0xc5;
		saw_evex |= *address == 0x62;
	}
}

static void check_one_call(const struct subject *subject, void *function)
{
	static __u64 predicted[sizeof(text) / sizeof(__u64)];
	__u64 arguments[3] = { 0 }, result;

	choose_arguments(subject, arguments);
	interpret(subject, function, arguments);

	memcpy(predicted, text, sizeof(text));
	for (__u32 i = 1; i < machine.memory.line_count; i++) {
		const struct line *line = &machine.memory.lines[i];
		__u64 offset = line->address - (__u64)text;

		if (offset < sizeof(text)) {
			assert_int_equal(line->unknown, 0);
			memcpy((__u8 *)predicted + offset, line->bytes, LINE_SIZE);
		}
	}

	result = ((string_function *)function)(arguments[0], arguments[1], arguments[2]);
	assert_int_equal(machine.slots[SLOT_RAX].unknown, 0);
	assert_int_equal(machine.slots[SLOT_RAX].bits, result);
	assert_int_equal(memcmp(predicted, text, sizeof(text)), 0);
}

static bool cpu_has_family(void)
{
	if (strcmp(family, "avx512") == 0)
		return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
	return strcmp(family, "avx2") != 0 || __builtin_cpu_supports("avx2");
}

static void string_functions_are_followed_to_their_true_result(void **state)
{
	/* By name in libc itself, past the sanitizers' wrappers. */
	void *libc = dlopen("libc.so.6", RTLD_NOW);

	(void)state;
	if (!cpu_has_family())
		skip();

	host_trust(text, sizeof(text));
	fetcher_reset(&fetcher);
	for (size_t i = 0; i < COUNT_OF(subjects); i++) {
		for (int turn = 0; turn < CASES; turn++)
			check_one_call(&subjects[i], dlsym(libc, subjects[i].name));
	}
	assert_int_equal(saw_evex, strcmp(family, "avx512") == 0);
	assert_int_equal(saw_vex, strcmp(family, "sse2") != 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(string_functions_are_followed_to_their_true_result),
	};

	family = argc > 1 ? argv[1] : "avx512";
	return cmocka_run_group_tests(tests, NULL, NULL);
}
