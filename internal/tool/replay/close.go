package replay

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
)

// closeTimeout is how long closing waits on a cluster that answers nothing.
const closeTimeout = 10 * time.Second

// close ends the open trips and takes the cars off shift. abort fails every
// call, present and future.
func (r *run) close(abort func()) {
	r.closing = true
	if r.fatal != nil && r.summary.Requested == 0 {
		abort()
		r.drain(abort)
		return
	}
	r.drain(abort)
	for _, who := range r.ridersByTrip {
		r.abandon(who)
	}
	for _, j := range r.jobs {
		if j.rider == nil {
			r.handBack(j)
		}
	}
	r.drain(abort)
	for _, c := range r.cars {
		r.goOffline(c)
		for r.tripCalls.open >= maxCalls {
			r.awaitOutcome(abort)
		}
	}
	r.drain(abort)
}

func (r *run) drain(abort func()) {
	for r.tripCalls.open+r.heartbeatCalls.open > 0 {
		r.awaitOutcome(abort)
	}
}

func (r *run) awaitOutcome(abort func()) {
	select {
	case apply := <-r.outcomes:
		apply()
	case <-time.After(closeTimeout):
		abort()
	}
}

// handBack gives up someone else's trip, so that another driver can have it.
func (r *run) handBack(j *job) {
	cancellation := client.Cancellation{By: client.ByDriver, DriverID: j.car.id, Reason: "the replay stopped"}
	if j.onBoard {
		cancellation.By, cancellation.DriverID = client.ByOperator, ""
	}
	cleanUp(r, "handing back trip "+j.tripID, func(ctx context.Context) (client.Trip, error) {
		return r.client.Cancel(ctx, j.tripID, cancellation)
	})
}

func (r *run) goOffline(c *car) {
	cleanUp(r, "taking "+c.id+" off shift", func(ctx context.Context) (client.Driver, error) {
		return r.client.UpdateDriver(ctx, c.id, client.DriverUpdate{Status: client.DriverOffline})
	})
}

func cleanUp[T any](r *run, doing string, work func(context.Context) (T, error)) {
	call(r, &r.tripCalls, work, func(_ T, err error) {
		// After a fatal error these fail too, and would only bury it.
		if err != nil && !isConflict(err) && r.fatal == nil {
			r.countError(doing, err)
		}
	})
}
