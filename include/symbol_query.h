/* SPDX-License-Identifier: BSD-2-Clause */
/* A question about one of the kernel's symbols, and its answer. Shared by BPF and user space. */
#pragma once

#include <linux/types.h>

/* There is room for the kernel's longest name, two numbers and a module's name. */
#define SYMBOL_TEXT_SIZE 640

struct symbol_query {
	__u64 address;
	char text[SYMBOL_TEXT_SIZE];
};
