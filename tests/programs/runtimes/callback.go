// SPDX-License-Identifier: BSD-2-Clause

// Spins in C, and then in Go that was called from C.
package main

// extern void back(void);
// static __attribute__((noinline)) void spin(void) { for (volatile long i = 0; i < 50000000; i++); }
// static void work(void) { spin(); back(); }
import "C"

var sink uint64

//export back
//go:noinline
func back() {
	for i := uint64(0); i < 100000000; i++ {
		sink += i
	}
}

func main() { C.work() }
