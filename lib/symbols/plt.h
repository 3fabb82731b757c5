/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for the stubs through which x86-64 code calls other files: "memcpy@plt". */
#pragma once

#include "lib/symbols/eh_frame.h"
#include "lib/symbols/functions.h"

struct plt;

/* The file must outlast it. */
struct plt *plt_new(const struct elf_file *file);
void plt_free(struct plt *plt);
DEFINE_CLEANUP(struct plt *, plt_free);

/* Gives false if the address is in no table of stubs. The name is to free, and may be empty. */
bool plt_stub_at(struct plt *plt, uint64_t address, struct function *stub);

void plt_visit(const struct plt *plt, bounds_visitor *visit, void *context);
