/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs every form of the tables, in each of its encodings, on the real CPU and in the interpreter.
 * Whatever the interpreter says it knows must agree. In half the cases it is denied some inputs.
 * The argument is the number of cases for each form.
 */
#include <signal.h>
#include <stdlib.h>

#include "bpf/lookahead/x86/execute.h"
#include "bpf/lookahead/x86/forms.h"
#include "chance.h"
#include "scene.h"

#define TRIES_PER_CASE 1000
#define MAX_COMPLAINTS 30

/* The record of one form in one encoding. */
static struct trial {
	bool found;
	struct pattern pattern;
	unsigned int compared;
	unsigned int fully_known; /* cases that left no register or memory unknown */
	unsigned int illegal;     /* cases that Zydis accepts and this CPU does not */
	__u8 defined_flags;       /* that Zydis says it defines */
	__u8 known_flags;         /* that it was seen to leave known */
} trials[FORM_COUNT][EVEX + 1];

static unsigned int cases_per_form = 100;
static unsigned long complaints;
static struct machine machine;
static struct scene scene;
static struct value memory[SCENE_WORDS];

static bool is_modelled(__u32 operation)
{
	return operation > OP_TRAP && operation < OP_ESCAPE && operation != OP_FORGET;
}

static void complain(const char *subject, unsigned long number)
{
	if (complaints++ < MAX_COMPLAINTS)
		print_error("%s: %s %lu\n", reference_text(scene.code), subject, number);
}

/* Gives whether the value is wholly known. */
static bool check(const char *subject, unsigned long number, struct value ours, __u64 real)
{
	if ((ours.bits ^ real) & ~bytes_from_bits(ours.unknown))
		complain(subject, number);
	return !(ours.unknown & ALL_UNKNOWN);
}

static bool check_registers(const struct cpu *cpu)
{
	bool all_known = check("wrong ip", 0, machine.slots[SLOT_IP], cpu->general.ip);

	for (__u32 i = 0; i < LOOKAHEAD_REGISTERS; i++)
		all_known &=
			check("wrong register", i, machine.slots[i], cpu->general.registers[i]);
	for (__u32 i = 0; cpu_mask_size() && i < MASK_REGISTERS; i++)
		all_known &= check("wrong mask", i, machine.slots[SLOT_MASK + i], cpu->masks[i]);

	for (__u32 i = 0; i < VECTOR_REGISTERS; i++) {
		for (size_t word = 0; word < cpu_vector_size(i) / sizeof(__u64); word++) {
			struct value ours = { machine.vector_words[i][word],
					      machine.vector_unknown[i] >> 8 * word };

			all_known &= check("wrong vector", i, ours, cpu->vectors[i][word]);
		}
	}
	return all_known;
}

static bool check_memory(void)
{
	bool all_known = true;

	for (size_t i = 0; i < SCENE_WORDS; i++)
		all_known &= check("wrong memory at", i * sizeof(__u64), memory[i], scene.data[i]);
	return all_known;
}

static void check_flags(const struct instruction *instruction, const struct reference *reference)
{
	const ZydisAccessedFlags *accessed = reference->instruction.cpu_flags;
	__u32 known = ~machine.unknown_flags & FLAGS_ALL;
	__u32 wrong =
		(flags_with_parity(&machine) ^ reference_flags(scene.cpu.general.flags)) & known;
	bool depends_on_count = instruction->operation >= OP_SHIFT_LEFT &&
				instruction->operation <= OP_FUNNEL_RIGHT;

	if (wrong)
		complain("wrong flags", wrong);
	if (machine.backward != !!(scene.cpu.general.flags & ZYDIS_CPUFLAG_DF))
		complain("wrong direction", machine.backward);
	if (machine.rounds_to_nearest && scene.cpu.general.mxcsr & MXCSR_ROUNDING)
		complain("wrong rounding mode", scene.cpu.general.mxcsr);
	/* Another CPU could set these differently. */
	if (accessed && !depends_on_count && reference_flags(accessed->undefined) & known)
		complain("claims undefined flags", reference_flags(accessed->undefined) & known);
}

/* Also takes the interpreter's view of the data, before the CPU changes it. */
static int interpret(const struct instruction *instruction, bool repeats)
{
	__u32 taken;
	int stop;

	do
		stop = execute(&machine, instruction, &taken);
	while (!stop && repeats && machine.slots[SLOT_IP].bits == (__u64)scene.code);

	for (size_t i = 0; !stop && i < SCENE_WORDS; i++) {
		assert_int_equal(load(&machine, known((__u64)&scene.data[i]), sizeof(__u64)),
				 GO_ON);
		memory[i] = machine.slots[SLOT_MEMORY];
	}
	return stop;
}

static void compare(struct trial *trial, const struct instruction *instruction,
		    const struct reference *reference, bool hides)
{
	const ZydisAccessedFlags *accessed = reference->instruction.cpu_flags;
	bool all_known = check_registers(&scene.cpu);

	all_known &= check_memory();
	check_flags(instruction, reference);
	trial->compared++;
	if (hides)
		return;

	trial->fully_known += all_known;
	trial->known_flags |= ~machine.unknown_flags;
	if (accessed)
		trial->defined_flags |=
			reference_flags(accessed->modified | accessed->set_0 | accessed->set_1);
}

