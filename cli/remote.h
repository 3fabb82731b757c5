/* SPDX-License-Identifier: BSD-2-Clause */
/* What the commands that talk to the daemon share. */
#pragma once

#include "lib/options/options.h"
#include "lib/varlink/client.h"

/* For a char[OPTION_TEXT_SIZE]. */
extern const struct option_spec socket_options[];

/* The bytes of a profile file with what the filter, which it takes over, selects. */
int remote_download(const char *socket, json *filter, struct buffer *image);
