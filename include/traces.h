/* SPDX-License-Identifier: BSD-2-Clause */
/* How look-ahead's traces went. Shared by BPF and user space. */
#pragma once

#include "lookahead.h"

/*
 * X(constant, name, description): the ends that are not the interpreter's own. With any but DEVICE,
 * a sample has no trace at all. Only profiles of older versions have UNVETTED.
 */
#define TRACE_SKIPS(X)                                                                             \
	X(KERNEL_MODE, "kernel_mode", "the sample landed in the kernel")                           \
	X(NOT_64_BIT, "not_64_bit", "the thread runs 32-bit code")                                 \
	X(DEVICE, "device", "the path touches a device's memory")                                  \
	X(UNVETTED, "unvetted", "the process was not yet known to map no device")                  \
	X(NOT_DRAWN, "not_drawn", "the sample was not among those drawn for a trace")

/* How a sample's trace ended: one of enum lookahead_stop, or one of TRACE_SKIPS. */
enum trace_end {
	TRACE_LAST_STOP = LOOKAHEAD_STOP_COUNT - 1,
#define TRACE_SKIP_CONSTANT(constant, name, description) TRACE_##constant,
	TRACE_SKIPS(TRACE_SKIP_CONSTANT)
#undef TRACE_SKIP_CONSTANT
	TRACE_END_COUNT,
};

/* Bucket n holds the traces of n binary digits: 0, 1, 2 to 3, and so on up to 128. */
#define TRACE_LENGTH_BUCKETS 9

struct traces {
	__u64 ends[TRACE_END_COUNT];
	__u64 lengths[TRACE_LENGTH_BUCKETS];
	__u64 branches;
};
