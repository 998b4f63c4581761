package dispatch

import (
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

func TestAFixedPriceHoldsBetweenItsEnds(t *testing.T) {
	north := func(metres float64) geo.Point { return geo.Toward(geo.Point{}, geo.Point{Lat: 90}, metres) }
	terms := (&fare.Terms{Rates: fare.Rates{PerKm: 100}, Factor: fare.One}).Agreed(500)
	trip := &Trip{Request: Request{Pickup: north(0), Dropoff: north(5000)}}
	for _, tc := range []struct {
		name         string
		began, ended float64
		drivenM      int64
		want         int64
		fixed        bool
	}{
		{"a detour", 0, 5000, 9000, 500, true},
		{"a short cut, and round the corner", 400, 4600, 4200, 500, true},
		{"out early", 0, 2000, 2000, 200, false},
		{"in late", 3000, 5000, 2000, 200, false},
		{"out early, after a detour", 0, 4000, 9000, 500, true},
		{"twice as far", 0, 10_000, 10_000, 1000, true},
		{"twice as far, by a short cut", 0, 10_000, 8000, 800, false},
		{"a detour, and then a little further", 0, 6250, 20_000, 900, true},
		{"further, and the meter is lower", 0, 6000, 4000, 500, true},
	} {
		got := trip.asDriven(terms, north(tc.began), nil, north(tc.ended), func(terms *fare.Terms) *fare.Fare {
			return terms.Metered(&fare.Reading{DistanceM: tc.drivenM}, fare.One)
		})
		if got.Total != tc.want || got.Fixed != tc.fixed {
			t.Errorf("%s: got %+v, want %d", tc.name, got, tc.want)
		}
	}
}
