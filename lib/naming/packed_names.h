/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All the functions of a file, compressed in blocks to about a quarter of their size. A lookup
 * unpacks only the blocks that it needs.
 */
#pragma once

#include "lib/naming/file_names.h"

/* `report` is what put_file_names wrote, and take_file_names has accepted. */
void packed_names_write(struct buffer *packed, struct cursor report);

/* Gives what take_file_names would take from the report. */
bool packed_names_find(struct cursor packed, const struct offsets *wanted,
		       struct file_names *names);
