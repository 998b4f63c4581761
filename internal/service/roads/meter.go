package roads

import (
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo/road/mapmatch"
)

// The map of a trail is the one with a road within trailNearM of the most of trailSamples of its fixes.
const trailSamples, trailNearM = 64, 50

// Ruler measures one trail along the roads. It is nil if no map covers any of the trail.
func (maps Maps) Ruler(trail []fare.Fix) fare.Ruler {
	m := maps.under(trail)
	if m == nil {
		return nil
	}
	matcher := mapmatch.New(m.Graph)
	return func(track []fare.Fix) []fare.Stretch { return stretchesOf(matcher.Match(toMatch(track))) }
}

func stretchesOf(path mapmatch.Path) []fare.Stretch {
	stretches := make([]fare.Stretch, len(path))
	for i, step := range path {
		stretches[i] = fare.Stretch{To: step.To, M: step.DistanceM, Straight: len(step.Spans) == 0}
	}
	return stretches
}

func (maps Maps) under(trail []fare.Fix) (best *Map) {
	most := 0
	for _, m := range maps {
		covered := 0
		for i := 0; i < len(trail); i += 1 + len(trail)/trailSamples {
			if p := trail[i].Point; p.Valid() && m.Graph.Covers(p, trailNearM) {
				covered++
			}
		}
		if covered > most {
			best, most = m, covered
		}
	}
	return best
}

func toMatch(track []fare.Fix) []mapmatch.Fix {
	fixes := make([]mapmatch.Fix, len(track))
	for i, f := range track {
		fixes[i] = mapmatch.Fix(f)
	}
	return fixes
}
