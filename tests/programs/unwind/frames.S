/* SPDX-License-Identifier: BSD-2-Clause */
/* Frames that no compiler would make. */

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

	.text

/* A frame pointer and no description, as from a JIT compiler. */
function chained
	push %rbp
	mov %rsp, %rbp
	sub $48, %rsp
	call *%rdi
	leave
	ret
end chained
	.globl chained_end
chained_end:

/* Neither: rbp points at words that look like a frame, but whose return address is data. */
function unchained
	push %rsp
	push %rsp
	mov %rsp, %rbp
1:	jmp 1b
end unchained

/* A handler returns to its first byte, and is named by the one before. */
function bare_restorer
	nop
	.globl bare_return
bare_return:
	mov $15, %rax
	syscall
end bare_restorer

function beyond_rules
	.cfi_startproc
	/* The frame is at (rsp + 8) * 1. */
	.cfi_escape 0x0f, 4, 0x77, 8, 0x31, 0x1e
1:	jmp 1b
	.cfi_endproc
end beyond_rules

function off_the_stack
	.cfi_startproc
	mov $4096, %esp
1:	jmp 1b
	.cfi_endproc
end off_the_stack

function on_other_stack
	.cfi_startproc
	mov %rdi, %rsp
1:	jmp 1b
	.cfi_endproc
end on_other_stack

/* Its return address is the next function's first byte, and the byte before that one is its own. */
function call_last
	.cfi_startproc
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	call *%rdi
	.cfi_endproc
end call_last

function trap_at_entry
	.cfi_startproc
	ud2
	.cfi_endproc
end trap_at_entry

	.section .note.GNU-stack, "", @progbits
