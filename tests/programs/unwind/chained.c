/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program as Go's linker lays one out: no C library, no .eh_frame, and a chain of frame pointers
 * that ends in 0. It spins for a tenth of a second, until the timer's signal kills it.
 */
#include <sys/syscall.h>
#include <sys/time.h>

#define FRAME __attribute__((noinline, used)) static

FRAME void inner(void)
{
	for (volatile int turn = 0;; turn++)
		continue;
}

FRAME void middle(void)
{
	inner();
}

FRAME void outer(void)
{
	static const struct itimerval timer = { .it_value.tv_usec = 100000 };
	long call = SYS_setitimer;

	__asm__ volatile("syscall"
			 : "+a"(call)
			 : "D"(ITIMER_PROF), "S"(&timer), "d"(0)
			 : "rcx", "r11", "memory");
	middle();
}

__asm__(".globl _start\n"
	"_start: xor %ebp, %ebp\n"
	"call outer\n"
	".size _start, . - _start");
