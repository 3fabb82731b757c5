/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The forms on general registers. Columns: operation, destination, first, second, width. */

/* The six encodings of an arithmetic operation, and its place in the three immediate groups. */
#define ALU(number, name, rm, reg, rax, cancels) \
	[8 * (number) + 0]    = PLAIN(name, rm,  RM,  REG, BYTE, .traits = (cancels)), \
	[8 * (number) + 1]    = PLAIN(name, rm,  RM,  REG, FULL, .traits = (cancels)), \
	[8 * (number) + 2]    = PLAIN(name, reg, REG, RM,  BYTE, .traits = (cancels)), \
	[8 * (number) + 3]    = PLAIN(name, reg, REG, RM,  FULL, .traits = (cancels)), \
	[8 * (number) + 4]    = PLAIN(name, rax, RAX, IMM, BYTE, .immediate = BYTE), \
	[8 * (number) + 5]    = PLAIN(name, rax, RAX, IMM, FULL, .immediate = CAPPED), \
	IN(ALU_BYTE, number)  = PLAIN(name, rm,  RM,  IMM, BYTE, .immediate = BYTE), \
	IN(ALU_FULL, number)  = PLAIN(name, rm,  RM,  IMM, FULL, .immediate = CAPPED), \
	IN(ALU_SHORT, number) = PLAIN(name, rm,  RM,  IMM, FULL, .immediate = BYTE)

ALU(0, ADD,             RM,   REG,  RAX,  0),
ALU(1, OR,              RM,   REG,  RAX,  0),
ALU(2, ADD_CARRY,       RM,   REG,  RAX,  0),
ALU(3, SUBTRACT_BORROW, RM,   REG,  RAX,  CANCELS),
ALU(4, AND,             RM,   REG,  RAX,  0),
ALU(5, SUBTRACT,        RM,   REG,  RAX,  CANCELS),
ALU(6, XOR,             RM,   REG,  RAX,  CANCELS),
ALU(7, SUBTRACT,        NONE, NONE, NONE, CANCELS), /* cmp */
[0x80] = BY(REG, GROUP_ALU_BYTE),
[0x81] = BY(REG, GROUP_ALU_FULL),
[0x83] = BY(REG, GROUP_ALU_SHORT),

/* The instruction test. */
[0x84] = PLAIN(AND, NONE, RM,  REG, BYTE),
[0x85] = PLAIN(AND, NONE, RM,  REG, FULL),
[0xa8] = PLAIN(AND, NONE, RAX, IMM, BYTE, .immediate = BYTE),
[0xa9] = PLAIN(AND, NONE, RAX, IMM, FULL, .immediate = CAPPED),

#define UNARY(group, size, immediate_size) \
	IN(group, 0) = PLAIN(AND,           NONE, RM,  IMM,  size, .immediate = (immediate_size)), \
	IN(group, 2) = PLAIN(LOGIC,         RM,   RM,  RM,   size, .variant = TRUTH_NOT_A), \
	IN(group, 3) = PLAIN(NEGATE,        RM,   RM,  NONE, size), \
	IN(group, 4) = PLAIN(MULTIPLY_WIDE, RAX,  RAX, RM,   size), \
	IN(group, 5) = PLAIN(MULTIPLY_WIDE, RAX,  RAX, RM,   size, .variant = VARIANT_SIGNED), \
	IN(group, 6) = PLAIN(DIVIDE,        RAX,  RAX, RM,   size), \
	IN(group, 7) = PLAIN(DIVIDE,        RAX,  RAX, RM,   size, .variant = VARIANT_SIGNED)

[0xf6] = BY(REG, GROUP_UNARY_BYTE), UNARY(UNARY_BYTE, BYTE, BYTE),
[0xf7] = BY(REG, GROUP_UNARY_FULL), UNARY(UNARY_FULL, FULL, CAPPED),

