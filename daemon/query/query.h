/* SPDX-License-Identifier: BSD-2-Clause */
/* A question about the history. It knows no protocol: whoever asks puts the answer on the wire. */
#pragma once

#include "daemon/query/peer.h"
#include "lib/advise/advice.h"
#include "lib/base/bytes.h"
#include "lib/base/json.h"

/* A client that takes nothing for this long is dropped. */
#define CLIENT_PATIENCE (30 * SECOND)

enum query_kind {
	QUERY_PROCESSES,
	QUERY_HOT_BRANCHES,
	QUERY_PROFILE,
	QUERY_DOWNLOAD,
	QUERY_TIMELINE,
	QUERY_ADVICE,
};

struct query;

struct query_protocol {
	/*
	 * These two run in the worker, and append to `out`. put_piece takes over the piece. The
	 * error -EMSGSIZE means that the answer is too large unless it is sent `in_pieces`.
	 */
	void (*put_piece)(struct query *query, json *piece, bool continues);
	void (*put_error)(struct query *query, int error);

	/*
	 * Runs on the loop once the socket is free again. After -EPIPE, half a piece may have been
	 * sent, so the connection is of no more use. The client has yet to be told of any other
	 * failure. -EBUSY means that no worker could be started.
	 */
	void (*done)(struct query *query, int result);
};

struct query {
	enum query_kind kind;
	struct filter filter;
	uint64_t limit; /* the most branches of QUERY_HOT_BRANCHES, or series of QUERY_TIMELINE */
	int order;      /* for QUERY_HOT_BRANCHES: an enum branch_order */
	int by;         /* for QUERY_TIMELINE: an enum timeline_key */
	bool summed;    /* QUERY_DOWNLOAD adds up the windows of each sampling_config */
	bool in_pieces;
	struct advice_settings advice;

	const struct peer *peer;
	int fd;             /* the client's socket, which the worker writes to */
	struct buffer *out; /* what is not yet sent */
	const struct query_protocol *protocol;
	void *context;
};
