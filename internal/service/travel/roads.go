package travel

import (
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/roads"
)

const (
	// AtDoorM is how near to a place a car is there. A fix just past it must not send the car round the block.
	AtDoorM = 25
	// A Roads serves later rounds too, since most cars and trips have not moved between two.
	reuseFor     = 5 * time.Second
	maxReuseLegs = 1 << 18
)

// Roads is a match.Roads: the sparse matrix of the drives that rounds have asked
// for. One that has no route takes its great circle. It is not safe for concurrent use.
type Roads struct {
	maps     roads.Maps
	values   settings.Values
	at       time.Time
	router   *roads.Router
	headings map[pointKey]float64
	legs     map[[2]pointKey]leg
}

// pointKey holds bits, which hash faster than floats.
type pointKey [2]uint64

func keyOf(p geo.Point) pointKey { return pointKey{math.Float64bits(p.Lat), math.Float64bits(p.Lng)} }

type leg struct {
	timeMs  int64
	routing geo.Routing
}

// OnRoads gives the times of drives that begin at about one time.
func OnRoads(maps roads.Maps, values settings.Values, at time.Time) *Roads {
	return &Roads{
		maps: maps, values: values, at: at, router: maps.Router(values.MaxSnapM, at),
		headings: map[pointKey]float64{}, legs: map[[2]pointKey]leg{},
	}
}

// ForRound gives the times for a round. last is what the previous round had, or nil.
func ForRound(last match.Travel, maps roads.Maps, values settings.Values, now time.Time) match.Travel {
	if len(maps) == 0 {
		return Travel(values)
	}
	if r, ok := last.(*Roads); ok && slices.Equal(r.maps, maps) && r.values == values && now.Sub(r.at).Abs() < reuseFor && len(r.legs) < maxReuseLegs {
		return r
	}
	return OnRoads(maps, values, now)
}

// Steer says that the car at a point is moving, and which way. Call it before asking for its drives.
func (r *Roads) Steer(at geo.Point, headingDeg float64) { r.headings[keyOf(at)] = headingDeg }

// Straight implements match.Roads.
func (r *Roads) Straight() match.Travel { return Travel(r.values) }

// TimeMs implements match.Travel.
func (r *Roads) TimeMs(from, to geo.Point) int64 { return r.leg(from, to).timeMs }

// Routing implements match.Roads.
func (r *Roads) Routing(from, to geo.Point) geo.Routing { return r.leg(from, to).routing }

func (r *Roads) leg(from, to geo.Point) leg {
	key := [2]pointKey{keyOf(from), keyOf(to)}
	l, known := r.legs[key]
	if !known {
		r.Prepare([]geo.Point{from}, []geo.Point{to})
		l = r.legs[key]
	}
	return l
}

// Prepare implements match.Roads.
func (r *Roads) Prepare(from, to []geo.Point) {
	origins := make([]roads.Origin, 0, len(from))
	for _, p := range from {
		if slices.ContainsFunc(to, func(q geo.Point) bool { _, known := r.legs[[2]pointKey{keyOf(p), keyOf(q)}]; return !known }) {
			heading, moving := r.headings[keyOf(p)]
			origins = append(origins, roads.Origin{Point: p, HeadingDeg: heading, Moving: moving})
		}
	}
	if len(origins) == 0 {
		return
	}
	straight := match.GreatCircle{SpeedKmh: r.values.SpeedKmh}
	for cell, found := range r.router.Matrix(origins, to) {
		p, q := origins[cell/len(to)].Point, to[cell%len(to)]
		if found.Routing != geo.ByRoad || geo.DistanceM(p, q) < AtDoorM {
			found.TimeMs = straight.TimeMs(p, q)
		}
		r.legs[[2]pointKey{keyOf(p), keyOf(q)}] = leg{found.TimeMs, found.Routing}
	}
}
