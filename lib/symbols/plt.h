/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names for the stubs through which code calls other files, such as "memcpy@plt". Only x86-64's are
 * known (x86/plt.c); a file for another architecture has no stubs here.
 */
#pragma once

#include "lib/symbols/elf_file.h"
#include "lib/symbols/functions.h"

struct plt;

/* The file must outlive the result. */
struct plt *plt_new(const struct elf_file *file);
void plt_free(struct plt *plt);
DEFINE_CLEANUP(struct plt *, plt_free);

/* Returns false if the address is in no table of stubs. The name is to free, and may be empty. */
bool plt_stub_at(struct plt *plt, uint64_t address, struct function *stub);

void plt_visit(const struct plt *plt, bounds_visitor *visit, void *context);
