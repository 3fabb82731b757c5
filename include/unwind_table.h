/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An unwind table: for each offset in a file, how to find the caller. Shared by BPF and user space.
 *
 * It is a search tree made of pages of one size, so that tables of any size can share one map and
 * one budget. The root is page 0, each further level follows, and the rules come last. Entry i of
 * a level's n-th page stands for page n * UNWIND_PAGE_ROWS + i of the next level.
 */
#pragma once

#include <linux/types.h>

/* The memory that one page takes: a page and the kernel's header for a map element just fit. */
#define UNWIND_PAGE_COST 4096
#define UNWIND_PAGE_ROWS 640
#define UNWIND_PAGE_RULES 120
#define UNWIND_MAX_HEIGHT 3

/* This value fills the unused rows of a level's last page. */
#define UNWIND_NO_ROW 0xffffffffU

/* DWARF's numbers for x86-64, and the canonical frame address as if it were one more register. */
enum unwind_register {
	UNWIND_RAX,
	UNWIND_RDX,
	UNWIND_RCX,
	UNWIND_RBX,
	UNWIND_RSI,
	UNWIND_RDI,
	UNWIND_RBP,
	UNWIND_RSP,
	UNWIND_R8,
	UNWIND_R14 = 14,
	UNWIND_RIP = 16,
	UNWIND_PC = UNWIND_RIP, /* the program counter's name in portable code */
	UNWIND_CFA,
	UNWIND_NO_REGISTER, /* never has a value */
};

/* A value is base + offset; or, with `load`, the word at that address plus the addend. */
struct unwind_value {
	__s32 offset;
	__s16 addend;
	__u8 base; /* enum unwind_register */
	__u8 load;
};

enum unwind_kind {
	UNWIND_UNDESCRIBED, /* the file has no call frame information for this code */
	UNWIND_CALL,
	UNWIND_PLT, /* in each 16-byte stub, the frame is a word larger from byte `cfa.addend` on */
	UNWIND_SIGNAL, /* the next frame was interrupted, and made no call */
	UNWIND_OUTERMOST,
	UNWIND_UNSUPPORTED,
	UNWIND_GOROUTINE, /* it applies to the goroutine's saved rsp, with its saved rip in rax */
};

#define UNWIND_PLT_ENTRY_SIZE 16

/*
 * The caller's registers. Compilers find a frame from rsp or rbp, and the dynamic linker's lazy
 * binding from rbx, so no other register is followed beyond the innermost frame.
 */
struct unwind_rule {
	struct unwind_value cfa; /* the caller's rsp */
	struct unwind_value rbp;
	union {
		struct unwind_value rbx;
		/* Any goroutine of the thread. The addend is where a thread has its current one. */
		struct unwind_value goroutine;
	};
	__s32 return_offset; /* from return_base: loaded if that is the CFA or rsp */
	__u16 return_base;
	__u16 kind;
};

/* A page of rows or of rules. A row applies from its start to the next row's; the first from 0. */
struct unwind_page {
	union {
		struct {
			__u32 starts[UNWIND_PAGE_ROWS];
			__u16 rule_numbers[UNWIND_PAGE_ROWS]; /* in the lowest level only */
		};
		struct unwind_rule rules[UNWIND_PAGE_RULES];
	};
};

/* With a height of 0 there are no pages, and all of the file's code is undescribed. */
struct unwind_shape {
	__u32 pages;
	__u32 height;
	__u32 after_level[UNWIND_MAX_HEIGHT + 1]; /* where the next level, or the rules, begin */
};
