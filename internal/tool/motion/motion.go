// Package motion moves the simulated cars of replay and simulate: along roads
// where there is a map, and otherwise along great circles at a constant speed.
package motion

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

var maxSnapM = settings.Defaults().MaxSnapM

// Ground is what cars drive on.
type Ground struct {
	Roads    *roads.Map // may be nil
	SpeedKmh float64    // where there is no road; it must be positive
}

// Check refuses a map that is of some other place than the trips.
func (g Ground) Check(trips []tripfile.Trip) error {
	if g.Roads == nil || slices.ContainsFunc(trips, func(t tripfile.Trip) bool { return g.Roads.Graph.Covers(t.Pickup, maxSnapM) }) {
		return nil
	}
	return fmt.Errorf("--roads has no road within %v m of any pickup: the map is around %v, and the first pickup is at %v",
		maxSnapM, g.Roads.Summary.Bounds.Min, trips[0].Pickup)
}

// Leg is one drive between two points. Its times are on the caller's clock.
type Leg struct {
	From, To             geo.Point
	DepartsAt, ArrivesAt time.Duration
	metresPerMs          float64 // on a great circle

	graph *road.Graph
	steps []step // on roads
}

// step is a span of a route, with the totals at its start.
type step struct {
	road.Span
	ms, drivenM float64
}

// Parked is the leg of a car that has not moved yet.
func Parked(at geo.Point) Leg { return Leg{From: at, To: at} }

// Drive starts a drive at the given time. It takes as long as a cluster with the same map would expect.
func (g Ground) Drive(from roads.Origin, to geo.Point, at time.Duration) Leg {
	straightM := geo.DistanceM(from.Point, to)
	l := Leg{From: from.Point, To: to, DepartsAt: at, metresPerMs: g.SpeedKmh / 3600}
	l.ArrivesAt = at + time.Duration(straightM/1000/g.SpeedKmh*float64(time.Hour))
	if g.Roads == nil || straightM < travel.AtDoorM {
		return l
	}
	route := roads.Maps{g.Roads}.Router(maxSnapM, time.Time{}).Route(from, to)
	if route.Routing != geo.ByRoad {
		return l
	}
	l.graph, l.ArrivesAt = g.Roads.Graph, at+time.Duration(route.TimeMs)*time.Millisecond
	var next step
	for _, span := range route.Spans {
		next.Span = span
		l.steps = append(l.steps, next)
		next.ms, next.drivenM = next.ms+span.DefaultMs, next.drivenM+span.ToM-span.FromM
	}
	return l
}

// Position is where the car is at a time. From ArrivesAt on, it is exactly To.
func (l Leg) Position(at time.Duration) geo.Point { return l.Origin(at).Point }

// Origin is the car's position at a time, with its heading if it is on its way along a road.
func (l Leg) Origin(at time.Duration) roads.Origin {
	switch {
	case at >= l.ArrivesAt:
		return roads.Origin{Point: l.To}
	case len(l.steps) == 0:
		return roads.Origin{Point: geo.Toward(l.From, l.To, l.elapsedMs(at)*l.metresPerMs)}
	}
	s, alongM := l.stepAt(at)
	return roads.Origin{Point: l.graph.PointAt(s.Edge, s.FromM+alongM), HeadingDeg: l.graph.HeadingAt(s.Edge, s.FromM+alongM), Moving: true}
}

// DrivenM is how far the car has come by a time.
func (l Leg) DrivenM(at time.Duration) float64 {
	if len(l.steps) == 0 {
		return geo.DistanceM(l.From, l.Position(at))
	}
	s, alongM := l.stepAt(at)
	return s.drivenM + alongM
}

func (l Leg) elapsedMs(at time.Duration) float64 {
	return float64(max(at-l.DepartsAt, 0)) / float64(time.Millisecond)
}

func (l Leg) stepAt(at time.Duration) (s step, alongM float64) {
	ms := l.elapsedMs(at)
	s = l.steps[sort.Search(len(l.steps), func(i int) bool { return l.steps[i].ms > ms })-1]
	return s, (s.ToM - s.FromM) * min(1, (ms-s.ms)/max(s.DefaultMs, 1))
}
