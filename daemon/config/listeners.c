/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/config/listeners.h"

#include <netdb.h>
#include <systemd/sd-daemon.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"
#include "lib/varlink/framing.h"

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

/* No name but "localhost" is looked up: the daemon must start before the network does. */
int tcp_address_parse(const char *text, struct tcp_address *result)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	size_t brackets = colon && *text == '[' && colon[-1] == ']';
	AUTO_FREE char *host =
		colon ? must(strndup(text + brackets, colon - text - 2 * brackets)) : NULL;
	struct addrinfo *found;
	uint64_t port;

	*result = (struct tcp_address){ 0 };
	if (strcasecmp(text, "off") == 0)
		return 0;

	if (host && (!*host || strcasecmp(host, "localhost") == 0))
		replace_text(&host, *host ? "127.0.0.1" : "0.0.0.0");
	if (!host || parse_number(colon + 1, 0, UINT16_MAX, &port) < 0 ||
	    getaddrinfo(host, colon + 1, &hints, &found) != 0)
		return fail(-EINVAL,
			    "'%s' is neither 'off' nor an IP address and a port, such as "
			    "127.0.0.1:10093",
			    text);

	memcpy(&result->address, found->ai_addr, found->ai_addrlen);
	result->size = found->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

static int open_http(struct listeners *listeners, const char *text)
{
	struct tcp_address tcp;
	const int on = 1;
	int r, fd;

	r = tcp_address_parse(text, &tcp);
	if (r < 0 || !tcp.size)
		return r;

	listeners->http = fd = socket(tcp.address.ss_family, SOCKET_FLAGS, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(fd, (struct sockaddr *)&tcp.address, tcp.size) < 0 || listen(fd, SOMAXCONN) < 0)
		return fail(negative_errno(),
			    "cannot listen on %s: %s; choose another with --listen", text,
			    strerror(errno));
	return 0;
}

static char *name_of(int fd)
{
	struct tcp_address tcp = { .size = sizeof(tcp.address) };
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&tcp.address, &tcp.size) < 0 ||
	    getnameinfo((struct sockaddr *)&tcp.address, tcp.size, host, sizeof(host), port,
			sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return NULL;
	return strchr(host, ':') ? xasprintf("[%s]:%s", host, port)
				 : xasprintf("%s:%s", host, port);
}

/* Removes the socket file that a killed daemon left behind, and no other kind of file. */
static int remove_stale(const struct sockaddr_un *address)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return fail(-EEXIST, "cannot listen on %s: it exists, and is not a socket", path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return fail(-EADDRINUSE, "cannot listen on %s: another daemon is listening there",
			    path);
	return errno == ECONNREFUSED && unlink(path) == 0 ? 0
							  : fail_errno("cannot listen on %s", path);
}

/* Opens the socket to everyone: a client's credentials decide what it may see. */
static int open_varlink(struct listeners *listeners, const char *path)
{
	struct sockaddr_un address;
	mode_t mask;
	int r;

	r = socket_address(path, &address);
	if (r < 0)
		return r;
	r = remove_stale(&address);
	if (r < 0)
		return r;

	make_parents(path);
	listeners->varlink = socket(AF_UNIX, SOCKET_FLAGS, 0);
	mask = umask(0111);
	r = listeners->varlink < 0
		    ? -1
		    : bind(listeners->varlink, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0)
		return fail_errno("cannot listen on %s", path);

	listeners->made_path = xstrdup(path);
	return listen(listeners->varlink, SOMAXCONN) < 0 ? fail_errno("cannot listen on %s", path)
							 : 0;
}

static int take_passed(struct listeners *listeners)
{
	int count = sd_listen_fds(true);

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
		int *slot = sd_is_socket(fd, AF_UNIX, 0, -1) > 0 ? &listeners->varlink
								 : &listeners->http;

		if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0 || *slot >= 0)
			return fail(-EINVAL, "the socket unit may pass one unix and one TCP stream "
					     "socket, and nothing else");
		fcntl(fd, F_SETFL, O_NONBLOCK);
		*slot = fd;
	}
	return 0;
}

int listeners_open(struct listeners *listeners, const char *socket_path, const char *listen)
{
	int r = take_passed(listeners);

	if (r < 0)
		return r;
	r = listeners->http < 0 ? open_http(listeners, listen) : 0;
	if (r < 0)
		return r;
	if (listeners->http >= 0)
		listeners->http_name = name_of(listeners->http);
	return listeners->varlink < 0 ? open_varlink(listeners, socket_path) : 0;
}

void listeners_close(struct listeners *listeners)
{
	if (listeners->made_path)
		unlink(listeners->made_path);
	close_descriptor(&listeners->varlink);
	close_descriptor(&listeners->http);
	free_pointer(&listeners->made_path);
	free_pointer(&listeners->http_name);
}
