package roads

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/test/drive"
)

// The worst case is a steady drive at the speed where the meter changes from time to distance.
func TestNoiseDoesNotAdvanceATaximeter(t *testing.T) {
	const unitM, unitS, drives = 3.2187, 0.6, 8 // a hundredth of New York's, so that no part of a unit hides an error
	centre, random := geo.Point{Lat: 41, Lng: -8}, rand.New(rand.NewPCG(17, 6))
	maps := Maps{NewMap("town", town.Plan{Centre: centre, Blocks: 24, Seed: 1}.Graph(), time.UTC)}
	terms := &fare.Terms{Rates: fare.Rates{Meter: &fare.Taximeter{Unit: fare.Unit{Amount: 1, Mm: 3219, Ms: 600}}}}
	somewhere := func() geo.Point { return drive.Moved(centre, 2800*(random.Float64()-0.5), 2800*(random.Float64()-0.5)) }
	for _, tc := range []struct {
		traffic        bool
		everyS, noiseM int
		cleanShare     float64 // of the drive, at its start
	}{{false, 1, 5, 0}, {false, 4, 5, 0}, {false, 4, 15, 0}, {true, 4, 0, 0}, {true, 1, 5, 0}, {true, 4, 5, 0}, {true, 4, 15, 0}, {true, 15, 5, 0}, {false, 1, 10, 0.7}, {true, 1, 10, 0.7}} {
		var truth, onRoads, straight float64
		for driven := 0; driven < drives; {
			route, ok := drive.Route(maps[0].At(time.Now()), somewhere(), somewhere())
			if !ok || route.DistanceM < 1500 {
				continue
			}
			driven++
			for i, s := range route.Spans {
				if !tc.traffic {
					route.Spans[i].DefaultMs = 1000 * (s.ToM - s.FromM) * unitS / unitM
				}
			}
			exact := drive.Phone{EveryS: 1, Traffic: tc.traffic, Random: random}.Record(maps[0].Graph, route.Spans)
			var trail []fare.Fix
			for i, f := range exact {
				if i > 0 {
					truth += max(f.DistanceM(exact[i-1].Point)/unitM, float64(f.At-exact[i-1].At)/1000/unitS)
				}
				noise := float64(tc.noiseM)
				if float64(i) < tc.cleanShare*float64(len(exact)) {
					noise = 1
				}
				if i%tc.everyS == 0 || i == len(exact)-1 {
					trail = append(trail, fare.Fix{At: f.At, Point: drive.Moved(f.Point, noise*random.NormFloat64(), noise*random.NormFloat64())})
				}
			}
			onRoads += float64(terms.Metered(new(maps.Ruler(trail).Paced(trail)), fare.One).Total)
			straight += float64(terms.Metered(new(fare.Ruler(nil).Paced(trail)), fare.One).Total)
		}
		t.Logf("%+v: %+.1f%% on roads, %+.1f%% by straight lines", tc, 100*(onRoads/truth-1), 100*(straight/truth-1))
		if max(onRoads, straight) > 1.02*truth || min(onRoads, straight) < 0.93*truth {
			t.Error("want from 7% under to 2% over")
		}
	}
}