[0xfe]    = BY(REG, GROUP_FE),
IN(FE, 0) = PLAIN(INCREMENT, RM,   RM, NONE, BYTE),
IN(FE, 1) = PLAIN(DECREMENT, RM,   RM, NONE, BYTE),
[0xff]    = BY(REG, GROUP_FF),
IN(FF, 0) = PLAIN(INCREMENT, RM,   RM, NONE, FULL),
IN(FF, 1) = PLAIN(DECREMENT, RM,   RM, NONE, FULL),
IN(FF, 2) = PLAIN(CALL,      NONE, RM, NONE, STACK, .variant = VARIANT_INDIRECT),
IN(FF, 4) = PLAIN(JUMP,      NONE, RM, NONE, STACK, .variant = VARIANT_INDIRECT),
IN(FF, 6) = PLAIN(PUSH,      NONE, RM, NONE, STACK),

[0x69] =              PLAIN(MULTIPLY, REG, RM,  IMM, FULL, .immediate = CAPPED),
[0x6b] =              PLAIN(MULTIPLY, REG, RM,  IMM, FULL, .immediate = BYTE),
NP_66(0F, 0xaf, 0xaf, PLAIN(MULTIPLY, REG, REG, RM,  FULL)),

/* Shifts and rotations. rcl and rcr are modelled by one bit, and otherwise stepped over. */
#define SHIFTS(opcode, group, size, count, immediate_size) \
	[opcode]     = BY(REG, GROUP_##group), \
	IN(group, 0) = PLAIN(ROTATE_LEFT,  RM, RM,   count, size, .immediate = (immediate_size)), \
	IN(group, 1) = PLAIN(ROTATE_RIGHT, RM, RM,   count, size, .immediate = (immediate_size)), \
	IN(group, 4) = PLAIN(SHIFT_LEFT,   RM, RM,   count, size, .immediate = (immediate_size)), \
	IN(group, 5) = PLAIN(SHIFT_RIGHT,  RM, RM,   count, size, .immediate = (immediate_size)), \
	IN(group, 7) = PLAIN(SHIFT_SIGNED, RM, RM,   count, size, .immediate = (immediate_size))

SHIFTS(0xc0, SHIFT_BYTE,      BYTE, IMM, BYTE),
SHIFTS(0xc1, SHIFT_FULL,      FULL, IMM, BYTE),
SHIFTS(0xd0, SHIFT_BYTE_ONCE, BYTE, IMM, ONE),
SHIFTS(0xd1, SHIFT_FULL_ONCE, FULL, IMM, ONE),
SHIFTS(0xd2, SHIFT_BYTE_CL,   BYTE, RCX, ABSENT),
SHIFTS(0xd3, SHIFT_FULL_CL,   FULL, RCX, ABSENT),
IN_RANGE(SHIFT_BYTE, 2, 3)    = PLAIN(FORGET,             RM, NONE, NONE, BYTE, .immediate = BYTE, .variant = FLAGS_ALL),
IN_RANGE(SHIFT_FULL, 2, 3)    = PLAIN(FORGET,             RM, NONE, NONE, FULL, .immediate = BYTE, .variant = FLAGS_ALL),
IN_RANGE(SHIFT_BYTE_CL, 2, 3) = PLAIN(FORGET,             RM, NONE, NONE, BYTE, .variant = FLAGS_ALL),
IN_RANGE(SHIFT_FULL_CL, 2, 3) = PLAIN(FORGET,             RM, NONE, NONE, FULL, .variant = FLAGS_ALL),
IN(SHIFT_BYTE_ONCE, 2)        = PLAIN(ROTATE_CARRY_LEFT,  RM, RM,   IMM,  BYTE, .immediate = ONE),
IN(SHIFT_FULL_ONCE, 2)        = PLAIN(ROTATE_CARRY_LEFT,  RM, RM,   IMM,  FULL, .immediate = ONE),
IN(SHIFT_BYTE_ONCE, 3)        = PLAIN(ROTATE_CARRY_RIGHT, RM, RM,   IMM,  BYTE, .immediate = ONE),
IN(SHIFT_FULL_ONCE, 3)        = PLAIN(ROTATE_CARRY_RIGHT, RM, RM,   IMM,  FULL, .immediate = ONE),
NP_66(0F, 0xa4, 0xa4, PLAIN(FUNNEL_LEFT,  RM, REG, IMM, FULL, .traits = LOADS, .immediate = BYTE)),
NP_66(0F, 0xa5, 0xa5, PLAIN(FUNNEL_LEFT,  RM, REG, RCX, FULL, .traits = LOADS)),
NP_66(0F, 0xac, 0xac, PLAIN(FUNNEL_RIGHT, RM, REG, IMM, FULL, .traits = LOADS, .immediate = BYTE)),
NP_66(0F, 0xad, 0xad, PLAIN(FUNNEL_RIGHT, RM, REG, RCX, FULL, .traits = LOADS)),

/* Moves. lea is a move of the address. */
[0x88] =                   PLAIN(MOVE,        RM,    NONE, REG,     BYTE),
[0x89] =                   PLAIN(MOVE,        RM,    NONE, REG,     FULL),
[0x8a] =                   PLAIN(MOVE,        REG,   NONE, RM,      BYTE),
[0x8b] =                   PLAIN(MOVE,        REG,   NONE, RM,      FULL),
[0x8d] =                   PLAIN(MOVE,        REG,   NONE, ADDRESS, FULL, .traits = MEMORY_ONLY),
[0xb0 ... 0xb7] =          PLAIN(MOVE,        OPREG, NONE, IMM,     BYTE, .immediate = BYTE),
[0xb8 ... 0xbf] =          PLAIN(MOVE,        OPREG, NONE, IMM,     FULL, .immediate = FULL),
[0xc6] =                   BY(REG, GROUP_MOVE_BYTE),
IN(MOVE_BYTE, 0) =         PLAIN(MOVE,        RM,    NONE, IMM,     BYTE, .immediate = BYTE),
[0xc7] =                   BY(REG, GROUP_MOVE_FULL),
IN(MOVE_FULL, 0) =         PLAIN(MOVE,        RM,    NONE, IMM,     FULL, .immediate = CAPPED),
ROW(0F, NP, 0xc3) =        PLAIN(MOVE,        RM,    NONE, REG,     WIDE, .traits = MEMORY_ONLY),
NP_66(0F, 0xb6, 0xb6,      PLAIN(MOVE,        REG,   NONE, RM,      FULL, .rm_width = BYTE)),
NP_66(0F, 0xb7, 0xb7,      PLAIN(MOVE,        REG,   NONE, RM,      FULL, .rm_width = WORD)),
NP_66(0F, 0xbe, 0xbe,      PLAIN(MOVE_SIGNED, REG,   NONE, RM,      FULL, .rm_width = BYTE)),
NP_66(0F, 0xbf, 0xbf,      PLAIN(MOVE_SIGNED, REG,   NONE, RM,      FULL, .rm_width = WORD)),
[0x63] =                   PLAIN(MOVE_SIGNED, REG,   NONE, RM,      FULL, .rm_width = CAPPED),
[0x98] =                   PLAIN(MOVE_SIGNED, RAX,   NONE, RAX,     FULL, .rm_width = HALF),
[0x99] =                   PLAIN(SPREAD_SIGN, RDX,   RAX,  NONE,    FULL),
NP_66(0F, 0x40, 0x4f,      PLAIN(MOVE_IF,     REG,   REG,  RM,      FULL)),
ROWS(0F, NP, 0x90, 0x9f) = PLAIN(SET_IF,      RM,    NONE, NONE,    BYTE),

/* Exchanges. The decoder makes a plain 90 a nop. */
[0x86] =              PLAIN(EXCHANGE,         RM,    RM,    REG, BYTE),
[0x87] =              PLAIN(EXCHANGE,         RM,    RM,    REG, FULL),
[0x90 ... 0x97] =     PLAIN(EXCHANGE,         OPREG, OPREG, RAX, FULL),
ROW(0F, NP, 0xb0) =   PLAIN(COMPARE_EXCHANGE, RM,    RM,    REG, BYTE),
NP_66(0F, 0xb1, 0xb1, PLAIN(COMPARE_EXCHANGE, RM,    RM,    REG, FULL)),
ROW(0F, NP, 0xc0) =   PLAIN(EXCHANGE_ADD,     RM,    RM,    REG, BYTE),
NP_66(0F, 0xc1, 0xc1, PLAIN(EXCHANGE_ADD,     RM,    RM,    REG, FULL)),

/* The stack and branches. */
[0x50 ... 0x57] =          PLAIN(PUSH,         NONE,  OPREG, NONE, STACK),
[0x58 ... 0x5f] =          PLAIN(POP,          OPREG, NONE,  NONE, STACK),
[0x68] =                   PLAIN(PUSH,         NONE,  IMM,   NONE, STACK, .immediate = DWORD),
[0x6a] =                   PLAIN(PUSH,         NONE,  IMM,   NONE, STACK, .immediate = BYTE),
[0xc9] =                   PLAIN(LEAVE,        NONE,  NONE,  NONE, STACK),
[0x70 ... 0x7f] =          PLAIN(JUMP_IF,      NONE,  NONE,  NONE, STACK, .immediate = BYTE),
ROWS(0F, NP, 0x80, 0x8f) = PLAIN(JUMP_IF,      NONE,  NONE,  NONE, STACK, .immediate = DWORD),
F3_F2(0F, 0x80, 0x8f,      PLAIN(JUMP_IF,      NONE,  NONE,  NONE, STACK, .immediate = DWORD)),
[0xe3] =                   PLAIN(JUMP_IF_ZERO, NONE,  RCX,   NONE, STACK, .immediate = BYTE),
[0xe8] =                   PLAIN(CALL,         NONE,  NONE,  NONE, STACK, .immediate = DWORD),
[0xe9] =                   PLAIN(JUMP,         NONE,  NONE,  NONE, STACK, .immediate = DWORD),
[0xeb] =                   PLAIN(JUMP,         NONE,  NONE,  NONE, STACK, .immediate = BYTE),
[0xc2] =                   PLAIN(RETURN,       NONE,  NONE,  NONE, STACK, .immediate = WORD),
[0xc3] =                   PLAIN(RETURN,       NONE,  NONE,  NONE, STACK),

#define STRING(opcode, name) \
	[opcode]       = PLAIN(name, NONE, NONE, NONE, BYTE), \
	[(opcode) + 1] = PLAIN(name, NONE, NONE, NONE, FULL)

STRING(0xa4, STRING_MOVE),
STRING(0xa6, STRING_COMPARE),
STRING(0xaa, STRING_STORE),
STRING(0xac, STRING_LOAD),
STRING(0xae, STRING_SCAN),

/* Single bits: bt, bts, btr and btc. The variant makes the new value from the old and the bit. */
#define BIT_TEST(opcode, member, to, truth) \
	NP_66(0F, opcode, opcode, PLAIN(BIT_TEST, to, RM, REG, FULL, .variant = (truth), .traits = BIT_STRING)), \
	IN(BIT_TEST, member) =    PLAIN(BIT_TEST, to, RM, IMM, FULL, .variant = (truth), .immediate = BYTE)

NP_66(0F, 0xba, 0xba, BY(REG, GROUP_BIT_TEST)),
BIT_TEST(0xa3, 4, NONE, TRUTH_A),
BIT_TEST(0xab, 5, RM,   TRUTH_OR),
BIT_TEST(0xb3, 6, RM,   TRUTH_A_ONLY),
BIT_TEST(0xbb, 7, RM,   TRUTH_XOR),

/* Counting and reordering bits. */
NP_66(0F, 0xbc, 0xbc,      PLAIN(SCAN_FORWARD,   REG,   RM,    NONE, FULL)),
NP_66(0F, 0xbd, 0xbd,      PLAIN(SCAN_REVERSE,   REG,   RM,    NONE, FULL)),
ROW(0F, PF3, 0xb8) =       PLAIN(COUNT_ONES,     REG,   RM,    NONE, FULL),
ROW(0F, PF3, 0xbc) =       PLAIN(TRAILING_ZEROS, REG,   RM,    NONE, FULL),
ROW(0F, PF3, 0xbd) =       PLAIN(LEADING_ZEROS,  REG,   RM,    NONE, FULL),
ROWS(0F, NP, 0xc8, 0xcf) = PLAIN(SWAP_BYTES,     OPREG, OPREG, NONE, WIDE),
NP_66(0F38, 0xf0, 0xf0,    PLAIN(SWAP_BYTES,     REG,   RM,    NONE, FULL, .traits = MEMORY_ONLY)),
NP_66(0F38, 0xf1, 0xf1,    PLAIN(SWAP_BYTES,     RM,    REG,   NONE, FULL, .traits = MEMORY_ONLY)),

/* BMI1 and BMI2. The variant of blsr, blsmsk and blsi combines x with x - 1. */
ROW(0F38, NP, 0xf2) =  FORM(VEX, AND_NOT,        REG,  VVVV, RM,   WIDE),
ROW(0F38, NP, 0xf3) =  BY(REG, GROUP_LOWEST_BIT),
IN(LOWEST_BIT, 1) =    FORM(VEX, LOWEST_BIT,     VVVV, RM,   NONE, WIDE, .variant = TRUTH_AND),
IN(LOWEST_BIT, 2) =    FORM(VEX, LOWEST_BIT,     VVVV, RM,   NONE, WIDE, .variant = TRUTH_XOR),
IN(LOWEST_BIT, 3) =    FORM(VEX, LOWEST_BIT,     VVVV, RM,   NONE, WIDE, .variant = TRUTH_A_ONLY),
ROW(0F38, NP, 0xf5) =  FORM(VEX, ZERO_HIGH_BITS, REG,  RM,   VVVV, WIDE),
ROW(0F38, PF2, 0xf6) = FORM(VEX, MULTIPLY_PAIR,  REG,  VVVV, RM,   WIDE),
ROW(0F38, P66, 0xf7) = FORM(VEX, SHIFT_LEFT,     REG,  RM,   VVVV, WIDE, .variant = VARIANT_KEEPS_FLAGS),
ROW(0F38, PF3, 0xf7) = FORM(VEX, SHIFT_SIGNED,   REG,  RM,   VVVV, WIDE, .variant = VARIANT_KEEPS_FLAGS),
ROW(0F38, PF2, 0xf7) = FORM(VEX, SHIFT_RIGHT,    REG,  RM,   VVVV, WIDE, .variant = VARIANT_KEEPS_FLAGS),
ROW(0F3A, PF2, 0xf0) = FORM(VEX, ROTATE_RIGHT,   REG,  RM,   IMM,  WIDE, .variant = VARIANT_KEEPS_FLAGS, .immediate = BYTE),

/* Flags: cmc, clc, stc, cld and std. */
[0xf5] = PLAIN(CHANGE_CARRY,  NONE, NONE, NONE, BYTE, .variant = TRUTH_NOT_A),
[0xf8] = PLAIN(CHANGE_CARRY,  NONE, NONE, NONE, BYTE, .variant = TRUTH_FALSE),
[0xf9] = PLAIN(CHANGE_CARRY,  NONE, NONE, NONE, BYTE, .variant = TRUTH_TRUE),
[0xfc] = PLAIN(SET_DIRECTION, NONE, NONE, NONE, BYTE, .variant = false),
[0xfd] = PLAIN(SET_DIRECTION, NONE, NONE, NONE, BYTE, .variant = true),

/* Prefetches, long nops, endbr64 and fences. ldmxcsr and stmxcsr share the fences' opcode. */
ROW(0F, NP, 0x0d) =             HARMLESS(LEGACY),
ROW(0F, NP, 0x18) =             HARMLESS(LEGACY),
NP_66(0F, 0x1f, 0x1f,           HARMLESS(LEGACY)),
ROW(0F, PF3, 0x1e) =            BY(MOD, GROUP_0F1E),
IN(0F1E, IN_REGISTER) =         BY(REG, GROUP_0F1E_REGISTER),
IN(0F1E_REGISTER, 1) =          PLAIN(FORGET, RM, NONE, NONE, WIDE), /* rdssp */
IN(0F1E_REGISTER, 7) =          HARMLESS(LEGACY),
ROW(0F, NP, 0xae) =             BY(MOD, GROUP_0FAE),
IN(0FAE, IN_MEMORY) =           BY(REG, GROUP_0FAE_MEMORY),
IN(0FAE_MEMORY, 2) =            FORM(UP_TO_VEX, SET_MXCSR, NONE, NONE, RM, DWORD),
IN(0FAE_MEMORY, 3) =            FORM(UP_TO_VEX, FORGET, RM, NONE, NONE, DWORD),
IN(0FAE, IN_REGISTER) =         BY(REG, GROUP_0FAE_REGISTER),
IN_RANGE(0FAE_REGISTER, 5, 7) = HARMLESS(LEGACY),

/* xgetbv, xtest and rdtscp. */
ROW(0F, NP, 0x01) =     BY(MOD, GROUP_0F01),
IN(0F01, IN_REGISTER) = BY(REG, GROUP_0F01_REGISTER),
IN(0F01_REGISTER, 2) =  BY(RM, GROUP_0F01_D0),
IN(0F01_D0, 0) =        PLAIN(FORGET,           RAX,  RDX,  NONE, QWORD, .traits = MODRM),
IN(0F01_D0, 6) =        PLAIN(TEST_TRANSACTION, NONE, NONE, NONE, BYTE,  .traits = MODRM),
IN(0F01_REGISTER, 7) =  BY(RM, GROUP_0F01_F8),
IN(0F01_F8, 1) =        PLAIN(FORGET,           RAX,  RDX,  RCX,  QWORD, .traits = MODRM),

/* Instructions that are not modelled: their results become unknown. */
[0x9e] =                     FORM(LEGACY, FORGET, NONE, NONE, NONE, BYTE, .variant = FLAGS_ALL), /* sahf */
[0x9f] =                     FORM(LEGACY, FORGET, RAX,  NONE, NONE, WORD),                       /* lahf */
ROW(0F, NP, 0x31) =          FORM(LEGACY, FORGET, RAX,  RDX,  NONE, QWORD),                      /* rdtsc */
ROWS(0F38, PF2, 0xf0, 0xf1) = FORM(LEGACY, FORGET, REG, NONE, NONE, WIDE),                       /* crc32 */
ROW(0F38, P66, 0xf6) =       FORM(LEGACY, FORGET, REG,  NONE, NONE, WIDE, .variant = FLAGS_ALL), /* adcx */
ROW(0F38, PF3, 0xf6) =       FORM(LEGACY, FORGET, REG,  NONE, NONE, WIDE, .variant = FLAGS_ALL), /* adox */
ROW(0F38, NP, 0xf7) =        FORM(VEX,    FORGET, REG,  NONE, NONE, WIDE, .variant = FLAGS_ALL), /* bextr */
F3_F2(0F38, 0xf5, 0xf5,      FORM(VEX,    FORGET, REG,  NONE, NONE, WIDE)),                      /* pext, pdep */

/* The ends of a trace: syscall, int, int3, hlt and ud2. */
ROW(0F, NP, 0x05) = PLAIN(SYSTEM_CALL, NONE, NONE, NONE, BYTE),
[0xcd] =            PLAIN(SYSTEM_CALL, NONE, NONE, NONE, BYTE, .immediate = BYTE),
[0xcc] =            PLAIN(TRAP,        NONE, NONE, NONE, BYTE),
[0xf4] =            PLAIN(TRAP,        NONE, NONE, NONE, BYTE),
ROW(0F, NP, 0x0b) = PLAIN(TRAP,        NONE, NONE, NONE, BYTE),

/* The other maps, EVEX and VEX. */
[0x0f] =          { .operation = OP_ESCAPE },
[0x62] =          { .operation = OP_ESCAPE },
[0xc4 ... 0xc5] = { .operation = OP_ESCAPE },
