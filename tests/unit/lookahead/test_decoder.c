/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The decoder against Zydis: on every opcode, and on every instruction of the ELF files that are
 * named as arguments. It may stop at an instruction, but not mistake one.
 */
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "assembler.h"
#include "chance.h"
#include "native.h"

#define BIT(slot) (1ULL << (slot))
#define MAX_STOPPED_SHARE 0.002

/* What an operation writes beside its destination. test_semantics.c holds them to it. */
static const struct effect {
	__u64 slots;
	__u8 flags;
	bool first;
	bool second;
	bool memory;
} effects[OP_ESCAPE] = {
	[OP_ADD... OP_XOR] = { .flags = FLAGS_ALL },
	[OP_JUMP_IF... OP_JUMP] = { .slots = BIT(SLOT_IP) },
	[OP_CALL] = { .slots = BIT(SLOT_IP) | BIT(SLOT_RSP), .memory = true },
	[OP_RETURN] = { .slots = BIT(SLOT_IP) | BIT(SLOT_RSP) },
	[OP_PUSH] = { .slots = BIT(SLOT_RSP), .memory = true },
	[OP_POP] = { .slots = BIT(SLOT_RSP) },
	[OP_LEAVE] = { .slots = BIT(SLOT_RSP) | BIT(SLOT_RBP) },
	[OP_JUMP_IF_ZERO] = { .slots = BIT(SLOT_IP) },
	[OP_SHIFT_LEFT... OP_SHIFT_SIGNED] = { .flags = FLAGS_ALL },
	[OP_ROTATE_LEFT... OP_ROTATE_CARRY_RIGHT] = { .flags = FLAG_CARRY | FLAG_OVERFLOW },
	[OP_FUNNEL_LEFT... OP_SUBTRACT_BORROW] = { .flags = FLAGS_ALL },
	[OP_INCREMENT... OP_DECREMENT] = { .flags = FLAGS_ALL & ~FLAG_CARRY },
	[OP_NEGATE] = { .flags = FLAGS_ALL },
	[OP_MULTIPLY] = { .flags = FLAGS_ALL },
	[OP_MULTIPLY_WIDE] = { .slots = BIT(SLOT_RDX), .flags = FLAGS_ALL },
	[OP_MULTIPLY_PAIR] = { .first = true },
	[OP_DIVIDE] = { .slots = BIT(SLOT_RDX), .flags = FLAGS_ALL },
	[OP_EXCHANGE] = { .second = true },
	[OP_EXCHANGE_ADD] = { .flags = FLAGS_ALL, .second = true },
	[OP_COMPARE_EXCHANGE] = { .slots = BIT(SLOT_RAX), .flags = FLAGS_ALL },
	[OP_AND_NOT] = { .flags = FLAGS_ALL },
	[OP_BIT_TEST] = { .flags = FLAGS_ALL & ~FLAG_ZERO },
	[OP_SCAN_FORWARD... OP_ZERO_HIGH_BITS] = { .flags = FLAGS_ALL },
	[OP_MASK_OR_TEST... OP_MASK_TEST] = { .flags = FLAGS_ALL },
	[OP_CHANGE_CARRY] = { .flags = FLAG_CARRY },
	[OP_TEST_TRANSACTION] = { .flags = FLAGS_ALL },
	[OP_STRING_MOVE] = { BIT(SLOT_RCX) | BIT(SLOT_RSI) | BIT(SLOT_RDI), .memory = true },
	[OP_STRING_STORE] = { BIT(SLOT_RCX) | BIT(SLOT_RDI), .memory = true },
	[OP_STRING_LOAD] = { .slots = BIT(SLOT_RCX) | BIT(SLOT_RSI) | BIT(SLOT_RAX) },
	[OP_STRING_COMPARE] = { BIT(SLOT_RCX) | BIT(SLOT_RSI) | BIT(SLOT_RDI), .flags = FLAGS_ALL },
	[OP_STRING_SCAN] = { BIT(SLOT_RCX) | BIT(SLOT_RDI), .flags = FLAGS_ALL },
	[OP_FLOAT_COMPARE] = { .flags = FLAGS_ALL },
	[OP_FORGET] = { .first = true, .second = true },
	[OP_VECTOR_TEST] = { .flags = FLAGS_ALL },
};

struct tally {
	unsigned long instructions;
	unsigned long stopped;
	unsigned long mistaken;
};

static char **files;

static __u32 whole(__u32 slot)
{
	return slot >= SLOT_AH && slot < SLOT_NONE ? slot - SLOT_AH : slot;
}

static bool is_untracked(ZydisRegister name)
{
	return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_X87 ||
	       ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_FLAGS || /* checked one by one */
	       (name >= ZYDIS_REGISTER_X87CONTROL && name <= ZYDIS_REGISTER_X87TAG) ||
	       name == ZYDIS_REGISTER_MXCSR;
}

