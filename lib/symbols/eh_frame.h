/* SPDX-License-Identifier: BSD-2-Clause */
/* The bounds of functions, from the frame descriptions that strip has to leave in a file. */
#pragma once

#include "lib/symbols/elf_file.h"

typedef void bounds_visitor(uint64_t address, uint64_t size, void *context);

void eh_frame_visit(const struct elf_file *file, bounds_visitor *visit, void *context);
