/* SPDX-License-Identifier: BSD-2-Clause */
/* Pairs of functions that compile to the same code, from different lines. */
#include "shared.h"

struct Left {
	static unsigned long step(unsigned long value)
	{
		sink = value;
		return value * 5 + sink;
	}
};

struct Right {
	static unsigned long step(unsigned long value)
	{
		sink = value;
		return value * 5 + sink;
	}
};

template <typename Side> KEPT unsigned long twin_instance(unsigned long count)
{
	unsigned long value = 1;

	while (count--)
		value = Side::step(value);
	return value;
}

KEPT unsigned long twin_with_the_longer_name(unsigned long count)
{
	return mix_often(count, 11);
}

KEPT unsigned long twin(unsigned long count)
{
	return mix_often(count, 11);
}

KEPT static unsigned long local_twin_that_is_first(unsigned long count)
{
	return mix_often(count, 13);
}

KEPT static unsigned long local_twin(unsigned long count)
{
	return mix_often(count, 13);
}

KEPT unsigned long twin_of_far(unsigned long count)
{
	return mix_often(count, 7);
}

#ifndef __clang__
/* A second symbol, such as gcc adds where the mangling has changed between its releases. */
unsigned long old_name_of_run_twins(unsigned long count) __attribute__((alias("_Z9run_twinsm")));
#endif

unsigned long run_twins(unsigned long count)
{
	return twin_instance<Right>(count) + twin_instance<Left>(count) +
	       twin_with_the_longer_name(count) + twin(count) + local_twin_that_is_first(count) +
	       local_twin(count) + twin_of_far(count) + in_every_unit(count) + Counter(count).value;
}
