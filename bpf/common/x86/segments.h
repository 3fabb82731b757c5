/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* On x86-64, the code segment's selector tells the mode that a thread runs in. */
#pragma once

/* Only the selector's low byte is compared, since there Xen's selectors agree with Linux's own. */
#define MODE_USER_64 0x33
#define MODE_USER_32 0x23

/* The low two bits are the privilege level, which is 0 in the kernel. */
#define IS_USER_MODE(mode) ((mode)&3)
