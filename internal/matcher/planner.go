package matcher

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/settings"
	"github.com/hailring/hailring/ring"
)

const (
	never = math.MaxInt64
	// coolDownMs is how long a driver whose home refused a hold is left alone.
	coolDownMs = 1000
	// recheckMs bounds a sleep until a far deadline, in case the clock is set meanwhile.
	recheckMs = 60_000
	// maxDue bounds the deadlines in one command.
	maxDue = 4096
)

type searchFunc = func(center geo.Point, radiusM float64, limit int) ([]match.Driver, bool)

// situation is what one pass sees.
type situation struct {
	now       int64
	trips     []*dispatch.Trip // the open ones, in any order
	settings  settings.Values
	congested []int // partitions that are not taking messages
	search    searchFunc
	queues    queueStep // may be nil
}

// planner decides one partition's rounds. It has no clock or goroutine, and
// what it remembers is only advice, which a new leader does without.
type planner struct {
	partitions int
	matchedAt  int64
	cooling    map[string]int64 // until when, by driver
	// passed holds the trips that rounds cut short have dealt with. They stand
	// aside until the others have had a turn, or else old trips that nobody can
	// serve could use up every round.
	passed map[string]bool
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

	nextAt = never
	var waiting []*dispatch.Trip
	for _, t := range s.trips {
		if until := t.Attempt.Since + coolDownMs; t.Attempt.State == dispatch.AttemptRefused && until > s.now {
			p.cooling[t.Attempt.DriverID] = max(until, p.cooling[t.Attempt.DriverID])
		}
		deadline := t.Deadline(round.SearchTimeoutMs)
		if deadline == 0 {
			continue
		}
		nextAt = min(nextAt, deadline, s.now+recheckMs)
		if deadline > s.now && t.Waiting() {
			waiting = append(waiting, t)
		} else if deadline <= s.now && len(round.Due) < maxDue {
			round.Due = append(round.Due, t.ID)
		}
	}
	if len(waiting) == 0 {
		p.passed = nil
		return round, nextAt
	}

	intervalMs := int64(s.settings.MatchIntervalMs)
	if s.now >= p.matchedAt+intervalMs || s.now < p.matchedAt {
		p.matchedAt = s.now
		round.Pairings = p.pair(s, waiting)
	}
	// At least each second, since a change of settings wakes nobody.
	return round, min(nextAt, p.matchedAt+intervalMs, s.now+1000)
}

func (p *planner) pair(s situation, waiting []*dispatch.Trip) []dispatch.Pairing {
	slices.SortFunc(waiting, func(a, b *dispatch.Trip) int {
		if a.CreatedAt != b.CreatedAt {
			return cmp.Compare(a.CreatedAt, b.CreatedAt)
		}
		return cmp.Compare(a.ID, b.ID)
	})
	pairings, rest, busy := p.serveQueues(s, waiting)
	return append(pairings, p.pairNearest(s, rest, busy)...)
}

func (p *planner) pairNearest(s situation, waiting []*dispatch.Trip, busy func(string) bool) []dispatch.Pairing {
	waiting = slices.DeleteFunc(waiting, func(t *dispatch.Trip) bool { return p.passed[t.ID] })
	pairings, considered := match.Nearest(waiting, match.Fleet{Search: s.search, Busy: busy, MaxPickupM: s.settings.MaxPickupM})

	// A round that was cut short while it was serving most of its trips is just
	// busy, and the oldest must stay first.
	if considered == len(waiting) || 2*len(pairings) > considered {
		p.passed = nil
		return pairings
	}
	if p.passed == nil {
		p.passed = map[string]bool{}
	}
	for _, t := range waiting[:considered] {
		p.passed[t.ID] = true
	}
	return pairings
}

// busy names the drivers not to ask, though their position copies, which lag,
// may still show them free.
func (p *planner) busy(s situation) func(driverID string) bool {
	engaged := map[string]bool{}
	for _, t := range s.trips {
		if t.Attempt.Live() {
			engaged[t.Attempt.DriverID] = true
		}
	}
	return func(id string) bool {
		return engaged[id] || p.cooling[id] != 0 ||
			len(s.congested) > 0 && slices.Contains(s.congested, ring.Partition(id, p.partitions)) ||
			!utf8.ValidString(id) // no replica could decode the round
	}
}
