package roads

import (
	"math"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/fault"
)

// Routings are the outcomes of looking for a way.
var Routings = [...]geo.Routing{geo.ByRoad, geo.NoMap, geo.FarFromRoad, geo.NoWay}

// Origin is where a drive begins.
type Origin struct {
	geo.Point
	// HeadingDeg is that of a car that is Moving, which cannot set out the other way.
	HeadingDeg float64
	Moving     bool
}

// Router finds ways for one departure time, on the first map that has one. It
// remembers the points that it has snapped, and is not safe for concurrent use.
type Router struct {
	maps     Maps
	maxSnapM float64
	depart   time.Time
	places   map[placeKey]place
}

// placeKey holds bits, which hash faster than floats.
type placeKey struct {
	lat, lng, heading uint64
	m                 *Map
}

type place struct {
	road.Place
	found bool
}

// Router routes between points that are within maxSnapM of a road.
func (maps Maps) Router(maxSnapM float64, depart time.Time) *Router {
	return &Router{maps: maps, maxSnapM: maxSnapM, depart: depart, places: map[placeKey]place{}}
}

func (r *Router) snap(m *Map, o Origin) place {
	key := placeKey{math.Float64bits(o.Lat), math.Float64bits(o.Lng), math.MaxUint64, m}
	if o.Moving {
		key.heading = math.Float64bits(o.HeadingDeg)
	}
	p, known := r.places[key]
	if known {
		return p
	}
	if o.Moving {
		p.Place, p.found = m.Graph.SnapMoving(o.Point, o.HeadingDeg, r.maxSnapM)
	}
	if !p.found {
		p.Place, p.found = m.Graph.Snap(o.Point, r.maxSnapM)
	}
	r.places[key] = p
	return p
}

func (r *Router) offMap(o Origin) bool {
	return r.maps.first(func(m *Map) bool { return r.snap(m, o).found }) == nil
}

// failure says why no map has a way.
func (r *Router) failure(from Origin, to geo.Point) geo.Routing {
	switch {
	case len(r.maps) == 0:
		return geo.NoMap
	case r.offMap(from) || r.offMap(Origin{Point: to}):
		return geo.FarFromRoad
	}
	return geo.NoWay
}

// Route is a way along roads or, unless its Routing is ByRoad, why there is none.
type Route struct {
	road.Route
	Map     *Map
	Routing geo.Routing
	// Err words the Routing for a client, and is nil if there is a way.
	Err error
}

// Route finds the quickest way.
func (r *Router) Route(from Origin, to geo.Point) Route {
	for _, m := range r.maps {
		if a, b := r.snap(m, from), r.snap(m, Origin{Point: to}); a.found && b.found {
			if route, ok := m.route(a.Place, b.Place, r.depart); ok {
				return Route{Route: route, Map: m, Routing: geo.ByRoad}
			}
		}
	}
	routing := r.failure(from, to)
	if routing != geo.FarFromRoad {
		return Route{Routing: routing, Err: Refusal(routing)}
	}
	end, p := "end (to)", to
	if r.offMap(from) {
		end, p = "start (from)", from.Point
	}
	return Route{Routing: routing, Err: fault.New(fault.Invalid, string(routing),
		"the %s, at %v, %v, is over max_snap_m (%v m) from any road of the loaded maps", end, p.Lat, p.Lng, r.maxSnapM)}
}

// Refusal words geo.NoMap or geo.NoWay for a client.
func Refusal(routing geo.Routing) error {
	if routing == geo.NoMap {
		return fault.New(fault.Invalid, string(routing), "the cluster has no map of roads: load one with hailring roads load")
	}
	return fault.New(fault.Invalid, string(routing), "no road that a taxi may take leads from the start to the end on any one map")
}

// Leg is a drive's time and distance if its Routing is ByRoad.
type Leg struct {
	road.Leg
	Routing geo.Routing
}

// Matrix gives the drive from each origin to each destination, a row for each origin.
func (r *Router) Matrix(from []Origin, to []geo.Point) []Leg {
	legs, missing := make([]Leg, len(from)*len(to)), len(from)*len(to)
	for _, m := range r.maps {
		if missing == 0 {
			break
		}
		columns, targets := r.snapAll(m, len(to), func(i int) Origin { return Origin{Point: to[i]} })
		if len(columns) == 0 {
			continue
		}
		rows, sources := r.snapAll(m, len(from), func(i int) Origin { return from[i] })
		for cell, leg := range m.At(r.depart).Matrix(sources, targets) {
			if into := &legs[rows[cell/len(columns)]*len(to)+columns[cell%len(columns)]]; leg.Found() && into.Routing == "" {
				*into, missing = Leg{leg, geo.ByRoad}, missing-1
			}
		}
	}
	for cell := range legs {
		if legs[cell].Routing == "" {
			legs[cell].Routing = r.failure(from[cell/len(to)], to[cell%len(to)])
		}
	}
	return legs
}

// snapAll gives the indexes and places of those of n points that are on a map.
func (r *Router) snapAll(m *Map, n int, point func(int) Origin) (indexes []int, places []road.Place) {
	indexes, places = make([]int, 0, n), make([]road.Place, 0, n)
	for i := range n {
		if p := r.snap(m, point(i)); p.found {
			indexes, places = append(indexes, i), append(places, p.Place)
		}
	}
	return indexes, places
}
