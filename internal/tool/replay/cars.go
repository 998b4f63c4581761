package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/tool/motion"
)

// car is a simulated driver. It makes one trip call at a time.
type car struct {
	id     string
	number int

	motion.Leg // ends at the first stop of the plan, if there is one
	plan       []client.Stop

	acting    bool
	actions   int // finished so far; a reply from before the last one is stale
	lastOffer client.Offer

	reporting  bool
	reportedAt time.Time
}

// job is a trip that a car has accepted, or is accepting.
type job struct {
	tripID          string
	car             *car
	rider           *rider // nil if someone else asked for the trip
	pickup, dropoff geo.Point
	onBoard         bool
	wait            time.Duration
}

func (j *job) event(status client.TripStatus) Event {
	event := Event{Status: status, TripID: j.tripID, Car: j.car.number, Wait: j.wait, Pickup: j.pickup, Dropoff: j.dropoff}
	if j.rider != nil {
		event.Row = j.rider.request.Row
	}
	return event
}

func (r *run) placeCars() {
	for i, start := range r.Starts {
		c := &car{id: fmt.Sprintf("car-%s-%d", r.id, i+1), number: i + 1, Leg: motion.Parked(start)}
		r.cars = append(r.cars, c)
		r.carsByID[c.id] = c
	}
	r.reportDueCars(time.Now())
}

// drive starts a new leg from wherever the car is at the given time.
func (r *run) drive(c *car, to geo.Point, at time.Duration) {
	c.Leg = r.ground().Drive(c.Origin(at), to, at)
}

// driveOn heads for the first stop of the plan, or parks if there is none.
func (r *run) driveOn(c *car, at time.Duration) {
	if len(c.plan) == 0 {
		r.drive(c, c.Position(at), at)
		r.changedAt = time.Now()
		return
	}
	r.drive(c, geo.Point(c.plan[0].Coordinates()), at)
}

// departure is when a free car sets out for a rider. The time since both were ready is
// the cluster's latency, so it is charged in wall time, not multiplied by Speed.
func (r *run) departure(j *job) time.Duration {
	if j.rider == nil {
		return r.now
	}
	ready := max(j.rider.request.At, j.car.DepartsAt)
	return ready + time.Duration(float64(max(r.now-ready, 0))/max(r.Speed, 1))
}

// act makes a call for a car.
func (r *run) act(c *car, work func(context.Context) (client.Trip, error), then func(client.Trip, error)) {
	c.acting = true
	call(r, &r.tripCalls, work, func(trip client.Trip, err error) {
		c.acting = false
		c.actions++
		then(trip, err)
	})
}

func (r *run) considerOffer(c *car, offer client.Offer) {
	if offer.ID == c.lastOffer.ID && offer.TripID == c.lastOffer.TripID || r.jobs[offer.TripID] != nil {
		return
	}
	j := &job{tripID: offer.TripID, car: c, rider: r.ridersByTrip[offer.TripID]}
	// A car that became free after the rider's deadline is too late, even during the
	// rider's grace period.
	if j.rider != nil && (j.rider.leaving || c.DepartsAt > r.deadline(j.rider)) {
		j.rider.graceUntil = time.Time{}
		return
	}
	c.lastOffer = offer
	r.jobs[j.tripID] = j
	r.act(c, func(ctx context.Context) (client.Trip, error) {
		return r.client.Accept(ctx, j.tripID, client.DriverAction{DriverID: c.id, OfferID: offer.ID})
	}, func(trip client.Trip, err error) {
		if err == nil {
			r.addJob(j, trip)
			return
		}
		delete(r.jobs, j.tripID)
		if !isConflict(err) { // a conflict is an offer that expired or was withdrawn
			r.countError("accepting trip "+j.tripID, err)
		}
	})
}

