package matching

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/ring"
)

const (
	// blockM is how near like trips must be to share their searches.
	blockM = 100
	// How many drivers are gathered for a trip. Most busy ones turn out not to fit.
	freeDrivers  = 16
	busyDrivers  = 48
	unfitDrivers = 8
	// On roads, the nearest may all be across a river.
	freeDriversOnRoads = 64
)

// sharing is the busy drivers who might take each kind of trip.
var sharing = map[dispatch.Kind]positions.Sharing{
	dispatch.Ride:     positions.Finishing,
	dispatch.Pool:     positions.Finishing | positions.Pooling,
	dispatch.Delivery: positions.Delivering,
}

// commitments is what a partition knows of drivers that their position copies, which
// lag, may not show yet.
type commitments struct {
	engaged map[string]bool // have one of its trips
	barred  func(driverID string) bool
	asked   map[string]bool // have yet to answer one of its offers
}

func (p *planner) commitments(s situation) commitments {
	r := commitments{engaged: map[string]bool{}, asked: map[string]bool{}}
	for _, t := range s.trips {
		if t.Assigning() {
			r.asked[t.Assignment.Attempt.DriverID] = true
		}
		if t.Attempt.Live() {
			r.engaged[t.Attempt.DriverID] = true
			if t.Status == dispatch.Searching || t.Status == dispatch.Offered {
				r.asked[t.Attempt.DriverID] = true
			}
		}
	}
	r.barred = func(id string) bool {
		return r.asked[id] || p.cooling[id] != 0 || s.freeze.Find(dispatch.ByDriver, id) != nil ||
			len(s.congested) > 0 && slices.Contains(s.congested, ring.Partition(id, p.partitions)) ||
			!utf8.ValidString(id) // no replica could decode the round
	}
	return r
}

func (r commitments) notFree(id string) bool { return r.engaged[id] || r.barred(id) }

func (r commitments) skips(n positions.Neighbor) bool {
	return r.barred(n.ID) || !n.Busy && r.engaged[n.ID]
}

// gather finds the cars for the trips, or for as many of the first as there is time for.
func (p *planner) gather(s situation, trips []*dispatch.Trip, r commitments) (cars []match.Car, covered int) {
	type block struct {
		square
		filter
	}
	searcher := newSearcher(s.search, s.settings.MaxPickupM, 2*(len(trips)-1), r.skips)
	done, wanted := map[block]bool{}, freeDrivers
	if len(s.maps) > 0 {
		wanted = freeDriversOnRoads
	}
	for _, t := range trips {
		b := block{squareOf(t.Pickup, blockM), filter{t.Seats, strings.Join(t.Requires, "\x00"), sharing[t.Kind]}}
		passedOver := len(t.Excluded) + len(t.Lapsed)
		if (!done[b] || passedOver > 0) && !findCandidates(searcher, t, wanted+2*passedOver) {
			break
		}
		done[b] = true
		covered++
	}
	return p.carsOf(s, searcher.found), covered
}

func findCandidates(s *searcher, t *dispatch.Trip, wanted int) bool {
	free := positions.Query{Center: t.Pickup, Seats: t.Seats, Requires: t.Requires, Limit: wanted, Paused: true}
	busy := free
	busy.Sharing, busy.OnlyBusy, busy.Limit = sharing[t.Kind], true, busyDrivers
	enoughM, ok := s.findNearest(free)
	// Busy drivers are few, so a full search reads the whole city; but for a plain
	// ride, none can beat free ones who are nearer.
	if ok && t.Kind == dispatch.Ride && enoughM > 0 {
		ok = s.findWithin(busy, enoughM)
	} else if ok {
		_, ok = s.findNearest(busy)
	}
	// The nearest drivers belong in the explanation even if their cars will not do.
	if particular := t.Seats > 1 || len(t.Requires) > 0; ok && particular {
		_, ok = s.findNearest(positions.Query{Center: t.Pickup, Limit: unfitDrivers})
	}
	return ok
}

// carsOf leaves out the busy drivers whose plans cannot be read, or have closed meanwhile.
func (p *planner) carsOf(s situation, found []positions.Neighbor) []match.Car {
	p.refreshPlans(s, found)
	cars := make([]match.Car, 0, len(found))
	for _, n := range found {
		car := match.Car{DriverID: n.ID, Point: n.Point, Seats: n.Seats, Tags: n.Tags, Paused: n.Paused, Unreliable: n.Unreliable}
		if n.Busy {
			d := p.plans[n.ID]
			if d == nil || d.OffDuty() || d.Deciding() || d.Hailed() {
				continue
			}
			car.Stops, car.PlanVersion = travel.Promised(d, d.Plan()), d.PlanVersion
		}
		if roads, ok := p.travel.(*travel.Roads); ok && n.Course != nil {
			roads.Steer(n.Point, float64(*n.Course))
		}
		cars = append(cars, car)
	}
	return cars
}

// refreshPlans asks the homes only for plans that have changed since the last round.
func (p *planner) refreshPlans(s situation, found []positions.Neighbor) {
	plans := map[string]*dispatch.Driver{}
	var stale []string
	for _, n := range found {
		switch d := p.plans[n.ID]; {
		case !n.Busy:
		case d != nil && d.PlanVersion >= n.PlanVersion:
			plans[n.ID] = d
		default:
			stale = append(stale, n.ID)
		}
	}
	if len(stale) > 0 {
		for _, d := range s.drivers(stale) {
			plans[d.ID] = d.Record
		}
	}
	p.plans = plans
}
