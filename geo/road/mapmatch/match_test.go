package mapmatch_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/mapmatch"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/test/drive"
	"github.com/hailring/hailring/internal/test/testkit"
)

var origin = geo.Point{Lat: 41, Lng: -8}

// xy is metres east and north of the origin.
type xy [2]float64

func (p xy) point() geo.Point { return drive.Moved(origin, p[1], p[0]) }

// village is a high street with side streets and a small block, a one-way street, and a tunnel that loops under a hill.
func village(t *testing.T) *road.Graph {
	var b road.Builder
	ids, ways := map[xy]int64{}, int64(0)
	way := func(tags road.Tags, shape ...xy) {
		var nodes []int64
		for _, p := range shape {
			if ids[p] == 0 {
				ids[p] = int64(len(ids) + 1)
				b.AddNode(ids[p], p.point(), nil)
			}
			nodes = append(nodes, ids[p])
		}
		ways++
		b.AddWay(ways, nodes, append(tags, [2]string{"highway", "tertiary"}))
	}
	var high []xy
	for x := 0.0; x <= 2000; x += 50 {
		high = append(high, xy{x, 0})
		if x > 0 && x < 1000 {
			way(nil, xy{x, 0}, xy{x, 40})
		}
	}
	way(nil, high...)
	way(nil, xy{400, 40}, xy{450, 40}, xy{500, 40})
	way(nil, xy{1500, 0}, xy{1500, -600})
	way(road.Tags{{"oneway", "yes"}}, xy{0, 0}, xy{0, -600})
	way(road.Tags{{"tunnel", "yes"}}, xy{2000, 0}, xy{2000, 700}, xy{2300, 700}, xy{2300, 0})
	way(nil, xy{2300, 0}, xy{3000, 0})
	return testkit.Must(b.Build())(t)
}

// along has a fix every so many metres of a line, and at its end, at 10 m/s.
func along(everyM float64, line ...xy) (fixes []mapmatch.Fix) {
	var doneM float64
	for i := 1; i < len(line); i++ {
		from, to := line[i-1].point(), line[i].point()
		for atM := everyM * float64(len(fixes)); atM < doneM+geo.DistanceM(from, to)-1; atM += everyM {
			fixes = append(fixes, mapmatch.Fix{At: int64(100 * atM), Point: geo.Toward(from, to, atM-doneM)})
		}
		doneM += geo.DistanceM(from, to)
	}
	return append(fixes, mapmatch.Fix{At: int64(100 * doneM), Point: line[len(line)-1].point()})
}

func slowed(fixes []mapmatch.Fix) []mapmatch.Fix {
	for i := range fixes {
		fixes[i].At *= 2
	}
	return fixes
}

func with(fixes []mapmatch.Fix, from int, places ...xy) []mapmatch.Fix {
	for i, p := range places {
		fixes[from+i].Point = p.point()
	}
	return fixes
}

func TestDrives(t *testing.T) {
	g := village(t)
	tunnel := along(100, xy{1700, 0}, xy{2000, 0}, xy{2000, 700}, xy{2300, 700}, xy{2300, 0}, xy{2600, 0})
	for name, c := range map[string]struct {
		fixes []mapmatch.Fix
		wantM float64
	}{
		"one fix":                         {along(100, xy{100, 0}), 0},
		"a corner between sparse fixes":   {along(600, xy{1200, 0}, xy{1500, 0}, xy{1500, -500}), 800},
		"a tunnel with no fix in it":      {append(tunnel[:3:3], tunnel[21:]...), 2300},
		"out and back along one street":   {along(150, xy{1025, 0}, xy{1925, 0}, xy{1025, 0}), 1800},
		"out and back, with dense fixes":  {along(30, xy{1110, 0}, xy{1410, 0}, xy{1110, 0}), 600},
		"out and back, slowly":            {slowed(along(20, xy{1110, 0}, xy{1410, 0}, xy{1110, 0})), 600},
		"into a dead end and out again":   {along(100, xy{1300, 0}, xy{1500, 0}, xy{1500, -600}, xy{1500, 0}, xy{1700, 0}), 1600},
		"a stray fix in a side street":    {with(along(100, xy{0, 0}, xy{900, 0}), 2, xy{200, 38}), 900},
		"a stray fix far up a dead end":   {with(along(150, xy{1050, 0}, xy{1950, 0}), 3, xy{1500, -120}), 900},
		"a stray fix beyond the block":    {with(along(50, xy{0, 0}, xy{900, 0}), 9, xy{450, 42}), 900},
		"a fix that falls behind":         {with(along(40, xy{1000, 0}, xy{1400, 0}), 5, xy{1120, 0}), 400},
		"a last fix that falls behind":    {with(along(40, xy{1000, 0}, xy{1400, 0}), 10, xy{1345, 0}), 345},
		"against a one-way street":        {along(30, xy{0, -600}, xy{0, 0}, xy{300, 0}), 900},
		"off the map":                     {along(100, xy{0, 3000}, xy{500, 3000}, xy{500, 3400}), 900},
		"across a field, and back to it":  {along(100, xy{900, 0}, xy{1100, 0}, xy{1100, 400}, xy{1400, 400}, xy{1400, 0}, xy{1800, 0}), 1700},
		"too far round for the time left": {with(along(50, xy{1800, 0}, xy{2100, 0}), 4, xy{2320, 0}, xy{2370, 0}, xy{2420, 0}), 620},
	} {
		if got := mapmatch.New(g).Match(c.fixes).DistanceM(); math.Abs(got-c.wantM) > 3 {
			t.Errorf("%s: got %.0f m, want %v", name, got, c.wantM)
		}
	}
}

