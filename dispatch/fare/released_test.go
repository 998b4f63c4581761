package fare_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
)

// releasedPrice is the formula from before items had payees, in exact arithmetic.
func releasedPrice(t fare.Tariff, j fare.Journey, step int64, basis fare.Basis) *fare.Fare {
	const one = int64(fare.One)
	f, factor := &fare.Fare{Basis: basis, DistanceM: j.DistanceM, DurationS: j.DurationS}, int64(j.Factor)
	add := func(due bool, name string, amount int64) {
		if due {
			f.Items, f.Total = append(f.Items, fare.Item{Name: name, Amount: amount}), f.Total+amount
		}
	}
	from, to := j.PickupZones[0], j.DropoffZones[0]
	flat := slices.IndexFunc(t.FlatFares, func(f fare.FlatFare) bool {
		return f.From == from && f.To == to || f.BothWays && f.From == to && f.To == from
	})
	if flat >= 0 {
		add(true, "flat_fare", t.FlatFares[flat].Amount)
	} else if j.Factor != fare.One {
		f.Factor = j.Factor
	}
	add(flat < 0, "base", rounded(one, t.Base, factor))
	add(flat < 0, "distance", rounded(1000*one, t.PerKm, j.DistanceM, factor))
	add(flat < 0, "time", rounded(60*one, t.PerMinute, j.DurationS, factor))
	discount := rounded(one, f.Total, int64(t.PoolDiscount))
	add(j.Pooled && discount > 0, "pool_discount", -discount)
	add(flat < 0 && f.Total < t.Minimum, "minimum", t.Minimum-f.Total)
	add(t.BookingFee > 0, "booking_fee", t.BookingFee)
	for _, fee := range t.ZoneFees {
		add(fee.Pickup > 0 && fee.Zone == from, "pickup_fee:"+from, fee.Pickup)
		add(fee.Dropoff > 0 && fee.Zone == to, "dropoff_fee:"+to, fee.Dropoff)
	}
	add(f.Total%step != 0, "rounding", rounded(step, f.Total)*step-f.Total)
	f.Commission = rounded(one, f.Total, int64(t.Commission))
	return f
}

func TestEarlierTariffsPriceExactlyAsBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 5))
	upTo := func(most int64) int64 { return random.Int64N(most+1) >> (random.IntN(2) * random.IntN(32)) }
	amount, ratio := func() int64 { return upTo(fare.MaxAmount) }, func() fare.Ratio { return fare.Ratio(upTo(int64(fare.One))) }
	zones := []string{"a", "b", "c"}
	zone := func() string { return zones[random.IntN(len(zones))] }
	for range 5000 {
		tariff := fare.Tariff{Rates: fare.Rates{
			Base: amount(), PerKm: amount(), PerMinute: amount(), Minimum: amount(), BookingFee: amount(), Commission: ratio(), PoolDiscount: ratio(),
		}}
		for _, name := range zones[:random.IntN(3)] {
			tariff.ZoneFees = append(tariff.ZoneFees, fare.ZoneFee{Zone: name, Pickup: amount(), Dropoff: amount()})
			tariff.FlatFares = append(tariff.FlatFares, fare.FlatFare{From: zone(), To: zone(), Amount: amount(), BothWays: random.IntN(2) == 0})
		}
		j := fare.Journey{
			PickupZones: []string{zone()}, DropoffZones: []string{zone()}, DistanceM: upTo(100_000), DurationS: upTo(10_000),
			Pooled: random.IntN(2) == 0, Cash: random.IntN(2) == 0, Seats: 1 + random.IntN(6), Factor: []fare.Ratio{fare.One, 1 + 9*ratio()}[random.IntN(2)],
		}
		terms := tariff.Terms(j)
		terms.Step = []int64{1, 10, 100}[random.IntN(3)]
		reading := fare.Reading{DistanceM: j.DistanceM, DurationS: j.DurationS, Pace: &fare.Pace{}}
		for _, got := range []*fare.Fare{terms.Quote(), terms.Booked().Quote(), terms.Metered(&reading, j.Factor), terms.Direct(fare.One, j.Factor), terms.Seen(reading, j.Factor)} {
			want := releasedPrice(tariff, j, terms.Step, got.Basis)
			lines := []fare.Line{{Account: "rider:r", Amount: -want.Total}, {Account: "driver:d", Amount: want.Total - want.Commission}, {Account: fare.Platform, Amount: want.Commission}}
			if !reflect.DeepEqual(got, want) || !slices.Equal(got.Split("r", "d"), lines) || !tariff.Plain() {
				t.Fatalf("%+v on %+v:\n got %+v\nwant %+v", tariff, j, got, want)
			}
		}
	}
}
