/* SPDX-License-Identifier: BSD-2-Clause */
#include "library.h"

uint64_t library_tiny(uint64_t value)
{
	return scaled(value);
}

uint64_t library_large(uint64_t value)
{
	return multiply(value, 64);
}
