/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The global parts of user_memory.h. */
#include "bpf/common/user_memory.h"

const volatile bool may_read_user_memory = true;
const volatile bool samples_block_interrupts = true;

GLOBAL int user_check(__u64 address)
{
	return user_check_inline(vma_own_scratch(), address);
}