static void run_case(struct trial *trial, const struct reference *reference)
{
	bool repeats = reference->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
	bool hides = chance_one_in(2);
	struct instruction instruction;
	int stop, fault;

	lookahead_decode(scene.code, &instruction);
	scene_load(&scene, &machine, hides);
	stop = interpret(&instruction, repeats);
	fault = cpu_step(&scene.cpu, repeats);

	if (fault == SIGILL)
		trial->illegal++;
	else if (!fault && !stop)
		compare(trial, &instruction, reference, hides);
	else if (!fault && (stop == LOOKAHEAD_TRAP || !hides) &&
		 instruction.segment != SLOT_UNKNOWN)
		complain("needless stop", stop);
	else if (fault == SIGFPE && !stop && !machine.slots[SLOT_RAX].unknown)
		complain("missed a fault", fault);
}

static void run_trial(struct trial *trial, __u32 row)
{
	unsigned int wanted = cases_per_form / (is_modelled(forms[row].operation) ? 1 : 4);

	for (unsigned long tries = 0; trial->compared + trial->illegal < wanted &&
				      tries < (unsigned long)wanted * TRIES_PER_CASE;
	     tries++) {
		struct instruction instruction;
		struct reference reference;
		struct code code;

		assemble_randomly(&trial->pattern, &code);
		lookahead_decode(&code, &instruction);
		if (instruction.form == row && instruction.operation > OP_TRAP &&
		    reference_decode(&code, &reference) && scene_set(&scene, &code, &reference))
			run_case(trial, &reference);
	}
}

/* Finds a valid instruction for each form, by trying every opcode. */
static void find_patterns(void)
{
	struct pattern pattern = FIRST_PATTERN;

	do {
		for (__u32 shape = 0; shape < SHAPE_COUNT; shape++) {
			struct instruction instruction;
			struct reference reference;
			struct trial *trial;
			struct code code;

			assemble_plainly(&pattern, shape, &code);
			lookahead_decode(&code, &instruction);
			if (instruction.operation <= OP_TRAP)
				break;
			trial = &trials[instruction.form][pattern.encoding];
			if (trial->found)
				break;
			/* Without a map, a prefix or an escape would pass for the opcode. */
			if (instruction.opcode == pattern.opcode &&
			    reference_decode(&code, &reference) &&
			    reference.instruction.opcode_map == pattern.map)
				*trial = (struct trial){ .found = true, .pattern = pattern };
		}
	} while (next_pattern(&pattern));
}

#define FOR_EACH(row, encoding)                                                                    \
	for (__u32 row = 0; (row) < FORM_COUNT; (row)++)                                           \
		for (__u32 encoding = LEGACY; (encoding) <= EVEX; (encoding) <<= 1)                \
			if (forms[row].encodings & (encoding))

static void all_that_is_known_agrees_with_the_cpu(void **state)
{
	unsigned long compared = 0, count = 0;

	(void)state;
	scene_map(&scene);
	find_patterns();
	FOR_EACH(row, encoding) {
		struct trial *trial = &trials[row][encoding];

		if (trial->found)
			run_trial(trial, row);
		compared += trial->compared;
		count += trial->compared != 0;
	}
	print_message("%lu cases of %lu forms, %lu disagreements\n", compared, count, complaints);
	assert_int_equal(complaints, 0);
}

static bool cpu_lacks(const struct trial *trial)
{
	return trial->illegal && !trial->compared;
}

static void name_form(const char *problem, __u32 row, __u32 encoding)
{
	const struct pattern *pattern = &trials[row][encoding].pattern;

	print_message("%s: row %#x, encoding %u (map %u, prefix %u, opcode %#x, ModRM %#x)\n",
		      problem, row, encoding, pattern->map, pattern->prefix, pattern->opcode,
		      pattern->modrm);
}

/* An interpreter that knew nothing would agree with any CPU. */
static void every_modelled_form_ran_and_gave_known_results(void **state)
{
	unsigned int modelled = 0, idle = 0;

	(void)state;
	FOR_EACH(row, encoding) {
		const struct trial *trial = &trials[row][encoding];
		bool forgets = forms[row].operation == OP_ZERO_UPPER;

		if (!is_modelled(forms[row].operation) || cpu_lacks(trial))
			continue;
		modelled++;
		if (!(forgets ? trial->compared : trial->fully_known) ||
		    trial->defined_flags & ~trial->known_flags) {
			name_form("never known", row, encoding);
			idle++;
		}
	}
	print_message("%u modelled forms\n", modelled);
	assert_int_equal(idle, 0);
}

static void this_cpu_has_every_modelled_form(void **state)
{
	unsigned int lacking = 0;

	(void)state;
	FOR_EACH(row, encoding) {
		if (is_modelled(forms[row].operation) && cpu_lacks(&trials[row][encoding])) {
			name_form("not on this CPU", row, encoding);
			lacking++;
		}
	}
	if (lacking)
		skip();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_that_is_known_agrees_with_the_cpu),
		cmocka_unit_test(every_modelled_form_ran_and_gave_known_results),
		cmocka_unit_test(this_cpu_has_every_modelled_form),
	};

	if (argc > 1)
		cases_per_form = strtoul(argv[1], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
