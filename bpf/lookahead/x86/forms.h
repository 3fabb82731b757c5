/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The opcode tables. An opcode that has no row is unsupported, and ends a trace. */
#pragma once

#include "bpf/lookahead/x86/form.h"

enum group {
	GROUP_ALU_BYTE,
	GROUP_ALU_FULL,
	GROUP_ALU_SHORT,
	GROUP_SHIFT_BYTE,
	GROUP_SHIFT_FULL,
	GROUP_SHIFT_BYTE_ONCE,
	GROUP_SHIFT_FULL_ONCE,
	GROUP_SHIFT_BYTE_CL,
	GROUP_SHIFT_FULL_CL,
	GROUP_MOVE_BYTE,
	GROUP_MOVE_FULL,
	GROUP_UNARY_BYTE,
	GROUP_UNARY_FULL,
	GROUP_FE,
	GROUP_FF,
	GROUP_BIT_TEST,
	GROUP_LOWEST_BIT,
	GROUP_0F01,
	GROUP_0F01_REGISTER,
	GROUP_0F01_D0,
	GROUP_0F01_F8,
	GROUP_0F1E,
	GROUP_0F1E_REGISTER,
	GROUP_0FAE,
	GROUP_0FAE_MEMORY,
	GROUP_0FAE_REGISTER,
	GROUP_D9,
	GROUP_D9_MEMORY,
	GROUP_DB,
	GROUP_DB_MEMORY,
	GROUP_DD,
	GROUP_DD_MEMORY,
	GROUP_DF,
	GROUP_DF_MEMORY,
	GROUP_DF_REGISTER,
	GROUP_MOVSS_LOAD,
	GROUP_MOVSS_STORE,
	GROUP_MOVSD_LOAD,
	GROUP_MOVSD_STORE,
	GROUP_MOVLPS,
	GROUP_SHIFT_QWORDS,
	GROUP_COUNT,
};

#define FORM_COUNT GROUP_ROW(GROUP_COUNT, 0)

/* clang-format off */
#define IN(group, member)                  [GROUP_ROW(GROUP_##group, member)]
#define IN_RANGE(group, first, last)       [GROUP_ROW(GROUP_##group, first) ... GROUP_ROW(GROUP_##group, last)]
#define ROW(map, prefix, opcode)           [MAP_ROW(MAP_##map, prefix, opcode)]
#define ROWS(map, prefix, first, last)     [MAP_ROW(MAP_##map, prefix, first) ... MAP_ROW(MAP_##map, prefix, last)]

/* The same form without a prefix and with 66; with F3 and F2; and with any of the four. */
#define NP_66(map, first, last, ...) \
	ROWS(map, NP, first, last) = __VA_ARGS__, ROWS(map, P66, first, last) = __VA_ARGS__
#define F3_F2(map, first, last, ...) \
	ROWS(map, PF3, first, last) = __VA_ARGS__, ROWS(map, PF2, first, last) = __VA_ARGS__
#define ANY_PREFIX(map, first, last, ...)  NP_66(map, first, last, __VA_ARGS__), F3_F2(map, first, last, __VA_ARGS__)

/* A form that has a ModRM byte, and changes nothing that is tracked. */
#define HARMLESS(in)                       FORM(in, NOP, NONE, NONE, NONE, BYTE, .traits = MODRM)
/* A form that has a ModRM byte, and changes the flags in a way that is not modelled. */
#define FORGET_FLAGS(in) \
	FORM(in, FORGET, NONE, NONE, NONE, BYTE, .traits = MODRM, .variant = FLAGS_ALL)

TABLE struct form forms[FORM_COUNT] = {
#include "bpf/lookahead/x86/forms_integer.inc"
#include "bpf/lookahead/x86/forms_vector.inc"
#include "bpf/lookahead/x86/forms_x87.inc"
};
/* clang-format on */
