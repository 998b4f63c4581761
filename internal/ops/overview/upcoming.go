package overview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxUpcoming    = 500
	lookupParallel = 64
	// riskHorizon is how soon a booking must be due for the fleet as it is now to say anything about it.
	riskHorizon = 30 * time.Minute
	lateAfter   = 2 * time.Minute
)

type bookings struct {
	Soonest []booking `cbor:"1,keyasint,omitempty"`
	Count   int       `cbor:"2,keyasint"`
	Missed  []booking `cbor:"3,keyasint,omitempty"`
}

type booking struct {
	ID             string          `cbor:"1,keyasint"`
	Status         dispatch.Status `cbor:"2,keyasint"`
	RiderID        string          `cbor:"3,keyasint"`
	Name           string          `cbor:"4,keyasint,omitempty"`
	DriverID       string          `cbor:"5,keyasint,omitempty"` // its own, or the one it names
	AtMs           int64           `cbor:"6,keyasint"`
	Pickup         geo.Point       `cbor:"7,keyasint"`
	Dropoff        geo.Point       `cbor:"8,keyasint"`
	PickupAddress  string          `cbor:"9,keyasint,omitempty"`
	DropoffAddress string          `cbor:"10,keyasint,omitempty"`
	Seats          int             `cbor:"11,keyasint"`
	Requires       []string        `cbor:"12,keyasint,omitempty"`
}

func bookingOf(t *dispatch.Trip) booking {
	return booking{
		ID: t.ID, Status: t.Status, RiderID: t.RiderID, Name: t.Details.Contact.Name, DriverID: cmp.Or(t.DriverID, t.Awaits()), AtMs: t.NotBefore(),
		Pickup: t.Pickup, Dropoff: t.Dropoff, PickupAddress: t.Details.Pickup.Address, DropoffAddress: t.Details.Dropoff.Address,
		Seats: t.Seats, Requires: t.Requires,
	}
}

func (b booking) shown() client.UpcomingTrip {
	return client.UpcomingTrip{
		ID: b.ID, Status: client.TripStatus(b.Status), RiderID: b.RiderID, Name: b.Name, DriverID: client.Optional(b.DriverID), PickupAt: time.UnixMilli(b.AtMs).UTC(),
		Pickup:  client.Point{Lat: b.Pickup.Lat, Lng: b.Pickup.Lng, Address: b.PickupAddress},
		Dropoff: client.Point{Lat: b.Dropoff.Lat, Lng: b.Dropoff.Lng, Address: b.DropoffAddress},
	}
}

func (s *Service) readBookings(_ struct{}, machines map[int]*partition.Machine) bookings {
	var all, missed []booking
	for p, machine := range machines {
		open, _ := machine.OpenTrips()
		for _, t := range open {
			if t.NotBefore() != 0 && t.Status != dispatch.Arrived && t.Status != dispatch.InProgress {
				all = append(all, bookingOf(t))
			}
		}
		missed = append(missed, s.misses.read(p, machine)...)
	}
	return bookings{soonest(all), len(all), soonest(missed)}
}

func soonest(all []booking) []booking {
	slices.SortFunc(all, func(a, b booking) int { return cmp.Or(cmp.Compare(a.AtMs, b.AtMs), cmp.Compare(a.ID, b.ID)) })
	return all[:min(len(all), maxUpcoming)]
}

// Upcoming lists the advance bookings that no car has reached, and judges those that are due soon.
// It also lists those that have lately found no driver.
func (s *Service) Upcoming(ctx context.Context) client.UpcomingTrips {
	parts, partial := s.bookings.cover(ctx, struct{}{})
	var all, missed []booking
	var count int
	for _, part := range parts {
		all, missed, count = append(all, part.Soonest...), append(missed, part.Missed...), count+part.Count
	}
	all = soonest(all)

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	trips, now := make([]client.UpcomingTrip, len(all)), time.Now()
	var lookups errgroup.Group
	lookups.SetLimit(lookupParallel)
	for i, b := range all {
		trips[i] = b.shown()
		if b.Status != dispatch.Scheduled || trips[i].PickupAt.Sub(now) < riskHorizon {
			lookups.Go(func() error { return s.judge(ctx, b, &trips[i], now) })
		}
	}
	partial = lookups.Wait() != nil || partial

	atRisk := slices.DeleteFunc(slices.Clone(trips), func(t client.UpcomingTrip) bool { return t.Risk == "" })
	rest := slices.DeleteFunc(trips, func(t client.UpcomingTrip) bool { return t.Risk != "" })
	upcoming := client.UpcomingTrips{Trips: append(atRisk, rest...), Count: count, Partial: partial}
	for _, b := range soonest(missed) {
		upcoming.Missed = append(upcoming.Missed, b.shown())
	}
	return upcoming
}

// judge sets a booking's risk, and its arrival time if it has a driver.
func (s *Service) judge(ctx context.Context, b booking, shown *client.UpcomingTrip, now time.Time) error {
	if b.Status == dispatch.Searching {
		shown.Risk = client.RiskNoDriver
		return nil
	}
	if b.DriverID == "" {
		near, err := s.config.Tracker.Nearby(ctx, positions.Query{
			Center: b.Pickup, RadiusM: s.config.Settings().MaxPickupM, Limit: 1, Seats: b.Seats, Requires: b.Requires, Sharing: anySharing,
		})
		if err == nil && !near.Partial && len(near.Drivers) == 0 {
			shown.Risk = client.RiskNoCarNear
		}
		return err
	}
	d, err := s.config.Tracker.Driver(ctx, b.DriverID)
	switch {
	case err != nil:
		return err
	case b.Status == dispatch.Scheduled:
		// A driver who is merely busy may yet be free in time.
		if obstacle := cmp.Or(d.Unreachable(), d.Record.Obstacle(d.ID, b.Seats, b.Requires)); obstacle != nil && obstacle.Code != dispatch.DriverBusy {
			shown.Risk = client.RiskNamedUnavailable
		}
	case d.Location == nil:
		shown.Risk = client.RiskDriverSilent
	default:
		if atMs := s.config.Travel.Driver(d, now).Trip(b.ID).PickupAt; atMs != 0 {
			if shown.PickupEta = new(time.UnixMilli(atMs).UTC()); shown.PickupEta.Sub(shown.PickupAt) > lateAfter {
				shown.Risk = client.RiskLate
			}
		}
	}
	return nil
}
