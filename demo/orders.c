/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program of `./bootstrap demo`: it checks a shop's orders and adds them up, again and again.
 * Two problems are planted in it. An optimizer can mend one, and -DBRANCHLESS mends the other.
 *
 * orders [ROUNDS] prints the total and the milliseconds of CPU time that it took.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ORDERS 200000

/* The first problem: this should say 0, so the compiler lays the code out for the wrong case. */
#define unlikely(condition) __builtin_expect(!!(condition), 1)

#define REQUIRE(condition)                                                                         \
	if (unlikely(!(condition)))                                                                \
	fprintf(stderr, "order %u fails the check %s\n", order->number, #condition)

struct order {
	uint32_t number;
	uint16_t price;
	uint8_t quantity, discount, country, day, month, payment, boxes, express;
};

static struct order orders[ORDERS];

__attribute__((noinline)) static void check(const struct order *order)
{
	REQUIRE(order->number != 0);
	REQUIRE(order->price != 0);
	REQUIRE(order->price < 50000);
	REQUIRE(order->quantity != 0);
	REQUIRE(order->quantity <= 100);
	REQUIRE(order->discount <= 50);
	REQUIRE(order->country < 200);
	REQUIRE(order->day != 0);
	REQUIRE(order->day <= 31);
	REQUIRE(order->month != 0);
	REQUIRE(order->month <= 12);
	REQUIRE(order->payment < 4);
	REQUIRE(order->boxes != 0);
	REQUIRE(order->boxes <= order->quantity);
}

/* The second problem: nothing foretells which orders are express. */
__attribute__((noinline)) static uint64_t add_up(void)
{
	uint64_t total = 0;

	for (const struct order *order = orders; order < orders + ORDERS; order++) {
		total += (uint64_t)order->price * order->quantity;
#ifdef BRANCHLESS
		total += (uint64_t)order->express * (order->boxes * 490 + order->price / 20);
#else
		if (order->express)
			total += order->boxes * 490 + order->price / 20;
#endif
	}
	return total;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 1500;
	uint64_t total = 0;

	for (uint32_t i = 0; i < ORDERS; i++)
		orders[i] = (struct order){ .number = i + 1,
					    .price = 1 + random() % 9999,
					    .quantity = 2 + random() % 9,
					    .day = 1 + i % 28,
					    .month = 1 + i % 12,
					    .boxes = 1 + i % 2,
					    .express = random() % 2 };

	for (long round = 0; round < rounds; round++) {
		for (int i = 0; i < ORDERS; i++)
			check(&orders[i]);
		total += add_up();
	}
	printf("total %llu, in %ld ms\n", (unsigned long long)total,
	       (long)(clock() / (CLOCKS_PER_SEC / 1000)));
	return 0;
}
