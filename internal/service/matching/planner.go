package matching

import (
	"maps"
	"math"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	never = math.MaxInt64
	// coolDownMs is how long a driver whose home refused a hold is left alone.
	coolDownMs = 1000
	// recheckMs bounds a sleep until a far deadline, in case the clock is set meanwhile.
	recheckMs = 60_000
	// maxDue bounds the deadlines in one command.
	maxDue = 4096
	// lookAheadMs is how often scheduled trips join a round, in case their
	// nearest car is so far off that it must set out already.
	lookAheadMs = 5000
)

// situation is what one pass sees.
type situation struct {
	now       int64
	trips     []*dispatch.Trip // the open ones, in any order
	settings  settings.Values
	congested []int // partitions that are not taking messages
	search    searchFunc
	drivers   func(ids []string) []positions.Driver // asks their homes
	queues    queueStep                             // may be nil
	requested func(pickup geo.Point)                // hears of each new trip; may be nil
}

// planner decides one partition's rounds. It has no clock or goroutine, and
// what it remembers is only advice, which a new leader does without.
type planner struct {
	partitions    int
	matchedAt     int64
	lookedAheadAt int64
	cooling       map[string]int64            // until when, by driver
	plans         map[string]*dispatch.Driver // of the last round's busy drivers
	counted       map[string]bool             // the trips never offered that requested has heard of
	turn, resume  int                         // see window and assign
	// considered has each waiting trip's latest candidates. Every round makes a
	// new map, so that other goroutines may read the last.
	considered map[string][]match.Candidate
}

func newPlanner(partitions int) *planner {
	return &planner{partitions: partitions, cooling: map[string]int64{}}
}

// plan returns the round to propose, which may be empty, and when to look again
// if no trip changes before.
func (p *planner) plan(s situation) (round dispatch.Round, nextAt int64) {
	round.OfferTimeoutMs = settings.Seconds(s.settings.OfferTimeoutS).Milliseconds()
	round.SearchTimeoutMs = settings.Seconds(s.settings.SearchTimeoutS).Milliseconds()
	maps.DeleteFunc(p.cooling, func(_ string, until int64) bool { return until <= s.now })

	waiting, booked, nextAt := p.sort(s, &round)
	if len(waiting)+len(booked) == 0 {
		p.considered, p.plans, p.counted = nil, nil, nil
		return round, nextAt
	}

	intervalMs := int64(s.settings.MatchIntervalMs)
	lookAhead := len(booked) > 0 && elapsed(p.lookedAheadAt, lookAheadMs, s.now)
	if lookAhead || len(waiting) > 0 && elapsed(p.matchedAt, intervalMs, s.now) {
		if len(waiting) > 0 {
			p.matchedAt = s.now
		}
		p.count(s, waiting)
		trips := waiting
		if lookAhead {
			p.lookedAheadAt, trips = s.now, append(trips, booked...)
		}
		round.Pairings = p.pair(s, trips)
	}
	if len(booked) > 0 {
		nextAt = min(nextAt, p.lookedAheadAt+lookAheadMs)
	}
	if len(waiting) > 0 {
		// At least each second, since a change of settings wakes nobody.
		nextAt = min(nextAt, p.matchedAt+intervalMs, s.now+1000)
	}
	return round, nextAt
}

// elapsed is true as well if the clock has been set back.
func elapsed(since, ms, now int64) bool { return now >= since+ms || now < since }

// sort puts the trips that are due into the round. It returns those that wait,
// and the scheduled ones for which the farthest car allowed would have to leave.
func (p *planner) sort(s situation, round *dispatch.Round) (waiting, booked []*dispatch.Trip, nextAt int64) {
	horizonMs := int64(s.settings.MaxPickupM*3600/s.settings.SpeedKmh) + optionsOf(s.settings).EarlyMs
	nextAt = never
	for _, t := range s.trips {
		if until := t.Attempt.Since + coolDownMs; t.Attempt.State == dispatch.AttemptRefused && until > s.now {
			p.cooling[t.Attempt.DriverID] = max(until, p.cooling[t.Attempt.DriverID])
		}
		deadline := t.Deadline(round.SearchTimeoutMs)
		if deadline == 0 {
			continue
		}
		nextAt = min(nextAt, deadline, s.now+recheckMs)
		switch {
		case deadline <= s.now:
			p.expire(t, round)
		case t.Waiting():
			waiting = append(waiting, t)
		case t.Status == dispatch.Scheduled && t.NotBefore()-s.now <= horizonMs:
			booked = append(booked, t)
		}
	}
	return waiting, booked, nextAt
}

func (p *planner) expire(t *dispatch.Trip, round *dispatch.Round) {
	if len(round.Due) == maxDue {
		return
	}
	round.Due = append(round.Due, t.ID)
	if candidates := p.considered[t.ID]; t.Waiting() && len(candidates) > 0 && len(round.Unserved) < maxPairings {
		if round.Unserved == nil {
			round.Unserved = map[string][]dispatch.Candidate{}
		}
		round.Unserved[t.ID] = recorded(candidates)
	}
}

// count tells the demand model of each trip once, at its first round.
func (p *planner) count(s situation, waiting []*dispatch.Trip) {
	counted := map[string]bool{}
	for _, t := range waiting {
		if t.Attempt.Number == 0 && s.requested != nil {
			if counted[t.ID] = true; !p.counted[t.ID] {
				s.requested(t.Pickup)
			}
		}
	}
	p.counted = counted
}
