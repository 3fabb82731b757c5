/* SPDX-License-Identifier: BSD-2-Clause */
#include "shared.h"

#define TIMES_4(statement) statement statement statement statement
#define TIMES_1024(statement) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(statement)))))

volatile unsigned long sink;

/* Nothing calls this. From address 0 on, its lines would cover all the code that is left. */
void discarded(unsigned long value)
{
	TIMES_1024(sink = sink * 3 + value;)
}

KEPT unsigned long far_twin(unsigned long count)
{
	return mix_often(count, 7);
}

int main(int argc, char **)
{
	unsigned long count = argc * 1000;

	sink = in_every_unit(count) + Counter(count).value + far_twin(count) + run_twins(count);
	sink = in_one_piece(count) + second_name(count) + merged(count) + merged_later(count);
	return mix_often(count, 9) == 0;
}
