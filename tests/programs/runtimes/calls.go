// SPDX-License-Identifier: BSD-2-Clause

// Spends its time in the shapes of call that are hard to unwind, under Go's own profiler.
// Usage: calls PROFILE MILLISECONDS, where the time is CPU time for each shape.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

var sink uint64
var kept [][]*uint64

// A leaf without locals has no frame, so its caller is missing from the chain of frame pointers.
//
//go:noinline
func leaf(n uint64) uint64 {
	for i := 0; i < 100000; i++ {
		n = n*31 + 7
	}
	return n
}

func inner(n uint64) uint64 { return leaf(n) + 1 }

//go:noinline
func caller() {
	sink++
	sink += inner(sink)
}

type stepper interface{ step() uint64 }
type pair struct{ a, b uint64 }

// A call through the interface goes through a wrapper that the compiler makes.
//
//go:noinline
func (p pair) step() uint64 { return leaf(p.a) + p.b }

var anyStepper stepper = pair{1, 2}

//go:noinline
func dispatch() { sink += anyStepper.step() }

// The vDSO runs on the thread's own stack.
//
//go:noinline
func clock() {
	for i := 0; i < 2000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

// The garbage collector marks on the thread's own stack.
//
//go:noinline
func collect() {
	for len(kept) < 100 {
		row := make([]*uint64, 1000)
		for i := range row {
			row[i] = new(uint64)
		}
		kept = append(kept, row)
	}
	runtime.GC()
}

//go:noinline
func descend(depth int) byte {
	var room [30000]byte
	room[depth] = byte(sink)
	if depth > 0 {
		room[0] = descend(depth - 1)
	}
	return room[sink%30000]
}

// A new goroutine outgrows its stack, which is copied on the thread's own stack.
//
//go:noinline
func grow() {
	done := make(chan byte)
	go func() { done <- descend(20) }()
	<-done
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	out, _ := os.Create(os.Args[1])
	milliseconds, _ := strconv.Atoi(os.Args[2])
	pprof.StartCPUProfile(out)
	for _, shape := range []func(){caller, dispatch, clock, collect, grow} {
		end := cpuTime() + time.Duration(milliseconds)*time.Millisecond
		for cpuTime() < end {
			shape()
		}
	}
	pprof.StopCPUProfile()
}
