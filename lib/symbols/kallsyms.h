/* SPDX-License-Identifier: BSD-2-Clause */
/* The running kernel's functions, from /proc/kallsyms. */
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

/* The code of the kernel itself, or of one module. */
struct kernel_part {
	char *module; /* "[name]"; NULL for the kernel itself */
	uint64_t start;
	uint64_t end;
};

struct kallsyms {
	struct kernel_part *parts;
	size_t part_count;
	struct kallsyms_entry *entries;
	size_t entry_count;
	char *names;
};

/* Without the right to see addresses, the result is empty. */
struct kallsyms *kallsyms_read(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* The function at an address within a part, with its bounds; NULL if there is none. */
const char *kallsyms_find(const struct kallsyms *kallsyms, const struct kernel_part *part,
			  uint64_t address, uint64_t *start, uint64_t *end);
