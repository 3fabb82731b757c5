/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Legacy prefixes, the 0F escapes, VEX and EVEX. */
#include "bpf/lookahead/x86/prefixes.h"

#define NO_ROW (-1)

INLINE bool has_several(__u32 bits)
{
	return bits & (bits - 1);
}

GLOBAL int lookahead_read_prefixes(const struct code *code, struct decoder *decoder)
{
	__u32 prefixes = 0, position;

	if (!code || !decoder)
		return 0;

	for (position = 0; position < INSTRUCTION_MAX_LENGTH; position++) {
		__u8 prefix = legacy_prefixes[code->bytes[position]];

		if (!prefix)
			break;
		prefixes |= prefix;
	}
	decoder->position = position;
	decoder->prefixes = prefixes;

	/* Refuse rival prefixes, since the architecture does not say which of the two wins. */
	return !has_several(prefixes & (PREFIX_REPEAT | PREFIX_REPEAT_UNEQUAL)) &&
	       !has_several(prefixes & (PREFIX_FS | PREFIX_GS | PREFIX_FLAT_SEGMENT));
}

INLINE __u32 mandatory_prefix(const struct decoder *decoder)
{
	if (decoder->prefixes & PREFIX_REPEAT)
		return PF3;
	if (decoder->prefixes & PREFIX_REPEAT_UNEQUAL)
		return PF2;
	return decoder->prefixes & PREFIX_OPERAND_SIZE ? P66 : NP;
}

INLINE int read_legacy_escape(const struct code *code, struct decoder *decoder)
{
	__u32 map = MAP_0F;

	decoder->opcode = next_byte(code, decoder);
	if (decoder->opcode == 0x38 || decoder->opcode == 0x3a) {
		map = decoder->opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
		decoder->opcode = next_byte(code, decoder);
	}
	return MAP_ROW(map, mandatory_prefix(decoder), decoder->opcode);
}

/*
 * VEX and EVEX begin alike: a byte with ~R ~X ~B and the map, and a byte with W, ~vvvv and the
 * mandatory prefix.
 */
INLINE int finish_vector_prefix(const struct code *code, struct decoder *decoder, __u32 map,
				__u8 first, __u8 second)
{
	__u32 prefix = second & 3, family;

	if (map < MAP_0F || map > MAP_0F3A)
		return NO_ROW;

	decoder->rex = REX_PRESENT | (second >> 4 & REX_W) | ((first >> 5) ^ 7);
	decoder->vvvv |= (second >> 3 & 15) ^ 15;
	if (prefix == P66)
		decoder->prefixes |= PREFIX_OPERAND_SIZE;

	decoder->opcode = next_byte(code, decoder);
	family = decoder->opcode >> 4;
	if (map == MAP_0F && (family == 0x4 || family == 0x9))
		map = MAP_MASK;
	return MAP_ROW(map, prefix, decoder->opcode);
}

INLINE int read_vex(const struct code *code, struct decoder *decoder)
{
	__u8 first = next_byte(code, decoder), second;

	if (decoder->opcode == 0xc4) {
		second = next_byte(code, decoder);
	} else {
		/* The short form has ~R in the place of W, and implies the rest. */
		second = first & 0x7f;
		first = (first & 0x80) | 0x60 | MAP_0F;
	}
	decoder->encoding = VEX;
	decoder->vector_length = second >> 2 & 1;
	return finish_vector_prefix(code, decoder, first & 0x1f, first, second);
}

INLINE int read_evex(const struct code *code, struct decoder *decoder)
{
	__u8 first = next_byte(code, decoder);
	__u8 second = next_byte(code, decoder);
	__u8 third = next_byte(code, decoder);

	/* APX reaches its extra registers through this bit, and through the top bit of the map. */
	if (!(second & 4))
		return NO_ROW;

	decoder->encoding = EVEX;
	decoder->high_reg = ~first & 16;
	decoder->vvvv = (~third & 8) << 1;
	decoder->write_mask = third & 7;
	decoder->broadcast = third >> 4 & 1;
	decoder->zeroing = third >> 7;
	/* A length field of 3 is valid only as a rounding mode, which implies 64 bytes. */
	decoder->vector_length = (third >> 5 & 3) == 3 ? 2 : third >> 5 & 3;
	return finish_vector_prefix(code, decoder, first & 0xf, first, second);
}

GLOBAL int lookahead_read_escape(const struct code *code, struct decoder *decoder)
{
	const __u32 forbidden =
		PREFIX_OPERAND_SIZE | PREFIX_REPEAT | PREFIX_REPEAT_UNEQUAL | PREFIX_LOCK;

	if (!code || !decoder)
		return NO_ROW;

	if (decoder->opcode == 0x0f)
		return read_legacy_escape(code, decoder);
	if (decoder->rex || (decoder->prefixes & forbidden))
		return NO_ROW;
	return decoder->opcode == 0x62 ? read_evex(code, decoder) : read_vex(code, decoder);
}
