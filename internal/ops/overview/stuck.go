package overview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/ops/metrics"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxStuck = 200
	// maxSuspects bounds the drivers whose homes one request asks.
	maxSuspects = 2000
)

// suspect is a trip that is stuck for its Reason or, with none, if its driver is silent.
type suspect struct {
	ID       string          `cbor:"1,keyasint"`
	Status   dispatch.Status `cbor:"2,keyasint"`
	RiderID  string          `cbor:"3,keyasint"`
	DriverID string          `cbor:"4,keyasint,omitempty"`
	SinceMs  int64           `cbor:"5,keyasint"`
	Reason   string          `cbor:"6,keyasint,omitempty"`
}

// Stuck lists the trips that the metrics count as stuck, and those whose driver's position has expired.
func (s *Service) Stuck(ctx context.Context) client.StuckTrips {
	parts, partial := s.suspects.cover(ctx, struct{}{})
	suspects := likeliest(slices.Concat(parts...))
	partial = partial || len(suspects) == maxSuspects
	var ids []string
	for _, trip := range suspects {
		if trip.Reason == "" {
			ids = append(ids, trip.DriverID)
		}
	}
	drivers := s.drivers(ctx, ids)
	for i, trip := range suspects {
		switch driver, answered := drivers[trip.DriverID]; {
		case trip.Reason != "":
		case !answered:
			partial = true
		case driver.Location == nil:
			suspects[i].Reason = "driver_silent"
		}
	}

	suspects = slices.DeleteFunc(suspects, func(trip suspect) bool { return trip.Reason == "" })
	slices.SortFunc(suspects, longestFirst)
	stuck := client.StuckTrips{Partial: partial || len(suspects) > maxStuck}
	for _, trip := range suspects[:min(len(suspects), maxStuck)] {
		stuck.Trips = append(stuck.Trips, client.StuckTrip{
			ID: trip.ID, Status: client.TripStatus(trip.Status), RiderID: trip.RiderID, DriverID: client.Optional(trip.DriverID),
			Since: time.UnixMilli(trip.SinceMs).UTC(), Reason: trip.Reason,
		})
	}
	return stuck
}

func (s *Service) readSuspects(_ struct{}, machines map[int]*partition.Machine) (suspects []suspect) {
	nowMs, searchTimeoutMs := time.Now().UnixMilli(), settings.Seconds(s.config.Settings().SearchTimeoutS).Milliseconds()
	var led metrics.Led // judges, so that the list and the alerts agree
	for _, machine := range machines {
		open, _ := machine.OpenTrips()
		for i, t := range open {
			led.Stuck = metrics.Stuck{}
			led.Add(open[i:i+1], 0, nowMs, searchTimeoutMs)
			if reason := reasons[led.Stuck]; reason != "" || t.DriverID != "" {
				suspects = append(suspects, suspect{t.ID, t.Status, t.RiderID, t.DriverID, t.History[len(t.History)-1].At, reason})
			}
		}
	}
	return likeliest(suspects)
}

var reasons = map[metrics.Stuck]string{{Overdue: 1}: "overdue", {NoPickup: 1}: "no_pickup", {NoDropoff: 1}: "no_dropoff"}

// likeliest keeps those known to be stuck, and then the longest unchanged.
func likeliest(suspects []suspect) []suspect {
	slices.SortFunc(suspects, func(a, b suspect) int { return cmp.Or(cmp.Compare(b.Reason, a.Reason), longestFirst(a, b)) })
	return suspects[:min(len(suspects), maxSuspects)]
}

func longestFirst(a, b suspect) int {
	return cmp.Or(cmp.Compare(a.SinceMs, b.SinceMs), cmp.Compare(a.ID, b.ID))
}
