/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The one place where the portable BPF code learns which architecture it is built for. */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "bpf/common/x86/segments.h"

/* Defined if bpf/unwind/ supports this architecture. Otherwise the kernel walks user stacks. */
#define HAS_UNWINDER

/* These read the registers in the context of a perf event's program. */
#define INTERRUPTED_AT(context) ((context)->regs.rip)
#define INTERRUPTED_STACK(context) ((context)->regs.rsp)
#define INTERRUPTED_MODE(context) ((context)->regs.cs)
#elif defined(__TARGET_ARCH_arm64)
#define INTERRUPTED_AT(context) ((context)->regs.pc)
#elif defined(__TARGET_ARCH_powerpc)
#define INTERRUPTED_AT(context) ((context)->regs.nip)
#endif
