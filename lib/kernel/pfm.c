/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/pfm.h"

#include <perfmon/pfmlib_perf_event.h>

bool pfm_encode(const char *name, struct encoding *encoding)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes) };
	pfm_perf_encode_arg_t request = { .attr = &attributes, .size = sizeof(request) };

	if (pfm_initialize() != PFM_SUCCESS ||
	    pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) !=
		    PFM_SUCCESS)
		return false;

	*encoding = (struct encoding){ attributes.type, attributes.config, attributes.config1 };
	return true;
}
