package overview

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/ring"
)

func TestASampleIsTheSameHoweverItsItemsAreShared(t *testing.T) {
	const items, limit = 5000, 300
	var whole sample[driverDot]
	parts := make([]sample[driverDot], 3)
	for i := range items {
		dot := driverDot{ID: fmt.Sprint("driver-", i)}
		whole.add(dot, limit)
		parts[ring.Partition(dot.ID, 64)*len(parts)/64].add(dot, limit)
	}
	var merged sample[driverDot]
	for _, part := range parts {
		merged.merge(part, limit)
	}
	byID := func(a, b driverDot) int { return strings.Compare(a.ID, b.ID) }
	slices.SortFunc(whole.Items, byID)
	slices.SortFunc(merged.Items, byID)
	if n := len(whole.Items); n > limit || n < limit/3 || !slices.Equal(whole.Items, merged.Items) {
		t.Errorf("kept %d whole and %d merged, for a limit of %d", n, len(merged.Items), limit)
	}
}
