/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/remote.h"

#include "lib/base/text.h"

const struct option_spec socket_options[] = {
	{ "socket", "PATH", "the daemon's socket", OPTION_TEXT, .initial = DEFAULT_SOCKET },
	{ 0 },
};

static int take_piece(json *parameters, void *context)
{
	const char *hex = json_get_text(parameters, "data") ?: "";
	size_t room = strlen(hex) / 2;
	int size = hex_decode(hex, buffer_reserve(context, room), room);

	if (size < 0)
		return fail(-EBADMSG, "the daemon's answer is not a profile");
	buffer_commit(context, size);
	return 0;
}

int remote_download(const char *socket, json *filter, struct buffer *image)
{
	return varlink_call(socket, "io.brprof.Download", filter, true, take_piece, image);
}
