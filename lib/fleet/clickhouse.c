/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/clickhouse.h"

#include <curl/curl.h>

#include "lib/base/files.h"
#include "lib/base/lazy_library.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#define CONNECT_TIMEOUT (10 * SECOND)
#define ANSWER_LIMIT (2 * GIB)
#define MESSAGE_LIMIT (64 * KIB)
#define MESSAGE_SHOWN 400
#define HTTP_OK 200
#define NO_SUCH_COLUMN_IN_TABLE 16

#define CREDENTIAL_NAME "fleet"
#define CREDENTIALS_LIMIT (4 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"

/* Each row of an answer begins with this byte, which tells it from an error's text after it. */
#define ROW_MARK 0xfe

/* Overrides the ClickHouse user's settings, so that an answer is either whole or an error. */
#define SELECT_SETTINGS                                                                            \
	"&skip_unavailable_shards=0&read_overflow_mode=throw&result_overflow_mode=throw"           \
	"&timeout_overflow_mode=throw&group_by_overflow_mode=throw&set_overflow_mode=throw"        \
	"&sort_overflow_mode=throw"
#define WIDE_SETTINGS "&max_block_size=256"
#define INSERT_SETTINGS "&insert_distributed_sync=1"

struct clickhouse {
	struct fleet_address address;
	char *credentials;
	uint64_t timeout;
	CURL *curl;
	char error[CURL_ERROR_SIZE];
};

struct body {
	const void *bytes;
	size_t size;
	bool gzipped;
};

struct answer {
	struct buffer *body;
	size_t limit;
	bool too_large;
	bool framed; /* the answer has a length or chunks, so truncation would be noticed */
};

/* clang-format off */
#define CURL_FUNCTIONS(X) \
	X(curl_, easy_cleanup) X(curl_, easy_escape) X(curl_, easy_getinfo) \
	X(curl_, easy_init) X(curl_, easy_perform) X(curl_, easy_reset) \
	X(curl_, easy_setopt) X(curl_, easy_strerror) X(curl_, free) \
	X(curl_, mime_addpart) X(curl_, mime_data) X(curl_, mime_filename) \
	X(curl_, mime_free) X(curl_, mime_init) X(curl_, mime_name) \
	X(curl_, slist_append) X(curl_, slist_free_all)
/* clang-format on */
static LAZY_LIBRARY(libcurl, CURL_FUNCTIONS);

static void free_form(curl_mime *form)
{
	libcurl.mime_free(form);
}
DEFINE_CLEANUP(curl_mime *, free_form);

static void free_headers(struct curl_slist *headers)
{
	libcurl.slist_free_all(headers);
}
DEFINE_CLEANUP(struct curl_slist *, free_headers);

static int parse_credentials(const char *path, const char *text, char **result)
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

static int read_credentials_file(const char *path, char **result)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = { 0 };
	int r = fd < 0 ? negative_errno() : read_rest(fd, &text, CREDENTIALS_LIMIT);

	if (r == -EFBIG)
		return fail(r, "%s is over 4 KiB, which is too large for credentials", path);
	if (r < 0)
		return fail(r, "cannot read the credentials in %s: %s", path, strerror(-r));
	if (text.size && memchr(text.data, '\0', text.size))
		return fail(-EINVAL, "%s holds NUL bytes; save it as UTF-8, not UTF-16", path);
	return parse_credentials(path, text.size ? (char *)text.data : "", result);
}

/*
 * Reads USER:PASSWORD from a file; no message repeats what that holds. An empty path means the
 * systemd credential "fleet", and the result is NULL if there is none.
 */
static int read_credentials(const char *path, char **result)
{
	const char *directory = getenv("CREDENTIALS_DIRECTORY");
	AUTO_FREE char *passed = directory ? xasprintf("%s/" CREDENTIAL_NAME, directory) : NULL;

	*result = NULL;
	if (*path)
		return read_credentials_file(path, result);
	if (!passed || (faccessat(AT_FDCWD, passed, F_OK, AT_EACCESS) < 0 && errno == ENOENT))
		return 0;
	return read_credentials_file(passed, result);
}

