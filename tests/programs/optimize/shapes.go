// SPDX-License-Identifier: BSD-2-Clause
// Calls whose ratios are known. It imports nothing, so that only Go's runtime needs building.
package main

type shape interface{ area(x uint64) uint64 }
type square struct{ side uint64 }
type line struct{ length uint64 }

func (s *square) area(x uint64) uint64 { return s.side * s.side * x }

// An interface calls this through a wrapper.
func (l line) area(x uint64) uint64 { return l.length + x }

func next(state uint64) uint64 { return state*6364136223846793005 + 1442695040888963407 }

//go:noinline
func measure(s shape, x uint64) uint64 {
	return s.area(x) + 1
}

func main() {
	shapes := [2]shape{&square{3}, line{5}}
	state, total := uint64(1), uint64(0)
	for i := 0; i < 30_000_000; i++ {
		state = next(state)
		total += measure(shapes[(state>>61+1)/8], state)
	}
	println(total)
}
