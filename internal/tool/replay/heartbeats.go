package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
)

const (
	// A car learns of an offer only by reporting, so while a rider waits, idle
	// cars report in every round. Rounds are spaced to keep that at this rate.
	fixesPerSecond = 10_000
	maxRoundGap    = 2 * time.Second
	// reportEvery is how often a car reports when nothing is urgent.
	reportEvery       = time.Second
	batchSize         = 500
	maxHeartbeatCalls = 8
)

// report is what a car's heartbeat said, to read the reply against.
type report struct {
	car     *car
	actions int
	atStop  bool
}

func (r *run) reportDueCars(wall time.Time) {
	if wall.Sub(r.lastRound) < min(time.Duration(len(r.cars))*time.Second/fixesPerSecond, maxRoundGap) {
		return
	}
	r.lastRound = wall
	anyWaiting := false
	for _, who := range r.riders {
		anyWaiting = anyWaiting || r.isWaiting(who)
	}
	var due []report
	for _, c := range r.cars {
		atStop := len(c.plan) > 0 && r.now >= c.ArrivesAt
		urgent := !c.acting && (atStop || anyWaiting && len(c.plan) == 0)
		if !c.reporting && (urgent || wall.Sub(c.reportedAt) >= reportEvery) {
			c.reporting, c.reportedAt = true, wall
			due = append(due, report{car: c, actions: c.actions, atStop: atStop})
		}
	}
	for batch := range slices.Chunk(due, batchSize) {
		r.sendReports(batch)
	}
}

func (r *run) sendReports(reports []report) {
	fixes := make([]client.DriverFix, len(reports))
	for i, sent := range reports {
		at := sent.car.Origin(r.now)
		fixes[i] = client.DriverFix{DriverID: sent.car.id, Fix: client.Fix{Lat: at.Lat, Lng: at.Lng}}
		if at.Moving {
			fixes[i].Heading = &at.HeadingDeg
		}
	}
	call(r, &r.heartbeatCalls, func(ctx context.Context) (client.BatchResult, error) {
		return r.client.Heartbeats(ctx, fixes)
	}, func(result client.BatchResult, err error) {
		switch {
		case r.closing:
		case err != nil: // the client has already tried every node, for long
			r.countError("sending heartbeats", err)
			r.fatal = fmt.Errorf("sending heartbeats: %w", err)
		default:
			r.readReplies(reports, result)
		}
	})
}

func (r *run) readReplies(reports []report, result client.BatchResult) {
	rejected := make(map[int]bool, len(result.Rejected))
	for _, rejection := range result.Rejected {
		rejected[rejection.Index] = true
		if rejection.Code != "unavailable" && rejection.Code != "region_unreachable" { // the next heartbeat retries those
			r.countError("sending a position", fmt.Errorf("%s (%s)", rejection.Detail, rejection.Code))
		}
	}
	drivers := make(map[string]client.Driver, len(result.Drivers))
	for _, driver := range result.Drivers {
		drivers[driver.ID] = driver
	}
	for _, move := range result.Moves {
		drivers[move.DriverID] = client.Driver{MoveTo: &move.Point}
	}
	for i, sent := range reports {
		c := sent.car
		c.reporting = false
		if !rejected[i] && !c.acting && c.actions == sent.actions {
			r.applyReply(c, drivers[c.id], sent.atStop)
		}
	}
}

// applyReply acts on a heartbeat's reply. A stop is served only after a heartbeat
// from it, so that the cluster frees a car where it really stands.
func (r *run) applyReply(c *car, reply client.Driver, atStop bool) {
	missing := slices.IndexFunc(c.plan, func(stop client.Stop) bool { return indexOfStop(stop, reply.Stops) < 0 })
	switch {
	case atStop:
		r.serve(c)
	case missing >= 0: // the trip was cancelled, or the reply lags behind
		r.verify(r.jobs[c.plan[missing].TripID], func() {})
	case reply.Offer != nil:
		r.considerOffer(c, *reply.Offer)
	case len(c.plan) > 0:
		r.reorder(c, reply.Stops)
	case reply.MoveTo != nil && geo.Point(reply.MoveTo.Coordinates()) != c.To:
		r.drive(c, geo.Point(reply.MoveTo.Coordinates()), r.now)
	case reply.MoveTo == nil && r.now < c.ArrivesAt:
		r.driveOn(c, r.now)
	}
}

func indexOfStop(stop client.Stop, stops []client.Stop) int {
	return slices.IndexFunc(stops, func(s client.Stop) bool { return s.TripID == stop.TripID && s.Type == stop.Type })
}

// reorder puts a car's stops in the cluster's order. The reply may still list
// stops that the car has served.
func (r *run) reorder(c *car, order []client.Stop) {
	first := c.plan[0]
	slices.SortFunc(c.plan, func(a, b client.Stop) int { return indexOfStop(a, order) - indexOfStop(b, order) })
	if c.plan[0] != first {
		r.driveOn(c, r.now)
	}
}
