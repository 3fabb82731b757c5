/* SPDX-License-Identifier: BSD-2-Clause */
/* The release and the commit. They are in one object file, so a new commit rebuilds only that. */
#pragma once

extern const char brprof_version[];
