/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The part of Status that tells what each excluded cgroup and unit matches now. A worker walks the
 * cgroups, of which there may be thousands, and the calls that arrive meanwhile share its answer.
 */
#pragma once

#include "daemon/background.h"
#include "daemon/call.h"

/* Starts zeroed. */
struct exclusion_status {
	struct background walk;
	struct call **waiting;
	size_t waiting_count;
};

/* Takes over the status and sends it, at once or after the walk. Ordinary users get no exclusions.
 */
void exclusion_status_reply(struct call *call, json *status);

/* For a call whose client has gone. It need not be waiting. */
void exclusion_status_abandon(struct call *call);

/* No call may be waiting. */
void exclusion_status_clear(struct exclusion_status *status);
