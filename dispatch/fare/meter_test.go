package fare_test

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

func moved(p geo.Point, northM, eastM float64) geo.Point {
	return geo.Point{
		Lat: p.Lat + northM/geo.MetresPerDegree,
		Lng: math.Remainder(p.Lng+eastM/geo.MetresPerDegree/math.Cos(p.Lat*math.Pi/180), 360),
	}
}

// fixAt is a fix some metres from a place on the antimeridian.
func fixAt(second, northM, eastM float64) fare.Fix {
	return fare.Fix{At: int64(second * 1000), Point: moved(geo.Point{Lat: -16.8, Lng: 180}, northM, eastM)}
}

func fixesOf(count int, fix func(i float64) fare.Fix) (fixes []fare.Fix) {
	for i := range count {
		fixes = append(fixes, fix(float64(i)))
	}
	return fixes
}

func pathM(fixes []fare.Fix) (total float64) {
	for i := 1; i < len(fixes); i++ {
		total += geo.DistanceM(fixes[i-1].Point, fixes[i].Point)
	}
	return total
}

func TestMeter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	noise := func(sigmaM float64) float64 { return random.NormFloat64() * sigmaM }
	// road is 1,000 m in 100 s, with the fixes from..to moved east.
	road := func(from, to, eastM float64) []fare.Fix {
		return fixesOf(26, func(i float64) fare.Fix {
			if i >= from && i <= to {
				return fixAt(4*i, 40*i, eastM)
			}
			return fixAt(4*i, 40*i, 0)
		})
	}
	vague := fixAt(30, 150, 150)
	vague.AccuracyM = 900
	for name, c := range map[string]struct {
		fixes          []fare.Fix
		wantM, withinM float64
		flaw           fare.Flaw
	}{
		"nothing":                {flaw: fare.TooFewPoints},
		"one fix twice":          {fixes: []fare.Fix{fixAt(0, 0, 0), fixAt(0, 0, 0)}, flaw: fare.TooFewPoints},
		"disorder and a repeat":  {fixes: []fare.Fix{fixAt(0, 0, 0), fixAt(20, 200, 0), fixAt(10, 100, 0), fixAt(20, 200, 0), fixAt(30, 300, 0)}, wantM: 300},
		"5 km off within 4 s":    {fixes: []fare.Fix{fixAt(0, 0, 0), fixAt(2, 20, 5000), fixAt(4, 40, 0)}, wantM: 40},
		"a small spike":          {fixes: road(9, 9, 150), wantM: 1000},
		"a bad first fix":        {fixes: road(0, 0, 3000), wantM: 960},
		"a bad last fix":         {fixes: road(25, 25, 3000), wantM: 960},
		"six bad fixes in a row": {fixes: road(9, 14, 2000), wantM: 1000},
		"null island and NaN":    {fixes: []fare.Fix{{At: 0}, {At: 1}, {At: 2}, {At: 3, Point: geo.Point{Lat: math.NaN()}}, fixAt(1, 0, 0), fixAt(9, 90, 0)}, wantM: 90},
		"a cell tower's guess":   {fixes: []fare.Fix{fixAt(0, 0, 0), vague, fixAt(60, 300, 0)}, wantM: 300},
		"a tunnel":               {fixes: []fare.Fix{fixAt(0, 0, 0), fixAt(4, 80, 0), fixAt(204, 4080, 0), fixAt(208, 4160, 0)}, wantM: 4160},
		"frozen, then caught up": {fixes: fixesOf(400, func(i float64) fare.Fix {
			if i > 100 && i < 300 {
				return fixAt(i, 2000, 0)
			}
			return fixAt(i, 20*i, 0)
		}), wantM: 7980},
		"half of it on another continent": {fixes: fixesOf(200, func(i float64) fare.Fix { return fixAt(i, 10*i+5e6*math.Floor(i/100), 0) }), wantM: 1000, withinM: 1000, flaw: fare.TooShort},
		"parked for ten minutes":          {fixes: fixesOf(600, func(i float64) fare.Fix { return fixAt(i, noise(8), noise(8)) }), withinM: 10},
		"parked, with sparse fixes":       {fixes: fixesOf(40, func(i float64) fare.Fix { return fixAt(15*i, noise(5), noise(5)) }), withinM: 10},
		"parked half way": {fixes: fixesOf(200, func(i float64) fare.Fix {
			if i > 25 && i < 174 {
				return fixAt(4*i, 1000+noise(8), noise(8))
			}
			return fixAt(4*i, 40*min(i, max(25, i-149)), 0)
		}), wantM: 2000, withinM: 20},
		"creeping in traffic":    {fixes: fixesOf(601, func(i float64) fare.Fix { return fixAt(i, i/2, 0) }), wantM: 300},
		"a noisy fix a second":   {fixes: fixesOf(501, func(i float64) fare.Fix { return fixAt(i, 10*i+noise(3), noise(3)) }), wantM: 5000, withinM: 100},
		"250 km/h":               {fixes: fixesOf(21, func(i float64) fare.Fix { return fixAt(15*i, 1040*i, 0) }), wantM: 20800},
		"to a dead end and back": {fixes: fixesOf(21, func(i float64) fare.Fix { return fixAt(15*i, 150*(10-math.Abs(i-10)), 0) }), wantM: 3000},
	} {
		if got := fare.Meter(c.fixes); got.Flaw != c.flaw || math.Abs(float64(got.DistanceM)-c.wantM) > c.withinM {
			t.Errorf("%s: got %+v, want %v ± %v m and flaw %q", name, got, c.wantM, c.withinM, c.flaw)
		}
	}
}

