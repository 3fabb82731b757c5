// SPDX-License-Identifier: BSD-2-Clause
// Functions whose names are long, and differ only in parts that a short form could lose.
#include <map>
#include <string>
#include <vector>

#define KEPT __attribute__((used, noinline))

namespace shapes
{
struct Circle;
struct Square;
} // namespace shapes

template <int N> struct S {
	KEPT int area() const { return N; }
};
template struct S<0>;
template struct S<7>;

template <class Key, class Value> struct Table {
	KEPT void insert() {}
};
template struct Table<std::map<std::string, int>, std::vector<long>>;
template struct Table<std::map<std::string, int>, std::vector<char>>;

struct Box {
	KEPT int at(int) { return 1; }
	KEPT int at(int) const { return 2; }
	KEPT bool operator<(const Box &) const { return true; }
	KEPT void operator()(int) {}
	KEPT Box *operator->() { return this; }
};

template <class T> KEPT std::vector<T> *make(const std::vector<T> &) { return nullptr; }
template std::vector<int> *make(const std::vector<int> &);

KEPT void draw(int, shapes::Circle &) {}
KEPT void draw(int, shapes::Square &) {}

// The tests do not sample it, so only the binary has its name.
KEPT void unsampled(std::vector<int> *) { __asm__ volatile(""); }
KEPT void caller() { unsampled(nullptr); }

KEPT void pad(const std::string &) {}
KEPT void pad(const std::string &, int) {}

namespace
{
KEPT void sum(const std::map<std::string, std::vector<int>> &) {}
} // namespace

KEPT void legacy() __asm__("_ZN70_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$"
			   "4drop17h0123456789abcdefE");
void legacy() {}
