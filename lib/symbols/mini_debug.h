/* SPDX-License-Identifier: BSD-2-Clause */
/* MiniDebugInfo: the symbols of a stripped file, as an xz-compressed ELF file within it. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/symbols/elf_file.h"

struct mini_debug {
	struct buffer image;
	Elf *elf;
};

/* NULL if the file has none, or if that is damaged or too large. */
struct mini_debug *mini_debug_open(const struct elf_file *file);
void mini_debug_free(struct mini_debug *mini);
DEFINE_CLEANUP(struct mini_debug *, mini_debug_free);
