/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A ClickHouse's answers to one command. The first byte chooses the command. The answers follow
 * between separators: each is a status in two bytes, lines of headers, an empty line and a body.
 * Three of libcurl's functions are replaced, so nothing is sent anywhere.
 */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdarg.h>

#include "lib/fleet/admin.h"
#include "lib/fleet/read.h"
#include "lib/json/objects.h"
#include "tests/fuzz/fuzz.h"

#define SEPARATOR "<next>"

static struct {
	struct cursor answers;
	curl_write_callback on_header, on_body;
	void *context;
	long status;
} wire;

CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
	va_list value;

	(void)curl;
	va_start(value, option);
	if (option == CURLOPT_HEADERFUNCTION)
		wire.on_header = va_arg(value, curl_write_callback);
	else if (option == CURLOPT_WRITEFUNCTION)
		wire.on_body = va_arg(value, curl_write_callback);
	else if (option == CURLOPT_WRITEDATA)
		wire.context = va_arg(value, void *);
	va_end(value);
	return CURLE_OK;
}

CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...)
{
	va_list result;

	(void)curl;
	va_start(result, info);
	*va_arg(result, long *) = info == CURLINFO_RESPONSE_CODE ? wire.status : 1;
	va_end(result);
	return CURLE_OK;
}

static struct cursor take_until(struct cursor *input, const char *end)
{
	const uint8_t *found =
		input->left ? memmem(input->next, input->left, end, strlen(end)) : NULL;
	struct cursor part =
		take_cursor(input, found ? (size_t)(found - input->next) : input->left);

	take_bytes(input, strlen(end));
	return part;
}

static bool deliver(curl_write_callback receive, struct cursor bytes)
{
	return !bytes.left ||
	       receive((char *)bytes.next, 1, bytes.left, wire.context) == bytes.left;
}

CURLcode curl_easy_perform(CURL *curl)
{
	struct cursor answer = take_until(&wire.answers, SEPARATOR), header;

	(void)curl;
	wire.status = take_u16(&answer);
	if (answer.overrun)
		return CURLE_GOT_NOTHING;

	while ((header = take_until(&answer, "\n")).left)
		deliver(wire.on_header, header);
	return deliver(wire.on_body, answer) ? CURLE_OK : CURLE_WRITE_ERROR;
}

/* libcurl is opened at its first use, and then only exported functions replace its own. */
__attribute__((constructor)) static void insist_on_replacements(void)
{
	if (dlsym(RTLD_DEFAULT, "curl_easy_perform") != (void *)curl_easy_perform)
		abort();
}

static int read_and_use(struct clickhouse *server, const struct filter *filter,
			const struct fleet_focus *focus)
{
	AUTO_SELECTION struct selection selection = { 0 };
	int r = fleet_read(server, filter, &(struct fleet_scope){ 0 }, focus, &selection.parts);

	if (r < 0)
		return r;

	selection_sum(&selection);
	json_object_put(json_of_selection(&selection));
	use_profile(selection.sum);
	return 0;
}

static int export_all(struct clickhouse *server)
{
	return read_and_use(server, &(struct filter){ 0 }, NULL);
}

static int export_filtered(struct clickhouse *server)
{
	return read_and_use(server, &(struct filter){ .comm = "app" }, NULL);
}

static bool has_build_id(const struct binary *binary, const void *context)
{
	(void)context;
	return *binary->build_id;
}

static int export_flat(struct clickhouse *server)
{
	return read_and_use(server, &(struct filter){ 0 }, &(struct fleet_focus){ has_build_id });
}

static int list(struct clickhouse *server)
{
	AUTO_WINDOW_SET struct window_set chosen = { 0 };
	AUTO_DICT struct dict binaries = { 0 };
	int r = window_set_choose(&chosen, server, &(struct filter){ 0 },
				  &(struct fleet_scope){ 0 });

	r = r ?: fleet_list_binaries(&chosen, &binaries);
	if (r < 0)
		return r;
	FOR_EACH(const struct listed_binary, listed, &binaries)
		require(listed->binary->path);
	return r;
}

static int expire(struct clickhouse *server)
{
	return fleet_expire(server, 1, &(uint64_t){ 0 })
		       ?: fleet_count_before(server, 1, &(uint64_t){ 0 });
}

/* In the order of clickhouse_seeds.py. */
static int (*const commands[])(struct clickhouse *server) = {
	export_all, export_filtered, export_flat, list, expire,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char credentials[] = "user:Code";
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	struct fleet_address address = { 0 };
	int r;

	fill_text(address.credentials_file, sizeof(address.credentials_file),
		  as_file(credentials, strlen(credentials)));
	require(clickhouse_open(&address, SECOND, &server) == 0);

	wire.answers = cursor_over(data, size);
	r = commands[take_u8(&wire.answers) % LENGTH(commands)](server);

	/* A seed that went out of step with its command would reach little. */
	if (getenv("FUZZ_EXPECT_SOUND"))
		require(r == 0 && !wire.answers.left);
	return 0;
}
