/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The known program for POWER, under the ELFv2 ABI. r3 points at the number of rounds, r5 counts
 * them, and r4 is a xorshift generator. No function uses the TOC.
 */
#include "lib/source/known_program.inc"

#define FRAME 32
#define SAVED_LINK 16
#define LINK_REGISTER 65

.macro xorshift direction, bits
	\direction %r6, %r4, \bits
	xor %r4, %r4, %r6
.endm

.macro middle_function name, label
	begin_function \name
\label:
	mflr %r0
	std %r0, SAVED_LINK(%r1)
	stdu %r1, -FRAME(%r1)
	.cfi_def_cfa_offset FRAME
	.cfi_offset LINK_REGISTER, SAVED_LINK
	work fsqrt %f0, %f0
	branch KNOWN_CALL, .Lleaf, bl .Lleaf
	ld %r0, FRAME + SAVED_LINK(%r1)
	mtlr %r0
	addi %r1, %r1, FRAME
	.cfi_def_cfa_offset 0
	.cfi_restore LINK_REGISTER
	branch KNOWN_RETURN, .Lstart, blr
	end_function \name
.endm

	.abiversion 2
	begin_program
	.globl known_program_run
	begin_function known_program_run
	.cfi_undefined LINK_REGISTER
	mflr %r0
	std %r0, SAVED_LINK(%r1)
	li %r5, 0
	stdu %r1, -FRAME(%r1)
	.cfi_def_cfa_offset FRAME
	/* A back chain of 0 ends the stack. */
	std %r5, 0(%r1)
	lfd %f0, 0(%r1)
	lis %r4, 0x7f4a
	ori %r4, %r4, 0x7c15
	/* This form of the instruction gives its own address, and is not predicted as a call. */
	bcl 20, 31, .Lhere
.Lhere:
	mflr %r12
	addi %r12, %r12, .Lsecond - .Lhere
	mtctr %r12
.Lround:
	xorshift sldi, 13
	xorshift srdi, 7
	xorshift sldi, 17
	andi. %r6, %r4, 1
	branch KNOWN_RANDOM, .Lheads, bne .Lheads
	branch KNOWN_JUMP, .Ltails, b .Ltails
	trap
.Lheads:
	branch KNOWN_CALL, .Lfirst, bl .Lfirst
	branch KNOWN_JUMP, .Lnext, b .Lnext
.Ltails:
	branch KNOWN_INDIRECT_CALL, .Lsecond, bctrl
	branch KNOWN_JUMP, .Lnext, b .Lnext
	trap
.Lnext:
	addi %r5, %r5, 1
	ld %r6, 0(%r3)
	cmpld %r5, %r6
	branch KNOWN_LOOP, .Lround, blt .Lround
	addi %r1, %r1, FRAME
	.cfi_def_cfa_offset 0
	ld %r0, SAVED_LINK(%r1)
	mtlr %r0
	blr
	end_function known_program_run

	middle_function known_program_first, .Lfirst
	middle_function known_program_second, .Lsecond

	.globl known_program_leaf
	begin_function known_program_leaf
.Lleaf:
	work fsqrt %f0, %f0
	branch KNOWN_JUMP, .Lrest, b .Lrest
	trap
.Lrest:
	work fsqrt %f0, %f0
	branch KNOWN_RETURN, .Lstart, blr
	end_function known_program_leaf
	end_program 1