static bool writes_register(const struct instruction *ours, ZydisRegister name)
{
	const struct effect *effect = &effects[ours->operation];
	__u32 slot = reference_slot(name);

	if (slot == SLOT_NONE)
		return is_untracked(name);
	return whole(ours->destination) == slot || (effect->first && whole(ours->first) == slot) ||
	       (effect->second && whole(ours->second) == slot) ||
	       (slot < SLOT_VECTOR && effect->slots & BIT(slot));
}

static bool writes_memory(const struct instruction *ours, const ZydisDecodedOperand *operand)
{
	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		return effects[ours->operation].memory;

	return ours->destination == SLOT_MEMORY && ours->rm_size * 8 >= operand->size &&
	       ours->base == reference_slot(operand->mem.base) &&
	       ours->index == reference_slot(operand->mem.index) &&
	       (ours->index == SLOT_ZERO || 1 << ours->scale == operand->mem.scale) &&
	       ours->displacement == operand->mem.disp.value;
}

/* Gives what is wrong, or NULL. */
static const char *mistake_in(const struct instruction *ours, const struct reference *theirs)
{
	const ZydisAccessedFlags *flags = theirs->instruction.cpu_flags;
	__u32 written =
		ours->operation == OP_FORGET ? ours->variant : effects[ours->operation].flags;

	if (ours->length != theirs->instruction.length)
		return "the length differs";
	if (ours->operation <= OP_TRAP)
		return NULL;
	if (flags && ~written & reference_flags(flags->modified | flags->set_0 | flags->set_1 |
						flags->undefined))
		return "a flag is not written";

	for (int i = 0; i < theirs->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &theirs->operands[i];

		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !writes_memory(ours, operand))
			return "memory is not written";
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    !writes_register(ours, operand->reg.value))
			return "a register is not written";
	}
	return NULL;
}

/* Gives the instruction's length, or 1 if it is invalid. */
static size_t compare(const struct code *code, struct tally *tally)
{
	struct instruction ours;
	struct reference theirs;
	const char *mistake;

	lookahead_decode(code, &ours);
	if (!reference_decode(code, &theirs))
		return 1;

	tally->instructions++;
	if (ours.operation == OP_UNSUPPORTED) {
		tally->stopped++;
		return theirs.instruction.length;
	}
	mistake = mistake_in(&ours, &theirs);
	if (mistake && tally->mistaken++ < 20)
		print_error("%s: %s\n", reference_text(code), mistake);
	return theirs.instruction.length;
}

static void compare_section(const Elf_Data *data, struct tally *tally)
{
	for (size_t offset = 0; offset < data->d_size;) {
		size_t left = data->d_size - offset;
		struct code code = { 0 };

		memcpy(&code, (char *)data->d_buf + offset,
		       left < sizeof(code) ? left : sizeof(code));
		offset += compare(&code, tally);
	}
}

static struct tally compare_file(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
	struct tally tally = { 0 };
	GElf_Shdr header;

	assert_non_null(elf);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			compare_section(elf_getdata(section, NULL), &tally);
	}
	elf_end(elf);
	close(file);
	return tally;
}

static void report(const char *name, const struct tally *tally)
{
	print_message("%s: %lu instructions, %lu stopped at, %lu mistaken\n", name,
		      tally->instructions, tally->stopped, tally->mistaken);
	assert_true(tally->instructions > tally->stopped);
	assert_int_equal(tally->mistaken, 0);
}

static void real_code_is_decoded_as_zydis_does_and_seldom_stopped_at(void **state)
{
	(void)state;
	assert_non_null(files[0]);
	for (char **path = files; *path; path++) {
		struct tally tally = compare_file(*path);

		report(*path, &tally);
		assert_true(tally.stopped < MAX_STOPPED_SHARE * tally.instructions);
	}
}

static void every_opcode_is_decoded_as_zydis_does_or_stopped_at(void **state)
{
	struct pattern pattern = FIRST_PATTERN;
	struct tally tally = { 0 };
	struct code code;

	(void)state;
	do {
		assemble_plainly(&pattern, chance_below(SHAPE_COUNT), &code);
		compare(&code, &tally);
		assemble_randomly(&pattern, &code);
		compare(&code, &tally);
	} while (next_pattern(&pattern));
	report("every opcode", &tally);
}

static void an_instruction_of_more_than_15_bytes_is_stopped_at(void **state)
{
	(void)state;
	for (size_t prefixes = 0; prefixes < sizeof(struct code); prefixes++) {
		struct instruction ours;
		struct code code;

		memset(code.bytes, 0x90, sizeof(code));
		memset(code.bytes, 0x66, prefixes);
		lookahead_decode(&code, &ours);
		assert_int_equal(ours.operation, prefixes < 15 ? OP_NOP : OP_UNSUPPORTED);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_code_is_decoded_as_zydis_does_and_seldom_stopped_at),
		cmocka_unit_test(every_opcode_is_decoded_as_zydis_does_or_stopped_at),
		cmocka_unit_test(an_instruction_of_more_than_15_bytes_is_stopped_at),
	};

	(void)argc;
	files = &argv[1];
	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
