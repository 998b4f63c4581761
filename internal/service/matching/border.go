package matching

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/service/regions"
)

const (
	// askAgainAfter is how long a neighbour's answer stands.
	askAgainAfter = 2 * time.Second
	// maxAsking bounds one partition's requests under way.
	maxAsking = 64
)

// Border is what the matcher needs of a regions.Service.
type Border interface {
	Federated() bool
	CheckCurrent() error
	Lenders(p geo.Point, withinM float64) []string
	Borrow(ctx context.Context, lenders []string, want regions.Want) (distanceM float64)
	Fetch(ctx context.Context, t *dispatch.Trip, driverID string) (deciding bool, err error)
}

// borrower asks other regions for drivers in the background, so that only the trip that asks waits.
type borrower struct {
	ctx    context.Context
	border Border
	maxAge func() time.Duration
	asks   map[askKey]*ask
	asking sync.WaitGroup
	slots  chan struct{}
}

func (m *Matcher) newBorrower(ctx context.Context) *borrower {
	return &borrower{
		ctx: ctx, border: m.config.Border, maxAge: func() time.Duration { return silenceLimit(m.config.Settings()) },
		asks: map[askKey]*ask{}, slots: make(chan struct{}, maxAsking),
	}
}

// askKey has a driver if the request names one.
type askKey struct{ tripID, driverID string }

// ask is a trip's latest request to the neighbours.
type ask struct {
	attempt int
	firstAt time.Time // of the attempt's first request
	done    chan struct{}
	// These are set before done is closed.
	endedAt  time.Time
	lentM    float64
	deciding bool
	// seen says that a round has gone ahead since, and repeated that the trip had lost an earlier car to another.
	seen, repeated bool
}

// nearer reports whether a trip should wait for a neighbour's car, when its own best one is so far away.
// A loan that takes too long carries on without the trip.
func (b *borrower) nearer(t *dispatch.Trip, ownM float64) bool {
	a := b.asks[askKey{tripID: t.ID}]
	overdue := a != nil && (a.attempt == t.NextAttempt() || !a.ended()) && time.Since(a.firstAt) >= regions.BorderWait
	return !overdue && b.within(t, ownM-regions.WorthBorrowingM)
}

// within asks for a car within a distance of a trip's pickup, and reports whether the request is under way.
func (b *borrower) within(t *dispatch.Trip, distanceM float64) bool {
	want := regions.Want{
		Pickup: t.Pickup, WithinM: distanceM, Seats: t.Seats, Requires: t.Requires, Except: slices.Concat(t.Excluded, t.Lapsed), MaxAge: b.maxAge(),
	}
	lenders := b.border.Lenders(want.Pickup, distanceM)
	return len(lenders) > 0 && b.await(askKey{tripID: t.ID}, t.NextAttempt(), distanceM, func(a *ask) { a.lentM = b.border.Borrow(b.ctx, lenders, want) })
}

// named reports whether a trip should wait for the driver whom it names to be handed over.
// A patient one also waits while that driver is answering an offer.
func (b *borrower) named(t *dispatch.Trip, driverID string, patient bool) bool {
	key := askKey{t.ID, driverID}
	// A loan counts as within reach, since a round may have read the driver just before it landed.
	if b.await(key, t.NextAttempt(), math.Inf(1), func(a *ask) {
		var err error
		if a.deciding, err = b.border.Fetch(b.ctx, t, driverID); err != nil {
			a.lentM = math.Inf(1)
		}
	}) {
		return true
	}
	return patient && b.asks[key] != nil && b.asks[key].deciding
}

// await starts a request unless the last still stands, and reports whether one is under way.
func (b *borrower) await(key askKey, attempt int, withinM float64, request func(*ask)) bool {
	next := &ask{attempt: attempt, firstAt: time.Now(), done: make(chan struct{})}
	if last := b.asks[key]; last != nil && !last.ended() {
		return true
	} else if last != nil && last.attempt == attempt {
		next.firstAt, next.repeated = last.firstAt, last.lentM < withinM && !last.repeated
		stands := !last.seen || time.Since(last.endedAt) < askAgainAfter
		if last.seen = true; stands && !next.repeated {
			return false
		}
	}
	select {
	case b.slots <- struct{}{}:
	default:
		return false
	}
	b.asks[key] = next
	b.asking.Go(func() {
		request(next)
		next.endedAt = time.Now()
		close(next.done)
		<-b.slots
	})
	return true
}

func (a *ask) ended() bool { return async.Closed(a.done) }

// forRound gives nil on a cluster with no other region.
func (b *borrower) forRound() *borrower {
	maps.DeleteFunc(b.asks, func(_ askKey, a *ask) bool { return a.ended() && time.Since(a.endedAt) > time.Minute })
	if b.border == nil || !b.border.Federated() {
		return nil
	}
	return b
}

// deferToNeighbours drops the pairings of the trips that may get a nearer car from another region.
func deferToNeighbours(s situation, trips []*dispatch.Trip, pairings []dispatch.Pairing, found []match.Car) []dispatch.Pairing {
	if s.neighbours == nil {
		return pairings
	}
	cars, paired, waits := map[string]geo.Point{}, map[string]string{}, map[string]bool{}
	for _, car := range found {
		cars[car.DriverID] = car.Point
	}
	for _, p := range pairings {
		paired[p.TripID] = p.DriverID
	}
	for _, t := range trips {
		if driverID, ok := paired[t.ID]; ok {
			waits[t.ID] = s.neighbours.nearer(t, geo.DistanceM(cars[driverID], t.Pickup))
		} else if t.Waiting() {
			s.neighbours.within(t, s.settings.MaxPickupM)
		}
	}
	return slices.DeleteFunc(pairings, func(p dispatch.Pairing) bool { return waits[p.TripID] })
}
