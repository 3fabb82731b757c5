/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages between brprofd and brprofd-upload. Both must come from the same build. */
#pragma once

#include <limits.h>

#include "lib/fleet/address.h"
#include "lib/store/store.h"

/* The daemon runs the program of this name in its own directory, with its version as argument. */
#define UPLOADER_NAME "brprofd-upload"

/* The uploader's standard input. Arguments would show the fleet's address to every user. */
struct uploader_request {
	char history_path[PATH_MAX];
	struct fleet_address address;
	struct fleet_list labels;
};

/* Written to WORKER_FD after each batch, and once at the end. */
struct uploader_report {
	uint64_t windows; /* windows and bytes are those since the last report */
	uint64_t bytes;
	struct queue_length queue;
	bool finished;
	bool unfinished; /* the uploader ran out of time with windows left */
	bool met_damage; /* the history was found damaged */
	char error[1024];
};
