/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Varlink's framing: JSON objects, each ended by a NUL. For the sake of socat and jq, a request
 * may end with a newline instead, and is then answered likewise.
 */
#pragma once

#include <sys/un.h>

#include "lib/base/bytes.h"
#include "lib/base/json.h"

#define DEFAULT_SOCKET "/run/brprof/io.brprof"
#define REQUEST_LIMIT MIB

struct frame {
	size_t size;     /* the request's size without its terminator */
	size_t consumed; /* its size with the terminator */
	char terminator;
};

/*
 * Finds the first request in the bytes, which a NUL must follow as in a struct buffer. `ended`
 * says that no more will come, so that what is left is a request too.
 */
bool frame_find(const char *bytes, size_t size, bool ended, struct frame *frame);

/* Returns an object that the caller must release, or NULL unless the bytes are one JSON object. */
json *frame_parse(const char *bytes, size_t size);

/* Appends the message and its terminator, and releases the message. */
void frame_put(struct buffer *out, json *message, char terminator);

int socket_address(const char *path, struct sockaddr_un *address);
