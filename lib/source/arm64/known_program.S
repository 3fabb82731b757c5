/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The known program for arm64. x0 points at the number of rounds, x2 counts them, and x1 is a
 * xorshift generator.
 */
#include "lib/source/known_program.inc"

#define BTI_C hint 34

.macro enter_frame
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
.endm

.macro leave_frame
	ldp x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	branch KNOWN_RETURN, .Lstart, ret
.endm

.macro middle_function name, label
	begin_function \name
\label:
	BTI_C
	enter_frame
	work fsqrt d0, d0
	branch KNOWN_CALL, .Lleaf, bl .Lleaf
	leave_frame
	end_function \name
.endm

	begin_program
	.globl known_program_run
	begin_function known_program_run
	.cfi_undefined x30
	BTI_C
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	mov x29, 0
	mov x2, 0
	mov x1, 0x7c15
	movk x1, 0x7f4a, lsl 16
	adr x3, .Lsecond
	fmov d0, 2.0
.Lround:
	eor x1, x1, x1, lsl 13
	eor x1, x1, x1, lsr 7
	eor x1, x1, x1, lsl 17
	branch KNOWN_RANDOM, .Lheads, tbnz x1, 0, .Lheads
	branch KNOWN_JUMP, .Ltails, b .Ltails
	brk 0
.Lheads:
	branch KNOWN_CALL, .Lfirst, bl .Lfirst
	branch KNOWN_JUMP, .Lnext, b .Lnext
.Ltails:
	branch KNOWN_INDIRECT_CALL, .Lsecond, blr x3
	branch KNOWN_JUMP, .Lnext, b .Lnext
	brk 0
.Lnext:
	add x2, x2, 1
	ldr x4, [x0]
	cmp x2, x4
	branch KNOWN_LOOP, .Lround, b.lo .Lround
	ldp x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	ret
	end_function known_program_run

	middle_function known_program_first, .Lfirst
	middle_function known_program_second, .Lsecond

	.globl known_program_leaf
	begin_function known_program_leaf
.Lleaf:
	enter_frame
	work fsqrt d0, d0
	branch KNOWN_JUMP, .Lrest, b .Lrest
	brk 0
.Lrest:
	work fsqrt d0, d0
	leave_frame
	end_function known_program_leaf
	end_program 0

/*
 * The linker keeps a protection only if every object has it. This code suits branch target
 * identification (1) and the guarded control stack (4), and runs under pointer authentication (2).
 */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 7, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
