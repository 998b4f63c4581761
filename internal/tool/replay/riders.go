package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const (
	// matchGrace is the least wall time that a rider waits. At a high speed all of
	// MaxWait can pass within one matching round.
	matchGrace = 2 * time.Second
	watchEvery = time.Second
)

// rider is a request whose trip has not ended.
type rider struct {
	id      string
	request tripfile.Trip
	tripID  string // empty until the cluster has answered

	graceUntil time.Time // does not give up before this
	leaving    bool      // is giving up, so no car may accept the trip
	elsewhere  bool      // a driver outside the simulation has the trip
}

func (who *rider) describe(event Event) Event {
	event.TripID, event.Row = who.tripID, who.request.Row
	event.Pickup, event.Dropoff = who.request.Pickup, who.request.Dropoff
	return event
}

func (r *run) request(request tripfile.Trip) {
	r.summary.Requested++
	who := &rider{id: fmt.Sprintf("rider-%s-%d", r.id, request.Row), request: request}
	r.riders[who.id] = who
	call(r, &r.tripCalls, func(ctx context.Context) (client.Trip, error) {
		return r.client.RequestTrip(ctx, client.TripRequest{
			RiderID: who.id, Pickup: client.Coordinates(request.Pickup).Point(), Dropoff: client.Coordinates(request.Dropoff).Point(),
		})
	}, func(trip client.Trip, err error) {
		if err != nil {
			r.countError(fmt.Sprintf("requesting row %d", request.Row), err)
			r.forget(who)
		} else if r.riders[who.id] != nil {
			r.learnTrip(who, trip.ID)
		}
	})
}

// learnTrip notes a rider's trip, which a car may hear of before the rider does.
func (r *run) learnTrip(who *rider, tripID string) {
	if who.tripID != "" {
		return
	}
	who.tripID = tripID
	r.ridersByTrip[tripID] = who
	r.changedAt = time.Now()
	who.graceUntil = r.changedAt.Add(min(matchGrace, r.MaxWait))
	r.emit(who.describe(Event{Status: client.TripSearching}))
}

func (r *run) deadline(who *rider) time.Duration { return who.request.At + r.MaxWait }

func (r *run) isWaiting(who *rider) bool { return !who.elsewhere && r.jobs[who.tripID] == nil }

func (r *run) checkRiders(wall time.Time) {
	for tripID, who := range r.ridersByTrip {
		if r.now >= r.deadline(who) && r.jobs[tripID] == nil && !who.leaving && wall.After(who.graceUntil) {
			r.giveUp(who)
		}
	}
}

// giveUp cancels a trip that has no driver. It looks first: the search may
// have timed out, or a driver outside the simulation may have the trip.
func (r *run) giveUp(who *rider) {
	who.leaving = true
	tripID := who.tripID
	call(r, &r.tripCalls, func(ctx context.Context) (client.Trip, error) {
		trip, err := r.client.Trip(ctx, tripID)
		if err == nil && (trip.Status == client.TripSearching || trip.Status == client.TripOffered) {
			trip, err = r.client.Cancel(ctx, tripID, client.Cancellation{By: client.ByRider, Reason: "no driver in time"})
			trip.Status = client.TripUnmatched
		}
		return trip, err
	}, func(trip client.Trip, err error) {
		who.leaving = false
		switch {
		case isConflict(err): // it changed in between, so look again
		case err != nil:
			r.countError("giving up trip "+tripID, err)
			r.forget(who)
		case trip.Status.Ended():
			r.finish(who, Event{Status: trip.Status})
		case r.carsByID[string(trip.DriverID)] != nil:
			r.abandon(who) // a car's accept failed, yet took effect
		default:
			who.elsewhere = true
			who.graceUntil = time.Now().Add(watchEvery)
		}
	})
}

// finish counts a trip that has ended.
func (r *run) finish(who *rider, end Event) {
	if r.riders[who.id] == nil {
		return
	}
	r.forget(who)
	switch end.Status {
	case client.TripCompleted:
		r.summary.Completed++
	case client.TripUnmatched:
		r.summary.Unmatched++
	default:
		r.summary.Cancelled++
	}
	r.emit(who.describe(end))
}

func (r *run) forget(who *rider) {
	delete(r.riders, who.id)
	delete(r.ridersByTrip, who.tripID)
}

// abandon ends a rider's trip in whatever state it is.
func (r *run) abandon(who *rider) {
	who.leaving = true
	tripID := who.tripID
	call(r, &r.tripCalls, func(ctx context.Context) (client.Trip, error) {
		trip, err := r.client.Cancel(ctx, tripID, client.Cancellation{By: client.ByOperator, Reason: "the replay stopped"})
		if isConflict(err) {
			return r.client.Trip(ctx, tripID)
		}
		return trip, err
	}, func(trip client.Trip, err error) {
		if err != nil {
			r.countError("cancelling trip "+tripID, err)
			r.forget(who)
			return
		}
		r.finish(who, Event{Status: trip.Status})
	})
}

// isConflict reports a lost race, which is an outcome and no error.
func isConflict(err error) bool {
	problem, ok := errors.AsType[*client.Problem](err)
	return ok && problem.Status == http.StatusConflict
}
