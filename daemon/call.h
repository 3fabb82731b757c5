/* SPDX-License-Identifier: BSD-2-Clause */
/* One call on the socket: who makes it, what it asks, and how it is answered. */
#pragma once

#include "lib/profile/filter.h"
#include "lib/varlink/framing.h"

struct daemon;
struct selection;

struct peer {
	struct owner owner;
	bool privileged; /* sees every process */
};

struct call {
	struct daemon *daemon;
	struct peer peer;
	char terminator;
	bool more;
	bool oneway;
	const struct method *method;
	struct capture *capture; /* while it runs, and the last reply is still to come */
	json *unsent_status;     /* while it waits for what the exclusions match */
	void (*answered)(struct call *call); /* tells the connection of a reply that came later */
	struct filter filter;
	struct viewer viewer;
	uint64_t limit;
	int order;         /* enum branch_order */
	bool summed;       /* Download adds up the windows of each recipe */
	struct buffer out; /* the replies that are not yet sent */
};

/* A query reads the history, so it runs in a worker. The others answer at once, in the loop. */
struct method {
	const char *name;
	void (*answer)(struct call *call, json *parameters);
	int (*query)(struct call *call, struct selection *selection);
	bool ranks;     /* it takes a limit and an order */
	bool downloads; /* it takes "summed" */
};

/* Whether its last reply will come later, with a call of `answered`. */
static inline bool call_is_pending(const struct call *call)
{
	return call->capture || call->unsent_status;
}

/* Takes over the parameters. */
void call_reply(struct call *call, json *parameters, bool continues);

/* An error with one parameter, or with none if `key` is NULL. */
void call_fail(struct call *call, const char *error, const char *key, const char *value);

#define ERROR_BAD_REQUEST "io.brprof.BadRequest"
#define ERROR_BUSY "io.brprof.Busy"
#define ERROR_FAILED "io.brprof.Failed"
#define ERROR_EXPECTED_MORE "org.varlink.service.ExpectedMore"
#define ERROR_PERMISSION_DENIED "org.varlink.service.PermissionDenied"
#define ERROR_INVALID_PARAMETER "org.varlink.service.InvalidParameter"

/* Options are parameters, with _ for -. Gives false after it has answered with an error. */
bool call_take_parameters(struct call *call, json *parameters, const struct option_group *groups);

/* Answers a request, or gives true if it is a sound query that a worker has to answer. */
bool call_take(struct call *call, const char *request, size_t size);
