/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asks for an unwind table as its file is mapped, ahead of the samples that will need it. */
#pragma once

#include "bpf/common/arch.h"
#include "bpf/scope/task.h"

/*
 * Most code on a whole machine is never sampled, so there a table waits for its first sample. The
 * hooks ask this themselves, as finding the scope takes five call frames.
 */
INLINE bool unwind_expects_tables(void)
{
	return scope != SCOPE_MACHINE && task_in_scope();
}

#ifdef HAS_UNWINDER
/* The current process is about to map this inode as code. A file is asked for only once. */
int unwind_expect(__u64 inode_address);

/* The current process has just begun a new program. */
int unwind_expect_program(void);
#else
#define unwind_expect(inode_address) ((void)(inode_address))
#define unwind_expect_program() ((void)0)
#endif
