// SPDX-License-Identifier: BSD-2-Clause
// What gcc's DWARF describes poorly: local overloads and classes, hoisted arguments.
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noipa))

static volatile unsigned int sink;

APART void first(unsigned int x)
{
	sink = sink + x;
}

APART void second(unsigned int x)
{
	sink = sink ^ x;
}

namespace
{
struct Shape {
	virtual unsigned int area(unsigned int x) = 0;
};

struct Square : Shape {
	unsigned int area(unsigned int x) override
	{
		return x * x;
	}
};

struct Line : Shape {
	unsigned int area(unsigned int x) override
	{
		return x + sink;
	}
};

APART void overloaded(unsigned int x)
{
	if (x % 10 < 1)
		first(x);
	else
		second(x);
	sink = x;
}

APART void overloaded(int, unsigned int x)
{
	if (x % 10 < 8)
		first(x);
	else
		second(x);
	sink = x;
}

APART unsigned int measure(Shape *shape, unsigned int x)
{
	return shape->area(x) + 1;
}
} // namespace

int main(int, char **argv)
{
	Square square;
	Line line;
	Shape *shapes[] = { &square, &line };
	long limit = strtol(argv[1], nullptr, 10) * (CLOCKS_PER_SEC / 1000);

	for (unsigned long state = 1, i = 1; i % 50000 || clock() < limit; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		overloaded(state >> 32);
		overloaded(0, state >> 32);
		sink = measure(shapes[state >> 61 == 0], i);
	}
}
