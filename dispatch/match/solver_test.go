package match

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func bruteForceCost(bidders []bidder, used uint) int64 {
	if len(bidders) == 0 {
		return 0
	}
	least := bidders[0].leftOut + bruteForceCost(bidders[1:], used)
	for _, b := range bidders[0].bids {
		if used&(1<<b.item) == 0 {
			least = min(least, b.cost+bruteForceCost(bidders[1:], used|1<<b.item))
		}
	}
	return least
}

// Small ranges of cost make ties, and shared rides make costs negative.
func TestSolverEqualsBruteForce(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		items, spread := 1+r.IntN(7), []int64{3, 1000}[seed%2]
		bidders := make([]bidder, 1+r.IntN(7))
		for i := range bidders {
			bidders[i].leftOut = r.Int64N(spread) + r.Int64N(2)*leftOutCost
			for _, item := range r.Perm(items)[:r.IntN(items+1)] {
				bidders[i].bids = append(bidders[i].bids, bid{item, r.Int64N(spread) - spread/3})
			}
		}
		var total int64
		won := cheapestAssignment(bidders, items)
		for i, item := range won {
			if item < 0 {
				total += bidders[i].leftOut
				continue
			}
			if slices.Index(won, item) != i {
				t.Fatalf("seed %d: an item is given twice in %v", seed, won)
			}
			total += bidders[i].bids[slices.IndexFunc(bidders[i].bids, func(b bid) bool { return b.item == item })].cost
		}
		if want := bruteForceCost(bidders, 0); total != want {
			t.Fatalf("seed %d: cost %d, want %d", seed, total, want)
		}
	}
}
