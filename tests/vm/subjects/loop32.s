# SPDX-License-Identifier: BSD-2-Clause
# A 32-bit program that does nothing but branch.
	.globl _start
_start:
	inc %eax
	jmp _start
