// Package surge measures how far waiting riders outnumber free cars, by small area,
// and turns that into a factor on prices. It is pure: no I/O, goroutine, clock or randomness.
//
// No replica computes a factor: a quote fixes it, and commands carry it.
package surge

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

const (
	// Step is what a measured factor is a multiple of.
	Step = fare.One / 10
	// MaxCells bounds a Field. Past it, those with the least pressure have none.
	MaxCells = 20_000

	// spareCars are added to the free ones, so that a rider or two in an empty area raise no price.
	spareCars = 2
	// halfLifeMs is the time in which a cell's pressure goes half the way to what is counted.
	halfLifeMs = 30_000
	// maxPressure bounds how long a crowd's effect outlasts it, and below minPressure no factor reaches a Step.
	maxPressure = 20
	minPressure = 0.005
)

// Counts are riders or cars, by cell.
type Counts map[Cell]int

// Demand is the waiting riders around each cell that has enough of them to matter.
type Demand map[Cell]float64

// DemandOf spreads waiting riders over their neighbours.
func DemandOf(waiting Counts) Demand {
	demand := Demand{}
	for _, cell := range slices.Sorted(maps.Keys(waiting)) { // a sum of floats depends on its order
		for near, weight := range cell.around {
			demand[near] += weight * float64(waiting[cell])
		}
	}
	maps.DeleteFunc(demand, func(_ Cell, riders float64) bool { return riders <= spareCars })
	return demand
}

// Reach lists the cells whose free cars count against the demand.
func (d Demand) Reach() []Cell {
	cells := map[Cell]bool{}
	for cell := range d {
		for near := range cell.around {
			cells[near] = true
		}
	}
	return slices.Sorted(maps.Keys(cells))
}

// Field is each cell's pressure: the riders per car, less one, smoothed over time. It is immutable.
type Field map[Cell]float64

// After gives the field once these counts have held for a time.
func (f Field) After(elapsedMs int64, demand Demand, free Counts) Field {
	kept, next := math.Exp2(-float64(max(elapsedMs, 0))/halfLifeMs), make(Field, len(f))
	for cell, pressure := range f {
		next[cell] = kept * pressure
	}
	for cell, riders := range demand {
		cars := float64(spareCars)
		for near, weight := range cell.around {
			cars += weight * float64(free[near])
		}
		next[cell] += (1 - kept) * min(max(riders/cars-1, 0), maxPressure)
	}
	// Pressure that is still rising must be kept, however slight.
	maps.DeleteFunc(next, func(cell Cell, pressure float64) bool { return pressure < minPressure && pressure <= f[cell] })
	if len(next) > MaxCells {
		highest := func(a, b Cell) int { return cmp.Or(cmp.Compare(next[b], next[a]), cmp.Compare(a, b)) }
		for _, cell := range slices.SortedFunc(maps.Keys(next), highest)[MaxCells:] {
			delete(next, cell)
		}
	}
	return next
}

// Factor is a cell's under a policy. It is rounded down to a Step, unless it is the policy's Max.
func (f Field) Factor(cell Cell, policy fare.SurgePolicy) fare.Ratio {
	return min(fare.One+fare.Ratio(f[cell]*float64(policy.Sensitivity))/Step*Step, policy.Max)
}