void clickhouse_close(struct clickhouse *server)
{
	if (!server)
		return;

	if (server->curl)
		libcurl.easy_cleanup(server->curl);
	free(server->credentials);
	free(server);
}

int clickhouse_open(const struct fleet_address *address, uint64_t timeout,
		    struct clickhouse **result)
{
	CLEANUP(clickhouse_close) struct clickhouse *server = NEW(struct clickhouse);
	int r = read_credentials(address->credentials_file, &server->credentials);

	if (r < 0)
		return r;
	r = LAZY_LOAD(libcurl);
	if (r < 0)
		return r;

	server->address = *address;
	server->timeout = timeout;
	server->curl = libcurl.easy_init();
	if (!server->curl)
		return fail(-EIO, "cannot start libcurl");
	*result = TAKE(server);
	return 0;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct answer *answer = context;

	answer->too_large = answer->body->size + size * count > answer->limit;
	if (answer->too_large)
		return 0;
	put_bytes(answer->body, bytes, size * count);
	return size * count;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
	AUTO_FREE char *line = must(strndup(bytes, size * count));
	struct answer *answer = context;

	/* A new status line starts a new answer: a proxy's answer to CONNECT may come first. */
	if (startswith(line, "HTTP/"))
		answer->framed = false;
	answer->framed |=
		strcasestr(line, "content-length:") == line ||
		(strcasestr(line, "transfer-encoding:") == line && strcasestr(line, "chunked"));
	return size * count;
}

/* libcurl verifies the certificate and its name, and follows no redirect, unless told otherwise. */
static void prepare(struct clickhouse *server, struct answer *answer)
{
	AUTO_FREE char *agent = xasprintf("brprof/%s", brprof_version);
	CURL *curl = server->curl;

	libcurl.easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	libcurl.easy_setopt(curl, CURLOPT_USERAGENT, agent);
	libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	libcurl.easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT / MILLISECOND));
	libcurl.easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(server->timeout / MILLISECOND));
	libcurl.easy_setopt(curl, CURLOPT_USERPWD, server->credentials);
	libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, server->error);
	libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, answer);
	libcurl.easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	libcurl.easy_setopt(curl, CURLOPT_HEADERDATA, answer);
	if (*server->address.ca_file) {
		libcurl.easy_setopt(curl, CURLOPT_CAINFO, server->address.ca_file);
		libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
}

/*
 * Extracts ClickHouse's error message from an answer, to be freed, or gives NULL if there is none.
 * Nothing else is repeated, since a proxy's error page may quote the request's headers.
 */
static char *error_message_in(const struct clickhouse *server, const void *bytes, size_t size)
{
	const char *password = server->credentials ? strchr(server->credentials, ':') + 1 : "";
	const char *start = size ? memmem(bytes, size, "Code: ", strlen("Code: ")) : NULL;
	AUTO_FREE char *text = NULL;

	if (!start)
		return NULL;

	text = must(strndup(start, min(size - (start - (const char *)bytes), MESSAGE_LIMIT)));
	for (char *found = text; *password && (found = strstr(found, password));
	     found += strlen(password))
		memset(found, '*', strlen(password));
	text[min(strcspn(text, "\r\n"), MESSAGE_SHOWN)] = '\0';
	return text_printable(text);
}

static const char *advice_for(long status, long code)
{
	if (code == 60 || code == 81) /* UNKNOWN_TABLE, UNKNOWN_DATABASE */
		return "; 'brprof fleet init' makes the tables";
	if (code == 164) /* READONLY */
		return "; to read, a user needs readonly=2, and to write, readonly=0";
	if (code == 359) /* TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT */
		return "; raise the server's max_partition_size_to_drop, and run this again";
	if (status == 401 || status == 403 || code == 516) /* AUTHENTICATION_FAILED */
		return "; check the credentials";
	return status / 100 == 3 ? "; a redirect is not followed" : "";
}

