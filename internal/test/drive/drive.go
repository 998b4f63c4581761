// Package drive makes the trail that a phone would record of a drive along known roads.
package drive

import (
	"math"
	"math/rand/v2"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// Phone records drives.
type Phone struct {
	EveryS float64
	// NoiseM is the standard deviation of a fix along each axis.
	NoiseM float64
	// Traffic makes the pace uneven, and the car wait at one junction in twenty.
	Traffic bool
	Random  *rand.Rand
}

// Record drives each span in its DefaultMs, from time 0. The last fix is at the end.
func (p Phone) Record(g *road.Graph, spans []road.Span) (fixes []fare.Fix) {
	var nowMs float64
	record := func(atMs float64, s road.Span, share float64) {
		northM, eastM := p.NoiseM*p.Random.NormFloat64(), p.NoiseM*p.Random.NormFloat64()
		fixes = append(fixes, fare.Fix{At: int64(atMs), Point: Moved(g.PointAt(s.Edge, s.FromM+share*(s.ToM-s.FromM)), northM, eastM)})
	}
	for _, s := range spans {
		driveMs, waitMs := max(s.DefaultMs, 1), 0.0
		if p.Traffic {
			driveMs *= math.Exp(0.3 * p.Random.NormFloat64())
			if p.Random.IntN(20) == 0 {
				waitMs = 60_000 * p.Random.Float64()
			}
		}
		for atMs := float64(len(fixes)) * p.EveryS * 1000; atMs < nowMs+driveMs+waitMs; atMs += p.EveryS * 1000 {
			record(atMs, s, min((atMs-nowMs)/driveMs, 1))
		}
		nowMs += driveMs + waitMs
	}
	record(nowMs, spans[len(spans)-1], 1)
	return fixes
}

// Moved is a point some metres from another.
func Moved(p geo.Point, northM, eastM float64) geo.Point {
	return geo.Point{Lat: p.Lat + northM/geo.MetresPerDegree, Lng: p.Lng + eastM/geo.MetresPerDegree/math.Cos(p.Lat*math.Pi/180)}
}

// Route is the quickest way between the roads nearest to two points, if both are within 150 m.
func Route(m *road.Metric, from, to geo.Point) (road.Route, bool) {
	start, startFound := m.Graph().Snap(from, 150)
	end, endFound := m.Graph().Snap(to, 150)
	if !startFound || !endFound {
		return road.Route{}, false
	}
	return m.Route(start, end)
}
