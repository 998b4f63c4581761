package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/ops/overview"
	"github.com/hailring/hailring/internal/test/testnode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eventually waits until check has no complaint.
func eventually(t *testing.T, check func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

// get reads a view as the console does. A refusal's error is its body.
func get[View any](url string) (view View, err error) {
	response, err := http.Get(url)
	if err != nil {
		return view, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return view, errors.New(string(must(io.ReadAll(response.Body))))
	}
	err = json.NewDecoder(response.Body).Decode(&view)
	return view, err
}

func TestViewsOfACluster(t *testing.T) {
	cluster := testnode.Start(t, 4) // so that no node has every partition
	api, ctx, random := cluster.Client(0), t.Context(), rand.New(rand.NewPCG(1, 2))
	cluster.Configure(client.SettingsPatch{PositionTTLS: new(3600.0), OfferTimeoutS: new(3600.0)})
	fixes := make([]client.DriverFix, 1000)
	for i := range fixes {
		fixes[i] = client.DriverFix{DriverID: fmt.Sprint("d", i), Fix: client.Fix{Lat: random.Float64()*2 - 1, Lng: random.Float64()*2 - 1}}
	}
	must(api.Heartbeats(ctx, fixes))

	views := cluster.URLs()[0] + "/v1/console/"
	mapOf := func(b overview.Box) (overview.Map, error) {
		return get[overview.Map](fmt.Sprintf("%smap?south=%v&west=%v&north=%v&east=%v", views, b.South, b.West, b.North, b.East))
	}
	checkBoxes := func(t *testing.T) {
		for range 10 {
			box := overview.Box{South: -random.Float64(), West: -random.Float64(), North: random.Float64(), East: random.Float64()}
			eventually(t, func() string { return compare(must(mapOf(box)), box, fixes) })
		}
	}
	t.Run("boxes", checkBoxes)

	t.Run("bad boxes", func(t *testing.T) {
		for field, box := range map[string]overview.Box{"south": {South: 1}, "west": {West: 1}, "north": {North: 91}, "east": {East: math.NaN()}} {
			if _, err := mapOf(box); err == nil || !strings.Contains(err.Error(), field) {
				t.Errorf("%+v gave %v", box, err)
			}
		}
	})

	town, ann := client.Point{Lat: 50, Lng: 50}, client.DriverAction{DriverID: "ann"}
	trip := must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Pickup: town, Dropoff: client.Point{Lat: 50.1, Lng: 50}}))
	must(testnode.AwaitOffer(ctx, api, trip.ID, "ann", town))
	must(api.Accept(ctx, trip.ID, ann))

	t.Run("a trip", func(t *testing.T) {
		eventually(t, func() string {
			m := must(mapOf(overview.Box{South: 49, West: 49, North: 51, East: 51}))
			if m.Counts != (overview.MapCounts{OnTrip: 1, Waiting: 1}) || m.Totals != (overview.MapCounts{Available: len(fixes), OnTrip: 1, Waiting: 1}) ||
				m.Drivers.Statuses != "t" || len(m.Trips) != 1 || m.Trips[0].DriverID != "ann" {
				return fmt.Sprintf("the map is %+v", m)
			}
			return ""
		})
	})

	t.Run("activity", func(t *testing.T) {
		eventually(t, func() string { // a slow node is left out, and the figures may be a second old
			var updates, matched uint64
			nodes := must(get[overview.Activity](views + "activity")).Nodes
			for _, node := range nodes {
				updates, matched = updates+node.Updates, matched+node.Matched
			}
			if len(nodes) != 4 || updates < 1001 || updates > 2000 || matched != 1 { // a slow home's fixes are sent twice
				return fmt.Sprintf("got %+v", nodes)
			}
			return ""
		})
	})

	t.Run("arrivals", func(t *testing.T) { testArrivals(t, api) })
	t.Run("upcoming", func(t *testing.T) { testUpcoming(t, api) })
	t.Run("people", func(t *testing.T) { testPeople(t, api) })
	t.Run("missed bookings", func(t *testing.T) { testMissed(t, api) })
	t.Run("a sample fare", func(t *testing.T) { testSampleFare(t, api) })

	cluster.Stop(3)
	t.Run("boxes with a node down", checkBoxes)

	t.Run("a silent driver", func(t *testing.T) {
		if stuck := must(get[client.StuckTrips](views + "stuck")); len(stuck.Trips) > 0 {
			t.Errorf("stuck at once: %+v", stuck)
		}
		must(api.PatchSettings(ctx, client.SettingsPatch{PositionTTLS: new(0.1)}))
		eventually(t, func() string {
			if stuck := must(get[client.StuckTrips](views + "stuck")); len(stuck.Trips) != 1 || stuck.Trips[0].ID != trip.ID || stuck.Trips[0].Reason != "driver_silent" {
				return fmt.Sprintf("stuck: %+v", stuck)
			}
			return ""
		})
	})
}

// compare holds a map against brute force.
func compare(m overview.Map, box overview.Box, fixes []client.DriverFix) string {
	holds := func(b overview.Box, f client.DriverFix) bool {
		return f.Lat >= b.South && f.Lat <= b.North && f.Lng >= b.West && f.Lng <= b.East
	}
	inBox := slices.DeleteFunc(slices.Clone(fixes), func(f client.DriverFix) bool { return !holds(box, f) })
	if m.Partial || m.Sampled || len(m.Drivers.IDs) != len(inBox) || m.Counts.Available != len(inBox) {
		return fmt.Sprintf("%d drivers of %d; counts %+v, partial %v", len(m.Drivers.IDs), len(inBox), m.Counts, m.Partial)
	}
	for _, f := range inBox {
		i := slices.Index(m.Drivers.IDs, f.DriverID)
		if i < 0 || math.Hypot(float64(m.Drivers.LatE5[i])-f.Lat*1e5, float64(m.Drivers.LngE5[i])-f.Lng*1e5) > 1 {
			return fmt.Sprintf("%+v is missing or misplaced", f)
		}
		shard := geo.Point{Lat: f.Lat, Lng: f.Lng}.Shard().String()
		if !slices.ContainsFunc(m.Cells, func(c overview.ShardCell) bool { return c.Shard == shard && holds(c.Box, f) }) {
			return fmt.Sprintf("no cell %s holds %+v", shard, f)
		}
	}
	return ""
}