static int fail_with_answer(const struct clickhouse *server, long status, const void *bytes,
			    size_t size)
{
	AUTO_FREE char *message = error_message_in(server, bytes, size);
	long code = message ? strtol(message + strlen("Code: "), NULL, 10) : 0;
	const char *url = server->address.url.base, *advice = advice_for(status, code);

	if (message)
		return fail(code == NO_SUCH_COLUMN_IN_TABLE ? -ENXIO : -EREMOTEIO,
			    "%s answered: %s%s", url, message, advice);
	if (status == HTTP_OK)
		return fail(-EREMOTEIO, "the answer of %s is cut short, or is not ClickHouse's",
			    url);
	return fail(-EREMOTEIO, "%s answered with HTTP status %ld%s", url, status, advice);
}

static int check_answer(const struct clickhouse *server, CURLcode code, const struct answer *answer)
{
	const char *reason = *server->error ? server->error : libcurl.easy_strerror(code);
	const char *url = server->address.url.base;
	const struct buffer *body = answer->body;
	size_t tail = min(body->size, MESSAGE_LIMIT);
	long status = 0, sent = 0;

	libcurl.easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
	libcurl.easy_getinfo(server->curl, CURLINFO_REQUEST_SIZE, &sent);
	if (status >= HTTP_OK && status != HTTP_OK)
		return fail_with_answer(server, status, body->data, body->size);
	if (answer->too_large && answer->limit == ANSWER_LIMIT)
		return fail(-EFBIG, "the answer of %s is over 2 GiB; narrow it with filters", url);
	if (code == CURLE_OK && (answer->framed || (!body->size && answer->limit != ANSWER_LIMIT)))
		return 0;
	if (status == HTTP_OK && code != CURLE_OPERATION_TIMEDOUT)
		return fail_with_answer(server, status,
					tail ? body->data + body->size - tail : NULL, tail);
	if (!sent)
		return fail(-EHOSTUNREACH, "cannot reach %s: %s", url, reason);
	return fail(-EIO, "%s gave no answer: %s", url, reason);
}

/* Posts the body that was set. The server buffers its answer, so any error shows in the status. */
static int post(struct clickhouse *server, const char *parameters, struct answer *answer)
{
	AUTO_FREE char *url =
		xasprintf("%s?wait_end_of_query=1%s", server->address.url.base, parameters);
	int r;

	*server->error = '\0';
	prepare(server, answer);
	libcurl.easy_setopt(server->curl, CURLOPT_URL, url);
	r = check_answer(server, libcurl.easy_perform(server->curl), answer);
	libcurl.easy_reset(server->curl);
	return r;
}

static int post_bytes(struct clickhouse *server, const char *parameters, struct body body,
		      struct answer *answer)
{
	CLEANUP(free_headers)
	struct curl_slist *headers =
		must(libcurl.slist_append(NULL, "Content-Type: application/octet-stream"));

	must(libcurl.slist_append(headers, "Expect:"));
	if (body.gzipped)
		must(libcurl.slist_append(headers, "Content-Encoding: gzip"));
	libcurl.easy_setopt(server->curl, CURLOPT_HTTPHEADER, headers);
	libcurl.easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
	libcurl.easy_setopt(server->curl, CURLOPT_POSTFIELDS, body.bytes);
	return post(server, parameters, answer);
}

static int post_statement(struct clickhouse *server, const char *parameters, struct body body)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int r = post_bytes(server, parameters, body, &(struct answer){ &text, MESSAGE_LIMIT });

	if (r < 0)
		return r;
	return text.size ? fail_with_answer(server, HTTP_OK, text.data, text.size) : 0;
}

