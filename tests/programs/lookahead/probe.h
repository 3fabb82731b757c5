/* SPDX-License-Identifier: BSD-2-Clause */
/* What the test's BPF program tells the sampler about each trace. */
#pragma once

#include <lookahead.h>
#include <sample.h>

struct probe_report {
	struct lookahead_start start;
	__u64 nanoseconds;
	__u32 stop;
	struct sample sample;
};

/* The frames are never filled. */
#define PROBE_REPORT_SIZE __builtin_offsetof(struct probe_report, sample.frames)
