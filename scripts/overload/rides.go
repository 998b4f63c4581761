package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
)

// rides is what one rider after another saw.
type rides struct {
	completed, failed int
	firstError        error
	calls             []time.Duration
}

// takeRides takes whole rides until ctx ends. A trip's calls get one attempt, so no retry hides a refusal.
func takeRides(ctx context.Context, urls []string, phase string) (r rides) {
	retrying, patientErr := client.New(client.Config{URLs: urls})
	once, onceErr := client.New(client.Config{URLs: urls, SingleAttempt: true})
	if err := cmp.Or(patientErr, onceErr); err != nil {
		return rides{failed: 1, firstError: err}
	}
	defer retrying.Close()
	defer once.Close()
	for n := 0; ; n++ {
		err := r.takeOne(ctx, retrying, once, fmt.Sprint(phase, n))
		switch {
		case ctx.Err() != nil:
			return r
		case err != nil:
			r.failed, r.firstError = r.failed+1, cmp.Or(r.firstError, err)
		default:
			r.completed++
		}
	}
}

func (r *rides) takeOne(ctx context.Context, retrying, once *client.Client, id string) error {
	town := client.Point{Lat: 40.75, Lng: -73.98}
	if _, err := retrying.Heartbeat(ctx, id, client.Fix{Lat: town.Lat, Lng: town.Lng}); err != nil {
		return err
	}
	trip, err := r.timed(func() (client.Trip, error) {
		return once.RequestTrip(ctx, client.TripRequest{RiderID: id, Pickup: town, Dropoff: client.Point{Lat: 40.76, Lng: -73.98}})
	})
	if err != nil {
		return err
	}
	if trip, err = retrying.AwaitTrip(ctx, trip.ID, func(t client.Trip) bool { return t.DriverID != "" }); err != nil {
		return err
	}
	driver := client.DriverAction{DriverID: string(trip.DriverID)}
	for _, act := range []func(context.Context, string, client.DriverAction) (client.Trip, error){once.Accept, once.Start, once.Complete} {
		if _, err := r.timed(func() (client.Trip, error) { return act(ctx, trip.ID, driver) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *rides) timed(call func() (client.Trip, error)) (client.Trip, error) {
	began := time.Now()
	trip, err := call()
	r.calls = append(r.calls, time.Since(began))
	return trip, err
}
