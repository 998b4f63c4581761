package roads

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/speed"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/valhalla"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const learntFrom = 3000

type meteredTrip struct {
	PastTrip
	meteredM float64
}

// scoredTrips are in a random order. They took 1 to 120 minutes, and their ends are near roads and 500 m apart.
func scoredTrips(b *testing.B, m *Map, name string) (trips []meteredTrip) {
	file, err := tripfile.Load(testkit.RealData(b, name), tripfile.Options{History: &tripfile.History{Zone: m.Zone}})
	if err != nil {
		b.Fatal(err)
	}
	rows := realRows(b, name)
	slices.SortFunc(file.Trips, func(a, b tripfile.Trip) int { return a.Row - b.Row })
	for i, r := range file.Rides {
		miles, _ := strconv.ParseFloat(rows[file.Trips[i].Row][slices.Index(rows[0], "trip_distance")], 64)
		took := r.DroppedOff.Sub(r.PickedUp)
		t := meteredTrip{PastTrip{r.Pickup, r.Dropoff, r.PickedUp.UnixMilli(), took.Milliseconds()}, 1609.344 * miles}
		if min(t.meteredM, geo.DistanceM(r.Pickup, r.Dropoff)) >= 500 && took >= time.Minute && took <= 2*time.Hour &&
			m.Graph.Covers(r.Pickup, 150) && m.Graph.Covers(r.Dropoff, 150) {
			trips = append(trips, t)
		}
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(trips), func(i, j int) { trips[i], trips[j] = trips[j], trips[i] })
	return trips
}

// fitted scales all times by the one factor that suits the trips to learn from.
func fitted(trips []meteredTrip, legs []road.Leg) []road.Leg {
	var mean float64
	for i, t := range trips[:learntFrom] {
		mean += math.Log(float64(t.TookMs)/float64(max(legs[i].TimeMs, 1000))) / learntFrom
	}
	for i := range legs {
		legs[i].TimeMs = int64(float64(legs[i].TimeMs) * math.Exp(mean))
	}
	return legs
}

func reportErrors(b *testing.B, trips []meteredTrip, legs []road.Leg) {
	var squares float64
	var misses []float64
	for i := learntFrom; i < len(trips); i++ {
		squares += squaredLogError(float64(legs[i].TimeMs), trips[i].TookMs)
		misses = append(misses, math.Abs(legs[i].DistanceM/trips[i].meteredM-1))
	}
	slices.Sort(misses)
	b.ReportMetric(math.Sqrt(squares/float64(len(misses))), "RMSLE")
	b.ReportMetric(100*misses[len(misses)/2], "%distance-error")
	b.ReportMetric(float64(len(misses)), "trips")
}

// BenchmarkLearnManhattan scores quotes on the trips that were not learnt from. Its time is that of learning.
func BenchmarkLearnManhattan(b *testing.B) {
	const extract = "roads/manhattan.osm.pbf"
	zone, _ := time.LoadLocation("America/New_York")
	m := NewMap("manhattan", realGraph(b, extract), zone)
	for _, day := range []string{"2015-01-15", "2016-03-10"} {
		trips := scoredTrips(b, m, "trips/nyc_yellow_"+day+".csv")
		each := func(leg func(meteredTrip) road.Leg) (legs []road.Leg) {
			for _, t := range trips {
				legs = append(legs, leg(t))
			}
			return legs
		}
		routed := func(m *Map) []road.Leg {
			return each(func(t meteredTrip) road.Leg {
				return Maps{m}.Router(300, time.UnixMilli(t.PickedUpMs)).Route(Origin{Point: t.Pickup}, t.Dropoff).Leg
			})
		}
		b.Run(day+"/learnt", func(b *testing.B) {
			var history []PastTrip
			for _, t := range trips[:learntFrom] {
				history = append(history, t.PastTrip)
			}
			var learnt *Map
			for b.Loop() {
				lesson, _ := m.lessonOf(history)
				learnt = m.having(b, lesson)
			}
			reportErrors(b, trips, routed(learnt))
		})
		b.Run(day+"/default", func(b *testing.B) { reportErrors(b, trips, routed(m)) })
		b.Run(day+"/great-circle-fitted", func(b *testing.B) {
			reportErrors(b, trips, fitted(trips, each(func(t meteredTrip) road.Leg {
				metres := geo.DistanceM(t.Pickup, t.Dropoff)
				return road.Leg{TimeMs: int64(200 * metres), DistanceM: 1.3 * metres}
			})))
		})
		b.Run(day+"/valhalla-fitted", func(b *testing.B) {
			reportErrors(b, trips, fitted(trips, routeByValhalla(b, valhalla.Build(b, testkit.RealData(b, extract)), trips)))
		})
	}
}

func routeByValhalla(b *testing.B, peer *valhalla.Peer, trips []meteredTrip) (legs []road.Leg) {
	var requests []json.RawMessage
	for _, t := range trips {
		requests = append(requests, fmt.Appendf(nil, `{"locations":[{"lat":%v,"lon":%v},{"lat":%v,"lon":%v}],"costing":"taxi","directions_type":"none"}`,
			t.Pickup.Lat, t.Pickup.Lng, t.Dropoff.Lat, t.Dropoff.Lng))
	}
	type summary struct{ Time, Length float64 }
	answers, _ := valhalla.Ask[struct{ Trip struct{ Summary summary } }](b, peer, "route", requests)
	for _, a := range answers {
		legs = append(legs, road.Leg{TimeMs: int64(1000 * a.Trip.Summary.Time), DistanceM: 1000 * a.Trip.Summary.Length})
	}
	return legs
}

// BenchmarkApplySpeedsOnPorto is what a node does with new speeds: it decodes them and customizes the present hour.
func BenchmarkApplySpeedsOnPorto(b *testing.B) {
	m := NewMap("porto", realGraph(b, "roads/porto.osm.pbf"), time.UTC)
	var trips []speed.Trip
	for i, route := range slices.Repeat(portoRoutes(b, m.Graph), 5) {
		trips = append(trips, speed.Trip{Hour: speed.Hour(i % speed.Hours), Legs: []speed.Leg{{Spans: route.Spans, TookMs: route.TimeMs}}})
	}
	data := wire.Marshal(storedSpeeds{Model: m.model.Learn(m.Graph, trips).Encode()})
	testkit.Loop(b, func(int) {
		if _, err := m.withSpeeds(data); err != nil {
			b.Fatal(err)
		}
	})
	b.ReportMetric(float64(len(data))/(1<<20), "MiB")
}
