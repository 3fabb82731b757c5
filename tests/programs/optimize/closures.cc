// SPDX-License-Identifier: BSD-2-Clause
// Functions for which gcc's DWARF has no line of declaration. Each has calls of its own.
#include <coroutine>
#include <stdlib.h>
#include <time.h>

#define LEAF(name)                                                                                 \
	__attribute__((noipa)) void name(unsigned int x)                                           \
	{                                                                                          \
		sink = sink + x;                                                                   \
	}

static volatile unsigned int sink;
static unsigned long state = 1;

LEAF(apart_first)
LEAF(apart_second)
LEAF(inlined_first)
LEAF(inlined_second)
LEAF(coroutine_first)
LEAF(coroutine_second)

struct Task {
	struct promise_type {
		Task get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Task worker()
{
	for (;;) {
		if ((state >> 32) % 10 < 7)
			coroutine_first(1);
		else
			coroutine_second(2);
		co_await std::suspend_always{};
	}
}

int main(int, char **argv)
{
	long limit = strtol(argv[1], nullptr, 10) * (CLOCKS_PER_SEC / 1000);
	auto apart = [](unsigned int x) __attribute__((noipa)) {
		if (x % 10 < 1)
			apart_first(x);
		else
			apart_second(x);
		sink = x;
	};
	// clang-format off
	auto inlined = [limit,
			argv](unsigned int x) __attribute__((always_inline)) {
		if (x % 10 < 3)
			inlined_first(x);
		else
			inlined_second(x);
		sink = x;
	};
	// clang-format on
	Task task = worker();

	for (unsigned long i = 1; i % 50000 || clock() < limit; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		apart(state >> 32);
		inlined(state >> 32);
		task.handle.resume();
	}
}
