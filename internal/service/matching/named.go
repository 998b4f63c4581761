package matching

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/travel"
)

// namedWait is how long a search waits for a named driver who is answering another
// offer, or whose home is silent. It is at most half of the search's time.
const namedWait = time.Minute

// Fit places a trip in the plan of the driver whom an operator has chosen, or says
// why it has no place there. It keeps every promise, but not the matcher's
// preferences: the driver may be far off, paused, or long from the end of a ride.
func (m *Matcher) Fit(t *dispatch.Trip, d positions.Driver) (dispatch.Pairing, *dispatch.Refusal) {
	options := m.options()
	options.ChainMs, options.EarlyMs, d.Paused = math.MaxInt64, math.MaxInt64, false
	pairing, _, refusal := fit(m.config.Host.Now().UnixMilli(), t, d, options)
	return pairing, refusal
}

var obstacles = map[match.Outcome]string{
	match.Occupied:      "has trips that this one can neither share with nor follow",
	match.PlanFull:      "has a full plan",
	match.TooFewSeats:   "has too few seats left",
	match.TooLate:       "would reach the pickup too late",
	match.BreaksPromise: "would break a promise to another trip",
	match.Paused:        "is paused",
}

func fit(now int64, t *dispatch.Trip, d positions.Driver, options match.Options) (_ dispatch.Pairing, early bool, _ *dispatch.Refusal) {
	refused := dispatch.Pairing{DriverID: d.ID}
	if refusal := d.Unreachable(); refusal != nil {
		return refused, false, refusal
	}
	if refusal := d.Record.Obstacle(d.ID, t.Seats, t.Requires); refusal != nil {
		return refused, false, refusal
	}
	car := match.Car{DriverID: d.ID, Point: d.Location.Point, Seats: d.Record.Seats(), Tags: d.Record.Tags(), Paused: d.Paused}
	if !d.Record.Available() {
		car.Stops, car.PlanVersion = travel.Promised(d.Record, d.Record.Plan()), d.Record.PlanVersion
	}
	request := requestOf(t)
	request.Excluded = nil // an operator may ask again
	a, outcome := match.Fit(now, request, car, options)
	if outcome != match.Chosen && outcome != match.TooEarly {
		return refused, false, &dispatch.Refusal{Code: dispatch.DriverBusy, Detail: fmt.Sprintf("driver %q %s", d.ID, obstacles[outcome])}
	}
	chosen := match.Candidate{DriverID: d.ID, EtaMs: a.PickupAt - now, Outcome: match.Named}
	return pairingOf(t, a, len(car.Stops) > 0, []match.Candidate{chosen}), outcome == match.TooEarly, nil
}

// serveNamed offers trips to the drivers that they name, before any other matching.
// The rest, in the same order, are for anyone; a trip in neither list waits for its driver.
func (p *planner) serveNamed(s situation, waiting []*dispatch.Trip, r commitments) (pairings []dispatch.Pairing, rest []*dispatch.Trip) {
	var ids []string
	for _, t := range waiting {
		if id := t.Awaits(); id != "" && len(ids) < maxRequests {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil, waiting
	}
	slices.Sort(ids)
	drivers := map[string]positions.Driver{}
	for _, d := range s.drivers(slices.Compact(ids)) {
		drivers[d.ID] = d
	}
	p.travel = travel.ForRound(p.travel, s.maps, s.settings, time.UnixMilli(s.now))
	options := optionsOf(s.settings, p.travel)
	waitMs := min(namedWait, settings.Seconds(s.settings.SearchTimeoutS)/2).Milliseconds()

	for _, t := range waiting {
		id, booked := t.Awaits(), t.Status == dispatch.Scheduled
		var waits bool
		patient := id != "" && s.now < t.History[len(t.History)-1].At+waitMs
		switch d, known := drivers[id]; {
		case id == "":
		case d.Record.IsVisitor() && s.neighbours != nil:
			waits = booked || s.neighbours.named(t, id, patient)
		case !known || r.barred(id) || d.Record.Deciding() || len(pairings) == maxPairings:
			waits = booked || patient
		default:
			pairing, early, refusal := fit(s.now, t, d, options)
			// Until the search begins, a driver who is merely busy may yet be free in time.
			if waits = refusal == nil || booked && refusal.Code == dispatch.DriverBusy; refusal == nil && !early {
				pairings, r.asked[id] = append(pairings, pairing), true
			}
		}
		if !waits {
			rest = append(rest, t)
		}
	}
	return pairings, rest
}
