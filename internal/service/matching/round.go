package matching

import (
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/travel"
)

const (
	// maxRequests bounds the trips in one assignment, and maxPairings the offers made.
	maxRequests = 1024
	maxPairings = 512
)

func optionsOf(values settings.Values, times match.Travel) match.Options {
	o := match.DefaultOptions()
	o.Travel, o.MaxPickupM = times, values.MaxPickupM
	o.PoolMaxWaitMs, o.PoolMaxDetour = settings.Seconds(values.PoolMaxWaitS).Milliseconds(), values.PoolMaxDetour
	return o
}

// pair runs one round over trips that are oldest first: named drivers, the airports' queues, then the assignment.
func (p *planner) pair(s situation, waiting []*dispatch.Trip) []dispatch.Pairing {
	if s.neighbours != nil && s.neighbours.border.CheckCurrent() != nil {
		return nil
	}
	r := p.commitments(s)
	if s.suspended != nil {
		waiting = slices.DeleteFunc(waiting, func(t *dispatch.Trip) bool { return s.suspended(dispatch.ByRider, t.RiderID) })
	}
	named, rest := p.serveNamed(s, waiting, r)
	queued, rest := p.serveQueues(s, rest, r)
	// The home of a driver who is suspended may not have marked the record yet.
	return slices.DeleteFunc(slices.Concat(named, queued, p.assign(s, p.window(rest), r)), func(pairing dispatch.Pairing) bool {
		return s.suspended != nil && s.suspended(dispatch.ByDriver, pairing.DriverID)
	})
}

// window picks a round's trips. The oldest are always among them, and the others
// take turns, or else old trips that nobody can serve would shut them out.
func (p *planner) window(waiting []*dispatch.Trip) []*dispatch.Trip {
	if len(waiting) <= maxRequests {
		return waiting
	}
	const half = maxRequests / 2
	trips, others := slices.Clone(waiting[:half]), waiting[half:]
	for range half {
		p.turn %= len(others)
		trips = append(trips, others[p.turn])
		p.turn++
	}
	return trips
}

func rotated(trips []*dispatch.Trip, by int) []*dispatch.Trip {
	if by %= max(len(trips), 1); by == 0 {
		return trips
	}
	return slices.Concat(trips[by:], trips[:by])
}

func (p *planner) assign(s situation, trips []*dispatch.Trip, r commitments) (pairings []dispatch.Pairing) {
	trips = rotated(trips, p.resume)
	p.travel = travel.ForRound(p.travel, s.maps, s.settings, time.UnixMilli(s.now))
	cars, covered := p.gather(s, trips, r)
	round := match.Round{Now: s.now, Cars: cars, Explain: true, Requests: make([]match.Request, covered)}
	for i := range round.Requests {
		round.Requests[i] = requestOf(trips[i])
	}
	result := match.Assign(round, optionsOf(s.settings, p.travel))
	p.backlog.explain(trips, result.Candidates)
	for _, a := range result.Assignments[:min(len(result.Assignments), maxPairings)] {
		pairings = append(pairings, pairingOf(trips[a.Request], a, len(cars[a.Car].Stops) > 0, result.Candidates[a.Request]))
	}

	// A round that ran out of time while serving most of its trips is just busy,
	// and the oldest must stay first. Otherwise the next goes on from here.
	if p.resume += covered; covered == len(trips) || 2*len(pairings) > covered {
		p.resume = 0
	}
	return deferToNeighbours(s, trips[:covered], pairings, cars)
}

func requestOf(t *dispatch.Trip) match.Request {
	return match.Request{
		TripID: t.ID, Kind: t.Kind, Pickup: t.Pickup, Dropoff: t.Dropoff, Stops: t.StopPoints(), Seats: t.Seats, Requires: t.Requires,
		RequestedAt: t.CreatedAt, NotBefore: t.NotBefore(), DeliverBy: t.DeliverBy, Excluded: t.Excluded, Lapsed: t.Lapsed,
	}
}

func pairingOf(t *dispatch.Trip, a match.Assignment, joins bool, candidates []match.Candidate) dispatch.Pairing {
	pairing := dispatch.Pairing{
		TripID: t.ID, DriverID: a.DriverID, Attempt: t.NextAttempt(), Wake: t.Status == dispatch.Scheduled,
		Promise:    dispatch.Promise{PickupBy: a.Pickup.By, DropoffBy: a.Dropoff.By, MaxOnBoardMs: a.Dropoff.MaxOnBoardMs},
		Estimate:   dispatch.Estimate{PickupAt: a.PickupAt, DropoffAt: a.DropoffAt},
		Candidates: recorded(candidates),
	}
	if joins {
		pairing.Slot = dispatch.Slot{PlanVersion: a.PlanVersion, Pickup: a.PickupIndex, Dropoff: a.DropoffIndex}
	}
	return pairing
}

func recorded(candidates []match.Candidate) []dispatch.Candidate {
	list := make([]dispatch.Candidate, len(candidates))
	for i, c := range candidates {
		list[i] = dispatch.Candidate{DriverID: c.DriverID, EtaMs: c.EtaMs, Outcome: string(c.Outcome), Routing: c.Routing}
	}
	return list
}
