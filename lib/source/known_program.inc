/* SPDX-License-Identifier: BSD-2-Clause */
/* The assembler's macros for the known program, which every architecture's version uses. */
#include "lib/source/known_program.h"

.macro hidden name
	.globl \name
	.hidden \name
\name:
.endm

.macro begin_program
	.section .rodata
	.balign 4
	hidden known_branches
	.text
	.balign 64
	hidden known_program_start
.Lstart:
.endm

/* A branch instruction, and its struct known_branch. A return's target is given as .Lstart. */
.macro branch kind, target, instruction:vararg
.Lfrom\@:
	\instruction
.Lafter\@:
	.pushsection .rodata
	.long \kind, .Lfrom\@ - .Lstart, .Lafter\@ - .Lstart, \target - .Lstart
	.popsection
.endm

.macro begin_function name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end_function name
	.cfi_endproc
	.size \name, . - \name
.endm

/*
 * A few hundred cycles of dependent square roots. With far less between two branches, a PMU's skid
 * would span whole rounds, which it seldom does in real code.
 */
.macro work instruction:vararg
	.rept 20
	\instruction
	.endr
.endm

.macro end_program stacks_have_link_register
	hidden known_program_end
	.section .rodata
	hidden known_stacks_have_link_register
	.byte \stacks_have_link_register
	.section .note.GNU-stack, "", %progbits
.endm
