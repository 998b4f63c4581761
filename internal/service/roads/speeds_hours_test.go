package roads

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/speed"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/drive"
)

func (m *Map) having(t testing.TB, trips []speed.Trip) *Map {
	next, err := m.withSpeeds(wire.Marshal(storedSpeeds{Model: m.model.Learn(m.Graph, trips).Encode()}))
	if err != nil {
		t.Fatal(err)
	}
	return next
}

// The fleet's noisy trails take twice the default time, at an hour that is not the present one.
func TestLearningFromTrails(t *testing.T) {
	centre, random := geo.Point{Lat: 41, Lng: -8}, rand.New(rand.NewPCG(1, 0))
	m, depart := NewMap("town", town.Plan{Centre: centre, Blocks: 12, Seed: 1}.Graph(), time.UTC), time.Now().Add(60*time.Hour)
	somewhere := func() geo.Point { return drive.Moved(centre, 1400*(random.Float64()-0.5), 1400*(random.Float64()-0.5)) }
	var trips []speed.Trip
	for len(trips) < 100 {
		from, to := somewhere(), somewhere()
		route, ok := drive.Route(m.At(depart), from, to)
		if !ok || route.DistanceM < 800 {
			continue
		}
		trail := drive.Phone{EveryS: 7, NoiseM: 8, Random: random}.Record(m.Graph, route.Spans)
		for i := range trail {
			trail[i].At = depart.UnixMilli() + 2*trail[i].At
		}
		trip, sound := m.drivenBy(Completed{Trail: trail, Ride: fare.Ride{StartedAt: trail[0].At, EndedAt: trail[len(trail)-1].At, Pickup: from, Dropoff: to}})
		if !sound || route.TimeMs > 2*legMs && len(trip.Legs) < 2 {
			t.Fatalf("a drive of %d ms gave %+v", route.TimeMs, trip)
		}
		trips = append(trips, trip)
	}
	from, _ := m.Graph.Snap(drive.Moved(centre, -500, -400), 300)
	to, _ := m.Graph.Snap(drive.Moved(centre, 500, 400), 300)
	before, _ := m.route(from, to, depart)
	learnt := m.having(t, trips)
	for _, budget := range []int{0, burstEdges} {
		learnt.customizing = rate.NewLimiter(0, budget)
		after, _ := learnt.route(from, to, depart)
		customized := learnt.metrics.byHour[m.hourOf(depart)].Load() != nil
		if ratio := float64(after.TimeMs) / float64(before.TimeMs); math.Abs(ratio-2) > 0.1 || customized != (budget > 0) {
			t.Errorf("with a budget of %d edges, the drive takes %.2f times as long; customized: %t", budget, ratio, customized)
		}
	}
}
