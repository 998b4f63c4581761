package clustertest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestALoneNodeThatStartsAYearAheadLosesNothing(t *testing.T) {
	t.Parallel()
	var skew atomic.Int64
	c := testnode.Start(t, 1, func(_ int, config *node.Config) {
		config.Env.WallClock = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	})
	ctx, api := t.Context(), c.Client()
	book := func(rider string, at time.Time) client.Trip {
		return testkit.Must(api.RequestTrip(ctx, client.TripRequest{
			RiderID: rider, IdempotencyKey: rider, PickupAt: at, Pickup: client.Point{Lat: 40.75, Lng: -73.99}, Dropoff: client.Point{Lat: 40.76, Lng: -73.98},
		}))(t)
	}
	status := func(trip client.Trip) client.TripStatus { return testkit.Must(api.Trip(ctx, trip.ID))(t).Status }
	awaitUnmatched := func(trip client.Trip) {
		testkit.Await(t, "the search of "+trip.RiderID+" to end", func() bool { return status(trip) == client.TripUnmatched })
	}
	testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{SearchTimeoutS: new(0.1)}))(t)
	ended, tomorrow := book("ended", time.Time{}), book("tomorrow", time.Now().Add(24*time.Hour))
	awaitUnmatched(ended)

	c.Stop(0)
	skew.Store(int64(365 * 24 * time.Hour))
	c.Restart(0)
	c.AwaitHealthy()
	api = c.Client()
	// The pruner's first sweep comes a second after the start.
	testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{SearchTimeoutS: new(2.0)}))(t)
	awaitUnmatched(book("a year later", time.Time{}))
	ahead := book("ahead", time.Time{})

	skew.Store(0)
	awaitUnmatched(ahead)
	if created := book("after", time.Time{}).CreatedAt; time.Since(created).Abs() > time.Minute {
		t.Errorf("a new trip is dated %v", created)
	}
	if status(tomorrow) != client.TripScheduled || book("ended", time.Time{}).ID != ended.ID {
		t.Errorf("the booking is %s, or the idempotency key is gone", status(tomorrow))
	}
	if events := testkit.Must(api.Events(ctx, client.EventQuery{}))(t).Events; len(events) == 0 || events[0].Subject != ended.ID {
		t.Errorf("the feed is %+v", events)
	}
}
