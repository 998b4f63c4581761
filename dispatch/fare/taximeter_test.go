package fare_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

func meterTerms(m fare.Taximeter, start time.Time) *fare.Terms {
	return (&fare.Tariff{Rates: fare.Rates{Meter: &m}}).Terms(fare.Journey{}).At(start)
}

func TestTaximeterMatchesOneThatTicks(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 2))
	unit := func() fare.Unit {
		return fare.Unit{Amount: 1 + random.Int64N(50), Mm: 50_000 + random.Int64N(300_000), Ms: random.Int64N(7) * 10_000}
	}
	const rounds, tickMs = 200, 10
	same := 0
	for range rounds {
		night := fare.Hours{From: 22 * 60, To: 6 * 60}
		m := fare.Taximeter{Unit: unit(), IncludedUnits: random.Int64N(3), Rates: []fare.MeterRate{{Unit: unit(), Hours: night}, {Unit: unit(), AfterM: random.Int64N(3000)}}}
		untilNightMs := random.Int64N(600_000)
		var pace fare.Pace
		var atMs, want int64
		var drivenMm, shown float64
		for range 12 {
			leg := fare.Leg{AtMs: atMs, Ms: (1 + random.Int64N(90)) * 1000}
			leg.Mm = leg.Ms * max(0, random.Int64N(20)-5)
			for pace.Legs = append(pace.Legs, leg); atMs < leg.AtMs+leg.Ms; atMs += tickMs {
				now, tickMm := m.Unit, float64(leg.Mm)*tickMs/float64(leg.Ms)
				if atMs >= untilNightMs {
					now = m.Rates[0].Unit
				} else if drivenMm >= float64(m.Rates[1].AfterM)*1000 {
					now = m.Rates[1].Unit
				}
				step := tickMm / float64(now.Mm)
				if now.Ms > 0 {
					step = max(step, tickMs/float64(now.Ms))
				}
				if int64(shown+step) > max(int64(shown), m.IncludedUnits) {
					want += now.Amount
				}
				shown, drivenMm = shown+step, drivenMm+tickMm
			}
		}
		start := time.Date(2026, time.May, 4, 22, 0, 0, 0, time.FixedZone("", 7200)).Add(-time.Duration(untilNightMs) * time.Millisecond)
		got := meterTerms(m, start).Metered(&fare.Reading{Pace: &pace}, fare.One).Total
		if got == want {
			same++
		} else if got < want-50 || got > want+50 { // a tick can straddle a change of rate
			t.Fatalf("%+v charges %d for %+v, want %d", m, got, pace, want)
		}
	}
	if same < rounds-3 {
		t.Errorf("only %d of %d fares are the same", same, rounds)
	}
}

func TestThreeThirdsCompleteAUnit(t *testing.T) {
	terms := meterTerms(fare.Taximeter{Unit: fare.Unit{Amount: 50, Mm: 300_000, Ms: 60_000}}, time.Time{})
	for lastMm, want := range map[int64]int64{100_000: 50, 99_999: 0} {
		pace := &fare.Pace{Legs: []fare.Leg{{Ms: 20_000}, {Ms: 5000, Mm: 100_000}, {Ms: 5000, Mm: lastMm}}}
		if got := terms.Metered(&fare.Reading{Pace: pace}, fare.One).Total; got != want {
			t.Errorf("ending with %d mm: got %d, want %d", lastMm, got, want)
		}
	}
}

func TestEstimateMatchesItsFormulaUpToTheBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 3))
	terms := meterTerms(fare.Taximeter{Unit: fare.Unit{Amount: 1, Mm: 1000, Ms: 1000}}, time.Time{})
	for range 2000 {
		r := fare.Reading{DistanceM: 100_000_000 >> random.IntN(28), DurationS: 30_000_000 >> random.IntN(26)}
		d, s := float64(r.DistanceM), float64(r.DurationS)
		want := s + d*math.Exp(-s/max(d, 1))
		if got := terms.Metered(&r, fare.One).Total; math.Abs(float64(got)-want) > 1+want/1e8 {
			t.Fatalf("%+v: got %d units, want %.1f", r, got, want)
		}
	}
}

func TestAFrozenReceiverDoesNotChargeATunnelTwice(t *testing.T) {
	var fixes []fare.Fix
	for s := int64(0); s <= 400; s += 4 {
		metres := 15 * float64(s)
		if s > 100 && s < 280 {
			metres = 1500
		}
		fixes = append(fixes, fare.Fix{At: 1000 * s, Point: geo.Toward(geo.Point{Lat: 40, Lng: 10}, geo.Point{Lat: 90}, metres)})
	}
	terms := meterTerms(fare.Taximeter{Unit: fare.Unit{Amount: 1, Mm: 32_000, Ms: 6000}}, time.Time{})
	if f := terms.Metered(new(fare.Ruler(nil).Paced(fixes)), fare.One); f.Total != 6000/32 {
		t.Errorf("got %s for %d m", itemised(f), f.DistanceM)
	}
}

func TestAnyTrailsPaceKeepsToItsTimeAndDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 4))
	for range 300 {
		var fixes []fare.Fix
		at := fare.Fix{Point: geo.Point{Lat: 40, Lng: 10}}
		for range random.IntN(60) {
			at.At += random.Int64N(4) * random.Int64N(8000)
			stepDegrees := []float64{0, 1e-5, 1e-4, 5e-4, 1e-3, 1e-2}[random.IntN(6)]
			at.Point.Lat, at.Point.Lng = at.Point.Lat+stepDegrees*random.NormFloat64(), at.Point.Lng+stepDegrees*random.NormFloat64()
			fixes = append(fixes, at)
		}
		ride := fare.Ride{StartedAt: 5000, TimedFrom: 9000, EndedAt: 200_000, Pauses: []fare.Span{{From: 50_000, To: 70_000}}, Paced: true}
		reading := ride.Meter(fixes)
		var ms, mm int64
		for _, leg := range reading.Pace.Legs {
			if ms, mm = ms+leg.Ms, mm+leg.Mm; leg.Ms < 0 || leg.Mm < 0 {
				t.Fatalf("%+v has the leg %+v", fixes, leg)
			}
		}
		if ms != 171_000 || reading.DurationS != 171 || mm > reading.DistanceM*1000+500 {
			t.Fatalf("%+v reads %+v, and its legs have %d ms and %d mm", fixes, reading, ms, mm)
		}
	}
}
