/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/functions.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "lib/base/base.h"

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI)
#define MAX_LENGTH (16 * KIB)

struct sink {
	jmp_buf overflow;
	size_t length;
	char text[MAX_LENGTH];
};

/* Collects a demangler's output, up to a limit: back references can expand a name to terabytes. */
static void append(const char *text, size_t length, void *context)
{
	struct sink *sink = context;

	if (length > sizeof(sink->text) - sink->length)
		longjmp(sink->overflow, 1);
	memcpy(sink->text + sink->length, text, length);
	sink->length += length;
}

/* Tries Rust's demangler before C++'s, since Rust's older names are valid C++ too. */
static bool run_demanglers(const char *name, int options, struct sink *sink)
{
	if (setjmp(sink->overflow))
		return false;

	sink->length = 0;
	if (rust_demangle_callback(name, options, append, sink))
		return true;
	sink->length = 0;
	return cplus_demangle_v3_callback(name, options, append, sink);
}

bool is_mangled(const char *name)
{
	return startswith(name, "_Z") || startswith(name, "_R");
}

static char *demangle_with(const char *name, int options)
{
	const char *suffix = strchrnul(name, '@');
	AUTO_FREE char *mangled = NULL;
	struct sink sink;

	if (!is_mangled(name))
		return xstrdup(name);

	mangled = must(strndup(name, suffix - name));
	if (!run_demanglers(mangled, options, &sink))
		return xstrdup(name);
	return xasprintf("%.*s%s", (int)sink.length, sink.text, suffix);
}

char *demangle(const char *name)
{
	return demangle_with(name, OPTIONS);
}

char *demangle_without_return_type(const char *name)
{
	return demangle_with(name, OPTIONS | DMGL_RET_DROP);
}
