# SPDX-License-Identifier: BSD-2-Clause
# Never run: subjects.py makes up the branch records of a path through it, by these labels.
	.intel_syntax noprefix
	.macro function name
	.globl \name
	.type \name, @function
\name:
	.endm
	.macro end name
	.size \name, . - \name
	.endm

	function main
again:	call	often
after_often:
	call	never
after_never:
	call	nest
after_nest:
	call	rax	# dispatch
after_dispatch:
	jmp	again
	end main

	function often
	call	decide	# likely call
leave_often:
	ret
	end often

	function never
	call	decide
leave_never:
	ret
	end never

	function decide
	test	edi, edi
decision:
	jne	decided	# a decision
	inc	eax
decided:
	ret
	end decide

	function nest
	xor	ecx, ecx
row:	xor	edx, edx
column:	inc	edx
	cmp	edx, 5
next_column:
	jl	column	# inner loop
	inc	ecx
next_row:
	jl	row	# outer loop
unusual:
	js	cold
leave_nest:
	ret
cold:	.fill	20, 1, 0x90
	jmp	leave_nest
	end nest

	function add
	ret
	end add

	function subtract
	ret
	end subtract
