package matching

import (
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	// behindInQueue is the outcome of a driver whose turn has not come.
	behindInQueue match.Outcome = "behind_in_queue"
	// An explanation lists this many drivers on each side of the chosen one.
	explainedAhead  = 15
	explainedBehind = 4
)

// fromQueue serves an airport's trips from its queue. A booking waits, in
// neither list, until it is time to send the first driver.
func fromQueue(now int64, options match.Options, trips []*dispatch.Trip, queue []positions.Driver, busy func(string) bool) (pairings []dispatch.Pairing, rest []*dispatch.Trip) {
	if len(queue) == 0 {
		return nil, trips
	}
	records, places := make([]*dispatch.Driver, len(queue)), make(map[string]int, len(queue))
	for i, d := range queue {
		records[i], places[d.ID] = d.Record, i
	}
	byID := map[string]*dispatch.Trip{}
	trips = slices.DeleteFunc(slices.Clone(trips), func(t *dispatch.Trip) bool {
		byID[t.ID] = t
		return t.NotBefore() > now && t.NotBefore() > now+options.EarlyMs+options.Travel.TimeMs(queue[0].Location.Point, t.Pickup)
	})
	chosen, rest := match.FromQueue(trips, records, busy)

	// The choice is made. A round of one trip and one car gives its promises and estimates.
	options.MaxPickupM, options.EarlyMs = math.Pi*geo.EarthRadiusM, math.MaxInt64
	for _, choice := range chosen {
		t, place := byID[choice.TripID], places[choice.DriverID]
		d := queue[place]
		car := match.Car{DriverID: d.ID, Point: d.Location.Point, Seats: d.Record.Seats(), Tags: d.Record.Tags()}
		for _, a := range match.Assign(match.Round{Now: now, Requests: []match.Request{requestOf(t)}, Cars: []match.Car{car}}, options).Assignments {
			pairings = append(pairings, pairingOf(t, a, false, explainQueue(t, queue, place, options.Travel)))
		}
	}
	return pairings, rest
}

// explainQueue lists the drivers round the chosen one, in the queue's order.
func explainQueue(t *dispatch.Trip, queue []positions.Driver, chosen int, travel match.Travel) (list []match.Candidate) {
	for i := max(0, chosen-explainedAhead); i < min(len(queue), chosen+1+explainedBehind); i++ {
		d, outcome := queue[i], match.Taken
		switch {
		case i == chosen:
			outcome = match.Chosen
		case i > chosen:
			outcome = behindInQueue
		case slices.Contains(t.Excluded, d.ID):
			outcome = match.Declined
		case slices.Contains(t.Lapsed, d.ID):
			outcome = match.OfferLapsed
		case !d.Record.Fits(t.Seats, nil):
			outcome = match.TooFewSeats
		case !d.Record.Fits(t.Seats, t.Requires):
			outcome = match.MissingTag
		}
		list = append(list, match.Candidate{
			DriverID: d.ID, Outcome: outcome,
			EtaMs: travel.TimeMs(d.Location.Point, t.Pickup), Routing: match.RoutingOf(travel, d.Location.Point, t.Pickup),
		})
	}
	return list
}
