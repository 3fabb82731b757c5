/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/varlink/framing.h"

#include <sys/socket.h>

#define BLANKS " \t\r\n"

/* A request printed over several lines is awaited only up to this size. */
#define PRETTY_LIMIT (16 * KIB)

json *frame_parse(const char *bytes, size_t size)
{
	struct json_tokener *tokener = must(json_tokener_new());
	AUTO_JSON json *value = NULL;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	if (size <= INT_MAX)
		value = json_tokener_parse_ex(tokener, bytes, (int)size);
	json_tokener_free(tokener);
	return json_object_is_type(value, json_type_object) ? TAKE(value) : NULL;
}

/* Finds the newline that ends a request, which is one line or an object as jq prints it. */
static const char *line_end(const char *text, size_t size)
{
	const char *newline = strchr(text, '\n');
	const char *closing;

	if (!newline || *text != '{' || text + 1 + strspn(text + 1, " \t\r") != newline)
		return newline;

	closing = memmem(text, min(size, PRETTY_LIMIT), "\n}", strlen("\n}"));
	if (closing)
		return strchr(closing + 1, '\n');
	return size > PRETTY_LIMIT ? newline : NULL;
}

static bool is_request_of_its_own(const char *bytes, const char *end)
{
	AUTO_JSON json *request = end[strspn(end, BLANKS)] ? frame_parse(bytes, end - bytes) : NULL;

	return request != NULL;
}

bool frame_find(const char *bytes, size_t size, bool ended, struct frame *frame)
{
	size_t blanks = strspn(bytes, BLANKS), length = strlen(bytes);
	const char *end = line_end(bytes + blanks, length - blanks);

	if (end && (length == size || is_request_of_its_own(bytes, end)))
		*frame = (struct frame){ .size = end - bytes,
					 .consumed = end - bytes + 1,
					 .terminator = '\n' };
	else if (length < size)
		*frame = (struct frame){ .size = length,
					 .consumed = length + 1,
					 .terminator = '\0' };
	else if (ended && blanks < size)
		*frame = (struct frame){ .size = size, .consumed = size, .terminator = '\n' };
	else
		return false;
	return true;
}

void frame_put(struct buffer *out, json *message, char terminator)
{
	const char *line = json_line(message);

	put_bytes(out, line, strlen(line));
	put_bytes(out, &terminator, 1);
	json_object_put(message);
}

int socket_address(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path))
		return fail(-ENAMETOOLONG, "the socket's path is over %zu bytes: %s",
			    sizeof(address->sun_path) - 1, path);
	fill_text(address->sun_path, sizeof(address->sun_path), path);
	return 0;
}
