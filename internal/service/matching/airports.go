package matching

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	// queueWait is how long a round waits for the queues that it has just asked
	// for. A slower answer serves a later round.
	queueWait    = 50 * time.Millisecond
	queueTimeout = 2 * time.Second
	// queueLifetime is how long an answer may wait for its round.
	queueLifetime = time.Second
	// queueFallbackAfter is how long an airport's trips wait for its queue before they
	// take the nearest drivers. It outlasts an election.
	queueFallbackAfter = 4 * time.Second
	// spareDrivers is how many more drivers than trips a round reads, for those that it passes over.
	spareDrivers = 512
)

// Airports is what the matcher needs of an airport.Service.
type Airports interface {
	At(p geo.Point) (airportID string)
	Ready(ctx context.Context, airportID string, maxSilence time.Duration, enough int) ([]positions.Driver, error)
}

// queueStep serves airport pickups from their queues, before any other matching.
// It takes the waiting trips, oldest first. The rest, in the same order, are for
// the ordinary matcher; a trip in neither list waits for the next round.
type queueStep = func(now int64, waiting []*dispatch.Trip, busy func(driverID string) bool) (pairings []dispatch.Pairing, rest []*dispatch.Trip)

// queues is one partition's queueStep, with the readings that it has under way.
type queues struct {
	airports Airports
	settings func() settings.Values
	options  func() match.Options
	readings map[string]*reading // by airport
}

type reading struct {
	// wantedAt is when the airport's trips began to wait, over any failed readings.
	wantedAt time.Time
	done     chan struct{} // closed once the rest is set
	doneAt   time.Time
	drivers  []positions.Driver
	err      error
}

func (m *Matcher) queueStep(ctx context.Context) queueStep {
	if m.config.Airports == nil {
		return nil
	}
	q := &queues{airports: m.config.Airports, settings: m.config.Settings, options: m.options, readings: map[string]*reading{}}
	return func(now int64, waiting []*dispatch.Trip, busy func(string) bool) ([]dispatch.Pairing, []*dispatch.Trip) {
		return q.serve(ctx, now, waiting, busy)
	}
}

func (q *queues) serve(ctx context.Context, now int64, waiting []*dispatch.Trip, busy func(string) bool) (pairings []dispatch.Pairing, rest []*dispatch.Trip) {
	byAirport, claimed := map[string][]*dispatch.Trip{}, map[*dispatch.Trip]bool{}
	for _, t := range waiting {
		if airportID := q.airports.At(t.Pickup); airportID != "" {
			byAirport[airportID] = append(byAirport[airportID], t)
		}
	}
	q.read(ctx, byAirport)

	for airportID, trips := range byAirport {
		var unserved []*dispatch.Trip
		switch r := q.readings[airportID]; {
		case r.finished() && r.err == nil:
			var served []dispatch.Pairing
			served, unserved = fromQueue(now, q.options(), trips, r.drivers, busy)
			pairings = append(pairings, served...)
			delete(q.readings, airportID)
		case time.Since(r.wantedAt) > queueFallbackAfter:
			unserved = trips
		}
		if len(unserved) == len(trips) {
			continue
		}
		for _, t := range trips {
			claimed[t] = true
		}
		for _, t := range unserved {
			delete(claimed, t)
		}
	}
	if len(claimed) == 0 {
		return pairings, waiting
	}
	return pairings, slices.DeleteFunc(slices.Clone(waiting), func(t *dispatch.Trip) bool { return claimed[t] })
}

// read sees to it that each airport has a reading. It waits only for first
// attempts, so a queue that stays unreadable does not slow the rounds.
func (q *queues) read(ctx context.Context, byAirport map[string][]*dispatch.Trip) {
	maps.DeleteFunc(q.readings, func(airportID string, r *reading) bool {
		return byAirport[airportID] == nil || r.finished() && time.Since(r.doneAt) > queueLifetime
	})
	var first []*reading
	for airportID, trips := range byAirport {
		if r := q.readings[airportID]; r == nil {
			first = append(first, q.start(ctx, airportID, len(trips), time.Now()))
		} else if r.finished() && r.err != nil {
			q.start(ctx, airportID, len(trips), r.wantedAt)
		}
	}
	deadline := time.Now().Add(queueWait)
	for _, r := range first {
		sleep(ctx, time.After(time.Until(deadline)), r.done)
	}
}

func (q *queues) start(ctx context.Context, airportID string, trips int, wantedAt time.Time) *reading {
	r := &reading{wantedAt: wantedAt, done: make(chan struct{})}
	q.readings[airportID] = r
	go func() {
		defer close(r.done)
		ctx, cancel := context.WithTimeout(ctx, queueTimeout)
		defer cancel()
		r.drivers, r.err = q.airports.Ready(ctx, airportID, silenceLimit(q.settings()), trips+spareDrivers)
		r.doneAt = time.Now()
	}()
	return r
}

func (r *reading) finished() bool { return async.Closed(r.done) }

// serveQueues runs the situation's queueStep, if it has one, and notes in the
// commitments the drivers that it takes.
func (p *planner) serveQueues(s situation, waiting []*dispatch.Trip, r commitments) (pairings []dispatch.Pairing, rest []*dispatch.Trip) {
	if s.queues == nil {
		return nil, waiting
	}
	pairings, rest = s.queues(s.now, waiting, r.notFree)
	if len(pairings)+len(rest) < len(waiting) {
		// However long the match interval, come back while a late answer is still good.
		p.matchedAt = min(p.matchedAt, s.now+longestPause.Milliseconds()-int64(s.settings.MatchIntervalMs))
	}
	for _, pairing := range pairings {
		r.asked[pairing.DriverID] = true
	}
	return pairings, rest
}
