package testnode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/testkit"
)

// Configure changes the settings, and waits until every running node has them.
// They are part of the catalog, so each node then has its earlier changes too.
func (c *Cluster) Configure(patch client.SettingsPatch) {
	c.t.Helper()
	want, err := c.Client().PatchSettings(c.t.Context(), patch)
	if err != nil {
		c.t.Fatal(err)
	}
	for i := range c.nodes {
		api := c.Client(i)
		testkit.Await(c.t, "the settings to reach every node", func() bool {
			if !c.Running(i) {
				return true
			}
			got, err := api.Settings(c.t.Context())
			return err == nil && got == want
		})
	}
}

// RequestAgain books for a rider whose last trip has ended. The reply to that end
// waits only a second for the rider's home to hear of it.
func RequestAgain(ctx context.Context, api *client.Client, request client.TripRequest) (client.Trip, error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		trip, err := api.RequestTrip(ctx, request)
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "too_many_open_rides" || !async.Sleep(ctx, 20*time.Millisecond) {
			return trip, err
		}
	}
}

// AwaitOffer reports a driver at a point, since a silent one is not asked, until the
// trip is offered to them. An offer that only a heartbeat shows may yet lapse.
func AwaitOffer(ctx context.Context, api *client.Client, tripID, driverID string, at client.Point) (trip client.Trip, err error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for trip.Status != client.TripOffered || string(trip.DriverID) != driverID {
		if trip.Status.Ended() {
			return trip, fmt.Errorf("trip %s ended %s with no offer to %s", tripID, trip.Status, driverID)
		}
		if _, err = api.Heartbeat(ctx, driverID, client.Fix{Lat: at.Lat, Lng: at.Lng}); err == nil {
			trip, err = api.PollTrip(ctx, tripID, trip.Version, time.Second)
		}
		if err != nil {
			return trip, fmt.Errorf("waiting for an offer to %s: %w", driverID, err)
		}
	}
	return trip, nil
}
