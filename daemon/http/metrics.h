/* SPDX-License-Identifier: BSD-2-Clause */
/* The route /metrics. Its figures are as of the last drain, so a scrape causes no drain. */
#pragma once

#include "daemon/http/http.h"

void metrics_add_route(struct http *http, struct status_sources *sources);
