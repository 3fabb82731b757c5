/* SPDX-License-Identifier: BSD-2-Clause */
/* Who a client is, and how much of a shared resource that user may hold. */
#pragma once

#include "lib/profile/filter.h"

struct peer {
	struct owner owner;
	bool privileged; /* sees every process */
};

/* Ordinary users together cannot take what the privileged need, nor any one user all the rest. */
struct quota {
	size_t all;
	size_t one_privileged_user;
	size_t ordinary;
	size_t one_ordinary_user;
};

/* How much of a quota is in use, as seen by one peer. */
struct quota_use {
	const struct peer *peer;
	size_t all, ordinary, own;
};

static inline void quota_use_add(struct quota_use *use, const struct peer *holder)
{
	use->all++;
	use->ordinary += !holder->privileged;
	use->own += holder->owner.uid == use->peer->owner.uid;
}

static inline bool quota_has_room(const struct quota *quota, const struct quota_use *use)
{
	if (use->all >= quota->all)
		return false;
	if (use->peer->privileged)
		return use->own < quota->one_privileged_user;
	return use->ordinary < quota->ordinary && use->own < quota->one_ordinary_user;
}
