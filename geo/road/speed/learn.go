package speed

import (
	"maps"
	"math"

	"github.com/hailring/hailring/geo/road"
)

const (
	// A trip outside these bounds was not simply driven, or is too short to tell.
	leastM, leastMs, mostMs = 200, 5000, 3 * 3600_000
	leastKmh, mostKmh       = 1.5, 160
	// The roads within privateM of a trip's ends teach only the wider scopes, so that a model shows no address.
	privateM = 150
	// A weight's variance stays above this share of its first, so that new trips always outweigh old ones in the end.
	leastVariance = 1.0 / 400
)

// Trip is a drive whose roads are known or guessed.
type Trip struct {
	Hour Hour // in which it began
	// Legs are its parts that were timed apart, in order.
	Legs []Leg
}

// Leg is a timed part of a trip.
type Leg struct {
	Spans  []road.Span
	TookMs int64
}

func (t Trip) total() (metres float64, ms int64) {
	for _, leg := range t.Legs {
		ms += leg.TookMs
		for _, s := range leg.Spans {
			metres += s.ToM - s.FromM
		}
	}
	return metres, ms
}

// Plausible reports whether a car could have made the trip by driving. Learn ignores any other.
func (t Trip) Plausible() bool {
	metres, ms := t.total()
	kmh := metres / float64(ms) * 3600
	return metres >= leastM && ms >= leastMs && ms <= mostMs && kmh >= leastKmh && kmh <= mostKmh
}

// Learn gives the model that has also seen some trips on a graph.
func (m Model) Learn(g *road.Graph, trips []Trip) Model {
	r := regression{prior: m, index: map[uint64]int32{}}
	for _, t := range trips {
		if t.Plausible() {
			r.add(g, t)
		}
	}
	r.fit()

	next := Model{trips: m.trips + int64(len(r.trips)), weights: make(map[uint64]weight, len(m.weights))}
	maps.Copy(next.weights, m.weights)
	for _, u := range r.unknowns {
		next.weights[u.key] = weight{mean: float32(u.mean), variance: float32(max(u.variance, u.leastVariance))}
	}
	prune(next.weights, maxWeights)
	return next
}

// add states a trip in terms of the weights that it bears on.
func (r *regression) add(g *road.Graph, t Trip) {
	hour, doneM := t.Hour.groups(), 0.0
	totalM, _ := t.total()
	var legs []equation
	for _, leg := range t.Legs {
		q := equation{tookMs: float64(leg.TookMs)}
		for _, s := range leg.Spans {
			if s.DefaultMs <= 0 {
				continue
			}
			beforeM := doneM
			doneM += s.ToM - s.FromM
			private := min(beforeM, totalM-doneM) < privateM
			groups := groupsOf(g, s.Edge)
			part := term{ms: s.DefaultMs}
			for _, f := range effects {
				if key := f.key(&groups, &hour); private && f.scope >= block {
					part.ms *= math.Exp(float64(r.prior.weights[key].mean))
				} else {
					part.unknowns[part.count] = r.unknown(key, f)
					part.count++
				}
			}
			q.terms = append(q.terms, part)
		}
		if q.terms != nil {
			legs = append(legs, q)
		}
	}
	r.trips = append(r.trips, legs)
}

// unknown numbers a weight, and counts the trip that is being added among those that bear on it.
func (r *regression) unknown(key uint64, f effect) int32 {
	i, seen := r.index[key]
	if !seen {
		w, known := r.prior.weights[key]
		if !known {
			w.variance = float32(f.spread * f.spread)
		}
		i = int32(len(r.unknowns))
		r.index[key] = i
		r.unknowns = append(r.unknowns, unknown{
			key: key, priorMean: float64(w.mean), mean: float64(w.mean), variance: float64(w.variance),
			leastVariance: leastVariance * f.spread * f.spread, lastTrip: -1,
		})
	}
	if u := &r.unknowns[i]; u.lastTrip != len(r.trips) {
		u.lastTrip, u.trips = len(r.trips), u.trips+1
	}
	return i
}
