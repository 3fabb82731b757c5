/* SPDX-License-Identifier: BSD-2-Clause */
/* What the commands that talk to the daemon share. */
#pragma once

#include "lib/options/options.h"
#include "lib/varlink/client.h"

/* The option --socket, whose settings are a char[OPTION_TEXT_SIZE]. */
extern const struct option_spec socket_options[];

/* Downloads what the filter selects, as the bytes of a profile file. It takes over the filter. */
int remote_download(const char *socket, json *filter, struct buffer *image);
