/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The known program for x86-64. rdi points at the number of rounds, rcx counts them, and rsi is a
 * xorshift generator. A nop keeps each comparison from fusing with its jump, since AMD's hardware
 * reports a fused pair at the comparison's address.
 */
#include <cet.h>

#include "lib/source/known_program.inc"

.macro enter_frame
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
.endm

.macro leave_frame
	pop %rbp
	.cfi_def_cfa_offset 8
	.cfi_restore %rbp
	branch KNOWN_RETURN, .Lstart, ret
.endm

.macro xorshift direction, count
	mov %rsi, %rax
	\direction \count, %rax
	xor %rax, %rsi
.endm

.macro middle_function name, label
	begin_function \name
\label:
	endbr64
	enter_frame
	work sqrtsd %xmm0, %xmm0
	branch KNOWN_CALL, .Lleaf, call .Lleaf
	leave_frame
	end_function \name
.endm

	begin_program
	.globl known_program_run
	begin_function known_program_run
	.cfi_undefined %rip
	endbr64
	push %rbp
	.cfi_def_cfa_offset 16
	xor %ebp, %ebp
	xor %ecx, %ecx
	movabs $0x9e3779b97f4a7c15, %rsi
	lea .Lsecond(%rip), %rdx
	xorps %xmm0, %xmm0
.Lround:
	xorshift shl, $13
	xorshift shr, $7
	xorshift shl, $17
	test $1, %sil
	nop
	branch KNOWN_RANDOM, .Lheads, jnz .Lheads
	branch KNOWN_JUMP, .Ltails, jmp .Ltails
	ud2
.Lheads:
	branch KNOWN_CALL, .Lfirst, call .Lfirst
	branch KNOWN_JUMP, .Lnext, jmp .Lnext
.Ltails:
	branch KNOWN_INDIRECT_CALL, .Lsecond, call *%rdx
	branch KNOWN_JUMP, .Lnext, jmp .Lnext
	ud2
.Lnext:
	inc %rcx
	cmp (%rdi), %rcx
	nop
	branch KNOWN_LOOP, .Lround, jb .Lround
	pop %rbp
	.cfi_def_cfa_offset 8
	ret
	end_function known_program_run

	middle_function known_program_first, .Lfirst
	middle_function known_program_second, .Lsecond

	.globl known_program_leaf
	begin_function known_program_leaf
.Lleaf:
	enter_frame
	work sqrtsd %xmm0, %xmm0
	branch KNOWN_JUMP, .Lrest, jmp .Lrest
	ud2
.Lrest:
	work sqrtsd %xmm0, %xmm0
	leave_frame
	end_function known_program_leaf
	end_program 0
