/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Infers the rule for code that has no unwind table, from the usual shape of an x86-64 frame. */
#include "bpf/unwind/x86/frame.h"

#include <asm/sigcontext.h>

/* The encodings of a few instructions, as the low bytes of a word. */
#define ENDBR64 0xfa1e0ff3
#define PUSH_RBP 0x55
#define MOV_RSP_TO_RBP 0xe58948
#define MOV_RSP_TO_RBP_REVERSED 0xec8b48
#define RET 0xc3
#define CALL 0xe8
#define CALL_RCX 0xd1ff
#define SUB_8_FROM_RSP_THEN_CALL_RCX 0xd1ff08ec8348
#define ADD_TO_RSP_THEN_RET 0xc300c48348 /* with 0 for the byte that is added */
#define STORE_EAX_BY_RSP 0x248489        /* a 32-bit displacement follows */
#define CMP_RSP_WITH_R15_FIELD 0x273b49  /* without the bits for the displacement's size */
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

/* Python's trampolines have no frame pointer, and do nothing but call. */
INLINE void infer_trampoline(struct unwind_rule *rule, __u8 size)
{
	infer_call(rule, UNWIND_RSP, false);
	rule->cfa.offset += size;
	rule->rbx = (struct unwind_value){ .base = UNWIND_RBX };
}

/* The JVM touches the stack's far end before it makes a frame, and polls after it has left one. */
INLINE bool is_outside_frame(__u64 next)
{
	return (__u8)next == PUSH_RBP || (__u8)next == RET ||
	       (next & 0xffffffffffff) == SUB_8_FROM_RSP_THEN_CALL_RCX ||
	       (next & 0xffff0000ffffff) == (0xffffULL << 40 | STORE_EAX_BY_RSP) ||
	       (next & 0x3fffff) == CMP_RSP_WITH_R15_FIELD;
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
	else if ((__u16)next == CALL_RCX && (next >> 16 & 0xff80ffffff) == ADD_TO_RSP_THEN_RET)
		next >>= 16;

	if (next == MOV_SIGRETURN_THEN_SYSCALL)
		infer_signal_frame(rule);
	else if ((next & 0xff80ffffff) == ADD_TO_RSP_THEN_RET)
		infer_trampoline(rule, next >> 24);
	else if (exact && is_outside_frame(next))
		infer_call(rule, UNWIND_RSP, false);
	else if (exact && ((next & 0xffffff) == MOV_RSP_TO_RBP ||
			   (next & 0xffffff) == MOV_RSP_TO_RBP_REVERSED))
		infer_call(rule, UNWIND_RSP, true);
	else
		infer_call(rule, UNWIND_RBP, true);
	return 0;
}

/* Whether an indirect call of this length would end with the word. It is 0xff, then ModRM /2. */
#define ENDS_IN_INDIRECT_CALL(word, length) (((word) >> (64 - 8 * (length)) & 0x38ff) == 0x10ff)

GLOBAL int unwind_follows_call(__u64 before)
{
	return (__u8)(before >> 24) == CALL || ENDS_IN_INDIRECT_CALL(before, 2) ||
	       ENDS_IN_INDIRECT_CALL(before, 3) || ENDS_IN_INDIRECT_CALL(before, 4) ||
	       ENDS_IN_INDIRECT_CALL(before, 6) || ENDS_IN_INDIRECT_CALL(before, 7);
}
