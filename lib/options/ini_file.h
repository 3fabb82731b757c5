/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads an INI file into the settings of option tables. */
#pragma once

#include "lib/options/options.h"

/*
 * Letter case, spaces, quotes around a value, and - or _ in a key make no difference. A failure
 * names the line, and may leave the settings changed in part.
 */
int ini_file_read(const char *path, const struct option_group *groups);
