package testkit

import (
	"syscall"
	"testing"
)

// Loop runs a benchmark's loop, and also reports its processor time, which other load on the machine does not stretch.
func Loop(b *testing.B, work func(i int)) {
	cpu := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	for i := 0; b.Loop(); i++ {
		work(i)
	}
	b.ReportMetric((cpu()-before)/1000/float64(b.N), "cpu-µs/op")
}
