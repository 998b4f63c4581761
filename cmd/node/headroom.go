package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// minHeadroomBytes is how much may always be allocated between two collections.
	minHeadroomBytes = 64 << 20
	// The runtime scales its own minimum heap, this size, by the percentage too.
	runtimeMinHeapBytes = 4 << 20
	defaultPercent      = 100
)

// keepGCHeadroom raises the GC percentage while the heap is small, unless GOGC is
// set. Otherwise a busy node with a few megabytes live collects dozens of times a
// second. GOMEMLIMIT still holds.
func keepGCHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjustGCPercent(struct{}{})
	}
}

// adjustGCPercent sets the percentage. It runs again after each collection, as the cleanup
// of an object that nothing refers to.
func adjustGCPercent(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var base uint64 // what the percentage is of
	for _, s := range samples {
		base += s.Value.Uint64()
	}
	debug.SetGCPercent(int(max(100*minHeadroomBytes/max(base, runtimeMinHeapBytes), defaultPercent)))
	sentinel := new(*byte)
	runtime.AddCleanup(sentinel, adjustGCPercent, struct{}{})
}
