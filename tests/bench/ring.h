/* SPDX-License-Identifier: BSD-2-Clause */
/* What ring.bpf.c sends for a sample. The entries and then the frames follow it. */
#pragma once

#include "sample.h"

struct ring_message {
	struct process_key process;
	__u32 entry_count;
	__u32 frame_count;
};
