/* SPDX-License-Identifier: BSD-2-Clause */
/* What the native tests share. */
#pragma once

#include <linux/types.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define PAGE_BYTES 4096UL

/* Declares a range always readable, which spares a system call for each read of it. */
void host_trust(const void *start, size_t size);

/* If set, this says how many nanoseconds the copy of a line is to have taken. */
extern __u64 (*host_copy_time)(__u64 address);