func TestMeterOfARide(t *testing.T) {
	ride := fare.Ride{StartedAt: 100_000, EndedAt: 700_000, Pickup: fixAt(0, 0, 0).Point, Dropoff: fixAt(0, 6000, 0).Point}
	drive := fixesOf(60, func(i float64) fare.Fix { return fixAt(110+10*i, 100+100*i, 0) })
	for name, c := range map[string]struct {
		fixes []fare.Fix
		wantM int64
		flaw  fare.Flaw
	}{
		"from the last fix at the pickup": {append(drive[:60:60], fixAt(85, -90, 0), fixAt(95, 0, 0)), 6000, ""},
		"not the way to the pickup":       {append(drive[:60:60], fixAt(95, -150, 0)), 5900, ""},
		"not an earlier shift or a later": {append(drive[:60:60], fixAt(1, 0, 0), fixAt(710, 6100, 0)), 5900, ""},
		"silent in the middle":            {slices.Concat(drive[:5], drive[55:]), 5900, ""},
		"silent from half way":            {drive[:30], 2900, fare.TooShort},
		"silent until half way":           {drive[30:], 2900, fare.TooShort},
		"silent once it is there":         {fixesOf(31, func(i float64) fare.Fix { return fixAt(100+10*i, 200*i, 0) }), 6000, ""},
		"a stuck receiver":                {fixesOf(61, func(i float64) fare.Fix { return fixAt(100+10*i, 0, 0) }), 0, fare.TooFewPoints},
		"no fix":                          {nil, 0, fare.TooFewPoints},
	} {
		if got, want := ride.Meter(c.fixes), (fare.Reading{DistanceM: c.wantM, DurationS: 600, Flaw: c.flaw}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

// spoiled adds spikes of 300 m to 20 km, fixes at (0, 0) and repeats, and shuffles.
func spoiled(random *rand.Rand, clean []fare.Fix) []fare.Fix {
	fixes := slices.Clone(clean)
	for i, f := range clean[1:] {
		between := clean[i].At + random.Int64N(f.At-clean[i].At)
		switch luck := random.Float64(); {
		case luck < 0.05:
			offM := 300 * math.Pow(20_000/300.0, random.Float64())
			north, east := math.Sincos(random.Float64() * 2 * math.Pi)
			fixes = append(fixes, fare.Fix{At: between, Point: moved(f.Point, north*offM, east*offM)})
		case luck < 0.06:
			fixes = append(fixes, fare.Fix{At: between})
		case luck < 0.16:
			fixes = append(fixes, f)
		}
	}
	random.Shuffle(len(fixes), func(i, j int) { fixes[i], fixes[j] = fixes[j], fixes[i] })
	return fixes
}

func checkSpoiledDrives(t *testing.T, drives [][]fare.Fix) {
	random := rand.New(rand.NewPCG(2, 0))
	var good, cleanM, meteredM float64
	for _, clean := range drives {
		wantM, gotM := pathM(clean), float64(fare.Meter(spoiled(random, clean)).DistanceM)
		if math.Abs(gotM-wantM) <= 0.03*wantM {
			good++
		}
		cleanM, meteredM = cleanM+wantM, meteredM+gotM
	}
	share := good / float64(len(drives))
	t.Logf("%.1f%% of %d drives are within 3%%; in all, %.2f%% of their length is metered", 100*share, len(drives), 100*meteredM/cleanM)
	if len(drives) == 0 || share < 0.95 {
		t.Error("want at least 95%")
	}
}

func generatedDrive(random *rand.Rand, fixes int, everyS float64) []fare.Fix {
	var northM, eastM, heading, speedMps float64
	return fixesOf(fixes, func(i float64) fare.Fix {
		for range int(everyS) {
			speedMps = min(max(speedMps+random.NormFloat64(), 0), 30)
			heading += random.NormFloat64() * 0.1
			northM, eastM = northM+speedMps*math.Cos(heading), eastM+speedMps*math.Sin(heading)
		}
		return fixAt(i*everyS, northM, eastM)
	})
}

func TestMeterOnGeneratedDrives(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	var drives [][]fare.Fix
	for i := range 150 {
		everyS := []int{1, 4, 15}[i%3]
		drives = append(drives, generatedDrive(random, 600/everyS, float64(everyS)))
	}
	checkSpoiledDrives(t, drives)
}

// A trace is clean if it moves, and never faster than 200 km/h.
func TestMeterOnPortoTraces(t *testing.T) {
	file := testkit.Must(os.Open(testkit.RealData(t, "traces/porto_trips.csv")))(t)
	defer file.Close()
	rows := testkit.Must(csv.NewReader(file).ReadAll())(t)
	var drives [][]fare.Fix
	for _, row := range rows[1:] {
		var line [][2]float64
		if err := json.Unmarshal([]byte(row[slices.Index(rows[0], "POLYLINE")]), &line); err != nil {
			t.Fatal(err)
		}
		fixes, clean := make([]fare.Fix, len(line)), true
		for i, p := range line {
			fixes[i] = fare.Fix{At: int64(i) * 15_000, Point: geo.Point{Lng: p[0], Lat: p[1]}}
			clean = clean && pathM(fixes[max(i-1, 0):i+1]) <= 200/3.6*15
		}
		if clean && pathM(fixes) > 0 {
			drives = append(drives, fixes)
		}
	}
	checkSpoiledDrives(t, drives)
}

func BenchmarkMeter(b *testing.B) {
	random := rand.New(rand.NewPCG(4, 0))
	fixes := spoiled(random, generatedDrive(random, 300, 4))
	for b.Loop() {
		fare.Meter(fixes)
	}
}
