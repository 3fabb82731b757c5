/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The forms on vector and mask registers. MMX has none. An element is given as log2 of its size. */

#define LOAD(in, ...)                  FORM(in, VECTOR_MOVE, XREG, NONE, XRM, VECTOR, __VA_ARGS__)
#define STORE(in, ...)                 FORM(in, VECTOR_MOVE, XRM, NONE, XREG, VECTOR, __VA_ARGS__)
#define BINARY(in, name, element, ...) FORM(in, name, XREG, XVVVV, XRM, VECTOR, .variant = (element), __VA_ARGS__)
#define COMPARE(in, name, element, ...) FORM(in, name, CREG, XVVVV, XRM, VECTOR, .variant = (element), __VA_ARGS__)

/* Whole registers: movups, movaps, movdqa, movdqu, lddqu, and their non-temporal forms. */
#define MOVES(prefix, load, store, in, ...) \
	ROW(0F, prefix, load) = LOAD(in, __VA_ARGS__), ROW(0F, prefix, store) = STORE(in, __VA_ARGS__)

MOVES(NP,  0x10, 0x11, ANY_ENCODING, .variant = 2),
MOVES(P66, 0x10, 0x11, ANY_ENCODING, .variant = 3),
MOVES(NP,  0x28, 0x29, ANY_ENCODING, .variant = 2),
MOVES(P66, 0x28, 0x29, ANY_ENCODING, .variant = 3),
MOVES(P66, 0x6f, 0x7f, ANY_ENCODING, .variant = 2, .traits = W_DOUBLES),
MOVES(PF3, 0x6f, 0x7f, ANY_ENCODING, .variant = 2, .traits = W_DOUBLES),
MOVES(PF2, 0x6f, 0x7f, EVEX,         .variant = 0, .traits = W_DOUBLES),
NP_66(0F, 0x2b, 0x2b,  STORE(ANY_ENCODING, .traits = MEMORY_ONLY)),
ROW(0F, P66, 0xe7) =   STORE(ANY_ENCODING, .traits = MEMORY_ONLY),
ROW(0F, PF2, 0xf0) =   LOAD(UP_TO_VEX,     .traits = MEMORY_ONLY),
ROW(0F38, P66, 0x2a) = LOAD(ANY_ENCODING,  .traits = MEMORY_ONLY),

/* movd and movq. */
ROW(0F, P66, 0x6e) = FORM(ANY_ENCODING, VECTOR_MOVE, XREG, NONE, RM,   XMM, .rm_width = WIDE),
ROW(0F, P66, 0x7e) = FORM(ANY_ENCODING, VECTOR_MOVE, RM,   NONE, XREG, XMM, .rm_width = WIDE),
ROW(0F, PF3, 0x7e) = FORM(ANY_ENCODING, VECTOR_MOVE, XREG, NONE, XRM,  XMM, .rm_width = QWORD),
ROW(0F, P66, 0xd6) = FORM(ANY_ENCODING, VECTOR_MOVE, XRM,  NONE, XREG, XMM, .rm_width = QWORD),