/* Gives the URL parameters that carry a statement. The caller frees them. */
static char *parameters_for(const struct clickhouse *server, const char *statement,
			    const char *settings)
{
	char *escaped = must(libcurl.easy_escape(server->curl, statement, 0));
	char *parameters = xasprintf("&database=%s%s&query=%s", server->address.url.database,
				     settings, escaped);

	libcurl.free(escaped);
	return parameters;
}

int clickhouse_run(struct clickhouse *server, const char *statement, bool in_database)
{
	AUTO_FREE char *database = xasprintf("&database=%s", server->address.url.database);

	return post_statement(server, in_database ? database : "",
			      (struct body){ statement, strlen(statement) });
}

int clickhouse_insert(struct clickhouse *server, const char *statement, const struct buffer *rows,
		      uint64_t *sent)
{
	AUTO_FREE char *parameters = parameters_for(server, statement, INSERT_SETTINGS);
	AUTO_BUFFER struct buffer packed = { 0 };
	int r = put_gzip(&packed, rows->data, rows->size, GZIP_QUICK);

	if (r < 0)
		return r;

	*sent += packed.size;
	return post_statement(server, parameters,
			      (struct body){ packed.data, packed.size, .gzipped = true });
}

void id_set_clear(struct id_set *set)
{
	free_pointer(&set->ids);
	set->count = 0;
}

static void attach(curl_mime *form, const struct id_set *set, char **parameters)
{
	curl_mimepart *part = must(libcurl.mime_addpart(form));

	libcurl.mime_name(part, set->name);
	libcurl.mime_filename(part, set->name);
	libcurl.mime_data(part, set->count ? (const char *)set->ids : "",
			  set->count * sizeof(*set->ids));
	text_extend(
		parameters, "",
		xasprintf("&%s_format=RowBinary&%s_structure=id%%20UInt64", set->name, set->name));
}

static int post_query(struct clickhouse *server, const struct query *query, struct answer *answer)
{
	AUTO_FREE char *statement = xasprintf("SELECT toUInt8(%d), %s FROM %s FORMAT RowBinary",
					      ROW_MARK, query->columns, query->source);
	AUTO_FREE char *parameters = parameters_for(
		server, statement, query->wide ? SELECT_SETTINGS WIDE_SETTINGS : SELECT_SETTINGS);
	CLEANUP(free_form) curl_mime *form = NULL;

	if (!query->sets[0])
		return post_bytes(server, parameters, (struct body){ "" }, answer);

	form = must(libcurl.mime_init(server->curl));
	for (size_t i = 0; i < LENGTH(query->sets); i++)
		if (query->sets[i])
			attach(form, query->sets[i], &parameters);
	libcurl.easy_setopt(server->curl, CURLOPT_MIMEPOST, form);
	return post(server, parameters, answer);
}

int clickhouse_select(struct clickhouse *server, const struct query *query, row_visitor *visit,
		      void *context)
{
	AUTO_BUFFER struct buffer body = { 0 };
	int r = post_query(server, query, &(struct answer){ &body, ANSWER_LIMIT });

	if (r < 0)
		return r;
	for (struct cursor rows = cursor_over(body.data, body.size); rows.left;) {
		struct cursor before = rows;
		bool marked = take_u8(&rows) == ROW_MARK;

		if (marked)
			visit(&rows, context);
		if (!marked || rows.overrun)
			return fail_with_answer(server, HTTP_OK, before.next, before.left);
	}
	return 0;
}

char *take_string(struct cursor *row)
{
	struct cursor text = take_cursor(row, take_number(row));

	return must(strndup(text.next ? (const char *)text.next : "", text.left));
}

void take_string_into(struct cursor *row, char *field, size_t size)
{
	AUTO_FREE char *text = take_string(row);

	fill_text(field, size, text);
}

char *sql_string(const char *text)
{
	AUTO_FREE char *hex = allocate(2 * strlen(text) + 1, 1);

	hex_encode(text, strlen(text), hex);
	return xasprintf("unhex('%s')", hex);
}
