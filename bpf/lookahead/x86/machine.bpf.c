/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state in which a trace begins. */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/memory.h"

#define EFLAGS_CARRY 0
#define EFLAGS_PARITY 2
#define EFLAGS_ZERO 6
#define EFLAGS_SIGN 7
#define EFLAGS_DIRECTION 10
#define EFLAGS_OVERFLOW 11

INLINE __u32 flags_from(__u64 eflags)
{
	return (eflags >> EFLAGS_CARRY & 1) * FLAG_CARRY |
	       (eflags >> EFLAGS_PARITY & 1) * FLAG_PARITY |
	       (eflags >> EFLAGS_ZERO & 1) * FLAG_ZERO | (eflags >> EFLAGS_SIGN & 1) * FLAG_SIGN |
	       (eflags >> EFLAGS_OVERFLOW & 1) * FLAG_OVERFLOW;
}

GLOBAL int lookahead_reset(struct machine *machine, const struct lookahead_start *start)
{
	if (!machine || !start)
		return LOOKAHEAD_INTERNAL;

	for (__u32 i = 0; i < LOOKAHEAD_REGISTERS; i++)
		machine->slots[i] = known(start->registers[i]);
	machine->slots[SLOT_IP] = known(start->ip);
	machine->slots[SLOT_FS_BASE] = known(start->fs_base);
	machine->slots[SLOT_ZERO] = known(0);
	machine->slots[SLOT_IMMEDIATE] = known(0);
	machine->slots[SLOT_UNKNOWN] = unknown_value();

	set_flags(machine, FLAGS_ALL, flags_from(start->flags), 0);
	machine->rounds_to_nearest = !(start->mxcsr & MXCSR_ROUNDING);
	machine->backward = start->flags >> EFLAGS_DIRECTION & 1;

	/* The mask and vector registers begin unknown, since BPF cannot read them. */
	for (__u32 i = 0; i < MASK_REGISTERS; i++)
		machine->slots[SLOT_MASK + i] = unknown_value();
	fill_words(machine->vector_unknown, VECTOR_REGISTERS, ~0ULL);

	flips_reset(&machine->flips);
	memory_reset(&machine->memory);
	return GO_ON;
}
