/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns bytes into a struct instruction, as the tables in forms.h direct. */
#include "bpf/lookahead/bits.h"
#include "bpf/lookahead/x86/forms.h"
#include "bpf/lookahead/x86/prefixes.h"

#define MOD_REGISTER 3
#define RM_HAS_SIB 4
#define NO_BASE 5
#define OPCODE_NOP 0x90

/* clang-format off */
/* In bytes. The columns: no prefix, 66, W, and both. An operand size of 0 is unsupported. */
TABLE __u8 sizes[WIDTH_COUNT][4] = {
	[BYTE]   = {  1,  1,  1,  1 },
	[WORD]   = {  2,  2,  2,  2 },
	[DWORD]  = {  4,  4,  4,  4 },
	[QWORD]  = {  8,  8,  8,  8 },
	[TBYTE]  = { 10, 10, 10, 10 },
	[XMM]    = { 16, 16, 16, 16 },
	[YMM]    = { 32, 32, 32, 32 },
	[VECTOR] = { 16, 16, 16, 16 },
	[FULL]   = {  4,  2,  8,  8 },
	[HALF]   = {  2,  1,  4,  4 },
	[CAPPED] = {  4,  2,  4,  4 },
	[WIDE]   = {  4,  4,  8,  8 },
	[STACK]  = {  8,  0,  8,  8 },
	[MASK]   = {  2,  1,  8,  4 },
};
/* clang-format on */

/* Returns a row's form. A row out of range gives REX's row, which is empty as REX is no opcode. */
INLINE const struct form *form_at(__u64 row)
{
	const struct form *form;

	pin(row);
	form = &forms[row < FORM_COUNT ? row : REX_PRESENT];
	pin(form);
	return form;
}

INLINE __u32 traits_of(const struct form *form)
{
	return form->traits | form->implied_traits;
}

INLINE __u32 size_of(const struct decoder *decoder, __u32 width)
{
	__u32 column = (decoder->prefixes & PREFIX_OPERAND_SIZE) | (decoder->rex & REX_W) >> 2;

	return BOUNDED(BOUNDED(sizes, width), column);
}

INLINE __u32 reg_number(const struct decoder *decoder)
{
	return (decoder->modrm >> 3 & 7) | (decoder->rex & REX_R) << 1;
}

/* Three bits of an opcode, a ModRM byte or a SIB byte, as REX.B extends them. */
INLINE __u32 base_number(const struct decoder *decoder, __u32 byte)
{
	return (byte & 7) | (decoder->rex & REX_B) << 3;
}

INLINE const struct form *take_row(struct instruction *instruction, __u32 row)
{
	instruction->form = row;
	return form_at(row);
}

INLINE const struct form *follow_groups(const struct form *form, __u32 modrm,
					struct instruction *instruction)
{
	if (unlikely(form->operation == OP_BY_MOD))
		form = take_row(instruction, GROUP_ROW(form->variant, modrm >> 6 == MOD_REGISTER));
	if (form->operation == OP_BY_REG)
		form = take_row(instruction, GROUP_ROW(form->variant, modrm >> 3 & 7));
	if (unlikely(form->operation == OP_BY_RM))
		form = take_row(instruction, GROUP_ROW(form->variant, modrm & 7));
	return form;
}

/* Reads from any REX prefix to the opcode, and peeks at the ModRM byte. */
INLINE const struct form *find_form(const struct code *code, struct decoder *decoder,
				    struct instruction *instruction)
{
	__u32 byte = *code_at(code, decoder->position);
	__u32 is_rex = is_zero((byte & 0xf0) ^ REX_PRESENT);
	const struct form *form;

	decoder->rex = byte & (0 - is_rex);
	decoder->position += is_rex;
	decoder->opcode = next_byte(code, decoder);
	form = take_row(instruction, decoder->opcode);
	if (form->operation == OP_ESCAPE)
		form = take_row(instruction, lookahead_read_escape(code, decoder));

	decoder->modrm = *code_at(code, decoder->position);
	return form->operation > OP_ESCAPE ? follow_groups(form, decoder->modrm, instruction)
					   : form;
}

/* Reads a signed field of 0 to 8 bytes. */
INLINE __s64 read_signed(const struct code *code, struct decoder *decoder, __u32 size)
{
	__u64 word = get_word(code_at(code, decoder->position)) & (is_zero(size) - 1);

	decoder->position += size;
	return sign_extend(word, size);
}

/* Reads what follows a ModRM byte that names memory. */
INLINE void read_address(const struct code *code, struct decoder *decoder,
			 struct instruction *instruction)
{
	__u32 mod = decoder->modrm >> 6, displacement_size = mod * mod;
	__u32 base = decoder->modrm, absent_base = SLOT_IP;

	instruction->index = SLOT_ZERO;
	if ((base & 7) == RM_HAS_SIB) {
		__u32 sib = next_byte(code, decoder);
		__u32 index = (sib >> 3 & 7) | (decoder->rex & REX_X) << 2;

		if (index != SLOT_RSP)
			instruction->index = index;
		instruction->scale = sib >> 6;
		base = sib;
		absent_base = SLOT_ZERO;
	}

