package match

import (
	"cmp"

	"github.com/hailring/hailring/dispatch"
)

// A cost is in milliseconds of a rider's wait. These weigh other things against it.
const (
	// drivingWeight is for the driving that a trip adds beyond its own direct
	// length. Leaving that length out is what keeps short trips from being favoured.
	drivingWeight = 2.0
	// detourWeight is for later drop-offs, the new rider's and the others'.
	detourWeight = 0.2
)

const (
	// lateCost puts a courier who would be late behind any who would not.
	lateCost = 1 << 32
	// orderSlackMs is how far later orders may delay one that has no deadline.
	orderSlackMs = 600_000
)

// trip is a request with what a round works out about it.
type trip struct {
	*Request
	index        int
	position     vector
	directMs     int64
	maxOnBoardMs int64 // 0 until the trip is measured
	dueAt        int64 // when the wait begins
	priced       []int // cars
	fits         []fit // of those cars; the refusals only if they are to be explained
	chosen       *fit
}

// fit is the cheapest place for a trip in one car's plan, or why there is none.
type fit struct {
	car                       int
	refusal                   Outcome
	early                     bool // the car would wait too long at the pickup
	cost                      int64
	pickupIndex, dropoffIndex int
	pickupAt, dropoffAt       int64
}

func (m *matcher) newTrip(index int) trip {
	r := &m.Requests[index]
	return trip{Request: r, index: index, position: vectorOf(r.Pickup), dueAt: max(r.RequestedAt, r.NotBefore)}
}

// measure works out the trip's own drive. That waits for its first car, since many trips have none.
func (m *matcher) measure(t *trip) {
	t.directMs, t.maxOnBoardMs = ThroughMs(m.Travel, t.Pickup, t.Stops, t.Dropoff), unbounded
	if t.Kind == dispatch.Pool {
		// The direct time was rounded up, which must not stretch the promise.
		t.maxOnBoardMs = max(int64(float64(t.directMs-1)*(1+m.PoolMaxDetour)), t.directMs, 1)
	}
}

// price finds the cheapest place for the trip in a car that admits it.
func (m *matcher) price(t *trip, car int) fit {
	if t.maxOnBoardMs == 0 {
		m.measure(t)
	}
	p, pickupBy := m.planOf(car), cmp.Or(t.PickupBy, unbounded)
	first := len(p)
	if m.shares(t, car) {
		first = 0
	}
	best := fit{car: car, refusal: TooLate}
	for i := range p {
		p[i].tryAt = p[i].at
	}
	for i := first; i <= len(p); i++ {
		from, leaveAt := m.Cars[car].Point, m.Now
		if i > 0 {
			from, leaveAt = p[i-1].Point, p[i-1].at
			p[i-1].tryAt = leaveAt
		}
		by := pickupBy
		if t.Kind == dispatch.Pool && len(p) > 0 && (i < len(p) || !m.finishing[car]) {
			by = min(by, t.dueAt+m.PoolMaxWaitMs)
		}
		if leaveAt > pickupBy {
			break
		}
		if p.loadBefore(i)+t.Seats > m.Cars[car].Seats {
			best.refuse(TooFewSeats)
			continue
		}
		driveMs := m.Travel.TimeMs(from, t.Pickup)
		pickupAt := max(leaveAt+driveMs, t.NotBefore)
		if pickupAt > pickupBy {
			break // and so it is from every later stop
		}
		if pickupAt <= by {
			best.refuse(BreaksPromise)
			try := fit{car: car, pickupIndex: i, pickupAt: pickupAt, early: pickupAt-leaveAt-driveMs > m.EarlyMs}
			m.placeDropoff(t, try, driveMs, &best)
		}
	}
	return best
}

// refuse notes why a place will not do, unless another has been found. A full
// car outranks a broken promise: going round the full legs is what breaks it.
func (f *fit) refuse(why Outcome) {
	if f.refusal != "" && f.refusal != TooFewSeats {
		f.refusal = why
	}
}

// placeDropoff tries each place for the drop-off after a pickup that takes
// addedMs to drive to, and keeps the cheapest in best.
func (m *matcher) placeDropoff(t *trip, try fit, addedMs int64, best *fit) {
	p, at := m.planOf(try.car), try.pickupAt
	for j := try.pickupIndex; j <= len(p) && p.loadBefore(j)+t.Seats <= m.Cars[try.car].Seats; j++ {
		toDropoffMs := t.directMs
		if j > try.pickupIndex {
			toDropoffMs = m.Travel.TimeMs(p[j-1].Point, t.Dropoff)
		}
		try.dropoffIndex, try.dropoffAt = j+1, at+toDropoffMs
		if try.dropoffAt-try.pickupAt > t.maxOnBoardMs {
			return
		}
		if j == len(p) {
			m.keepCheaper(t, try, addedMs+toDropoffMs, best)
			return
		}
		toStopMs := p[j].driveMs
		if j == try.pickupIndex {
			toStopMs = m.Travel.TimeMs(t.Pickup, p[j].Point)
		}
		if !p.reach(j, at+toStopMs) {
			return // by way of the drop-off it would be later still
		}
		if onwardMs := m.Travel.TimeMs(t.Dropoff, p[j].Point); p.finish(j, try.dropoffAt+onwardMs) {
			m.keepCheaper(t, try, addedMs+toDropoffMs+onwardMs-p[j].driveMs, best)
		}
		p.reach(j, at+toStopMs)
		at, addedMs = p[j].tryAt, addedMs+toStopMs-p[j].driveMs
	}
}

func (m *matcher) keepCheaper(t *trip, try fit, addedMs int64, best *fit) {
	detourMs := try.dropoffAt - try.pickupAt - t.directMs + m.planOf(try.car).delayMs()
	try.cost = try.pickupAt - max(m.Now, t.NotBefore) +
		int64(drivingWeight*float64(addedMs-t.directMs)) + int64(detourWeight*float64(detourMs))
	if t.DeliverBy != 0 && try.dropoffAt > t.DeliverBy {
		try.cost += lateCost
	}
	if best.refusal != "" || try.cost < best.cost {
		*best = try
	}
}

func (m *matcher) assignment(t *trip) Assignment {
	f, car := t.chosen, &m.Cars[t.chosen.car]
	a := Assignment{
		TripID: t.TripID, DriverID: car.DriverID, Request: t.index, Car: f.car, PlanVersion: car.PlanVersion,
		PickupIndex: f.pickupIndex, DropoffIndex: f.dropoffIndex, PickupAt: f.pickupAt, DropoffAt: f.dropoffAt,
		Pickup:  Stop{TripID: t.TripID, Type: dispatch.PickupStop, Kind: t.Kind, Point: t.Pickup, Seats: t.Seats, NotBefore: t.NotBefore, By: t.PickupBy},
		Dropoff: Stop{TripID: t.TripID, Type: dispatch.DropoffStop, Kind: t.Kind, Point: t.Dropoff, Seats: t.Seats},
	}
	switch t.Kind {
	case dispatch.Pool:
		a.Pickup.By = min(max(t.dueAt+m.PoolMaxWaitMs, f.pickupAt), cmp.Or(t.PickupBy, unbounded))
		a.Dropoff.MaxOnBoardMs = t.maxOnBoardMs
	case dispatch.Delivery:
		a.Dropoff.By = max(cmp.Or(t.DeliverBy, f.dropoffAt+orderSlackMs), f.dropoffAt)
	}
	return a
}
