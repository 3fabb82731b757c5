/* SPDX-License-Identifier: BSD-2-Clause */
#include "assembler.h"

#include <stdio.h>

#include "chance.h"

#define FIRST_REGISTER_MODRM 0xc0

/* Each field as it is meant, before VEX or EVEX inverts it. */
struct fields {
	__u8 extra_prefix;
	__u8 modrm;
	__u8 w;
	__u8 rxb;
	__u8 high_reg;
	__u8 vvvv;
	__u8 length;
	__u8 mask;
	__u8 zeroing;
	__u8 broadcast;
	bool long_form; /* REX, or the three-byte VEX, even where nothing needs it */
};

/* The ModRM bytes are those for (%rax) with each reg field, and all that name a register. */
bool next_pattern(struct pattern *pattern)
{
	pattern->modrm += pattern->modrm < FIRST_REGISTER_MODRM ? 8 : 1;
	if (pattern->modrm == 0x40)
		pattern->modrm = FIRST_REGISTER_MODRM;
	if (pattern->modrm || ++pattern->opcode || ++pattern->prefix < MANDATORY_PREFIX_COUNT)
		return true;

	pattern->prefix = NP;
	if (++pattern->map <= MAP_0F3A)
		return true;
	pattern->map = MAP_0F;
	pattern->encoding <<= 1;
	return pattern->encoding <= EVEX;
}

static __u8 *put_legacy(__u8 *next, const struct pattern *pattern, const struct fields *fields)
{
	static const __u8 prefixes[] = { [P66] = 0x66, [PF3] = 0xf3, [PF2] = 0xf2 };

	if (pattern->prefix != NP)
		*next++ = prefixes[pattern->prefix];
	if (fields->w || fields->rxb || fields->long_form)
		*next++ = 0x40 | fields->w << 3 | fields->rxb;
	if (pattern->map)
		*next++ = 0x0f;
	if (pattern->map > MAP_0F)
		*next++ = pattern->map == MAP_0F38 ? 0x38 : 0x3a;
	return next;
}

static __u8 *put_vex(__u8 *next, const struct pattern *pattern, const struct fields *fields)
{
	__u8 last = (~fields->vvvv & 15) << 3 | (fields->length & 1) << 2 | pattern->prefix;

	if (pattern->map == MAP_0F && !fields->w && !(fields->rxb & 3) && !fields->long_form) {
		*next++ = 0xc5;
		*next++ = (~fields->rxb & 4) << 5 | last;
		return next;
	}
	*next++ = 0xc4;
	*next++ = (~fields->rxb & 7) << 5 | pattern->map;
	*next++ = fields->w << 7 | last;
	return next;
}

static __u8 *put_evex(__u8 *next, const struct pattern *pattern, const struct fields *fields)
{
	*next++ = 0x62;
	*next++ = (~fields->rxb & 7) << 5 | !fields->high_reg << 4 | pattern->map;
	*next++ = fields->w << 7 | (~fields->vvvv & 15) << 3 | 4 | pattern->prefix;
	*next++ = fields->zeroing << 7 | fields->length << 5 | fields->broadcast << 4 |
		  (~fields->vvvv & 16) >> 1 | fields->mask;
	return next;
}

/* Gives the place for what follows the ModRM byte. */
static __u8 *assemble(const struct pattern *pattern, const struct fields *fields, struct code *code)
{
	__u8 *next = code->bytes;

	*code = (struct code){ 0 };
	if (fields->extra_prefix)
		*next++ = fields->extra_prefix;
	if (pattern->encoding == LEGACY)
		next = put_legacy(next, pattern, fields);
	else if (pattern->encoding == VEX)
		next = put_vex(next, pattern, fields);
	else
		next = put_evex(next, pattern, fields);
	*next++ = pattern->opcode;
	*next++ = fields->modrm;
	return next;
}

void assemble_plainly(const struct pattern *pattern, __u32 shape, struct code *code)
{
	struct fields fields = { .modrm = pattern->modrm, .w = shape % 2, .length = shape / 2 };

	assemble(pattern, &fields, code);
}