func TestABannedTurnIsNotBilledAsALoop(t *testing.T) {
	var b road.Builder
	for id, p := range []xy{{-600, 0}, {0, 0}, {60, 0}, {60, -60}, {0, -60}, {0, 600}} {
		b.AddNode(int64(id+1), p.point(), nil)
	}
	street := road.Tags{{"highway", "residential"}, {"oneway", "yes"}}
	for id, nodes := range [][]int64{{1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 2}, {2, 6}, {6, 1}} {
		b.AddWay(int64(id+1), nodes, street)
	}
	b.AddRelation([]road.Member{{Role: "from", Way: true, ID: 1}, {Role: "via", ID: 2}, {Role: "to", Way: true, ID: 6}},
		road.Tags{{"type", "restriction"}, {"restriction", "no_left_turn"}})
	g := testkit.Must(b.Build())(t)
	if got := mapmatch.New(g).Match(along(150, xy{-525, 0}, xy{0, 0}, xy{0, 525})).DistanceM(); got > 1050 {
		t.Errorf("got %.0f m for a drive of 1050", got)
	}
}

func TestAStandingCarGoesNowhere(t *testing.T) {
	g, random := village(t), rand.New(rand.NewPCG(1, 0))
	for _, noiseM := range []float64{5, 10, 15} {
		for range 20 {
			fixes := along(100, xy{50, 0}, xy{450, 0})
			for i := range 40 {
				fixes = append(fixes, mapmatch.Fix{At: 55_000 + 15_000*int64(i), Point: xy{450, 0}.point()})
			}
			for _, f := range along(100, xy{550, 0}, xy{1150, 0}) {
				fixes = append(fixes, mapmatch.Fix{At: f.At + 655_000, Point: f.Point})
			}
			for i := 1; i < len(fixes)-1; i++ {
				fixes[i].Point = drive.Moved(fixes[i].Point, noiseM*random.NormFloat64(), noiseM*random.NormFloat64())
			}
			if got := mapmatch.New(g).Match(fixes).DistanceM(); math.Abs(got-1100) > 3 {
				t.Errorf("with a noise of %v m, got %.0f m, want 1100", noiseM, got)
			}
		}
	}
}

func TestNoisyDrivesInATown(t *testing.T) {
	g, random := town.Plan{Centre: origin, Blocks: 24, Seed: 1}.Graph(), rand.New(rand.NewPCG(2, 0))
	metric, phone := g.Customize(nil), drive.Phone{EveryS: 15, NoiseM: 8, Traffic: true, Random: random}
	somewhere := func() geo.Point { return xy{2800 * (random.Float64() - 0.5), 2800 * (random.Float64() - 0.5)}.point() }
	const drives = 100
	exact, straight := 0, 0
	for driven := 0; driven < drives; {
		route, ok := drive.Route(metric, somewhere(), somewhere())
		if !ok || route.DistanceM < 1500 {
			continue
		}
		driven++
		trail := phone.Record(g, route.Spans)
		var fixes []mapmatch.Fix
		for _, f := range trail {
			fixes = append(fixes, mapmatch.Fix(f))
		}
		path := mapmatch.New(g).Match(fixes)
		if path[0].From != 0 || path[len(path)-1].To != len(fixes)-1 {
			t.Fatalf("the path of %d fixes is %+v", len(fixes), path)
		}
		if math.Abs(path.DistanceM()/route.DistanceM-1) <= 0.02 {
			exact++
		}
		if math.Abs(float64(fare.Meter(trail).DistanceM)/route.DistanceM-1) <= 0.02 {
			straight++
		}
	}
	if t.Logf("within 2%%: %d of %d drives, and %d by straight lines", exact, drives, straight); exact < 95 || straight > 80 {
		t.Error("want at least 95, and at most 80")
	}
}
