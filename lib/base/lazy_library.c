/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/lazy_library.h"

#include <dlfcn.h>

int lazy_library_load(void *variable)
{
	struct lazy_library *library = variable;
	char *pointer = (char *)variable + sizeof(*library);
	void *handle;

	if (library->loaded)
		return 0;

	handle = dlopen(library->soname, RTLD_NOW);
	if (!handle)
		return fail(-ELIBACC, "cannot load %s; install it: %s", library->soname, dlerror());

	for (const char *symbol = library->symbols; *symbol; symbol += strlen(symbol) + 1) {
		/* As with a linked library, the program or LD_PRELOAD may replace a function. */
		void *function = dlsym(RTLD_DEFAULT, symbol) ?: dlsym(handle, symbol);

		if (!function)
			return fail(-ELIBBAD, "%s has no function %s; upgrade it", library->soname,
				    symbol);
		pointer = mempcpy(pointer, &function, sizeof(function));
	}
	library->loaded = true;
	return 0;
}
