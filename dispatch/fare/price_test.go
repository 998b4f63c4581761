package fare_test

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
)

func itemised(f *fare.Fare) string {
	var text strings.Builder
	for _, item := range f.Items {
		fmt.Fprintf(&text, "%s %d, ", item.Name, item.Amount)
	}
	return fmt.Sprintf("%stotal %d", &text, f.Total)
}

func TestPrices(t *testing.T) {
	city := fare.Tariff{
		Rates:     fare.Rates{Base: 300, PerKm: 100, PerMinute: 30, Minimum: 400, BookingFee: 200, PoolDiscount: fare.One / 4},
		ZoneFees:  []fare.ZoneFee{{Zone: "air", Pickup: 175}, {Zone: "centre", Dropoff: 75}},
		FlatFares: []fare.FlatFare{{From: "air", To: "centre", Amount: 7000, BothWays: true}, {From: "pier", To: "air", Amount: 100}},
	}
	const night = fare.One * 3 / 2
	between := func(from, to string) fare.Journey {
		return fare.Journey{PickupZones: []string{from}, DropoffZones: []string{to}, DistanceM: 2000, Factor: night}
	}
	for _, tc := range []struct {
		name    string
		journey fare.Journey
		want    string
	}{
		{"the factor spares fees", fare.Journey{Factor: night},
			"base 450, distance 0, time 0, booking_fee 200, total 650"},
		{"each item rounds a half up", fare.Journey{DistanceM: 1005, DurationS: 61, Factor: fare.One},
			"base 300, distance 101, time 31, booking_fee 200, total 632"},
		{"the factor comes before rounding", fare.Journey{DistanceM: 1004, Factor: night},
			"base 450, distance 151, time 0, booking_fee 200, total 801"},
		{"the minimum comes before fees", fare.Journey{DistanceM: 500, Factor: fare.One},
			"base 300, distance 50, time 0, minimum 50, booking_fee 200, total 600"},
		{"the discount spares fees", fare.Journey{DistanceM: 7000, Pooled: true, Factor: fare.One},
			"base 300, distance 700, time 0, pool_discount -250, booking_fee 200, total 950"},
		{"the discount stops at the minimum", fare.Journey{DistanceM: 1000, Pooled: true, Factor: fare.One},
			"base 300, distance 100, time 0, pool_discount -100, minimum 100, booking_fee 200, total 600"},
		{"a flat fare takes fees but no factor", between("air", "centre"),
			"flat_fare 7000, booking_fee 200, pickup_fee:air 175, dropoff_fee:centre 75, total 7450"},
		{"both ways", between("centre", "air"), "flat_fare 7000, booking_fee 200, total 7200"},
		{"a flat fare has no minimum", between("pier", "air"), "flat_fare 100, booking_fee 200, total 300"},
		{"one way only", between("air", "pier"),
			"base 450, distance 300, time 0, booking_fee 200, pickup_fee:air 175, total 1125"},
	} {
		if got := itemised(city.Terms(tc.journey).Quote()); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

// rounded is the product of the factors over the divisor, in exact arithmetic.
func rounded(divisor int64, factors ...int64) int64 {
	exact := big.NewRat(1, divisor)
	for _, f := range factors {
		exact.Mul(exact, big.NewRat(f, 1))
	}
	exact.Add(exact, big.NewRat(1, 2))
	return new(big.Int).Quo(exact.Num(), exact.Denom()).Int64()
}

func TestPricesMatchExactArithmeticUpToTheBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	upTo := func(most int64) int64 { return most >> random.IntN(2) >> (random.IntN(2) * random.IntN(62)) }
	const one = int64(fare.One)
	for range 5000 {
		terms := fare.Terms{Rates: fare.Rates{
			Base: upTo(fare.MaxAmount), PerKm: upTo(fare.MaxAmount), PerMinute: upTo(fare.MaxAmount),
			BookingFee: upTo(fare.MaxAmount), Commission: fare.Ratio(upTo(one)),
		}}
		factor := max(1, upTo(int64(fare.MaxFactor)))
		f := terms.Metered(&fare.Reading{DistanceM: upTo(math.MaxInt64), DurationS: upTo(math.MaxInt64)}, fare.Ratio(factor))
		want := rounded(one, terms.Base, factor) + rounded(1000*one, terms.PerKm, f.DistanceM, factor) +
			rounded(60*one, terms.PerMinute, f.DurationS, factor) + terms.BookingFee
		if f.Total != want || f.Total >= 1<<53 || f.Commission != rounded(one, want, int64(terms.Commission)) {
			t.Fatalf("%+v gives %+v, want a total of %d", terms, f, want)
		}
	}
}

func TestPeriodsMatchAWeekPaintedMinuteByMinute(t *testing.T) {
	const day, week = 24 * 60, 7 * 24 * 60
	sunday := time.Date(2026, time.January, 4, 0, 0, 0, 0, time.UTC)
	random := rand.New(rand.NewPCG(6, 2))
	for range 20 {
		var schedule fare.Schedule
		var painted [week]fare.Ratio
		for i := range 3 {
			p := fare.Period{From: random.IntN(8) * 180, To: random.IntN(8) * 180, Factor: fare.Ratio(i + 1)}
			for _, d := range random.Perm(7)[:1+random.IntN(7)] {
				p.Days = append(p.Days, time.Weekday(d))
				for m := d*day + p.From; ; {
					painted[m] = cmp.Or(painted[m], p.Factor)
					if m = (m + 1) % week; m%day == p.To {
						break
					}
				}
			}
			schedule.Periods = append(schedule.Periods, p)
		}
		for minute, want := range painted {
			want = cmp.Or(want, fare.One)
			if at := sunday.Add(time.Duration(minute) * time.Minute); schedule.FactorAt(at) != want {
				t.Fatalf("%+v at %v gives %d, want %d", schedule, at, schedule.FactorAt(at), want)
			}
		}
	}
}
