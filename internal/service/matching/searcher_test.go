package matching

import (
	"fmt"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

// rowOf is a row of free drivers, 111 m apart, and the queries made of it.
func rowOf(drivers int) (*searcher, *[]positions.Query) {
	ids := make([]string, drivers)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	var asked []positions.Query
	search := func(q positions.Query) ([]positions.Neighbor, bool) {
		asked = append(asked, q)
		found, ok := lineUp(ids...)(q)
		for i := range found {
			found[i].DistanceM = geo.DistanceM(q.Center, found[i].Point)
		}
		return found, ok
	}
	return newSearcher(search, 200_000, 0, func(positions.Neighbor) bool { return false }), &asked
}

func TestHowFarBusyDriversAreSought(t *testing.T) {
	everywhere, amongTheFree := 200_000.0+marginM, geo.DistanceM(geo.Point{}, geo.Point{Lat: (freeDrivers - 1) / 1000.0})
	for _, c := range []struct {
		kind  dispatch.Kind
		free  int
		wantM float64
	}{{dispatch.Ride, 100, amongTheFree}, {dispatch.Ride, 3, everywhere}, {dispatch.Pool, 100, everywhere}, {dispatch.Delivery, 100, everywhere}} {
		searcher, asked := rowOf(c.free)
		trip := searching("t", start)
		trip.Kind = c.kind
		findCandidates(searcher, trip, freeDrivers)
		if q := (*asked)[1]; !q.OnlyBusy || q.RadiusM != c.wantM {
			t.Errorf("a %s with %d free drivers: %+v, want busy ones within %.0f m", c.kind, c.free, q, c.wantM)
		}
	}
}

func TestASearchCoversOnlyAsFarAsItReached(t *testing.T) {
	searcher, _ := rowOf(2 * maxFound)
	searcher.findNearest(positions.Query{Limit: maxFound}) // reaches latitude 0.999
	for lat, want := range map[float64]bool{0: true, 0.98: true, 0.99: false, 1.5: false} {
		if got := searcher.covers(positions.Query{Center: geo.Point{Lat: lat}}, spotM); got != want {
			t.Errorf("at latitude %v: covered is %v", lat, got)
		}
	}
}
