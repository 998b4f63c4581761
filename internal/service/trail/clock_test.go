package trail

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	startMs = 1_800_000_000_000
	yearMs  = 365 * 86_400_000
)

// drive is a fix every 4 s, from a minute before its ride. They are rightly
// dated, and each arrives as it is taken.
func drive(random *rand.Rand, steps int) (fixes []positions.Fix, ride fare.Ride) {
	at := geo.Point{Lat: 41, Lng: -8}
	ride = fare.Ride{StartedAt: startMs, EndedAt: startMs + int64(steps)*4000 + 500, Pickup: at}
	for i := -15; i <= steps; i++ {
		if i > 0 { // a staircase, so that a missing fix cuts a corner
			at = geo.Toward(at, geo.Point{Lat: at.Lat + float64(i%2), Lng: at.Lng + float64(1-i%2)}, 40+20*random.Float64())
		}
		ms := startMs + int64(i)*4000
		fixes = append(fixes, positions.Fix{Point: at, TimeMs: ms, HeardMs: ms + 50})
	}
	ride.Dropoff = at
	return fixes, ride
}

func meter(ride fare.Ride, fixes []positions.Fix) fare.Reading {
	points := make([]point, len(fixes))
	for i, f := range fixes {
		points[i] = pointOf(f)
	}
	return ride.Meter(fixesOf(points))
}

func shifted(fixes []positions.Fix, from int, errorMs int64) []positions.Fix {
	fixes = slices.Clone(fixes)
	for i := range fixes[from:] {
		fixes[from+i].TimeMs += errorMs
	}
	return fixes
}

func TestAConstantClockErrorChangesNoFare(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		fixes, ride := drive(random, 10+random.IntN(90))
		want := meter(ride, fixes)
		if want.Flaw != "" || want.DistanceM < 400 {
			t.Fatalf("seed %d: with a right clock, %+v", seed, want)
		}

		// The signal is lost for a while. Then the stored fixes come in any order, and some twice.
		from := random.IntN(len(fixes))
		stored := fixes[from : from+1+random.IntN(len(fixes)-from)]
		backMs := stored[len(stored)-1].HeardMs
		switch seed % 3 {
		case 0:
			slices.Reverse(stored)
		case 1:
			random.Shuffle(len(stored), func(i, j int) { stored[i], stored[j] = stored[j], stored[i] })
		}
		for i := range stored {
			stored[i].HeardMs = backMs + int64(i)*20
		}
		for range random.IntN(5) {
			again := stored[random.IntN(len(stored))]
			again.HeardMs += random.Int64N(30_000)
			fixes = append(fixes, again)
		}
		for _, errorMs := range []int64{0, 60_000, -11_000, -20 * yearMs, yearMs, random.Int64N(7200_000) - 3600_000} {
			if got := meter(ride, shifted(fixes, 0, errorMs)); got != want {
				t.Fatalf("seed %d, error %d ms: got %+v, want %+v", seed, errorMs, got, want)
			}
		}
	}
}

func TestAClockThatIsSetDuringARideChangesNoFare(t *testing.T) {
	fixes, ride := drive(rand.New(rand.NewPCG(1, 0)), 60)
	want := meter(ride, fixes)
	for _, errorMs := range []int64{-20 * yearMs, -3600_000, -45_000, -11_000, 11_000, 45_000, 3600_000, yearMs} {
		for _, from := range []int{5, 16, 40, len(fixes) - 3} {
			if got := meter(ride, shifted(fixes, from, errorMs)); got != want {
				t.Errorf("set by %d ms at fix %d: got %+v, want %+v", errorMs, from, got, want)
			}
		}
	}
}

func TestOneMisdatedFixIsLeftOutAndMovesNoOther(t *testing.T) {
	fixes, ride := drive(rand.New(rand.NewPCG(1, 0)), 60)
	for _, errorMs := range []int64{-20 * yearMs, -3 * 3600_000, 30_000, 3600_000, yearMs} {
		for _, i := range []int{0, 20, 40, len(fixes) - 1} {
			wrong := slices.Clone(fixes)
			wrong[i].TimeMs += errorMs
			if got, want := meter(ride, wrong), meter(ride, slices.Delete(slices.Clone(fixes), i, i+1)); got != want {
				t.Errorf("fix %d is %d ms out: got %+v, want %+v", i, errorMs, got, want)
			}
		}
	}
}

func TestASlowNetworkIsNoChangeOfClock(t *testing.T) {
	fixes, ride := drive(rand.New(rand.NewPCG(1, 0)), 60)
	want := meter(ride, fixes)
	for i := 25; i < 55; i++ { // half a minute late, and then a burst that catches up
		fixes[i].HeardMs = min(fixes[i].HeardMs+30_000, fixes[55].HeardMs)
	}
	if got := meter(ride, fixes); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