	instruction->base = base_number(decoder, base);
	if ((mod << 3 | (base & 7)) == NO_BASE) {
		instruction->base = absent_base;
		displacement_size = 4;
	}
	instruction->displacement = read_signed(code, decoder, displacement_size);
}

/* Returns a general or fixed operand's slot. `numbers` has a register for each enum source. */
INLINE __u32 general_slot(__u64 numbers, __u32 operand)
{
	return (__u8)(numbers >> OPERAND_SOURCE(operand) * 8) + OPERAND_DETAIL(operand);
}

INLINE void name_operands(const struct decoder *decoder, const struct form *form, __u64 rm,
			  struct instruction *instruction)
{
	__u64 numbers = (__u64)reg_number(decoder) << SOURCE_REG * 8 | rm << SOURCE_RM * 8 |
			(__u64)decoder->vvvv << SOURCE_VVVV * 8 |
			(__u64)base_number(decoder, decoder->opcode) << SOURCE_OPCODE * 8;

	instruction->destination = general_slot(numbers, form->destination);
	instruction->first = general_slot(numbers, form->first);
	instruction->second = general_slot(numbers, form->second);
}

/* Without REX, the byte registers 4 to 7 are ah, ch, dh and bh. */
INLINE void name_high_byte(struct instruction *instruction, __u32 operand, __u8 *slot)
{
	__u32 size = IS_RM(operand) ? instruction->rm_size : instruction->size;

	if (size == 1 && *slot >= SLOT_RSP && *slot <= SLOT_RDI) {
		*slot += SLOT_AH - SLOT_RSP;
		instruction->access |= ACCESS_HIGH_BYTE;
	}
}

/* Corrects a slot that name_operands() took for a general register. */
GLOBAL int lookahead_banked_slot(const struct decoder *decoder, __u32 operand, __u32 slot)
{
	__u32 bank = OPERAND_DETAIL(operand), number = slot - bank;

	if (!decoder || !IS_BANKED(operand))
		return slot;
	if (IS_RM(operand) && number == SLOT_MEMORY)
		return SLOT_MEMORY;
	if (bank == BANK_MASK || (bank == BANK_COMPARISON && decoder->encoding == EVEX))
		return SLOT_MASK + number % MASK_REGISTERS;

	if (OPERAND_SOURCE(operand) == SOURCE_REG)
		number |= decoder->high_reg;
	else if (IS_RM(operand) && decoder->encoding == EVEX)
		number |= (decoder->rex & REX_X) << 3;
	return SLOT_VECTOR + number;
}

/* An SSE instruction has no vvvv: it overwrites its first source. */
INLINE void name_legacy_vvvv(const struct decoder *decoder, const struct form *form,
			     struct instruction *instruction)
{
	if (form->destination == XVVVV)
		instruction->destination = SLOT_VECTOR + base_number(decoder, decoder->modrm);
	if (form->first == XVVVV)
		instruction->first = instruction->destination;
	if (form->second == XVVVV)
		instruction->second = instruction->destination;
}

INLINE void apply_evex(const struct decoder *decoder, const struct form *form,
		       struct instruction *instruction)
{
	bool masks_a_part =
		decoder->write_mask && form->rm_width && form->operation != OP_BROADCAST;

	instruction->write_mask = decoder->write_mask;
	if (decoder->zeroing)
		instruction->modifiers |= MODIFIER_ZEROING;
	if (traits_of(form) & W_DOUBLES && decoder->rex & REX_W)
		instruction->variant++;
	/* A one-byte displacement counts in operands, not in bytes. */
	if (decoder->modrm >> 6 == 1)
		instruction->displacement *= instruction->rm_size;

	if (form->operation > OP_FORGET && (decoder->broadcast || masks_a_part)) {
		instruction->operation = OP_FORGET;
		instruction->first = instruction->second = SLOT_NONE;
		instruction->variant = 0;
	} else if (form->operation < OP_FORGET && (decoder->broadcast || masks_a_part)) {
		/* A scalar operation has a write mask, or a rounding mode of its own. */
		instruction->second = SLOT_UNKNOWN;
	}
}

GLOBAL int lookahead_decode_vector(const struct decoder *decoder, struct instruction *instruction)
{
	const struct form *form;

	if (!decoder || !instruction)
		return 0;

	form = form_at(instruction->form);
	instruction->destination =
		lookahead_banked_slot(decoder, form->destination, instruction->destination);
	instruction->first = lookahead_banked_slot(decoder, form->first, instruction->first);
	instruction->second = lookahead_banked_slot(decoder, form->second, instruction->second);

	if (form->width == VECTOR) {
		instruction->size <<= decoder->vector_length & 3;
		if (!form->rm_width)
			instruction->rm_size = instruction->size;
	}

	if (decoder->encoding == LEGACY)
		name_legacy_vvvv(decoder, form, instruction);
	else
		instruction->modifiers |= MODIFIER_CLEARS_UPPER;
	if (decoder->encoding == EVEX)
		apply_evex(decoder, form, instruction);
	return 0;
}

