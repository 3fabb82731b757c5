# SPDX-License-Identifier: BSD-2-Clause
# A 32-bit program that does nothing but branch, two calls deep.
	.globl _start
_start:
	xor %ebp, %ebp
	call outer
	.size _start, . - _start

outer:
	push %ebp
	mov %esp, %ebp
	call inner
	.size outer, . - outer

inner:
	push %ebp
	mov %esp, %ebp
1:	inc %eax
	jmp 1b
	.size inner, . - inner
