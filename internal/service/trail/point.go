package trail

import (
	"cmp"
	"math"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	unitsPerDegree = 1e7
	// invalidAccuracy stands for a negative accuracy.
	invalidAccuracy = math.MaxUint16
)

// point is a fix as it arrived. Its At is by the phone's clock.
type point struct {
	partition.TrailPoint
	// lagMs is how long after At it arrived, by the cluster's clock. Zero says
	// that the cluster dated it.
	lagMs int64
}

func (p point) heardAt() int64 { return p.At + p.lagMs }

func pointOf(fix positions.Fix) point {
	p := point{TrailPoint: partition.TrailPoint{
		At:    cmp.Or(fix.TimeMs, fix.HeardMs),
		LatE7: int32(math.Round(fix.Point.Lat * unitsPerDegree)),
		LngE7: int32(math.Round(fix.Point.Lng * unitsPerDegree)),
	}}
	if fix.TimeMs != 0 {
		p.lagMs = cmp.Or(fix.HeardMs-fix.TimeMs, 1)
	}
	if fix.AccuracyM > 0 { // and so not NaN
		p.AccuracyM = uint16(min(fix.AccuracyM, invalidAccuracy-1))
	} else if fix.AccuracyM < 0 {
		p.AccuracyM = invalidAccuracy
	}
	return p
}

func (p point) fix(at int64) fare.Fix {
	f := fare.Fix{At: at, AccuracyM: float64(p.AccuracyM)}
	f.Point = geo.Point{Lat: float64(p.LatE7) / unitsPerDegree, Lng: float64(p.LngE7) / unitsPerDegree}
	if p.AccuracyM == invalidAccuracy {
		f.AccuracyM = -1
	}
	return f
}

// stretchOf packs points for a cluster of the given version. Before Version2 a
// point has one time, which is never after its arrival.
func stretchOf(r ride, points []point, version dispatch.Version) partition.Stretch {
	s := partition.Stretch{TripID: r.TripID, DriverID: r.DriverID, Points: make([]partition.TrailPoint, len(points))}
	if version >= dispatch.Version2 {
		s.LagsMs = make([]int64, len(points))
	}
	for i, p := range points {
		if s.Points[i] = p.TrailPoint; s.LagsMs != nil {
			s.LagsMs[i] = p.lagMs
		} else {
			s.Points[i].At = min(p.At, p.heardAt())
		}
	}
	return s
}

func pointsOf(stretches []partition.Stretch) (points []point) {
	for _, s := range stretches {
		for i, stored := range s.Points {
			p := point{TrailPoint: stored}
			if i < len(s.LagsMs) {
				p.lagMs = s.LagsMs[i]
			} else {
				p.AccuracyM = min(p.AccuracyM, invalidAccuracy-1) // Version1 has no invalid fixes
			}
			points = append(points, p)
		}
	}
	return points
}
