/* SPDX-License-Identifier: BSD-2-Clause */
/* Functions that only .debug_frame describes. Nothing else could find the caller of `shifted`. */
	.cfi_sections .debug_frame

/* The linker discards this, and leaves its description at address 0, from where it covers all. */
	.section .text.discarded, "ax"
discarded:
	.cfi_startproc
	.cfi_undefined %rip
	.fill 0x10000, 1, 0x90
	.cfi_endproc

/* shifted(function, bytes) calls the function below a gap of that many bytes. */
	.text
	.globl shifted
	.type shifted, @function
shifted:
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	sub %rsi, %rsp
	call *%rdi
	mov %rbx, %rsp
	.cfi_def_cfa_register %rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size shifted, . - shifted

	.section .note.GNU-stack, "", @progbits
