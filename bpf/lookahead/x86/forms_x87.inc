/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The x87 registers are not tracked, so only what leaves them matters: stores, flags and ax. */

#define X87_STORE(size) PLAIN(FORGET, RM, NONE, NONE, size)

[0x9b] = PLAIN(NOP, NONE, NONE, NONE, BYTE), /* fwait */
[0xd8] = HARMLESS(LEGACY),
[0xda] = HARMLESS(LEGACY),
[0xdc] = HARMLESS(LEGACY),
[0xde] = HARMLESS(LEGACY),

[0xd9] =                      BY(MOD, GROUP_D9),
IN(D9, IN_REGISTER) =         HARMLESS(LEGACY),
IN(D9, IN_MEMORY) =           BY(REG, GROUP_D9_MEMORY),
IN(D9_MEMORY, 0) =            HARMLESS(LEGACY),
IN_RANGE(D9_MEMORY, 2, 3) =   X87_STORE(DWORD),
IN(D9_MEMORY, 5) =            HARMLESS(LEGACY),
IN(D9_MEMORY, 7) =            X87_STORE(WORD),

[0xdb] =                      BY(MOD, GROUP_DB),
IN(DB, IN_REGISTER) =         FORGET_FLAGS(LEGACY),
IN(DB, IN_MEMORY) =           BY(REG, GROUP_DB_MEMORY),
IN(DB_MEMORY, 0) =            HARMLESS(LEGACY),
IN_RANGE(DB_MEMORY, 1, 3) =   X87_STORE(DWORD),
IN(DB_MEMORY, 5) =            HARMLESS(LEGACY),
IN(DB_MEMORY, 7) =            X87_STORE(TBYTE),

[0xdd] =                      BY(MOD, GROUP_DD),
IN(DD, IN_REGISTER) =         HARMLESS(LEGACY),
IN(DD, IN_MEMORY) =           BY(REG, GROUP_DD_MEMORY),
IN(DD_MEMORY, 0) =            HARMLESS(LEGACY),
IN_RANGE(DD_MEMORY, 1, 3) =   X87_STORE(QWORD),
IN(DD_MEMORY, 7) =            X87_STORE(WORD),

[0xdf] =                      BY(MOD, GROUP_DF),
IN(DF, IN_REGISTER) =         BY(REG, GROUP_DF_REGISTER),
IN(DF_REGISTER, 0) =          HARMLESS(LEGACY),
IN(DF_REGISTER, 4) =          PLAIN(FORGET, RAX, NONE, NONE, WORD, .traits = MODRM),
IN_RANGE(DF_REGISTER, 5, 6) = FORGET_FLAGS(LEGACY),
IN(DF, IN_MEMORY) =           BY(REG, GROUP_DF_MEMORY),
IN(DF_MEMORY, 0) =            HARMLESS(LEGACY),
IN_RANGE(DF_MEMORY, 1, 3) =   X87_STORE(WORD),
IN_RANGE(DF_MEMORY, 4, 5) =   HARMLESS(LEGACY),
IN(DF_MEMORY, 6) =            X87_STORE(TBYTE),
IN(DF_MEMORY, 7) =            X87_STORE(QWORD),
