/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/version.h"

const char brprof_version[] = VERSION;
