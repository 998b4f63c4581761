package testkit

import (
	"runtime/metrics"
	"testing"
)

const (
	fixedAllowance   = 16 << 20
	allowancePerByte = 4 << 10
)

// BoundedAllocation fails the test if decode allocates out of proportion to its input, as
// a decoder that trusts a length does. No other test may be running.
func BoundedAllocation(t testing.TB, inputBytes int, decode func()) {
	t.Helper()
	before := allocated()
	decode()
	if used := allocated() - before; used > fixedAllowance+allowancePerByte*uint64(inputBytes) {
		t.Fatalf("%d bytes of input took %d of memory", inputBytes, used)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
