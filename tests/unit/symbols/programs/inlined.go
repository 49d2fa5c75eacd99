// Stops for its tracer in a call made from two inlined calls deep.
package main

import "runtime"

type Cart struct{}

//go:noinline
func called() { runtime.Breakpoint() }

func taxes() { called() }

func (Cart) Total() { taxes() }

func main() { Cart{}.Total() }
