/* SPDX-License-Identifier: BSD-2-Clause */
/* Templates, lambdas and the standard library give calls that are inlined many levels deep. */
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace shapes
{
struct Box {
	int width, height;

	int area() const
	{
		return width * height;
	}
};

__attribute__((noinline)) int median(std::vector<Box> &boxes)
{
	std::sort(boxes.begin(), boxes.end(),
		  [](const Box &a, const Box &b) { return a.area() < b.area(); });
	return boxes[boxes.size() / 2].area();
}
}

int main(int argc, char **)
{
	std::vector<shapes::Box> boxes;
	std::map<int, int> seen;

	for (int i = 0; i < 100 * argc; i++) {
		boxes.push_back({ i % 7, i % 11 });
		seen[shapes::median(boxes)]++;
	}
	std::printf("%zu\n", seen.size());
}
