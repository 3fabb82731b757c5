/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow half of load() and store(), kept out of the interpreter's loop. */
#include "bpf/lookahead/x86/memory.h"

GLOBAL int lookahead_load(struct machine *machine, __u64 address, __u64 size)
{
	return machine ? load_anywhere(machine, address, size) : LOOKAHEAD_INTERNAL;
}

GLOBAL int lookahead_store(struct machine *machine, __u64 address, __u64 size, __u64 bits,
			   __u64 unknown)
{
	return machine ? store_anywhere(machine, address, size, bits, unknown) : LOOKAHEAD_INTERNAL;
}
