// Stops for its tracer before and after a tour of a leaf, the vdso and the system stack.
// Nothing on the tour checks its stack, since that is where the scheduler would take the thread away.
package main

import (
	"runtime"
	_ "unsafe"
)

var kept int64

//go:linkname nanotime runtime.nanotime
func nanotime() int64

//go:linkname systemstack runtime.systemstack
func systemstack(func())

func init() { runtime.LockOSThread() }

//go:noinline
func leaf(number int64) int64 { return number * 3 }

//go:nosplit
func aside() { kept = leaf(kept) }

//go:nosplit
//go:noinline
func tour() {
	runtime.Breakpoint()
	kept = leaf(nanotime())
	systemstack(aside)
	runtime.Breakpoint()
}

func main() {
	tour()
}
