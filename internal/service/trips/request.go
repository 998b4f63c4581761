package trips

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/state/partition"
)

var errClockWrong = fault.New(fault.Unavailable, "clock_wrong", "this node's clock is far from most nodes': set it, and meanwhile use another node")

// Booking is the answer to a request. The trip is safe either way.
type Booking struct {
	ID string
	// View has a nil Trip if the trip is not yet readable.
	View
}

type booking struct {
	TripID string `cbor:"1,keyasint"`
	// Trip is nil if an earlier request made the trip, which may have moved on.
	Trip *dispatch.Trip `cbor:"2,keyasint,omitempty"`
	// Landed says that the trip's partition has the trip.
	Landed bool `cbor:"3,keyasint,omitempty"`
}

// Request books a trip. The same rider's same key gives the same trip; an empty
// key gives a new one, unless an identical one is open. An empty Kind is a ride, and zero Seats is one.
func (s *Service) Request(ctx context.Context, key string, request dispatch.Request) (Booking, error) {
	return s.RequestUnder(ctx, key, request, pricing.Deal{})
}

// RequestUnder is Request with a deal on the price.
func (s *Service) RequestUnder(ctx context.Context, key string, request dispatch.Request, deal pricing.Deal) (Booking, error) {
	if s.config.Host.ClockWrong() { // it would date the id, and pick the tariff
		return Booking{}, errClockWrong
	}
	now := s.config.Host.Now()
	request = numbered(normalized(request))
	if err := cmp.Or(checkRequest(request, now), checkKey(key), s.checkDeal(deal)); err != nil {
		return Booking{}, err
	}
	if request.Detailed() {
		if err := s.config.Machines.Require(dispatch.Version2, "a trip with details or stops"); err != nil {
			return Booking{}, err
		}
	}
	if id := request.NamedDriverID; id != "" {
		if err := cmp.Or(checkID("driver_id", id), s.config.Machines.Require(dispatch.Version2, "a booking's driver_id")); err != nil {
			return Booking{}, err
		}
	}
	terms, needed, err := s.terms(request, now)
	if err != nil {
		return Booking{}, err
	}
	city, shard := s.config.CityAndShard(request.Pickup)
	id := s.newID(now, shard, request.RiderID)
	tripID := id.String()

	book := dispatch.Book{
		TripID: tripID, Key: cmp.Or(key, tripID), Request: request, City: city, Terms: terms,
		NeedsTerms: needed && s.config.Machines.Version() >= dispatch.Version2,
		Call:       randomToken(), MaxOpenRides: s.config.Settings().OpenRidesPerRider,
	}
	s.settle(&book, deal, now)
	if book.DefaultCard, err = s.defaultCard(ctx, request.Card, request.RiderID); err != nil {
		return Booking{}, err
	}
	made, err := s.book.Call(ctx, id.Home, book)
	switch {
	case err != nil:
		return Booking{}, err
	case !made.Landed:
		return Booking{ID: made.TripID}, nil
	case made.Trip != nil:
		return Booking{ID: made.TripID, View: View{Trip: made.Trip}}, nil
	}
	// If the read fails, the trip is still safe, only not readable.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	view, _ := s.Get(ctx, made.TripID)
	return Booking{ID: made.TripID, View: view}, nil
}

func (s *Service) newID(now time.Time, shard, homeKey string) partition.TripID {
	id := partition.TripID{TimeMs: now.UnixMilli(), Partition: s.home(shard), Home: s.home(homeKey), Random: rand.Uint64()}
	if s.config.Region != nil {
		id.Region = partition.RegionTag(s.config.Region())
	}
	return id
}

func (s *Service) serveBook(ctx context.Context, home leader, b dispatch.Book) (booking, error) {
	if err := s.bar(ctx, &b.Unfit, b.Request.RiderID, b.Request.NamedDriverID); err != nil {
		return booking{}, err
	}
	return s.makeTrip(ctx, home, b.TripID, dispatch.Command{Book: &b})
}

// makeTrip proposes a command that sends a Create, and waits for that to land.
func (s *Service) makeTrip(ctx context.Context, home leader, tripID string, c dispatch.Command) (booking, error) {
	id, err := s.parse(tripID)
	if err != nil {
		return booking{}, err
	}
	if slices.Contains(home.Congested(), id.Partition) {
		return booking{}, fault.New(fault.Unavailable, "unavailable", "partition %d, which stores this area's trips, is not taking new ones", id.Partition)
	}
	result, err := home.propose(ctx, c)
	if err != nil {
		return booking{}, err
	}
	if result.Refusal != nil {
		return booking{}, refused(result.Refusal)
	}
	if id, err = s.parse(result.TripID); err != nil {
		return booking{}, err
	}
	return booking{TripID: result.TripID, Trip: result.Trip, Landed: home.AwaitDelivery(home.waitCtx, id.Partition)}, nil
}

// serveBooked finds a trip whose Create may not have reached its partition.
func (s *Service) serveBooked(_ context.Context, home leader, tripID string) (*dispatch.Trip, error) {
	id, err := s.parse(tripID)
	if err != nil {
		return nil, err
	}
	return home.Booked(id.Partition, tripID)
}