GLOBAL int lookahead_apply_prefixes(const struct decoder *decoder, struct instruction *instruction)
{
	__u32 prefixes;

	if (!decoder || !instruction)
		return 0;

	prefixes = decoder->prefixes;
	if (prefixes & PREFIX_REPEAT)
		instruction->modifiers |= MODIFIER_REPEAT;
	if (prefixes & PREFIX_REPEAT_UNEQUAL)
		instruction->modifiers |= MODIFIER_REPEAT | MODIFIER_REPEAT_UNEQUAL;
	/* F3 90 is pause, or with REX.B perhaps an exchange. refine() makes the plain one a nop. */
	if (prefixes & PREFIX_REPEAT && instruction->form == OPCODE_NOP)
		instruction->operation = OP_UNSUPPORTED;
	if (!(prefixes & (PREFIX_ADDRESS_SIZE | PREFIX_FS | PREFIX_GS)))
		return 0;

	/* An address-size or segment prefix changes these operations' implicit operands. */
	if (instruction->operation == OP_JUMP_IF_ZERO ||
	    (instruction->operation >= OP_STRING_MOVE && instruction->operation <= OP_STRING_SCAN))
		instruction->operation = OP_UNSUPPORTED;

	if (prefixes & PREFIX_ADDRESS_SIZE)
		instruction->access |= ACCESS_SHORT_ADDRESS;
	if (prefixes & (PREFIX_FS | PREFIX_GS) && instruction->second != SLOT_ADDRESS) {
		instruction->access |= ACCESS_SEGMENT;
		instruction->segment = prefixes & PREFIX_FS ? SLOT_FS_BASE : SLOT_UNKNOWN;
	}
	return 0;
}

/* Returns false if the form does not allow what the ModRM byte says. */
INLINE bool read_operands(const struct code *code, struct decoder *decoder, const struct form *form,
			  struct instruction *instruction)
{
	__u32 traits = traits_of(form), rm = base_number(decoder, decoder->modrm);

	decoder->position += traits & MODRM;
	if (traits & MODRM && decoder->modrm >> 6 != MOD_REGISTER) {
		read_address(code, decoder, instruction);
		instruction->access = ACCESS_ADDRESS | (traits & (LOADS | STORES | BIT_STRING));
		rm = SLOT_MEMORY;
	} else if (unlikely(traits & MEMORY_ONLY)) {
		return false;
	}

	instruction->immediate = read_signed(code, decoder, size_of(decoder, form->immediate)) +
				 is_zero(form->immediate ^ ONE);
	name_operands(decoder, form, rm, instruction);
	return true;
}

/* Applies the special cases of decoding, once an instruction's operands have their slots. */
INLINE void refine(const struct decoder *decoder, const struct form *form,
		   struct instruction *instruction)
{
	if (unlikely(traits_of(form) & BANKED)) {
		lookahead_decode_vector(decoder, instruction);
	} else if (unlikely((instruction->rm_size | decoder->rex) == 1)) {
		name_high_byte(instruction, form->destination, &instruction->destination);
		name_high_byte(instruction, form->first, &instruction->first);
		name_high_byte(instruction, form->second, &instruction->second);
	}

	if (unlikely(decoder->prefixes))
		lookahead_apply_prefixes(decoder, instruction);
	if (instruction->first == instruction->second && traits_of(form) & CANCELS)
		instruction->first = instruction->second = SLOT_ZERO;
	/* Opcode 90 is a nop: as an exchange of eax with itself, it would clear the upper half. */
	if (unlikely(instruction->form == OPCODE_NOP) && instruction->destination == SLOT_RAX)
		instruction->operation = OP_NOP;
}

GLOBAL int lookahead_decode(const struct code *code, struct instruction *instruction)
{
	struct decoder decoder __attribute__((aligned(8))) = { .encoding = LEGACY };
	const struct form *form;

	if (!code || !instruction)
		return 0;

	*instruction = (struct instruction){ .operation = OP_UNSUPPORTED };
	if (unlikely(legacy_prefixes[code->bytes[0]]) && !lookahead_read_prefixes(code, &decoder))
		return 0;

	form = find_form(code, &decoder, instruction);
	instruction->size = size_of(&decoder, form->width);
	if (!(form->encodings & decoder.encoding) || !instruction->size)
		return 0;
	if (!read_operands(code, &decoder, form, instruction) ||
	    decoder.position > INSTRUCTION_MAX_LENGTH)
		return 0;

	instruction->operation = form->operation;
	instruction->variant = form->variant;
	instruction->opcode = decoder.opcode;
	instruction->length = decoder.position;
	instruction->rm_size =
		form->rm_width ? size_of(&decoder, form->rm_width) : instruction->size;
	refine(&decoder, form, instruction);
	return 0;
}
