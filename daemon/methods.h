/* SPDX-License-Identifier: BSD-2-Clause */
/* The socket's methods. daemon/io.brprof.varlink describes them to clients. */
#pragma once

#include "daemon/call.h"

/* NULL after it has answered the call with an error. */
const struct method *method_find(struct call *call, const char *name);
