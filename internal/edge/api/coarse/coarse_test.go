package coarse

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/golang/geo/s2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/test/testkit"
)

// among finds cars by brute force.
func among(cars ...geo.Point) Finder {
	return func(_ context.Context, q positions.Query) (answer positions.Answer, _ error) {
		for i, at := range cars {
			if distanceM := geo.DistanceM(q.Center, at); distanceM <= q.RadiusM {
				answer.Drivers = append(answer.Drivers, positions.Neighbor{ID: fmt.Sprint(i), Point: at, DistanceM: distanceM, TimeMs: int64(i)})
			}
		}
		slices.SortFunc(answer.Drivers, func(a, b positions.Neighbor) int { return cmp.Compare(a.DistanceM, b.DistanceM) })
		return answer, nil
	}
}

// Whatever a rider asks, two fleets that occupy the same cells look the same.
func TestARiderLearnsOnlyWhichCellsHoldACar(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	for _, town := range []geo.Point{{Lat: 40.758, Lng: -73.9855}, {Lat: -16.8, Lng: 180}, {Lat: 90}} {
		somewhere := func() geo.Point {
			return geo.Toward(town, geo.Point{Lat: random.Float64()*160 - 80, Lng: random.Float64()*360 - 180}, random.Float64()*5000)
		}
		var fleet, other, middles []geo.Point
		for range 40 {
			at := somewhere()
			cell := s2.CellIDFromLatLng(s2.LatLngFromDegrees(at.Lat, at.Lng)).Parent(cellLevel)
			fleet, middles = append(fleet, at), append(middles, pointOf(cell.LatLng()))
			other = append(other, pointOf(cell.ChildBeginAtLevel(s2.MaxLevel).LatLng()), pointOf(cell.Children()[2].LatLng()))
		}
		one, two := New(), New()
		for range 200 {
			q := positions.Query{Center: somewhere(), RadiusM: random.Float64() * 6000, Limit: 1 + random.IntN(10)}
			got := testkit.Must(one.Nearby(t.Context(), among(fleet...), q, now))(t)
			if same := testkit.Must(two.Nearby(t.Context(), among(other...), q, now))(t); !reflect.DeepEqual(got, same) {
				t.Fatalf("%+v tells the fleets apart:\n%+v\n%+v", q, got, same)
			}

			q.RadiusM = min(q.RadiusM, 3000)
			want := testkit.Must(among(middles...)(t.Context(), q))(t).Drivers
			want = slices.CompactFunc(want, func(a, b positions.Neighbor) bool { return a.Point == b.Point })
			if !slices.EqualFunc(got.Drivers, want[:min(len(want), q.Limit, 5)], func(a client.Neighbor, b positions.Neighbor) bool {
				return a.ID == "" && geo.Point(a.Coordinates()) == b.Point && a.DistanceM == b.DistanceM
			}) {
				t.Fatalf("%+v gives\n%+v, not the first of\n%+v", q, got, want)
			}
		}
	}
}

func TestARiderWhoPollsDoesNotSeeACarMove(t *testing.T) {
	cars, start := New(), time.Now()
	north := func(metres float64) geo.Point {
		return geo.Toward(geo.Point{Lat: 41, Lng: -8}, geo.Point{Lat: 90}, metres)
	}
	look := func(second int) geo.Point {
		q := positions.Query{Center: north(float64(second)), RadiusM: 3000, Limit: 10}
		shown := testkit.Must(cars.Nearby(t.Context(), among(north(20*float64(second))), q, start.Add(time.Duration(second)*time.Second)))(t)
		if len(shown.Drivers) != 1 {
			t.Fatalf("after %d s a rider sees %+v", second, shown)
		}
		return geo.Point(shown.Drivers[0].Coordinates())
	}
	first := look(0)
	for second := range 30 {
		if at := look(second); at != first {
			t.Fatalf("after %d s the car has moved to %v", second, at)
		}
	}
	if at := look(30); at == first || geo.DistanceM(at, north(600)) > 250 {
		t.Errorf("after 30 s the car is shown at %v", at)
	}
}
