/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/pfm.h"

#include <perfmon/pfmlib_perf_event.h>

#include "lib/base/lazy_library.h"

#define PFM_FUNCTIONS(X) X(pfm_, initialize) X(pfm_, get_os_event_encoding)
static LAZY_LIBRARY(libpfm, PFM_FUNCTIONS);

int pfm_encode(const char *name, struct encoding *encoding)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes) };
	pfm_perf_encode_arg_t request = { .attr = &attributes, .size = sizeof(request) };
	int r = LAZY_LOAD(libpfm);

	if (r < 0)
		return r;
	if (libpfm.initialize() != PFM_SUCCESS ||
	    libpfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) !=
		    PFM_SUCCESS)
		return fail(-EINVAL,
			    "this CPU has no event '%s'; try cycles, instructions, branches, "
			    "branch-misses, taken-branches, or a raw one such as r20c4",
			    name);

	*encoding = (struct encoding){ attributes.type, attributes.config, attributes.config1 };
	return 0;
}
