/* SPDX-License-Identifier: BSD-2-Clause */
/* Samples over time, as the socket gives them. */
#pragma once

#include "lib/base/json.h"
#include "lib/store/timeline.h"

json *json_of_timeline(const struct timeline *timeline);
