/* SPDX-License-Identifier: BSD-2-Clause */
/* The two listening sockets: those that systemd passed in, or new ones. */
#pragma once

#include <sys/socket.h>

#include "lib/base/base.h"

struct tcp_address {
	struct sockaddr_storage address;
	socklen_t size; /* 0 for "off" */
};

/* Parses "127.0.0.1:10093", "[::1]:10093", "localhost:10093", ":10093" (any address) or "off". */
int tcp_address_parse(const char *text, struct tcp_address *result);

struct listeners {
	int varlink;
	int http;        /* -1 if HTTP is off */
	char *made_path; /* the socket file, if it is ours to remove */
	char *http_name; /* the address and port of `http` */
};

#define LISTENERS_NONE ((struct listeners){ .varlink = -1, .http = -1 })

int listeners_open(struct listeners *listeners, const char *socket_path, const char *listen);
void listeners_close(struct listeners *listeners);
