/* SPDX-License-Identifier: BSD-2-Clause */
#include "scene.h"

#include <string.h>
#include <sys/mman.h>

#include "bpf/lookahead/x86/memory.h"
#include "chance.h"

/* Operands lie this far from the ends of the page, which the longest repeat cannot cover. */
#define MARGIN 1024
#define MAX_REPEATS 80

#define RANDOM_EFLAGS                                                                              \
	(ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |               \
	 ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_DF | ZYDIS_CPUFLAG_OF)

/* The modes are rounding, flushing results to zero, and taking subnormal operands for zero. */
#define MXCSR_NO_EXCEPTIONS 0x1f80
#define MXCSR_MODES 0xe040

void scene_map(struct scene *scene)
{
	/* Low enough for 32-bit and absolute addresses to reach. */
	__u8 *pages = mmap(NULL, 3 * PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	scene->code = (struct code *)pages;
	scene->data = (__u64 *)(pages + 2 * PAGE_BYTES);
	host_trust(scene->data, PAGE_BYTES);
}

/* Half are aligned for any operand. The others are close enough together to overlap at times. */
static __u64 random_place(const struct scene *scene)
{
	__u64 offset = chance_below(chance_one_in(4) ? 16 : 256);

	return (__u64)scene->data + PAGE_BYTES / 2 + (chance_one_in(2) ? offset : offset & ~63ULL);
}

static bool is_access(const struct reference *reference, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
	       reference->instruction.mnemonic != ZYDIS_MNEMONIC_NOP;
}

static __u64 value_of(const struct scene *scene, const struct reference *reference,
		      ZydisRegister name)
{
	__u32 slot = reference_slot(name);

	if (slot == SLOT_IP)
		return (__u64)scene->code + reference->instruction.length;
	return slot < LOOKAHEAD_REGISTERS ? scene->cpu.general.registers[slot] : 0;
}

static __u64 address_of(const struct scene *scene, const struct reference *reference,
			const ZydisDecodedOperand *operand)
{
	__u64 address = value_of(scene, reference, operand->mem.base) + operand->mem.disp.value +
			value_of(scene, reference, operand->mem.index) * operand->mem.scale;

	if (reference->instruction.address_width == 32 && operand->mem.base != ZYDIS_REGISTER_RSP)
		address = (__u32)address;
	return address + (operand->mem.segment == ZYDIS_REGISTER_FS ? cpu_fs_base() : 0);
}

/* Moves an operand into the page: by its base register, or else by its displacement. */
static void steer(struct scene *scene, struct reference *reference, ZydisDecodedOperand *operand)
{
	__u32 base = reference_slot(operand->mem.base), index = reference_slot(operand->mem.index);
	__u64 *registers = scene->cpu.general.registers, place = random_place(scene);
	__s32 displacement;

	if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		scene->operand = place;
	if (base < LOOKAHEAD_REGISTERS) {
		registers[base] += place - address_of(scene, reference, operand);
		return;
	}

	if (index < LOOKAHEAD_REGISTERS)
		registers[index] = chance_below(1000);
	displacement = operand->mem.disp.value + place - address_of(scene, reference, operand);
	memcpy(&scene->code->bytes[reference->instruction.raw.disp.offset], &displacement,
	       sizeof(displacement));
	operand->mem.disp.value = displacement;
}

static bool has_bit_offset(const struct reference *reference)
{
	return reference->instruction.meta.category == ZYDIS_CATEGORY_BITBYTE &&
	       reference->instruction.operand_count_visible == 2 &&
	       reference->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       reference->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* Limits the registers that reach beyond an operand's address, and makes some divisions fit. */
static void temper(struct scene *scene, const struct reference *reference)
{
	ZydisMnemonic mnemonic = reference->instruction.mnemonic;
	__u64 *registers = scene->cpu.general.registers;

	if (reference->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP)
		registers[SLOT_RCX] = chance_below(chance_one_in(8) ? MAX_REPEATS : 12);
	if (has_bit_offset(reference))
		registers[reference_slot(reference->operands[1].reg.value)] =
			(__u64)chance_below(4000) - 2000;
	if ((mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV) && chance_one_in(2))
		registers[SLOT_RDX] = 0 - (__u64)chance_below(2);
}

static bool stays_in_page(const struct scene *scene, const struct reference *reference)
{
	for (int i = 0; i < reference->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &reference->operands[i];

		if (is_access(reference, operand) &&
		    address_of(scene, reference, operand) - (__u64)scene->data - MARGIN >
			    PAGE_BYTES - 2UL * MARGIN)
			return false;
	}
	return !has_bit_offset(reference) ||
	       value_of(scene, reference, reference->operands[1].reg.value) + 2000 < 4000;
}

static bool uses_floats(const struct reference *reference)
{
	for (int i = 0; i < reference->instruction.operand_count; i++)
		if (reference->operands[i].element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
		    reference->operands[i].element_type == ZYDIS_ELEMENT_TYPE_FLOAT64)
			return true;
	return false;
}

/* Random bits are seldom numbers of like size. Each word becomes one double, or two floats. */
static void fill_with_floats(struct scene *scene)
{
	bool single = chance_one_in(2);

	for (__u64 i = 0; i < VECTOR_REGISTERS; i++) {
		__u64 word = single ? chance_float(4) << 32 | chance_float(4) : chance_float(8);

		scene->cpu.vectors[i][0] = word;
		scene->data[SCENE_WORDS / 2 + (i + 1) % VECTOR_REGISTERS] = word;
	}
}

bool scene_set(struct scene *scene, const struct code *code, const struct reference *reference)
{
	struct reference steered = *reference;
	bool repetitive = chance_one_in(3);
	struct cpu *cpu = &scene->cpu;

	*scene->code = *code;
	scene->operand = random_place(scene);
	chance_fill(scene->data + MARGIN / sizeof(__u64), SCENE_WORDS / 2, repetitive);
	chance_fill(cpu->general.registers, LOOKAHEAD_REGISTERS, repetitive);
	chance_fill(cpu->masks, MASK_REGISTERS, false);
	for (int i = 0; i < VECTOR_REGISTERS; i++)
		chance_fill(cpu->vectors[i], VECTOR_WORDS, repetitive);
	cpu->general.ip = (__u64)scene->code;
	cpu->general.flags = chance_word() & RANDOM_EFLAGS;
	cpu->general.fs_base = cpu_fs_base();
	cpu->general.mxcsr =
		MXCSR_NO_EXCEPTIONS | (chance_one_in(4) ? chance_word() & MXCSR_MODES : 0);

	if (uses_floats(reference))
		fill_with_floats(scene);
	temper(scene, reference);
	for (int i = 0; i < steered.instruction.operand_count; i++) {
		if (is_access(&steered, &steered.operands[i]))
			steer(scene, &steered, &steered.operands[i]);
	}
	return stays_in_page(scene, &steered);
}

/* One word in three gets some unknown bytes. */
static struct value obscured(__u64 bits)
{
	struct value value = { bits, 0 };

	if (chance_one_in(3))
		value.unknown = chance_one_in(2) ? 1U << chance_below(8) : chance_below(256);
	value.bits ^= chance_word() & bytes_from_bits(value.unknown);
	return value;
}

static void hide(const struct scene *scene, struct machine *machine)
{
	for (int i = 0; i < LOOKAHEAD_REGISTERS; i++)
		machine->slots[i] = obscured(machine->slots[i].bits);
	for (int i = SLOT_MASK; i < SLOT_MASK + MASK_REGISTERS; i++)
		machine->slots[i] = obscured(machine->slots[i].bits);

	machine->unknown_flags = chance_word() & FLAGS_ALL & chance_word();
	machine->flags ^= machine->unknown_flags & chance_word();
	machine->parity_byte ^= machine->unknown_flags & FLAG_PARITY & chance_word();

	for (int i = 0; i < VECTOR_REGISTERS; i++) {
		for (int word = 0; word < VECTOR_WORDS; word++) {
			struct value value = obscured(machine->vector_words[i][word]);

			machine->vector_words[i][word] = value.bits;
			machine->vector_unknown[i] |= value.unknown << 8 * word;
		}
	}

	for (int word = 0; word < VECTOR_WORDS; word++) {
		__u64 address = scene->operand + 8UL * word;
		struct value value = obscured(get_word((void *)address));

		lookahead_store(machine, address, sizeof(__u64), value.bits, value.unknown);
	}
}

void scene_load(const struct scene *scene, struct machine *machine, bool hides)
{
	lookahead_reset(machine, &scene->cpu.general);
	for (int i = 0; i < MASK_REGISTERS; i++)
		machine->slots[SLOT_MASK + i] = known(scene->cpu.masks[i]);
	memcpy(machine->vector_words, scene->cpu.vectors, sizeof(machine->vector_words));
	memset(machine->vector_unknown, 0, sizeof(machine->vector_unknown));
	if (hides)
		hide(scene, machine);
}
