package overview

import (
	"context"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/surge"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/state/partition"
)

// WaitingRiders counts those who are searching. A rider counts once in a cell, so
// that nobody can raise prices by booking many trips. It is not ok if a partition is missing.
func (s *Service) WaitingRiders(ctx context.Context) (riders surge.Counts, ok bool) {
	return total(s.waiting.cover(ctx, struct{}{}))
}

// FreeCars counts the available drivers in some cells. It is not ok if a partition is missing.
func (s *Service) FreeCars(ctx context.Context, in []surge.Cell) (cars surge.Counts, ok bool) {
	return total(s.free.cover(ctx, in))
}

func total(parts []surge.Counts, partial bool) (surge.Counts, bool) {
	sum := surge.Counts{}
	for _, part := range parts {
		for cell, count := range part {
			sum[cell] += count
		}
	}
	return sum, !partial
}

func countWaiting(_ struct{}, machines map[int]*partition.Machine) surge.Counts {
	type waiter struct {
		cell    surge.Cell
		riderID string
	}
	counts, seen := surge.Counts{}, map[waiter]bool{}
	for _, machine := range machines {
		open, _ := machine.OpenTrips()
		for _, t := range open {
			if w := (waiter{surge.CellOf(t.Pickup), t.RiderID}); t.Status == dispatch.Searching && !seen[w] {
				seen[w] = true
				counts[w.cell]++
			}
		}
	}
	return counts
}

func (s *Service) countFree(in []surge.Cell, machines map[int]*partition.Machine) surge.Counts {
	counts, homes := make(surge.Counts, len(in)), make([]bool, s.config.Machines.Partitions())
	for _, cell := range in {
		counts[cell] = 0
	}
	for p := range machines {
		homes[p] = true
	}
	s.config.Tracker.EachAtHome(homes, func(home int, id string, at geo.Point) {
		cell := surge.CellOf(at)
		if _, asked := counts[cell]; asked && s.config.Machines.Driver(home, id).Status() == dispatch.DriverAvailable {
			counts[cell]++
		}
	})
	return counts
}
