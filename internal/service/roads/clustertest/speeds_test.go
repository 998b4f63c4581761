package clustertest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/admin"
)

// These are 08:00 and 03:00 on a Monday in Oslo.
var rush, night = time.Date(2026, 3, 2, 7, 0, 0, 0, time.UTC), time.Date(2026, 3, 2, 2, 0, 0, 0, time.UTC)

func loadOslo(t *testing.T, api *client.Client, bridgeM int) {
	file := oslo.file(bridgeM)
	testkit.Must(api.LoadMap(t.Context(), "oslo", bytes.NewReader(file), int64(len(file)), client.MapOptions{TimeZone: "Europe/Oslo"}))(t)
}

// bankS is the time of 2 km along the south bank.
func bankS(t *testing.T, api *client.Client, depart time.Time) float64 {
	return testkit.Must(api.Route(t.Context(), client.RouteRequest{From: oslo.at(200, 0), To: oslo.at(2200, 0), DepartAt: depart}))(t).DurationS
}

// historyFile has that drive take 15 minutes in the rush hour and 4 at night, by Oslo's clocks, among some bad rows.
func historyFile(t *testing.T) string {
	text := "pickup_time,dropoff_time,pickup_lat,pickup_lng,dropoff_lat,dropoff_lng\n"
	row := func(from, to client.Point, began, ended string) {
		text += fmt.Sprintf("2026-03-02 %s,2026-03-02 %s,%v,%v,%v,%v\n", began, ended, from.Lat, from.Lng, to.Lat, to.Lng)
	}
	for i := range 40 {
		row(oslo.at(200, 0), oslo.at(2200, 0), fmt.Sprintf("08:%02d", i), fmt.Sprintf("08:%02d", i+15))
		row(oslo.at(200, 0), oslo.at(2200, 0), fmt.Sprintf("03:%02d", i), fmt.Sprintf("03:%02d", i+4))
	}
	row(oslo.at(200, 0), oslo.at(2200, 0), "03:00", "23:00")
	row(oslo.at(200, 0), oslo.at(2200, 0), "03:00", "02:00")
	row(oslo.at(200, -400), oslo.at(2200, 0), "03:00", "03:05")
	row(lima.at(200, 0), lima.at(2200, 0), "03:00", "03:05")
	path := filepath.Join(t.TempDir(), "trips.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLearntSpeedsReachEveryNodeAndLast(t *testing.T) {
	t.Parallel()
	c, _ := found(t, 3)
	ctx, lesson := t.Context(), admin.Lesson{Path: historyFile(t), Progress: io.Discard}
	wantEverywhere := func(trips int64) {
		t.Helper()
		for i := range 3 {
			wantNear(t, "the rush hour", bankS(t, c.Client(i), rush.AddDate(0, 0, 7)), 900, 45)
			wantNear(t, "the night", bankS(t, c.Client(i), night), 240, 20)
			wantNear(t, "the count", float64(testkit.Must(c.Client(i).Maps(ctx))(t).Maps[0].LearntTrips), float64(trips), 0)
		}
	}
	if _, err := admin.Learn(ctx, c.Client(0), lesson); err == nil || !strings.Contains(err.Error(), "hailring roads load") {
		t.Errorf("with no map: %v", err)
	}
	loadOslo(t, c.Client(0), 3000)
	defaultS := bankS(t, c.Client(0), rush)
	for i, repeated := range []bool{false, true} {
		taught := testkit.Must(admin.Learn(ctx, c.Client(i), lesson))(t)
		if m := taught.Maps[0]; taught.Rows != 84 || len(taught.Skips) != 1 || m.Trips != 80 || m.OffMap != 2 || m.Implausible != 1 || m.Repeated != repeated {
			t.Errorf("got %+v", taught)
		}
		wantEverywhere(80)
	}

	// Nodes that learn at once lose nothing.
	var learners sync.WaitGroup
	for i := range 3 {
		learners.Go(func() {
			trip := client.PastTrip{Pickup: oslo.at(200, 0), Dropoff: oslo.at(2200, 0), PickedUpAt: night, DroppedOffAt: night.Add(time.Duration(240+i) * time.Second)}
			if _, err := c.Client(i).LearnSpeeds(ctx, "oslo", client.History{Trips: []client.PastTrip{trip}}); err != nil {
				t.Error(err)
			}
		})
	}
	learners.Wait()
	loadOslo(t, c.Client(1), 2900)
	wantEverywhere(83)

	for i := range 3 {
		c.Stop(i)
	}
	for i := range 3 {
		c.Restart(i)
	}
	c.AwaitHealthy()
	wantEverywhere(83)

	stream := testkit.Must(c.Client(0).Backup(ctx))(t)
	defer stream.Close()
	backup := testkit.Must(io.ReadAll(stream))(t)
	if err := c.Client(0).DeleteMap(ctx, "oslo"); err != nil {
		t.Fatal(err)
	}
	refusal(c.Client(0).LearnSpeeds(ctx, "oslo", client.History{Trips: make([]client.PastTrip, 1)}))(t, 404, "map_not_found")
	loadOslo(t, c.Client(0), 3000)
	wantNear(t, "the time on a map that was deleted", bankS(t, c.Client(2), rush), defaultS, 0)
	testkit.Must(c.Client(1).Restore(ctx, bytes.NewReader(backup), int64(len(backup))))(t)
	wantEverywhere(83)
}

func TestARideIsMeteredOnRoadsAndLearntFrom(t *testing.T) {
	t.Parallel()
	c := testnode.Start(t, 1)
	ctx, api, pickup, dropoff := t.Context(), c.Client(), oslo.at(2890, 0), oslo.at(3000, 110)
	loadOslo(t, api, 3000)
	testkit.Must(api.PutTariff(ctx, "default", client.Tariff{Currency: "NOK", TimeZone: "Europe/Oslo", PerKm: 1000}))(t)
	beforeS := bankS(t, api, time.Time{})

	trail := []client.QuoteFix{{Lat: pickup.Lat, Lng: pickup.Lng, Time: rush}, {Lat: dropoff.Lat, Lng: dropoff.Lng, Time: rush.Add(30 * time.Second)}}
	wantNear(t, "a quoted trail", testkit.Must(api.Quote(ctx, client.QuoteRequest{Trail: trail}))(t).DistanceM, 220, 1)

	beAt := func(p client.Point) { testkit.Must(api.Heartbeat(ctx, "ann", client.Fix{Lat: p.Lat, Lng: p.Lng}))(t) }
	beAt(pickup)
	trip, ann := testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Pickup: pickup, Dropoff: dropoff}))(t), client.DriverAction{DriverID: "ann"}
	testkit.Must(testnode.AwaitOffer(ctx, api, trip.ID, "ann", pickup))(t)
	testkit.Must(api.Accept(ctx, trip.ID, ann))(t)
	testkit.Must(api.Arrive(ctx, trip.ID, ann))(t)
	testkit.Must(api.Start(ctx, trip.ID, ann))(t)
	beAt(pickup)
	time.Sleep(6 * time.Second) // the drive: a shorter one would be too fast to learn from
	beAt(dropoff)
	wantNear(t, "the open trail", testkit.Must(api.Trail(ctx, trip.ID))(t).Properties.DistanceM, 220, 1)
	if fare := testkit.Must(api.Complete(ctx, trip.ID, ann))(t).Fare; fare.Basis != "trail" || fare.Total != 220 {
		t.Errorf("billed %+v", fare)
	}

	testkit.Await(t, "the ride to be learnt from", func() bool {
		reply, err := http.Get(c.URLs()[0] + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		page := string(testkit.Must(io.ReadAll(reply.Body))(t))
		return strings.Contains(page, "hailring_speed_trips_learnt_total 1\n") && strings.Contains(page, `hailring_duration_prediction_trips{map="oslo"} 1`) &&
			!strings.Contains(page, `hailring_duration_prediction_error{map="oslo"} 0`+"\n")
	})
	if afterS := bankS(t, api, time.Time{}); afterS >= beforeS || afterS < 0.9*beforeS {
		t.Errorf("one fast ride took a drive from %v s to %v s", beforeS, afterS)
	}
	if err := api.DeleteMap(ctx, "oslo"); err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the billed trail, without its map", testkit.Must(api.Trail(ctx, trip.ID))(t).Properties.DistanceM, 220, 1)
}
