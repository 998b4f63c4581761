package fare_test

import (
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
)

func TestRulesFollowTheRealTrip(t *testing.T) {
	tariff := fare.Tariff{
		Rates: fare.Rates{Base: 100, BookingFee: 10, Meter: &fare.Taximeter{Unit: fare.Unit{Amount: 1, Mm: 1000}}},
		Classes: []fare.Class{
			{Name: "van", When: fare.When{Tags: []string{"van"}}, Base: new(int64(200))},
			{Name: "parcel", When: fare.When{Kinds: []string{"delivery"}}, PerKm: new(int64(500))},
		},
		FlatFares: []fare.FlatFare{{From: "air", To: "centre", Amount: 900, Class: "van"}, {From: "air", To: "centre", Amount: 700}},
		Surcharges: []fare.Surcharge{
			{Name: "seat", Amount: 3, When: fare.When{Tags: []string{"seat"}}},
			{Name: "night", Amount: 5, When: fare.When{Hours: fare.Hours{From: 20 * 60, To: 6 * 60}}},
			{Name: "levy", Amount: 7, Payee: fare.ToGovernment, When: fare.When{DropoffZones: []string{"air"}}},
		},
	}
	noon, air, centre := time.Date(2026, time.May, 4, 12, 0, 0, 0, time.UTC), []string{"air"}, []string{"centre"}
	book := func(kind string, tags ...string) *fare.Terms {
		return tariff.Terms(fare.Journey{Kind: kind, Tags: tags, PickupZones: air, DropoffZones: air, DistanceM: 40}).At(noon)
	}
	for want, terms := range map[string]*fare.Terms{
		"base 200, meter 40, booking_fee 10, surcharge:seat 3, surcharge:levy 7, total 260":  book("ride", "seat", "van"),
		"base 100, distance 20, time 0, booking_fee 10, surcharge:levy 7, total 137":         book("delivery"),
		"base 100, meter 40, booking_fee 10, surcharge:night 5, surcharge:levy 7, total 162": book("ride").At(noon.Add(8 * time.Hour)).Booked(),
		"flat_fare 900, booking_fee 10, total 910":                                           book("ride", "van").Between(air, centre),
		"flat_fare 700, booking_fee 10, total 710":                                           book("ride").Between(air, centre),
		// A hail takes its vehicle's class, but neither a booking fee nor a surcharge for what nobody asked for.
		"base 200, meter 40, total 240":                   book("ride").Hailed([]string{"seat", "van"}).At(noon),
		"base 100, meter 40, surcharge:levy 7, total 147": book("ride").Hailed(nil).Between(centre, air),
	} {
		if got := itemised(terms.Quote()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	incurred := fare.Incurred{Extras: []fare.Item{fare.Extra{Name: "tolls", Payee: fare.ToDriver}.Item(50)}}
	if got, want := itemised(book("ride").With(incurred).Set(500)), "fare 443, surcharge:levy 7, extra:tolls 50, total 500"; got != want {
		t.Errorf("an operator's amount: got %s, want %s", got, want)
	}
}

func TestRounding(t *testing.T) {
	for rounding, want := range map[fare.Rounding][4]int64{
		{Step: 10}: {100, 100, 110, 110}, {Step: 10, Down: true}: {100, 100, 100, 100}, {Step: 10, Up: true}: {100, 110, 110, 110},
		{Step: 10, CashOnly: true}: {100, 104, 105, 109},
	} {
		for i, base := range []int64{100, 104, 105, 109} {
			tariff := fare.Tariff{Rates: fare.Rates{Base: base, Rounding: rounding}}
			if got := tariff.Terms(fare.Journey{Factor: fare.One}).Quote().Total; got != want[i] {
				t.Errorf("%+v takes %d to %d, want %d", rounding, base, got, want[i])
			}
		}
	}
}
