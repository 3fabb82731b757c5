/* SPDX-License-Identifier: BSD-2-Clause */
/* C++ and Rust linkage names, as their programmers wrote them. */
#pragma once

/*
 * The caller frees the result. A name that is not mangled, or would grow absurdly long, is copied.
 */
char *demangle(const char *name);
