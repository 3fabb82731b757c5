/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether BPF may read a process's memory from an interrupt on this kernel. */
#pragma once

#include <stdbool.h>

#define USER_READS_UNSAFE                                                                          \
	"this kernel can deadlock when BPF reads a process's memory, as it seems to lack the fix " \
	"to copy_from_user_nofault() of Linux 6.1.36, 6.3.10 and 6.4"

/* False unless the kernel's version or x86-64 code shows the fix that user_reads.c describes. */
bool kernel_has_safe_user_reads(void);
