package matching

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/regions"
)

const (
	// worthBorrowingM is how much nearer a neighbour's car must be, to make up for its handover.
	worthBorrowingM = 250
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
	Borrow(ctx context.Context, lenders []string, want regions.Want) (distanceM float64, err error)
	Fetch(ctx context.Context, driverID string) error
}

// borrower asks other regions for drivers in the background, so that only the trip that asks waits.
type borrower struct {
	ctx    context.Context
	border Border
	maxAge func() time.Duration
	asks   map[string]*ask // by trip
	asking sync.WaitGroup
	slots  chan struct{}
}

func (m *Matcher) newBorrower(ctx context.Context) *borrower {
	return &borrower{
		ctx: ctx, border: m.config.Border, maxAge: func() time.Duration { return silenceLimit(m.config.Settings()) },
		asks: map[string]*ask{}, slots: make(chan struct{}, maxAsking),
	}
}

// ask is a trip's latest request to the neighbours.
type ask struct {
	attempt int
	done    chan struct{}
	// These are set before done is closed.
	endedAt time.Time
	lentM   float64
	// seen says that a round has gone ahead since, and repeated that the trip had lost an earlier car to another.
	seen, repeated bool
}

// nearer reports whether a trip should wait for a neighbour's car, when its own best one is so far away.
func (b *borrower) nearer(t *dispatch.Trip, ownM float64) bool {
	want := regions.Want{
		Pickup: t.Pickup, WithinM: ownM - worthBorrowingM, Seats: t.Seats, Requires: t.Requires, Except: slices.Concat(t.Excluded, t.Lapsed), MaxAge: b.maxAge(),
	}
	lenders := b.border.Lenders(want.Pickup, want.WithinM)
	return len(lenders) > 0 && b.await(t, want.WithinM, func() float64 {
		lentM, _ := b.border.Borrow(b.ctx, lenders, want) // a neighbour that fails has no car
		return lentM
	})
}

// named reports whether a trip should wait for the driver whom it names to be handed over.
func (b *borrower) named(t *dispatch.Trip, driverID string) bool {
	return b.await(t, 0, func() float64 {
		ctx, cancel := context.WithTimeout(b.ctx, proposeTimeout)
		defer cancel()
		_ = b.border.Fetch(ctx, driverID) // the next round sees what came of it
		return 0
	})
}

// await starts a request unless the trip's last still stands, and reports whether one is under way.
func (b *borrower) await(t *dispatch.Trip, withinM float64, request func() (lentM float64)) bool {
	next := &ask{attempt: t.NextAttempt(), done: make(chan struct{})}
	if last := b.asks[t.ID]; last != nil && !last.ended() {
		return true
	} else if last != nil && last.attempt == next.attempt {
		next.repeated = last.lentM < withinM && !last.repeated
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
	b.asks[t.ID] = next
	b.asking.Go(func() {
		next.lentM, next.endedAt = request(), time.Now()
		close(next.done)
		<-b.slots
	})
	return true
}

func (a *ask) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// forRound gives nil on a cluster with no other region.
func (b *borrower) forRound() *borrower {
	maps.DeleteFunc(b.asks, func(_ string, a *ask) bool { return a.ended() && time.Since(a.endedAt) > time.Minute })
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
			s.neighbours.nearer(t, s.settings.MaxPickupM+worthBorrowingM)
		}
	}
	return slices.DeleteFunc(pairings, func(p dispatch.Pairing) bool { return waits[p.TripID] })
}
