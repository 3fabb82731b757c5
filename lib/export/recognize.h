/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells an earlier export, which a new one may replace, from any other file. */
#pragma once

#include "lib/base/base.h"

/* Whether the open file starts as an export in one of the formats does. */
bool is_export(int fd);
