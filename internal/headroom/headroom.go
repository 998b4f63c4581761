// Package headroom keeps the garbage collector from running all the time on a
// small heap. By default it runs whenever the heap has doubled, which for a busy
// node with a few megabytes live is dozens of times a second.
package headroom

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

// Keep adjusts the collector from now on, unless GOGC is set. GOMEMLIMIT still holds.
func Keep() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust runs again after each collection, which finds its bait unreachable.
func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var base uint64 // what the percentage is of
	for _, s := range samples {
		base += s.Value.Uint64()
	}
	debug.SetGCPercent(int(max(100*leastBytes/max(base, runtimeLeastBytes), defaultPercent)))
	bait := new(*byte)
	runtime.AddCleanup(bait, adjust, struct{}{})
}
