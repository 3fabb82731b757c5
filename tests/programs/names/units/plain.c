/* SPDX-License-Identifier: BSD-2-Clause */
/* A unit in one section, whose ranges of addresses therefore count from its start. */
#include "shared.h"

KEPT static unsigned long merged_by_gcc_as_well(unsigned long count)
{
	return mix_often(count, 17);
}

KEPT static unsigned long merged_by_gcc(unsigned long count)
{
	return mix_often(count, 17);
}

unsigned long merged(unsigned long count)
{
	return merged_by_gcc(count) + 1;
}

unsigned long merged_later(unsigned long count)
{
	return merged_by_gcc_as_well(count) + 2;
}

unsigned long in_one_piece(unsigned long count)
{
	return mix_often(count, 19) + mix_often(sink, count);
}

unsigned long second_name(unsigned long count) __attribute__((alias("in_one_piece")));
