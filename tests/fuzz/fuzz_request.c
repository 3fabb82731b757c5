/* SPDX-License-Identifier: BSD-2-Clause */
/* The bytes of a connection: their framing, each request, and its parameters. */
#include "daemon/varlink/call.h"
#include "lib/source/sampling.h"
#include "tests/fuzz/fuzz.h"

static void take_sampling(struct call *call, json *parameters)
{
	AUTO_FREE struct sampling *sampling = NEW(struct sampling);
	const struct option_group groups[] = { { sampling_options, sampling },
					       { counting_options, sampling },
					       { 0 } };

	if (call_take_parameters(call, parameters, groups) && sampling_check(sampling) < 0)
		call_fail(call, ERROR_FAILED, "reason", error_text(-EINVAL));
}

/* The real methods need a running daemon. These take the same parameters. */
static const struct method *find_method(struct call *call, const char *name)
{
	static const struct method capture = { .answer = take_sampling };
	static const struct method query = { .query = QUERY_HOT_BRANCHES };

	if (streq(name, "io.brprof.Capture"))
		return &capture;
	if (startswith(name, "io.brprof."))
		return &query;
	call_fail(call, "org.varlink.service.MethodNotFound", "method", name);
	return NULL;
}

/* Whatever came in, what goes out is one JSON object, ended as the request was. */
static void check_reply(struct call *call)
{
	const char *reply = (const char *)call->out.data;
	AUTO_JSON json *parsed = frame_parse(reply, call->out.size - 1);

	require(parsed &&
		memchr(reply, call->terminator, call->out.size) == reply + call->out.size - 1);
	buffer_clear(&call->out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct call call;
	AUTO_BUFFER struct buffer in = { 0 };
	struct frame frame;

	put_bytes(&in, data, size);
	while (in.size && frame_find((char *)in.data, in.size, size % 2, &frame)) {
		require(frame.consumed && frame.size <= frame.consumed &&
			frame.consumed <= in.size);
		call.terminator = frame.terminator;
		call_take(&call, find_method, (char *)in.data, frame.size);
		if (call.out.size)
			check_reply(&call);
		buffer_consume(&in, frame.consumed);
	}
	return 0;
}
