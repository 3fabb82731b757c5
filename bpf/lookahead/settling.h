/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The more traces a program has had of late, the less one more adds to its counts. So the daemon
 * thins a program's traces out as they pile up, and each that is left weighs as much more.
 *
 * A program's account is one time, in nanoseconds. Each trace moves it on by a charge, and the
 * traces are thinned out by how far it lies in the future. So a program that rests starts afresh.
 */
#pragma once

#include "bpf/common/verifier.h"
#include "lookahead.h"

/* Returns N, for one in N of the program's traces to be kept. */
INLINE __u64 settling_factor(__u64 account, __u64 now)
{
	__u64 steps = account > now ? (account - now) / SETTLING_STEP : 0;

	return steps < SETTLING_MAX_FACTOR ? steps + 1 : SETTLING_MAX_FACTOR;
}

/* Returns the account after one more trace. */
INLINE __u64 settling_charge(__u64 account, __u64 now, __u64 charge)
{
	__u64 limit = now + SETTLING_MAX_FACTOR * SETTLING_STEP;

	account = (account > now ? account : now) + charge;
	return account < limit ? account : limit;
}
