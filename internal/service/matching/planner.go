package matching

import (
	"maps"
	"math"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/roads"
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
	now        int64
	confirmed  int64            // now, without a jump of the clock that is still in doubt
	trips      []*dispatch.Trip // the open ones, in any order
	settings   settings.Values
	maps       roads.Maps
	congested  []int           // partitions that are not taking messages
	freeze     dispatch.Freeze // who is being erased
	search     searchFunc
	drivers    func(ids []string) []positions.Driver     // asks their homes
	queues     queueStep                                 // may be nil
	requested  func(pickup geo.Point)                    // hears of each new trip; may be nil
	suspended  func(role dispatch.Party, id string) bool // may be nil
	neighbours *borrower                                 // nil with no other region
}

// planner decides one partition's rounds. It has no clock or goroutine, and
// what it remembers is only advice, which a new leader does without.
type planner struct {
	partitions    int
	matchedAt     int64
	lookedAheadAt int64
	cooling       map[string]int64            // until when, by driver
	plans         map[string]*dispatch.Driver // of the last round's busy drivers
	travel        match.Travel                // of the last round
	turn, resume  int                         // see window and assign
	backlog       backlog
}

func newPlanner(partitions int) *planner {
	return &planner{partitions: partitions, cooling: map[string]int64{}}
}

// plan returns the round to propose, which may be empty, and when to look again
// if no trip changes before.
func (p *planner) plan(s situation) (round dispatch.Round, nextAt int64) {
	round.OfferTimeoutMs = settings.Seconds(s.settings.OfferTimeoutS).Milliseconds()
	round.SearchTimeoutMs = settings.Seconds(s.settings.SearchTimeoutS).Milliseconds()
	maps.DeleteFunc(p.cooling, func(_ string, until int64) bool { return elapsed(until-coolDownMs, coolDownMs, s.now) })

	others, changed := p.backlog.update(s.trips)
	for _, e := range changed {
		p.notice(s, e)
	}
	nextAt = never
	due := func(t *dispatch.Trip, deadline int64) bool {
		nextAt = min(nextAt, deadline, s.now+recheckMs)
		if deadline <= s.now {
			p.expire(t, &round)
		}
		return deadline <= s.now
	}
	for _, t := range others {
		if deadline := t.Deadline(round.SearchTimeoutMs); deadline != 0 {
			due(t, deadline)
		}
	}
	lookAhead := elapsed(p.lookedAheadAt, lookAheadMs, s.now)
	trips, waiting, booked := p.sort(s, round.SearchTimeoutMs, lookAhead, due)
	if !waiting && !booked {
		p.plans, p.travel = nil, nil
		return round, nextAt
	}

	intervalMs := int64(s.settings.MatchIntervalMs)
	if lookAhead = lookAhead && booked; lookAhead || waiting && elapsed(p.matchedAt, intervalMs, s.now) {
		if waiting {
			p.matchedAt = s.now
		}
		if lookAhead {
			p.lookedAheadAt = s.now
		}
		s.trips = others // the rest have no driver
		round.Pairings = p.pair(s, trips)
	}
	if booked {
		nextAt = min(nextAt, p.lookedAheadAt+lookAheadMs)
	}
	if waiting {
		// At least each second, since a change of settings wakes nobody.
		nextAt = min(nextAt, p.matchedAt+intervalMs, s.now+1000)
	}
	return round, nextAt
}

// notice cools a driver who refused the trip, and tells the demand model of it once.
func (p *planner) notice(s situation, e *backlogEntry) {
	attempt := e.trip.Attempt
	if until := attempt.Since + coolDownMs; attempt.State == dispatch.AttemptRefused && until > s.now {
		p.cooling[attempt.DriverID] = max(min(until, s.now+coolDownMs), p.cooling[attempt.DriverID])
	}
	if e.waiting && !e.counted && attempt.Number == 0 && s.requested != nil {
		e.counted = true
		s.requested(e.trip.Pickup)
	}
}

// elapsed is true as well if the clock has been set back.
func elapsed(since, ms, now int64) bool { return now >= since+ms || now < since }

// sort lists a round's trips, oldest first: of those that are not due, the waiting,
// and with lookAhead the booked, for which the farthest car allowed would have to leave.
func (p *planner) sort(s situation, searchTimeoutMs int64, lookAhead bool, due func(*dispatch.Trip, int64) bool) (trips []*dispatch.Trip, waiting, booked bool) {
	horizonMs := int64(s.settings.MaxPickupM*3600/s.settings.SpeedKmh) + match.DefaultOptions().EarlyMs
	trips = make([]*dispatch.Trip, 0, len(p.backlog.order))
	for _, e := range p.backlog.order {
		switch {
		case e.waiting:
			if !due(e.trip, e.deadline+searchTimeoutMs) {
				trips, waiting = append(trips, e.trip), true
			}
		case s.confirmed < e.dueAt && e.dueAt+searchTimeoutMs <= s.now:
			// If the clock is right, the booking is missed already. If not, it must not be lost.
			due(e.trip, s.now+lookAheadMs)
		case !due(e.trip, e.deadline) && e.dueAt-s.now <= horizonMs:
			if booked = true; lookAhead {
				trips = append(trips, e.trip)
			}
		}
	}
	return trips, waiting, booked
}

func (p *planner) expire(t *dispatch.Trip, round *dispatch.Round) {
	if len(round.Due) == maxDue {
		return
	}
	round.Due = append(round.Due, t.ID)
	if candidates, _ := p.backlog.candidates(t.ID); t.Waiting() && len(candidates) > 0 && len(round.Unserved) < maxPairings {
		if round.Unserved == nil {
			round.Unserved = map[string][]dispatch.Candidate{}
		}
		round.Unserved[t.ID] = recorded(candidates)
	}
}
