package overview

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	maxArrivals = 10
	// routedDrivers is how many of the nearest free drivers, and of the busy ones, are routed. The very nearest may be across a river.
	routedDrivers = 32
	anySharing    = positions.Finishing | positions.Pooling | positions.Delivering
)

// Arrivals lists the drivers who could take a trip now, by the rules of an assignment. The trip need not be booked.
func (s *Service) Arrivals(ctx context.Context, trip dispatch.Trip) (arrivals client.Arrivals, _ error) {
	trip.PickupAt, trip.ReadyAt = 0, 0 // or every car that is early would arrive at the booked time
	var ids []string
	for _, sharing := range []positions.Sharing{0, anySharing} {
		near, err := s.config.Tracker.Nearby(ctx, positions.Query{
			Center: trip.Pickup, RadiusM: s.config.Settings().MaxPickupM, Limit: routedDrivers,
			Seats: trip.Seats, Requires: trip.Requires, Sharing: sharing, OnlyBusy: sharing != 0,
		})
		if err != nil {
			return arrivals, err
		}
		arrivals.Partial = arrivals.Partial || near.Partial
		for _, n := range near.Drivers {
			if n.ID != trip.DriverID && !slices.Contains(ids, n.ID) {
				ids = append(ids, n.ID)
			}
		}
	}
	drivers := s.drivers(ctx, ids)
	arrivals.Partial = arrivals.Partial || len(drivers) < len(ids)
	for _, d := range drivers {
		pairing, refusal := s.config.Fit(&trip, d)
		if refusal != nil {
			continue
		}
		arrival := client.Arrival{
			DriverID: d.ID, EtaS: float64(pairing.Candidates[0].EtaMs) / 1000,
			DistanceM: math.Round(geo.DistanceM(d.Location.Point, trip.Pickup)), Busy: !d.Record.Available(),
		}
		if d.Record != nil && d.Record.Vehicle != nil {
			arrival.VehicleID = client.Optional(d.Record.Vehicle.ID)
		}
		arrivals.Drivers = append(arrivals.Drivers, arrival)
	}
	slices.SortFunc(arrivals.Drivers, func(a, b client.Arrival) int {
		return cmp.Or(cmp.Compare(a.EtaS, b.EtaS), cmp.Compare(a.DriverID, b.DriverID))
	})
	arrivals.Drivers = arrivals.Drivers[:min(len(arrivals.Drivers), maxArrivals)]
	return arrivals, nil
}

// drivers leaves out those whose homes do not answer soon.
func (s *Service) drivers(ctx context.Context, ids []string) map[string]positions.Driver {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	drivers := map[string]positions.Driver{}
	for _, d := range s.config.Tracker.Drivers(ctx, ids) {
		drivers[d.ID] = d
	}
	return drivers
}
