/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads /proc/kallsyms. lib/kernel/kernel_symbols.h is far quicker for a few symbols. */
#pragma once

#include "lib/base/base.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kallsyms_line {
	uint64_t address; /* 0 without CAP_SYSLOG */
	char type;
	const char *name;
	const char *module; /* "[name]", or NULL */
};

/* The visitor gets each line in the file's order, until it returns false. */
typedef bool kallsyms_visitor(const struct kallsyms_line *line, void *context);
void kallsyms_visit(const char *path, kallsyms_visitor *visit, void *context);

static inline bool kallsyms_is_code(const struct kallsyms_line *line)
{
	return line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W';
}
