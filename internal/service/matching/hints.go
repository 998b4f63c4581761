package matching

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/ring"
)

const (
	// firstHintsAfter lets a request be matched before cars are sent after it.
	firstHintsAfter = time.Second
	hintEvery       = 5 * time.Second
	// hintTTL outlasts two lost renewals.
	hintTTL = 3*hintEvery + time.Second
	// activeMs is how long after its last request an area is still looked after.
	activeMs = 600_000
	// Drivers are gathered round at most maxSpots squares of this side.
	spotM    = 1500
	maxSpots = 256
	// Planning costs in proportion to the cars, so a large fleet is planned less
	// often. Its hints are only renewed in between.
	planMsPerCar = 5
	maxPlanGapMs = 60_000
	// maxUncounted bounds the requests that wait to be counted. More are dropped.
	maxUncounted = 1024
	// endingMs is how soon a trip must end for its car to count as supply there.
	endingMs = 300_000
)

// repositioner sends one partition's move_to hints, beside its rounds so as not to
// delay them. It sleeps from activeMs after a request until the next.
//
// Two rules keep partitions from tugging at a driver. A hint in force is changed
// only by the partition that gave it, and a driver who stands in another
// partition's shard is left to that one while the shard has demand.
type repositioner struct {
	*Matcher
	partition int
	openTrips func() ([]*dispatch.Trip, int64)
	requests  chan geo.Point

	mu     sync.Mutex
	shards map[string]int64 // the time of each shard's last request, until activeMs has passed

	demand match.Demand
	spots  map[square]spot
	planAt int64                // the earliest time for the next plan
	given  map[string]geo.Point // the hints in force, by driver
	taken  map[string]bool      // drivers last seen following another partition's hint
}

type spot struct {
	geo.Point
	requestedAt int64
}

func (h *repositioner) requested(pickup geo.Point) {
	select {
	case h.requests <- pickup:
	default:
	}
}

func (h *repositioner) run(ctx context.Context) {
	var alarm <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case pickup := <-h.requests:
			if h.observe(time.Now().UnixMilli(), pickup); alarm == nil {
				alarm = time.After(firstHintsAfter)
			}
		case <-alarm:
			now := time.Now().UnixMilli()
			maps.DeleteFunc(h.spots, func(_ square, s spot) bool { return now-s.requestedAt > activeMs })
			h.mu.Lock()
			maps.DeleteFunc(h.shards, func(_ string, requestedAt int64) bool { return now-requestedAt > activeMs })
			h.mu.Unlock()
			if alarm = nil; len(h.spots) > 0 {
				h.pass(ctx, now)
				alarm = time.After(hintEvery - rand.N(hintEvery/5)) // or all cities would pass at once
			}
		}
	}
}

func (h *repositioner) observe(now int64, pickup geo.Point) {
	h.demand.Observe(now, pickup)
	key := squareOf(pickup, spotM)
	if _, known := h.spots[key]; known || len(h.spots) < maxSpots {
		h.spots[key] = spot{pickup, now}
		_, shard := h.config.CityAndShard(pickup)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.shards[shard] = now
	}
}

func (h *repositioner) hasDemand(shard string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, ok := h.shards[shard]
	return ok
}

func (h *repositioner) pass(ctx context.Context, now int64) {
	ctx, cancel := context.WithTimeout(ctx, hintEvery)
	defer cancel()
	wanted, planning := h.given, now >= h.planAt || now < h.planAt-maxPlanGapMs
	if planning {
		wanted = h.plan(ctx, now)
	}

	ids := slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(h.given)), slices.Collect(maps.Keys(h.taken)))
	slices.Sort(ids)
	given, taken := map[string]geo.Point{}, map[string]bool{}
	var give, revoke []positions.Hint
	for _, d := range h.config.Tracker.Drivers(ctx, slices.Compact(ids)) {
		switch to, isWanted := wanted[d.ID]; {
		case d.MoveTo != nil && *d.MoveTo != h.given[d.ID]:
			taken[d.ID] = true
		case isWanted && (planning || d.MoveTo != nil):
			given[d.ID], give = to, append(give, positions.Hint{DriverID: d.ID, To: to})
		case d.MoveTo != nil:
			revoke = append(revoke, positions.Hint{DriverID: d.ID, To: *d.MoveTo})
		}
	}
	h.given, h.taken = given, taken
	h.config.Tracker.Hint(ctx, give, hintTTL)
	h.config.Tracker.Hint(ctx, revoke, 0)
}

// plan says where idle cars should go, by driver.
func (h *repositioner) plan(ctx context.Context, now int64) map[string]geo.Point {
	options := h.options()
	cars := append(h.idleCars(ctx, options.MaxPickupM), h.endingCars(now, options.Travel)...)
	gapMs := min(int64(len(cars))*planMsPerCar, maxPlanGapMs)
	h.planAt = now + gapMs - rand.N(gapMs/2+1)
	wanted := map[string]geo.Point{}
	for _, hint := range h.demand.Hints(now, cars, options) {
		wanted[hint.DriverID] = hint.To
	}
	return wanted
}

// idleCars are the free drivers whom this partition may move.
func (h *repositioner) idleCars(ctx context.Context, reachM float64) (cars []match.Car) {
	searcher := newSearcher(h.search(ctx, time.Now()), reachM, 0, func(n positions.Neighbor) bool { return h.taken[n.ID] })
	for _, s := range h.spots {
		q := positions.Query{Center: s.Point, Limit: maxFound}
		if searcher.covers(q, spotM) {
			continue
		}
		if _, ok := searcher.findNearest(q); !ok {
			break
		}
	}
	claims := map[string]bool{}
	for _, n := range searcher.found {
		car := match.Car{DriverID: n.ID, Point: n.Point}
		if to, following := h.given[n.ID]; following {
			car.MoveTo = &to
		} else if h.claimed(ctx, n.Point, claims) {
			continue
		}
		cars = append(cars, car)
	}
	return cars
}

// claimed reports whether another partition has demand in the shard of a point.
// One that cannot be asked is taken to.
func (h *repositioner) claimed(ctx context.Context, at geo.Point, known map[string]bool) bool {
	_, shard := h.config.CityAndShard(at)
	owner := ring.Partition(shard, h.config.Machines.Partitions())
	if _, asked := known[shard]; !asked && owner != h.partition {
		ctx, cancel := context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		active, err := h.hinting.Call(ctx, owner, shard)
		known[shard] = active || err != nil
	}
	return known[shard]
}

// endingCars stands a car at the drop-off of each trip that should end soon.
func (h *repositioner) endingCars(now int64, travel match.Travel) (cars []match.Car) {
	trips, _ := h.openTrips()
	for _, t := range trips {
		if t.Status == dispatch.InProgress && !t.Hailed && t.History[len(t.History)-1].At+match.ThroughMs(travel, t.Pickup, t.StopPoints(), t.Dropoff) <= now+endingMs {
			cars = append(cars, match.Car{DriverID: t.DriverID, Point: t.Dropoff, Stops: []match.Stop{{Type: dispatch.DropoffStop, Point: t.Dropoff}}})
		}
	}
	return cars
}
