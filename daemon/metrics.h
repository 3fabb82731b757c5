/* SPDX-License-Identifier: BSD-2-Clause */
/* The text of /metrics. It is as of the last drain, so a scrape costs no drain. */
#pragma once

#include <stdio.h>

struct daemon;

void metrics_write(struct daemon *daemon, FILE *out);
