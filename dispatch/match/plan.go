package match

import (
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

const unbounded = math.MaxInt64

// Arrivals gives the time at which a car that leaves from a point now serves
// each stop in turn, waiting at those that are not ready.
func Arrivals(travel Travel, now int64, from geo.Point, stops []Stop) []int64 {
	times := make([]int64, len(stops))
	for i, stop := range stops {
		now = max(now+travel.TimeMs(from, stop.Point), stop.NotBefore)
		times[i], from = now, stop.Point
	}
	return times
}

// Insert returns a copy of the plan that the round saw, with the trip's stops in it.
func (a Assignment) Insert(stops []Stop) []Stop {
	return slices.Insert(slices.Insert(slices.Clone(stops), a.PickupIndex, a.Pickup), a.DropoffIndex, a.Dropoff)
}

// leg is the drive to one stop of a plan, as the plan stands.
type leg struct {
	*Stop
	driveMs int64
	at      int64
	load    int // seats in use on the way
	pickup  int // for a drop-off, the position of its pickup, or -1
	// A promise that is already broken is relaxed to the current estimate, so these
	// limits are never tighter than the plan itself.
	by, maxOnBoardMs int64
	// tryAt is scratch: the stop's time under the insertion being priced.
	tryAt int64
}

type plan []leg

func newPlan(travel Travel, now int64, car *Car) plan {
	p := make(plan, len(car.Stops))
	from := car.Point
	for i := range p {
		stop := &car.Stops[i]
		l := leg{Stop: stop, driveMs: travel.TimeMs(from, stop.Point), by: unbounded, maxOnBoardMs: unbounded}
		l.at = max(now+l.driveMs, stop.NotBefore)
		l.tryAt = l.at
		l.pickup = slices.IndexFunc(p[:i], func(earlier leg) bool { return earlier.TripID == stop.TripID })
		p[i] = l
		if stop.By != 0 {
			p[i].by = max(stop.By, l.at)
		}
		if stop.MaxOnBoardMs != 0 {
			p[i].maxOnBoardMs = max(stop.MaxOnBoardMs, p.onBoardMs(i))
		}
		if stop.Type == dispatch.DropoffStop {
			for j := l.pickup + 1; j <= i; j++ {
				p[j].load += stop.Seats
			}
		}
		now, from = l.at, stop.Point
	}
	return p
}

// loadBefore is the seats in use on the way to stop i, or after the last.
func (p plan) loadBefore(i int) int {
	if i == len(p) {
		return 0
	}
	return p[i].load
}

func (p plan) onBoardMs(i int) int64 {
	if p[i].pickup < 0 {
		return p[i].tryAt - p[i].PickedUpAt
	}
	return p[i].tryAt - p[p[i].pickup].tryAt
}

// reach tries arriving at stop i at the given time, and reports whether its
// promises hold. The stops before it must have been tried already.
func (p plan) reach(i int, at int64) bool {
	l := &p[i]
	l.tryAt = max(at, l.NotBefore)
	return l.tryAt <= l.by && p.onBoardMs(i) <= l.maxOnBoardMs
}

// finish tries the stops from i on, arriving at the first at the given time.
func (p plan) finish(i int, at int64) bool {
	for ; p.reach(i, at); i++ {
		if i+1 == len(p) {
			return true
		}
		at = p[i].tryAt + p[i+1].driveMs
	}
	return false
}

// delayMs is how much later, in all, the plan's drop-offs are as last tried.
func (p plan) delayMs() (total int64) {
	for i := range p {
		if p[i].Type == dispatch.DropoffStop {
			total += p[i].tryAt - p[i].at
		}
	}
	return total
}
