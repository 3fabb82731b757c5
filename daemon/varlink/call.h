/* SPDX-License-Identifier: BSD-2-Clause */
/* One call on the socket: who makes it, what it asks, and how it is answered. */
#pragma once

#include "daemon/query/query.h"
#include "lib/varlink/framing.h"

struct backend;

struct call {
	struct backend *backend;
	struct peer peer;
	char terminator;
	bool more;
	bool oneway;
	struct query query; /* the parameters, if the method is a query */
	struct buffer out;  /* the replies that are not yet sent */

	/* A method that replies later sets `pending`, and calls `answered` after each reply. */
	bool pending;
	void (*answered)(struct call *call);
	json *unsent_status; /* held while Status waits for what the exclusions match */
};

/* A method with no `answer` is a query, which a worker answers. The others run in the loop. */
struct method {
	const char *name;
	void (*answer)(struct call *call, json *parameters);
	enum query_kind query;
};

/* Returns the method, or NULL after it has answered the call with an error. */
typedef const struct method *method_finder(struct call *call, const char *name);

/* Queues a reply, and takes over its parameters. */
void call_reply(struct call *call, json *parameters, bool continues);

/* Queues an error with one parameter, or with none if `key` is NULL. */
void call_fail(struct call *call, const char *error, const char *key, const char *value);

#define ERROR_BAD_REQUEST "io.brprof.BadRequest"
#define ERROR_BUSY "io.brprof.Busy"
#define ERROR_FAILED "io.brprof.Failed"
#define ERROR_EXPECTED_MORE "org.varlink.service.ExpectedMore"
#define ERROR_PERMISSION_DENIED "org.varlink.service.PermissionDenied"
#define ERROR_INVALID_PARAMETER "org.varlink.service.InvalidParameter"

/* Queues the error for a negative result: Busy for -EBUSY, and otherwise Failed. */
void call_fail_with(struct call *call, int error);

/*
 * Sets options from the parameters of the same names, with _ for -. Returns false after it has
 * answered the call with an error.
 */
bool call_take_parameters(struct call *call, json *parameters, const struct option_group *groups);

/* Answers a request. For a valid query, it fills in `call->query` and returns true instead. */
bool call_take(struct call *call, method_finder *find, const char *request, size_t size);
