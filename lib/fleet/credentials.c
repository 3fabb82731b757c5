/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/credentials.h"

#include "lib/base/files.h"

#define CREDENTIAL_NAME "fleet"
#define FILE_LIMIT (4 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"

static int parse(const char *path, const char *text, char **result)
{
	const char *start = startswith(text, BYTE_ORDER_MARK) ?: text;
	size_t length, colon;

	start += strspn(start, SPACE);
	length = strlen(start);
	while (length && strchr(SPACE, start[length - 1]))
		length--;

	colon = strcspn(start, ":");
	if (!colon || colon >= length || strcspn(start, "\r\n") < length)
		return fail(-EINVAL, "the credentials in %s must be one line, USER:PASSWORD", path);
	*result = must(strndup(start, length));
	return 0;
}

static int read_file(const char *path, char **result)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = { 0 };
	int r = fd < 0 ? negative_errno() : read_rest(fd, &text, FILE_LIMIT);

	if (r == -EFBIG)
		return fail(r, "%s is over 4 KiB, which is too large for credentials", path);
	if (r < 0)
		return fail(r, "cannot read the credentials in %s: %s", path, strerror(-r));
	if (text.size && memchr(text.data, '\0', text.size))
		return fail(-EINVAL, "%s holds NUL bytes; save it as UTF-8, not UTF-16", path);
	return parse(path, text.size ? (char *)text.data : "", result);
}

int credentials_read(const char *path, char **result)
{
	const char *directory = getenv("CREDENTIALS_DIRECTORY");
	AUTO_FREE char *passed = directory ? xasprintf("%s/" CREDENTIAL_NAME, directory) : NULL;

	*result = NULL;
	if (*path)
		return read_file(path, result);
	if (!passed || (faccessat(AT_FDCWD, passed, F_OK, AT_EACCESS) < 0 && errno == ENOENT))
		return 0;
	return read_file(passed, result);
}
