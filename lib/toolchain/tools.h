/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds other projects' programs. Each function gives an absolute path, to free. */
#pragma once

#include "lib/base/base.h"

/* Looks on the PATH. A failure names the package that has the program. */
int find_tool(const char *name, const char *package, char **path);

/*
 * Finds a program of LLVM: the one of this major version unless that is 0, else the one on the
 * PATH, else the newest that has a version in its name or lies in Debian's /usr/lib/llvm-N/bin.
 */
int find_llvm_tool(const char *name, uint32_t version, const char *package, char **path);

/* Finds the program that was installed together with another, and so has the same version. */
int find_tool_beside(const char *other, const char *name, char **path);
