/* SPDX-License-Identifier: BSD-2-Clause */
/* The running kernel's code: where it and its modules lie, and what their functions are called. */
#pragma once

#include "lib/process/space.h"
#include "lib/profile/profile.h"

struct kernel_code;
struct programs;

/* The programs must last as long as the result is used. */
struct kernel_code *kernel_code_new(const struct programs *programs);
void kernel_code_free(struct kernel_code *kernel);
DEFINE_CLEANUP(struct kernel_code *, kernel_code_free);

/* Keeps `space` in step with the modules that are loaded. */
void kernel_code_update(struct kernel_code *kernel, struct space **space);

/* Names the profile's places in kernel binaries that are the running ones. */
void kernel_code_name(struct kernel_code *kernel, struct profile *profile);
