/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Infers the rule for code that has no unwind table, from the usual shape of an x86-64 frame. */
#include "bpf/unwind/x86/frame.h"

#include <asm/sigcontext.h>

/* The encodings of a few instructions, as the low bytes of a word. */
#define ENDBR64 0xfa1e0ff3
#define PUSH_RBP 0x55
#define MOV_RSP_TO_RBP 0xe58948
#define RET 0xc3
#define MOV_SIGRETURN_THEN_SYSCALL 0x0f0000000fc0c748

/* A signal handler returns to a ucontext, whose registers follow this many bytes. */
#define UCONTEXT_HEAD 40
#define INTERRUPTED(name) (UCONTEXT_HEAD + __builtin_offsetof(struct sigcontext, name))

INLINE struct unwind_value value_at(__u8 base, __s32 offset)
{
	return (struct unwind_value){ .offset = offset, .base = base, .load = true };
}

INLINE void infer_signal_frame(struct unwind_rule *rule)
{
	rule->kind = UNWIND_SIGNAL;
	rule->cfa = value_at(UNWIND_RSP, INTERRUPTED(rsp));
	rule->rbp = value_at(UNWIND_RSP, INTERRUPTED(rbp));
	rule->rbx = value_at(UNWIND_RSP, INTERRUPTED(rbx));
	rule->return_base = UNWIND_RSP;
	rule->return_offset = INTERRUPTED(rip);
}

INLINE void infer_call(struct unwind_rule *rule, __u8 base, bool rbp_pushed)
{
	rule->kind = UNWIND_CALL;
	rule->cfa = (struct unwind_value){ .base = base, .offset = rbp_pushed ? 16 : 8 };
	rule->rbp = rbp_pushed ? value_at(UNWIND_CFA, -16)
			       : (struct unwind_value){ .base = UNWIND_RBP };
	rule->rbx = (struct unwind_value){ .base = UNWIND_NO_REGISTER };
	rule->return_base = UNWIND_CFA;
	rule->return_offset = -8;
}

/*
 * At a function's first and last instructions rbp is still the caller's, and following it would
 * skip a frame. musl and Go return from signals through code that has no description.
 */
GLOBAL int unwind_infer_rule(__u64 next, int exact, struct unwind_rule *rule)
{
	if (!rule)
		return 0;

	if ((__u32)next == ENDBR64)
		next >>= 32;

	if (next == MOV_SIGRETURN_THEN_SYSCALL)
		infer_signal_frame(rule);
	else if (exact && ((__u8)next == PUSH_RBP || (__u8)next == RET))
		infer_call(rule, UNWIND_RSP, false);
	else if (exact && (next & 0xffffff) == MOV_RSP_TO_RBP)
		infer_call(rule, UNWIND_RSP, true);
	else
		infer_call(rule, UNWIND_RBP, true);
	return 0;
}
