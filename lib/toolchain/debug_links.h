/* SPDX-License-Identifier: BSD-2-Clause */
/* BOLT copies its input's link to a debug file, whose addresses are wrong for its output. */
#pragma once

/* Makes debuggers and brprof pass over such links in the BOLT output at this path. */
int debug_links_disable(const char *path);
