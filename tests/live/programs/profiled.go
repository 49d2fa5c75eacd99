// After a line of input, spends three quarters of its CPU time in heavy and a quarter in light.
package main

import (
	"fmt"
	"syscall"
	"time"
)

var sink int

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func burn(length time.Duration) {
	for end := used() + length; used() < end; {
		for turn := 0; turn < 100000; turn++ {
			sink += turn
		}
	}
}

//go:noinline
func heavy() { burn(60 * time.Millisecond) }

//go:noinline
func light() { burn(20 * time.Millisecond) }

func main() {
	fmt.Println("ready")
	fmt.Scanln()
	for round := 0; round < 8; round++ {
		heavy()
		light()
	}
}