func (r *run) addJob(j *job, trip client.Trip) {
	if j.rider = r.riders[trip.RiderID]; j.rider != nil {
		r.learnTrip(j.rider, j.tripID)
	}
	j.pickup, j.dropoff = geo.Point(trip.Pickup.Coordinates()), geo.Point(trip.Dropoff.Coordinates())
	c := j.car
	c.plan = append(c.plan,
		client.Stop{TripID: j.tripID, Type: client.StopPickup, Point: trip.Pickup},
		client.Stop{TripID: j.tripID, Type: client.StopDropoff, Point: trip.Dropoff})
	if len(c.plan) == 2 {
		r.driveOn(c, r.departure(j))
	}
	r.emit(j.event(client.TripAccepted))
}

// serve handles the stop at which a car stands. Stops take no time, so the
// next leg begins at the car's arrival however long the calls take.
func (r *run) serve(c *car) {
	stop := c.plan[0]
	j, action := r.jobs[stop.TripID], client.DriverAction{DriverID: c.id}
	r.act(c, func(ctx context.Context) (client.Trip, error) {
		if stop.Type == client.StopDropoff {
			return r.client.Complete(ctx, stop.TripID, action)
		}
		if trip, err := r.client.Arrive(ctx, stop.TripID, action); err != nil {
			return trip, err
		}
		return r.client.Start(ctx, stop.TripID, action)
	}, func(_ client.Trip, err error) {
		if err != nil {
			r.stopRefused(j, stop, err)
			return
		}
		if stop.Type == client.StopPickup {
			r.pickedUp(j)
		} else {
			r.endJob(j, client.TripCompleted)
		}
		c.plan = c.plan[1:]
		r.driveOn(c, r.nextDeparture(c))
	})
}

// nextDeparture is when a car leaves the stop that it has served: at once, but not for
// a rider who has yet to ask.
func (r *run) nextDeparture(c *car) time.Duration {
	if len(c.plan) > 0 {
		if next := r.jobs[c.plan[0].TripID]; next.rider != nil {
			return max(c.ArrivesAt, next.rider.request.At)
		}
	}
	return c.ArrivesAt
}

func (r *run) pickedUp(j *job) {
	j.onBoard = true
	if j.rider != nil {
		j.wait = j.car.ArrivesAt - j.rider.request.At
		r.waits++
		r.summary.MeanWaitS += (j.wait.Seconds() - r.summary.MeanWaitS) / float64(r.waits)
	}
	r.emit(j.event(client.TripInProgress))
}

func (r *run) endJob(j *job, status client.TripStatus) {
	delete(r.jobs, j.tripID)
	if j.rider != nil {
		r.finish(j.rider, j.event(status))
	} else {
		r.emit(j.event(status))
	}
}

// stopRefused is an error, unless someone else has taken the trip away.
func (r *run) stopRefused(j *job, stop client.Stop, refusal error) {
	fail := func() {
		r.countError(fmt.Sprintf("the %s of trip %s", stop.Type, j.tripID), refusal)
		r.drop(j)
		if j.rider != nil {
			r.abandon(j.rider)
		}
	}
	if isConflict(refusal) {
		r.verify(j, fail)
	} else {
		fail()
	}
}

// verify drops a job if its trip has ended or gone to another driver, and
// otherwise calls stillOn.
func (r *run) verify(j *job, stillOn func()) {
	r.act(j.car, func(ctx context.Context) (client.Trip, error) {
		return r.client.Trip(ctx, j.tripID)
	}, func(trip client.Trip, err error) {
		switch {
		case err != nil:
			r.countError("reading trip "+j.tripID, err)
			stillOn()
		case trip.Status.Ended():
			r.drop(j)
			r.endJob(j, trip.Status)
		case string(trip.DriverID) != j.car.id || trip.Status == client.TripOffered:
			r.drop(j)
		default:
			stillOn()
		}
	})
}

func (r *run) drop(j *job) {
	delete(r.jobs, j.tripID)
	c := j.car
	c.plan = slices.DeleteFunc(c.plan, func(stop client.Stop) bool { return stop.TripID == j.tripID })
	r.driveOn(c, r.now)
}