static __u8 random_modrm(__u8 modrm)
{
	__u8 number = chance_below(8);

	switch (chance_below(8)) {
	case 0:
		return modrm;
	case 1:
		return FIRST_REGISTER_MODRM | number << 3 | number;
	case 2:
	case 3:
	case 4:
		return (modrm & 0x38) | (chance_word() & ~0x38);
	default:
		return chance_word();
	}
}

void assemble_randomly(const struct pattern *pattern, struct code *code)
{
	static const __u8 extras[] = { 0x66, 0x66, 0x66, 0x67, 0x64, 0x65, 0x2e, 0xf0, 0xf2, 0xf3 };
	struct fields fields = { .modrm = random_modrm(pattern->modrm) };
	__u8 *next;

	if (chance_one_in(2))
		fields.extra_prefix = extras[chance_below(sizeof(extras))];
	if (chance_one_in(2)) {
		fields.rxb = chance_below(8);
		fields.high_reg = chance_below(2);
		fields.long_form = chance_below(2);
	}
	if (chance_one_in(2))
		fields.vvvv = chance_one_in(4) ? fields.modrm & 7 : chance_below(32);
	if (chance_one_in(2)) {
		fields.mask = chance_below(8);
		fields.zeroing = chance_one_in(3);
	}
	fields.w = chance_one_in(3);
	fields.length = chance_below(3);
	fields.broadcast = chance_one_in(16);

	next = assemble(pattern, &fields, code);
	while (next < code->bytes + sizeof(code->bytes))
		*next++ = chance_operand();
}

/* Zydis 4.0 takes a SIB byte with no base to name r13d, if it has both REX.B and a 67 prefix. */
static bool zydis_errs(const ZydisDecodedInstruction *instruction)
{
	return instruction->attributes & ZYDIS_ATTRIB_HAS_SIB && instruction->address_width == 32 &&
	       instruction->raw.modrm.mod == 0 && instruction->raw.sib.base == 5;
}

bool reference_decode(const struct code *code, struct reference *reference)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	/* Zydis also knows the Xeon Phi's instructions, which reuse some encodings. */
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->bytes, sizeof(code->bytes),
						   &reference->instruction, reference->operands)) &&
	       !zydis_errs(&reference->instruction) &&
	       reference->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNC &&
	       reference->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCV &&
	       reference->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCE;
}

const char *reference_text(const struct code *code)
{
	ZydisDisassembledInstruction disassembly;
	static char text[256];
	int used = 0;

	if (ZYAN_FAILED(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, code->bytes,
					      sizeof(code->bytes), &disassembly)))
		return "an invalid instruction";
	for (int i = 0; i < disassembly.info.length; i++)
		used += sprintf(text + used, "%02x ", code->bytes[i]);
	snprintf(text + used, sizeof(text) - used, "(%s)", disassembly.text);
	return text;
}

__u32 reference_slot(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (name >= ZYDIS_REGISTER_K0 && name <= ZYDIS_REGISTER_K7)
		return SLOT_MASK + name - ZYDIS_REGISTER_K0;
	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
		return SLOT_RAX + whole - ZYDIS_REGISTER_RAX;
	if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
		return SLOT_VECTOR + whole - ZYDIS_REGISTER_ZMM0;
	if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_EIP)
		return SLOT_IP;
	return name == ZYDIS_REGISTER_NONE ? SLOT_ZERO : SLOT_NONE;
}

__u32 reference_flags(__u64 eflags)
{
	return (eflags & ZYDIS_CPUFLAG_CF ? FLAG_CARRY : 0) |
	       (eflags & ZYDIS_CPUFLAG_ZF ? FLAG_ZERO : 0) |
	       (eflags & ZYDIS_CPUFLAG_SF ? FLAG_SIGN : 0) |
	       (eflags & ZYDIS_CPUFLAG_OF ? FLAG_OVERFLOW : 0) |
	       (eflags & ZYDIS_CPUFLAG_PF ? FLAG_PARITY : 0);
}
