/* SPDX-License-Identifier: BSD-2-Clause */
/* The socket's methods. io.brprof.varlink describes them to clients. */
#pragma once

#include "daemon/query/queries.h"
#include "daemon/status/exclusions.h"
#include "daemon/status/status.h"
#include "daemon/varlink/call.h"

/* The parts of the daemon that the methods call. */
struct backend {
	struct sampler *sampler;
	struct queries *queries;
	struct status_sources *status;
	struct exclusion_status *exclusions;
};

method_finder method_find;

/* Ends whatever a call is still waiting for, when its client has gone. */
void method_cancel(struct call *call);
