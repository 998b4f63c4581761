package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastBytes is how much may always be allocated between two collections.
	leastBytes = 64 << 20
	// The runtime scales its own least heap, this size, by the percentage too.
	runtimeLeastBytes = 4 << 20
	defaultPercent    = 100
)

// keepGCHeadroom raises the GC percentage while the heap is small, unless GOGC is
// set. Otherwise a busy node with a few megabytes live collects dozens of times a
// second. GOMEMLIMIT still holds.
func keepGCHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust sets the percentage. It runs again after each collection, as the cleanup
// of an object that nothing refers to.
func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var base uint64 // what the percentage is of
	for _, s := range samples {
		base += s.Value.Uint64()
	}
	debug.SetGCPercent(int(max(100*leastBytes/max(base, runtimeLeastBytes), defaultPercent)))
	sentinel := new(*byte)
	runtime.AddCleanup(sentinel, adjust, struct{}{})
}
