/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Some libraries cost milliseconds and megabytes to link, which every command and every worker
 * program would pay. These are opened only when needed: see LAZY_LIBRARIES in the Makefile.
 *
 *	#define PFM_FUNCTIONS(X) X(pfm_, initialize) X(pfm_, terminate)
 *	static LAZY_LIBRARY(libpfm, PFM_FUNCTIONS);
 *
 * After LAZY_LOAD(libpfm) has succeeded, libpfm.initialize is pfm_initialize, with its type.
 */
#pragma once

#include <lazy_libraries.h>

#include "lib/base/base.h"

struct lazy_library {
	const char *soname;
	const char *symbols; /* each ends in a NUL, and an empty one ends the list */
	bool loaded;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are being declared */
#define LAZY_POINTER(prefix, name) __typeof__(prefix##name) *name;
#define LAZY_SYMBOL(prefix, name) #prefix #name "\0"

#define LAZY_TYPE(variable, FUNCTIONS)                                                             \
	struct variable {                                                                          \
		struct lazy_library library;                                                       \
		FUNCTIONS(LAZY_POINTER)                                                            \
	}
#define LAZY_UNLOADED(variable, FUNCTIONS)                                                         \
	{                                                                                          \
		.library = { SONAME_##variable, FUNCTIONS(LAZY_SYMBOL) }                           \
	}
#define LAZY_LIBRARY(variable, FUNCTIONS)                                                          \
	LAZY_TYPE(variable, FUNCTIONS) variable = LAZY_UNLOADED(variable, FUNCTIONS)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Opens the library for good, unless that was done. Only one thread at a time may ask for it. */
#define LAZY_LOAD(variable) lazy_library_load(&(variable))
int lazy_library_load(void *variable);
