/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/varlink/client.h"

#include <sys/socket.h>

#define READ_SIZE (256 * KIB)
#define REPLY_LIMIT (16 * MIB)

/* In seconds: for a call that the daemon answers itself, and for one that waits for a worker. */
#define PROMPT_PATIENCE 30
#define QUERY_PATIENCE 900

volatile sig_atomic_t varlink_cancelled;

static int connect_to(const char *path, bool more)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval patience = { .tv_sec = more ? QUERY_PATIENCE : PROMPT_PATIENCE };
	struct sockaddr_un address;
	int r;

	r = socket_address(path, &address);
	if (r < 0)
		return r;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		return fail_errno("cannot make a socket");
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return fail(negative_errno(),
			    "cannot reach the daemon at %s: %s; is brprofd running?", path,
			    strerror(errno));
	return take_fd(&fd);
}

bool varlink_is_absent(const char *path)
{
	AUTO_CLOSE int fd = connect_to(path, false);

	if (fd < 0)
		forget_error(fd);
	return fd == -ENOENT || fd == -ECONNREFUSED;
}

static int receive(int fd, struct buffer *in, json **reply)
{
	while (!in->size || strlen((char *)in->data) == in->size) {
		ssize_t size = read(fd, buffer_reserve(in, READ_SIZE), READ_SIZE);

		if (varlink_cancelled)
			return fail(-EINTR, "interrupted");
		if (size < 0 && errno == EINTR)
			continue; /* with a timeout set, SIGSTOP and SIGCONT interrupt read */
		if (size < 0 && errno == EAGAIN)
			return fail(-ETIMEDOUT, "the daemon does not answer");
		if (size <= 0)
			return fail(-ECONNRESET,
				    "the daemon hung up before it had answered; see its log");
		buffer_commit(in, size);
		if (in->size > REPLY_LIMIT)
			break;
	}

	*reply = frame_parse((char *)in->data, strlen((char *)in->data));
	if (!*reply)
		return fail(-EBADMSG, "what answers on the socket does not speak varlink");
	buffer_consume(in, min(strlen((char *)in->data) + 1, in->size));
	return 0;
}

static int refusal(json *reply)
{
	json *parameters = json_get(reply, "parameters");
	const char *detail = json_get_text(parameters, "reason");

	if (streq(json_get_text(reply, "error"), "org.varlink.service.PermissionDenied"))
		return fail(
			-EACCES,
			"the daemon allows that only to root and, without a probe, to its group");
	if (json_get_text(parameters, "parameter"))
		return fail(-EINVAL, "the daemon does not accept this value of %s",
			    json_get_text(parameters, "parameter"));
	if (detail)
		return fail(-EREMOTEIO, "the daemon says: %s", detail);
	return fail(-EREMOTEIO, "the daemon says: %s %s", json_get_text(reply, "error") ?: "",
		    parameters ? json_line(parameters) : "");
}

int varlink_call(const char *path, const char *method, json *parameters, bool more,
		 reply_visitor *visit, void *context)
{
	AUTO_BUFFER struct buffer out = { 0 }, in = { 0 };
	AUTO_CLOSE int fd = connect_to(path, more);
	json *call = json_new();

	json_set_text(call, "method", method);
	json_set(call, "parameters", parameters ?: json_new());
	json_set_flag(call, "more", more);
	frame_put(&out, call, '\0');
	if (fd < 0)
		return fd;

	/* A daemon that turns the call away says why and hangs up, so read even if this fails. */
	send(fd, out.data, out.size, MSG_NOSIGNAL);

	for (bool continues = true; continues;) {
		AUTO_JSON json *reply = NULL;
		int r = receive(fd, &in, &reply);

		if (r < 0)
			return r;
		if (json_get(reply, "error"))
			return refusal(reply);
		r = visit ? visit(json_get(reply, "parameters"), context) : 0;
		if (r < 0)
			return r;
		continues = json_object_get_boolean(json_get(reply, "continues"));
	}
	return 0;
}
