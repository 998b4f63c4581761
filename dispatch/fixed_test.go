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
	}{
		{"a detour", 0, 5000, 9000, 500},
		{"a short cut, and round the corner", 400, 4600, 4200, 500},
		{"out early", 0, 2000, 2000, 200},
		{"in late", 3000, 5000, 2000, 200},
		{"out early, after a detour", 0, 4000, 9000, 500},
		{"further", 0, 8000, 8000, 800},
		{"further, and the meter is lower", 0, 6000, 4000, 500},
	} {
		got := trip.asDriven(terms, north(tc.began), nil, north(tc.ended), func(terms *fare.Terms) *fare.Fare {
			return terms.Metered(&fare.Reading{DistanceM: tc.drivenM}, fare.One)
		})
		if got.Total != tc.want || got.Fixed != (tc.want == 500) {
			t.Errorf("%s: got %+v, want %d", tc.name, got, tc.want)
		}
	}
}
