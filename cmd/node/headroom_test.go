package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomIsTheLargerOfTheLeastAndTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	keepGCHeadroom()
	for _, size := range []int{0, 4 * minHeadroomBytes, minHeadroomBytes / 4} {
		held, want := make([]byte, size), float64(max(size, minHeadroomBytes))
		samples := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			runtime.GC()
			metrics.Read(samples)
			got := float64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
			if got > 0.9*want && got < 1.1*want {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("with %d bytes live the headroom is %.0f, want %.0f", size, got, want)
			}
		}
		runtime.KeepAlive(held)
	}
}
