package fare

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

func inOrder(fixes []Fix) []Fix {
	return slices.SortedFunc(slices.Values(fixes), func(a, b Fix) int { return cmp.Compare(a.At, b.At) })
}

func withoutSpikes(track []Fix) []Fix { return track }

func lengthM(track []Fix) int64 {
	total := 0.0
	for i := 1; i < len(track); i++ {
		total += geo.DistanceM(track[i-1].Point, track[i].Point)
	}
	return int64(math.Round(total))
}