/* movss and movsd, which clear the rest of a register only when they load it from memory. */
#define SCALAR_MOVES(prefix, name, size) \
	ROW(0F, prefix, 0x10) =         BY(MOD, GROUP_##name##_LOAD), \
	IN(name##_LOAD, IN_MEMORY) =    FORM(ANY_ENCODING, VECTOR_MOVE, XREG, NONE,  XRM,  XMM, .rm_width = (size)), \
	IN(name##_LOAD, IN_REGISTER) =  FORM(ANY_ENCODING, INSERT,      XREG, XVVVV, XRM,  XMM, .rm_width = (size)), \
	ROW(0F, prefix, 0x11) =         BY(MOD, GROUP_##name##_STORE), \
	IN(name##_STORE, IN_MEMORY) =   FORM(ANY_ENCODING, VECTOR_MOVE, XRM,  NONE,  XREG, XMM, .rm_width = (size)), \
	IN(name##_STORE, IN_REGISTER) = FORM(ANY_ENCODING, INSERT,      XRM,  XVVVV, XREG, XMM, .rm_width = (size))

SCALAR_MOVES(PF3, MOVSS, DWORD),
SCALAR_MOVES(PF2, MOVSD, QWORD),

/* Halves: movlps, movhlps, movhps and movlhps. */
NP_66(0F, 0x12, 0x12,     BY(MOD, GROUP_MOVLPS)),
IN(MOVLPS, IN_MEMORY) =   FORM(ANY_ENCODING, INSERT,      XREG, XVVVV, XRM,   XMM, .rm_width = QWORD),
IN(MOVLPS, IN_REGISTER) = FORM(ANY_ENCODING, UNPACK_HIGH, XREG, XRM,   XVVVV, XMM, .variant = 3),
NP_66(0F, 0x13, 0x13,     FORM(ANY_ENCODING, VECTOR_MOVE, XRM,  NONE,  XREG,  XMM, .rm_width = QWORD, .traits = MEMORY_ONLY)),
NP_66(0F, 0x16, 0x16,     FORM(ANY_ENCODING, INSERT,      XREG, XVVVV, XRM,   XMM, .rm_width = QWORD, .immediate = ONE)),
NP_66(0F, 0x17, 0x17,     FORM(ANY_ENCODING, EXTRACT,     XRM,  NONE,  XREG,  XMM, .rm_width = QWORD, .immediate = ONE, .traits = MEMORY_ONLY)),

/* One element or one lane: pinsr, pextr, extractps, vinsert and vextract. */
#define PUT(in, from, size, part) FORM(in, INSERT,  XREG, XVVVV, from, size, .rm_width = (part), .immediate = BYTE)
#define GET(in, to, size, part)   FORM(in, EXTRACT, to,   NONE,  XREG, size, .rm_width = (part), .immediate = BYTE)

ROW(0F3A, P66, 0x20) = PUT(ANY_ENCODING, RM,  XMM,    BYTE),
ROW(0F, P66, 0xc4) =   PUT(ANY_ENCODING, RM,  XMM,    WORD),
ROW(0F3A, P66, 0x22) = PUT(ANY_ENCODING, RM,  XMM,    WIDE),
ROW(0F3A, P66, 0x18) = PUT(FROM_VEX,     XRM, VECTOR, XMM),
ROW(0F3A, P66, 0x38) = PUT(FROM_VEX,     XRM, VECTOR, XMM),
ROW(0F3A, P66, 0x1a) = PUT(EVEX,         XRM, VECTOR, YMM),
ROW(0F3A, P66, 0x3a) = PUT(EVEX,         XRM, VECTOR, YMM),
ROW(0F3A, P66, 0x14) = GET(ANY_ENCODING, RM,  XMM,    BYTE),
ROW(0F3A, P66, 0x15) = GET(ANY_ENCODING, RM,  XMM,    WORD),
ROW(0F3A, P66, 0x16) = GET(ANY_ENCODING, RM,  XMM,    WIDE),
ROW(0F3A, P66, 0x17) = GET(ANY_ENCODING, RM,  XMM,    DWORD),
ROW(0F3A, P66, 0x19) = GET(FROM_VEX,     XRM, VECTOR, XMM),
ROW(0F3A, P66, 0x39) = GET(FROM_VEX,     XRM, VECTOR, XMM),
ROW(0F3A, P66, 0x1b) = GET(EVEX,         XRM, VECTOR, YMM),
ROW(0F3A, P66, 0x3b) = GET(EVEX,         XRM, VECTOR, YMM),
ROW(0F, P66, 0xc5) =   FORM(ANY_ENCODING, EXTRACT, REG, NONE, XRM, XMM, .rm_width = WORD, .immediate = BYTE),

/* Broadcasts of one element. */
#define SPREAD(in, from, part, element, ...) \
	FORM(in, BROADCAST, XREG, NONE, from, VECTOR, .rm_width = (part), .variant = (element), __VA_ARGS__)

ROW(0F38, P66, 0x78) = SPREAD(FROM_VEX, XRM, BYTE,  0),
ROW(0F38, P66, 0x79) = SPREAD(FROM_VEX, XRM, WORD,  1),
ROW(0F38, P66, 0x18) = SPREAD(FROM_VEX, XRM, DWORD, 2),
ROW(0F38, P66, 0x58) = SPREAD(FROM_VEX, XRM, DWORD, 2),
ROW(0F38, P66, 0x19) = SPREAD(FROM_VEX, XRM, QWORD, 2, .traits = W_DOUBLES),
ROW(0F38, P66, 0x59) = SPREAD(FROM_VEX, XRM, QWORD, 2, .traits = W_DOUBLES),
ROW(0F38, P66, 0x7a) = SPREAD(EVEX,     RM,  BYTE,  0),
ROW(0F38, P66, 0x7b) = SPREAD(EVEX,     RM,  WORD,  1),
ROW(0F38, P66, 0x7c) = SPREAD(EVEX,     RM,  WIDE,  2, .traits = W_DOUBLES),

/* Unpacking and shuffles. */
ROW(0F, NP, 0x14) =    BINARY(ANY_ENCODING, UNPACK_LOW,    2),
ROW(0F, P66, 0x14) =   BINARY(ANY_ENCODING, UNPACK_LOW,    3),
ROW(0F, NP, 0x15) =    BINARY(ANY_ENCODING, UNPACK_HIGH,   2),
ROW(0F, P66, 0x15) =   BINARY(ANY_ENCODING, UNPACK_HIGH,   3),
ROW(0F, P66, 0x60) =   BINARY(ANY_ENCODING, UNPACK_LOW,    0),
ROW(0F, P66, 0x61) =   BINARY(ANY_ENCODING, UNPACK_LOW,    1),
ROW(0F, P66, 0x62) =   BINARY(ANY_ENCODING, UNPACK_LOW,    2),
ROW(0F, P66, 0x6c) =   BINARY(ANY_ENCODING, UNPACK_LOW,    3),
ROW(0F, P66, 0x68) =   BINARY(ANY_ENCODING, UNPACK_HIGH,   0),
ROW(0F, P66, 0x69) =   BINARY(ANY_ENCODING, UNPACK_HIGH,   1),
ROW(0F, P66, 0x6a) =   BINARY(ANY_ENCODING, UNPACK_HIGH,   2),
ROW(0F, P66, 0x6d) =   BINARY(ANY_ENCODING, UNPACK_HIGH,   3),
ROW(0F38, P66, 0x00) = BINARY(ANY_ENCODING, SHUFFLE_BYTES, 0),
ROW(0F, NP, 0xc6) =    BINARY(ANY_ENCODING, SHUFFLE_PAIR,  2, .immediate = BYTE),
ROW(0F, P66, 0xc6) =   BINARY(ANY_ENCODING, SHUFFLE_PAIR,  3, .immediate = BYTE),
ROW(0F3A, P66, 0x0f) = BINARY(ANY_ENCODING, ALIGN,         0, .immediate = BYTE),
ROW(0F, P66, 0x70) =   FORM(ANY_ENCODING, SHUFFLE_DWORDS,    XREG,  NONE, XRM,  VECTOR, .immediate = BYTE, .variant = 2),
ROW(0F, PF2, 0x70) =   FORM(ANY_ENCODING, SHUFFLE_LOW_WORDS, XREG,  NONE, XRM,  VECTOR, .immediate = BYTE, .variant = 1),
ROW(0F, P66, 0x73) =   BY(REG, GROUP_SHIFT_QWORDS),
IN(SHIFT_QWORDS, 2) =  FORM(ANY_ENCODING, FORGET,            XVVVV, NONE, NONE, VECTOR, .immediate = BYTE, .traits = MODRM),
IN(SHIFT_QWORDS, 3) =  FORM(ANY_ENCODING, BYTES_RIGHT,       XVVVV, NONE, XRM,  VECTOR, .immediate = BYTE),
IN(SHIFT_QWORDS, 6) =  FORM(ANY_ENCODING, FORGET,            XVVVV, NONE, NONE, VECTOR, .immediate = BYTE, .traits = MODRM),
IN(SHIFT_QWORDS, 7) =  FORM(ANY_ENCODING, BYTES_LEFT,        XVVVV, NONE, XRM,  VECTOR, .immediate = BYTE),

/* Logic, in its integer and floating-point spellings. */
#define LANE_LOGIC(floating, integer, name, cancels) \
	NP_66(0F, floating, floating, BINARY(ANY_ENCODING, name, 2, .traits = W_DOUBLES | (cancels))), \
	ROW(0F, P66, integer) =       BINARY(ANY_ENCODING, name, 2, .traits = W_DOUBLES | (cancels))

LANE_LOGIC(0x54, 0xdb, LANE_AND,     0),
LANE_LOGIC(0x55, 0xdf, LANE_AND_NOT, CANCELS),
LANE_LOGIC(0x56, 0xeb, LANE_OR,      0),
LANE_LOGIC(0x57, 0xef, LANE_XOR,     CANCELS),
ROW(0F3A, P66, 0x25) = BINARY(EVEX, LANE_TERNARY, 2, .traits = W_DOUBLES, .immediate = BYTE),

/* Integer arithmetic. The minima and maxima are the unsigned ones. */
ROW(0F, P66, 0xfc) =   BINARY(ANY_ENCODING, LANE_ADD,      0),
ROW(0F, P66, 0xfd) =   BINARY(ANY_ENCODING, LANE_ADD,      1),
ROW(0F, P66, 0xfe) =   BINARY(ANY_ENCODING, LANE_ADD,      2),
ROW(0F, P66, 0xd4) =   BINARY(ANY_ENCODING, LANE_ADD,      3),
ROW(0F, P66, 0xf8) =   BINARY(ANY_ENCODING, LANE_SUBTRACT, 0, .traits = CANCELS),
ROW(0F, P66, 0xf9) =   BINARY(ANY_ENCODING, LANE_SUBTRACT, 1, .traits = CANCELS),
ROW(0F, P66, 0xfa) =   BINARY(ANY_ENCODING, LANE_SUBTRACT, 2, .traits = CANCELS),
ROW(0F, P66, 0xfb) =   BINARY(ANY_ENCODING, LANE_SUBTRACT, 3, .traits = CANCELS),
ROW(0F, P66, 0xda) =   BINARY(ANY_ENCODING, LANE_MINIMUM,  0),
ROW(0F38, P66, 0x3a) = BINARY(ANY_ENCODING, LANE_MINIMUM,  1),
ROW(0F38, P66, 0x3b) = BINARY(ANY_ENCODING, LANE_MINIMUM,  2, .traits = W_DOUBLES),
ROW(0F, P66, 0xde) =   BINARY(ANY_ENCODING, LANE_MAXIMUM,  0),
ROW(0F38, P66, 0x3e) = BINARY(ANY_ENCODING, LANE_MAXIMUM,  1),
ROW(0F38, P66, 0x3f) = BINARY(ANY_ENCODING, LANE_MAXIMUM,  2, .traits = W_DOUBLES),

/* Comparisons, and the ways from their results to a general register or the flags. */
ROW(0F, P66, 0x74) =   COMPARE(ANY_ENCODING, LANE_EQUAL,    0, .traits = CANCELS),
ROW(0F, P66, 0x75) =   COMPARE(ANY_ENCODING, LANE_EQUAL,    1, .traits = CANCELS),
ROW(0F, P66, 0x76) =   COMPARE(ANY_ENCODING, LANE_EQUAL,    2, .traits = CANCELS),
ROW(0F38, P66, 0x29) = COMPARE(ANY_ENCODING, LANE_EQUAL,    3, .traits = CANCELS),
ROW(0F, P66, 0x64) =   COMPARE(ANY_ENCODING, LANE_GREATER,  0, .traits = CANCELS),
ROW(0F, P66, 0x65) =   COMPARE(ANY_ENCODING, LANE_GREATER,  1, .traits = CANCELS),
ROW(0F, P66, 0x66) =   COMPARE(ANY_ENCODING, LANE_GREATER,  2, .traits = CANCELS),
ROW(0F38, P66, 0x37) = COMPARE(ANY_ENCODING, LANE_GREATER,  3, .traits = CANCELS),
ROW(0F3A, P66, 0x3f) = COMPARE(EVEX, LANE_COMPARE,          0, .traits = W_DOUBLES, .immediate = BYTE),
ROW(0F3A, P66, 0x1f) = COMPARE(EVEX, LANE_COMPARE,          2, .traits = W_DOUBLES, .immediate = BYTE),
ROW(0F3A, P66, 0x3e) = COMPARE(EVEX, LANE_COMPARE_UNSIGNED, 0, .traits = W_DOUBLES, .immediate = BYTE),
ROW(0F3A, P66, 0x1e) = COMPARE(EVEX, LANE_COMPARE_UNSIGNED, 2, .traits = W_DOUBLES, .immediate = BYTE),
ROW(0F38, P66, 0x26) = COMPARE(EVEX, LANE_TEST,             0, .traits = W_DOUBLES),
ROW(0F38, P66, 0x27) = COMPARE(EVEX, LANE_TEST,             2, .traits = W_DOUBLES),
ROW(0F38, PF3, 0x26) = COMPARE(EVEX, LANE_TEST_NOT,         0, .traits = W_DOUBLES),
ROW(0F38, PF3, 0x27) = COMPARE(EVEX, LANE_TEST_NOT,         2, .traits = W_DOUBLES),
ROW(0F, P66, 0xd7) =   FORM(UP_TO_VEX, VECTOR_SIGNS, REG,  NONE, XRM, VECTOR, .variant = 0),
ROW(0F, NP, 0x50) =    FORM(UP_TO_VEX, VECTOR_SIGNS, REG,  NONE, XRM, VECTOR, .variant = 2),
ROW(0F, P66, 0x50) =   FORM(UP_TO_VEX, VECTOR_SIGNS, REG,  NONE, XRM, VECTOR, .variant = 3),
ROW(0F38, PF3, 0x29) = FORM(EVEX,      VECTOR_SIGNS, KREG, NONE, XRM, VECTOR, .variant = 0, .traits = W_DOUBLES),
ROW(0F38, PF3, 0x39) = FORM(EVEX,      VECTOR_SIGNS, KREG, NONE, XRM, VECTOR, .variant = 2, .traits = W_DOUBLES),
ROW(0F38, P66, 0x17) = FORM(UP_TO_VEX, VECTOR_TEST,  NONE, XREG, XRM, VECTOR),

/* vzeroupper and vzeroall. */
ROW(0F, NP, 0x77) = FORM(VEX, ZERO_UPPER, NONE, NONE, NONE, VECTOR, .traits = BANKED),

/* Scalar floating point. With F3 the operands are floats, and with F2 doubles. */
#define SCALAR(in, name, to, part, ...) FORM(in, FLOAT_##name, to, XVVVV, XRM, XMM, .rm_width = (part), __VA_ARGS__)
#define SCALARS(opcode, name, to, ...) \
	ROW(0F, PF3, opcode) = SCALAR(ANY_ENCODING, name, to, DWORD, __VA_ARGS__), \
	ROW(0F, PF2, opcode) = SCALAR(ANY_ENCODING, name, to, QWORD, __VA_ARGS__)
#define TO_INTEGER(opcode, name) \
	ROW(0F, PF3, opcode) = FORM(ANY_ENCODING, FLOAT_##name, REG, NONE, XRM, WIDE, .rm_width = DWORD), \
	ROW(0F, PF2, opcode) = FORM(ANY_ENCODING, FLOAT_##name, REG, NONE, XRM, WIDE, .rm_width = QWORD)

SCALARS(0x51, ROOT,     XREG),
SCALARS(0x58, ADD,      XREG),
SCALARS(0x59, MULTIPLY, XREG),
SCALARS(0x5c, SUBTRACT, XREG),
SCALARS(0x5d, MINIMUM,  XREG),
SCALARS(0x5e, DIVIDE,   XREG),
SCALARS(0x5f, MAXIMUM,  XREG),
SCALARS(0xc2, TEST,     CREG, .immediate = BYTE),
TO_INTEGER(0x2c, TRUNCATE),
TO_INTEGER(0x2d, TO_INTEGER),
ROW(0F, PF3, 0x5a) =        SCALAR(ANY_ENCODING, CONVERT, XREG, DWORD, .variant = 8),
ROW(0F, PF2, 0x5a) =        SCALAR(ANY_ENCODING, CONVERT, XREG, QWORD, .variant = 4),
ROW(0F3A, P66, 0x0a) =      SCALAR(ANY_ENCODING, ROUND,   XREG, DWORD, .immediate = BYTE),
ROW(0F3A, P66, 0x0b) =      SCALAR(ANY_ENCODING, ROUND,   XREG, QWORD, .immediate = BYTE),
ROW(0F, PF3, 0x2a) =        FORM(ANY_ENCODING, FLOAT_FROM_INTEGER, XREG, XVVVV, RM, XMM, .rm_width = WIDE, .variant = 4),
ROW(0F, PF2, 0x2a) =        FORM(ANY_ENCODING, FLOAT_FROM_INTEGER, XREG, XVVVV, RM, XMM, .rm_width = WIDE, .variant = 8),
ROWS(0F, NP, 0x2e, 0x2f) =  FORM(ANY_ENCODING, FLOAT_COMPARE,      NONE, XREG, XRM, XMM, .rm_width = DWORD),
ROWS(0F, P66, 0x2e, 0x2f) = FORM(ANY_ENCODING, FLOAT_COMPARE,      NONE, XREG, XRM, XMM, .rm_width = QWORD),

/* Mask registers are scalar slots, so they share the integer operations. */
NP_66(MASK, 0x41, 0x41, FORM(VEX, LOGIC,        KREG, KVVVV, KRM,  MASK, .variant = TRUTH_AND)),
NP_66(MASK, 0x42, 0x42, FORM(VEX, LOGIC,        KREG, KVVVV, KRM,  MASK, .variant = TRUTH_B_ONLY, .traits = CANCELS)),
NP_66(MASK, 0x44, 0x44, FORM(VEX, LOGIC,        KREG, KRM,   KRM,  MASK, .variant = TRUTH_NOT_A)),
NP_66(MASK, 0x45, 0x45, FORM(VEX, LOGIC,        KREG, KVVVV, KRM,  MASK, .variant = TRUTH_OR)),
NP_66(MASK, 0x46, 0x46, FORM(VEX, LOGIC,        KREG, KVVVV, KRM,  MASK, .variant = TRUTH_XNOR, .traits = CANCELS)),
NP_66(MASK, 0x47, 0x47, FORM(VEX, LOGIC,        KREG, KVVVV, KRM,  MASK, .variant = TRUTH_XOR, .traits = CANCELS)),
ROW(MASK, NP, 0x4b) =   FORM(VEX, MASK_UNPACK,  KREG, KVVVV, KRM,  WIDE),
ROW(MASK, P66, 0x4b) =  FORM(VEX, MASK_UNPACK,  KREG, KVVVV, KRM,  WORD),
NP_66(MASK, 0x90, 0x90, FORM(VEX, MOVE,         KREG, NONE,  KRM,  MASK)),
NP_66(MASK, 0x91, 0x91, FORM(VEX, MOVE,         KRM,  NONE,  KREG, MASK, .traits = MEMORY_ONLY)),
NP_66(MASK, 0x92, 0x92, FORM(VEX, MOVE,         KREG, NONE,  RM,   MASK)),
ROW(MASK, PF2, 0x92) =  FORM(VEX, MOVE,         KREG, NONE,  RM,   WIDE),
NP_66(MASK, 0x93, 0x93, FORM(VEX, MOVE,         REG,  NONE,  KRM,  QWORD, .rm_width = MASK)),
ROW(MASK, PF2, 0x93) =  FORM(VEX, MOVE,         REG,  NONE,  KRM,  WIDE),
NP_66(MASK, 0x98, 0x98, FORM(VEX, MASK_OR_TEST, NONE, KREG,  KRM,  MASK)),
NP_66(MASK, 0x99, 0x99, FORM(VEX, MASK_TEST,    NONE, KREG,  KRM,  MASK)),

/* The forms below are not modelled. Most make one vector register unknown, and nothing else. */
#define LOSE(in, to, ...) FORM(in, FORGET, to, NONE, NONE, QWORD, __VA_ARGS__)

/* Packed floating point, and the reciprocals, whose bits differ between makers of CPUs. */
F3_F2(0F, 0x12, 0x12,         LOSE(ANY_ENCODING, XREG)),                    /* movsldup, movddup */
ROW(0F, PF3, 0x16) =          LOSE(ANY_ENCODING, XREG),                     /* movshdup */
NP_66(0F, 0x51, 0x51,         LOSE(ANY_ENCODING, XREG)),                    /* roots */
ANY_PREFIX(0F, 0x52, 0x53,    LOSE(ANY_ENCODING, XREG)),                    /* reciprocals */
NP_66(0F, 0x58, 0x5f,         LOSE(ANY_ENCODING, XREG)),                    /* arithmetic */
ROW(0F, PF3, 0x5b) =          LOSE(ANY_ENCODING, XREG),                     /* cvttps2dq */
ROWS(0F, P66, 0x7c, 0x7d) =   LOSE(UP_TO_VEX, XREG),                        /* horizontal sums */
ROWS(0F, PF2, 0x7c, 0x7d) =   LOSE(UP_TO_VEX, XREG),
NP_66(0F, 0xc2, 0xc2,         LOSE(ANY_ENCODING, CREG, .immediate = BYTE)), /* cmp */
ROW(0F, PF2, 0xd0) =          LOSE(UP_TO_VEX, XREG),                        /* addsubps */
F3_F2(0F, 0xe6, 0xe6,         LOSE(ANY_ENCODING, XREG)),                    /* conversions */
ROWS(0F38, P66, 0x0e, 0x0f) = FORGET_FLAGS(VEX),                            /* vtestps, vtestpd */

/* Fused multiply-add in one order of operands. Of its ten opcodes, the last four odd ones are scalar. */
#define FUSED_PAIR(opcode) \
	ROW(0F38, P66, opcode) = LOSE(FROM_VEX, XREG), ROW(0F38, P66, (opcode) + 1) = SCALAR(FROM_VEX, MULTIPLY_ADD, XREG, WIDE)
#define FUSED(order) \
	ROWS(0F38, P66, (order) + 6, (order) + 7) = LOSE(FROM_VEX, XREG), \
	FUSED_PAIR((order) + 8), FUSED_PAIR((order) + 10), FUSED_PAIR((order) + 12), FUSED_PAIR((order) + 14)

FUSED(0x90), FUSED(0xa0), FUSED(0xb0),

/* Packed integers: packing, shifts, saturation, multiplication, extension and permutation. */
ROW(0F, P66, 0x63) =          LOSE(ANY_ENCODING, XREG),
ROW(0F, P66, 0x67) =          LOSE(ANY_ENCODING, XREG),
ROW(0F, P66, 0x6b) =          LOSE(ANY_ENCODING, XREG),
ROW(0F, PF3, 0x70) =          LOSE(ANY_ENCODING, XREG, .immediate = BYTE),
ROWS(0F, P66, 0x71, 0x72) =   LOSE(ANY_ENCODING, XVVVV, .immediate = BYTE, .traits = MODRM),
ROWS(0F, P66, 0xd0, 0xd3) =   LOSE(ANY_ENCODING, XREG),
ROW(0F, P66, 0xd5) =          LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xd8, 0xd9) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xdc, 0xdd) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xe0, 0xe6) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xe8, 0xea) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xec, 0xee) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F, P66, 0xf1, 0xf6) =   LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x01, 0x0d) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x10, 0x16) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x1a, 0x25) = LOSE(ANY_ENCODING, XREG),
ROW(0F38, P66, 0x28) =        LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x2b, 0x2d) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x30, 0x36) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x38, 0x39) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x3c, 0x3d) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x40, 0x47) = LOSE(ANY_ENCODING, XREG),
ROWS(0F38, P66, 0x5a, 0x5b) = LOSE(FROM_VEX, XREG),
ROWS(0F38, P66, 0x64, 0x66) = LOSE(EVEX, XREG),
ROWS(0F38, P66, 0x75, 0x77) = LOSE(EVEX, XREG),
ROWS(0F38, P66, 0x7d, 0x7f) = LOSE(EVEX, XREG),
ROWS(0F38, P66, 0x8c, 0x8d) = LOSE(FROM_VEX, XREG),
ROWS(0F3A, P66, 0x00, 0x09) = LOSE(ANY_ENCODING, XREG, .immediate = BYTE),
ROWS(0F3A, P66, 0x0c, 0x0e) = LOSE(ANY_ENCODING, XREG, .immediate = BYTE),
ROW(0F3A, P66, 0x21) =        LOSE(ANY_ENCODING, XREG, .immediate = BYTE),
ROW(0F3A, P66, 0x23) =        LOSE(EVEX, XREG, .immediate = BYTE),
ROWS(0F3A, P66, 0x40, 0x46) = LOSE(ANY_ENCODING, XREG, .immediate = BYTE),
ROWS(0F3A, P66, 0x4a, 0x4c) = LOSE(VEX, XREG, .immediate = BYTE),

/* SHA and AES. */
ROWS(0F38, NP, 0xc8, 0xcd) =  LOSE(LEGACY, XREG),
ROW(0F3A, NP, 0xcc) =         LOSE(LEGACY, XREG, .immediate = BYTE),
ROWS(0F38, P66, 0xdb, 0xdf) = LOSE(ANY_ENCODING, XREG),
ROW(0F3A, P66, 0xdf) =        LOSE(UP_TO_VEX, XREG, .immediate = BYTE),

/* pcmpestri, pcmpistri, kadd and kshift. */
ROW(0F3A, P66, 0x61) =        LOSE(UP_TO_VEX, RCX, .immediate = BYTE, .traits = MODRM, .variant = FLAGS_ALL),
ROW(0F3A, P66, 0x63) =        LOSE(UP_TO_VEX, RCX, .immediate = BYTE, .traits = MODRM, .variant = FLAGS_ALL),
NP_66(MASK, 0x4a, 0x4a,       LOSE(VEX, KREG)),
ROWS(0F3A, P66, 0x30, 0x33) = LOSE(VEX, KREG, .immediate = BYTE),
