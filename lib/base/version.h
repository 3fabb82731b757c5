/* SPDX-License-Identifier: BSD-2-Clause */
/* The release and the commit. One object holds them, so that a commit rebuilds no other. */
#pragma once

extern const char brprof_version[];
