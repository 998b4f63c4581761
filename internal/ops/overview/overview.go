// Package overview gathers views of the whole cluster for the console: who is in a box
// on the map, how busy each node is, which trips are stuck or at risk, and who could take one.
// It also counts riders and cars for surge.
//
// Each view costs one call to each node, which answers from memory. None goes
// through Raft, so a view may lag a moment, and works while leaders change.
package overview

import (
	"context"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/surge"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/ops/metrics"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/rpc"
)

// Config connects a Service to its node.
type Config struct {
	Transport *rpc.Transport
	Router    *forward.Router
	Machines  *partition.Set
	Tracker   *positions.Tracker
	Monitor   *metrics.Monitor
	Settings  func() settings.Values
	Travel    *travel.Service
	// Fit is the matcher's: it places a trip in a driver's plan.
	Fit func(*dispatch.Trip, positions.Driver) (dispatch.Pairing, *dispatch.Refusal)
}

// Service is one node's part in the views. It is safe for concurrent use.
type Service struct {
	config   Config
	misses   misses
	scene    survey[Box, scenePart]
	suspects survey[struct{}, []suspect]
	bookings survey[struct{}, bookings]
	people   survey[string, peoplePart]
	activity survey[struct{}, NodeActivity]
	waiting  survey[struct{}, surge.Counts]
	free     survey[[]surge.Cell, surge.Counts]
}

// New makes a Service and registers its handlers.
func New(config Config) *Service {
	s := &Service{config: config, misses: misses{endedMs: map[int]map[string]int64{}, recalled: map[int]*partition.Machine{}}}
	s.scene = newSurvey(config, "overview.scene", s.readScene)
	s.suspects = newSurvey(config, "overview.suspects", s.readSuspects)
	s.bookings = newSurvey(config, "overview.bookings", s.readBookings)
	s.people = newSurvey(config, "overview.people", s.readPeople)
	s.activity = newSurvey(config, "overview.activity", s.readTotals)
	s.waiting = newSurvey(config, "overview.waiting", countWaiting)
	s.free = newSurvey(config, "overview.free", s.countFree)
	return s
}

// Activity reads the running totals of the nodes that answer.
func (s *Service) Activity(ctx context.Context) (activity Activity) {
	shares := map[string][]int{}
	for _, node := range s.config.Router.Nodes() {
		if s.config.Router.Reachable(node) {
			shares[node] = nil
		}
	}
	for _, reply := range s.activity.askEach(ctx, struct{}{}, shares) {
		activity.Nodes = append(activity.Nodes, reply.Part)
	}
	return activity
}

func (s *Service) readTotals(struct{}, map[int]*partition.Machine) NodeActivity {
	trips := s.config.Monitor.Trips()
	return NodeActivity{
		NodeID: s.config.Router.Self(), Updates: s.config.Tracker.Stats().Updates,
		Matched: trips.ToMatch.Count, MatchWaitS: trips.ToMatch.SumS, Unmatched: trips.Unmatched,
	}
}
