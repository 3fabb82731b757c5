/* SPDX-License-Identifier: BSD-2-Clause */
/* C++ and Rust linkage names, as their programmers wrote them. */
#pragma once

/* To free. A name that is not mangled, or that would grow absurdly long, is copied as it is. */
char *demangle(const char *name);
