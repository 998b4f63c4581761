package clustertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testnode"
)

// patience is how long a condition may take to hold on a starved machine.
const patience = time.Minute

// field is a cluster, and drivers who keep reporting from where they were put.
// Everything lies on one parallel, in no city; longitude 0 divides two shards.
type field struct {
	*testing.T
	cluster *testnode.Cluster
	trips   int

	mu     sync.Mutex // held while heartbeats are under way, so that none is late
	api    *client.Client
	parked map[string]float64 // longitudes
}

func newField(t *testing.T, nodes int) *field {
	f := &field{T: t, cluster: testnode.Start(t, nodes), parked: map[string]float64{}}
	f.cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0), AirportGraceS: new(600.0)})
	f.api = f.cluster.Client()
	var reporter sync.WaitGroup
	t.Cleanup(reporter.Wait)
	reporter.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, _ = f.report() // the next one makes up for a failure
		}
	})
	return f
}

func must[T any](value T, err error) func(*field) T {
	return func(f *field) T {
		f.Helper()
		if err != nil {
			f.Fatal(err)
		}
		return value
	}
}

func (f *field) report() (client.BatchResult, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var fixes []client.DriverFix
	for id, lng := range f.parked {
		fixes = append(fixes, client.DriverFix{DriverID: id, Fix: client.Fix{Lat: 51, Lng: lng}})
	}
	if fixes == nil {
		return client.BatchResult{}, nil
	}
	return f.api.Heartbeats(f.Context(), fixes)
}

func (f *field) park(id string, lng float64) client.Driver {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parked[id] = lng
	return must(f.api.Heartbeat(f.Context(), id, client.Fix{Lat: 51, Lng: lng}))(f)
}

// silence stops the drivers' heartbeats, and returns where everyone was.
func (f *field) silence(ids ...string) map[string]float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	was := maps.Clone(f.parked)
	maps.DeleteFunc(f.parked, func(id string, _ float64) bool { return slices.Contains(ids, id) })
	return was
}

func (f *field) connect(nodes ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.api = f.cluster.Client(nodes...)
}

func box(id string, west, east float64) string {
	return fmt.Sprintf(`{"type":"Feature","id":%q,"geometry":{"type":"Polygon","coordinates":[[[%[2]v,50.9],[%[3]v,50.9],[%[3]v,51.1],[%[2]v,51.1],[%[2]v,50.9]]]}}`, id, west, east)
}

func (f *field) draw(boxes ...string) {
	file := `{"type":"FeatureCollection","features":[` + strings.Join(boxes, ",") + `]}`
	must(f.api.PutFences(f.Context(), "airports", []byte(file), client.FenceOptions{}))(f)
}

func (f *field) await(want string, look func() string) {
	f.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if got := look(); got == want {
			return
		} else if time.Now().After(deadline) {
			f.Fatalf("got %q, want %q", got, want)
		}
	}
}

func (f *field) awaitQueue(airportID, want string) {
	f.Helper()
	f.await(want, func() string {
		var ids []string
		for i, d := range must(f.api.AirportQueue(f.Context(), airportID))(f).Drivers {
			if ids = append(ids, d.ID); d.Position != i+1 {
				f.Fatalf("entry %d is %+v", i, d)
			}
		}
		return strings.Join(ids, " ")
	})
}

func (f *field) placeOf(id string) string {
	return fmt.Sprint(must(f.api.Driver(f.Context(), id))(f).Queue)
}

func (f *field) request(lng float64) string {
	f.trips++
	return must(f.api.RequestTrip(f.Context(), client.TripRequest{
		RiderID: fmt.Sprint("rider", f.trips), Pickup: client.Point{Lat: 51, Lng: lng}, Dropoff: client.Point{Lat: 52, Lng: 1},
	}))(f).ID
}

func (f *field) wantOffer(tripID, driverID string) client.DriverAction {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	trip := must(f.api.AwaitTrip(ctx, tripID, func(t client.Trip) bool { return t.Status == client.TripOffered }))(f)
	if string(trip.DriverID) != driverID {
		f.Fatalf("the trip is %s with %q, want an offer to %s", trip.Status, trip.DriverID, driverID)
	}
	return client.DriverAction{DriverID: driverID}
}

func (f *field) cancel(tripID string) {
	must(f.api.Cancel(f.Context(), tripID, client.Cancellation{By: client.ByRider}))(f)
}

func TestFirstInFirstOutThroughFailures(t *testing.T) {
	f := newField(t, 3)
	ctx := t.Context()
	f.draw(box("big", -0.3, 0.3))
	f.park("outsider", 0.301)
	f.park("zoe", -0.29) // 41 km from the pickups, and in another shard
	f.awaitQueue("big", "zoe")
	f.park("max", 0.1)
	f.awaitQueue("big", "zoe max")
	f.park("abe", 0.29)
	f.awaitQueue("big", "zoe max abe")
	f.await("&{big 2 3}", func() string { return fmt.Sprint(f.park("max", 0.1).Queue) })
	f.await("0 busy, 3 queued", func() string {
		batch := must(f.report())(f)
		return fmt.Sprint(len(batch.Drivers), " busy, ", len(batch.Queues), " queued")
	})
	if place := f.placeOf("outsider"); place != "<nil>" {
		t.Errorf("the outsider has the place %s", place)
	}

	first := f.request(0.2999)
	zoe := f.wantOffer(first, "zoe")
	second := f.request(0.2999)
	must(f.api.Accept(ctx, second, f.wantOffer(second, "max")))(f)
	f.awaitQueue("big", "zoe abe")
	f.cancel(second)
	f.awaitQueue("big", "zoe max abe")
	must(f.api.Decline(ctx, first, zoe))(f)
	driver := f.wantOffer(first, "max")
	f.awaitQueue("big", "max abe zoe")
	must(f.api.Accept(ctx, first, driver))(f)
	must(f.api.Start(ctx, first, driver))(f)
	must(f.api.Complete(ctx, first, driver))(f)
	f.awaitQueue("big", "abe zoe max")

	// Without heartbeats, a queue that was lost could not be made again.
	parked := f.silence("outsider", "zoe", "max", "abe")
	f.cluster.Stop(0)
	f.connect(1, 2)
	f.awaitQueue("big", "abe zoe max")
	f.cluster.Stop(1)
	f.cluster.Stop(2)
	for i := range 3 {
		f.cluster.Restart(i)
	}
	f.cluster.AwaitHealthy()
	f.connect()
	f.awaitQueue("big", "abe zoe max")

	f.park("max", parked["max"])
	f.park("zoe", parked["zoe"])
	f.wantOffer(f.request(0.1), "zoe") // abe is silent
	f.awaitQueue("big", "abe zoe max")
}

func TestPlacesAreLost(t *testing.T) {
	f := newField(t, 1)
	ctx := t.Context()
	wantNoAirport := func(id string) {
		_, err := f.api.AirportQueue(ctx, id)
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != http.StatusNotFound || p.Code != "airport_not_found" {
			t.Fatalf("the queue of %s gave %v", id, err)
		}
	}
	wantNoAirport("big")

	// With an empty queue, the nearest driver is asked.
	f.draw(box("big", 1, 2), box("small", 1.8, 1.9))
	f.park("far", 0.9)
	f.park("near", 0.99)
	trip := f.request(1.01)
	f.wantOffer(trip, "near")
	f.cancel(trip)

	for i, id := range []string{"a", "b", "c", "d", "e"} {
		f.park(id, 1.5-0.1*float64(i))
	}
	f.park("s", 1.85)
	f.awaitQueue("big", "a b c d e")
	f.awaitQueue("small", "s")
	f.park("a", 3)
	must(f.api.UpdateDriver(ctx, "b", client.DriverUpdate{Status: client.DriverOffline}))(f)
	f.awaitQueue("big", "c d e")
	must(f.api.UpdateDriver(ctx, "b", client.DriverUpdate{Status: client.DriverAvailable}))(f)
	f.awaitQueue("big", "c d e b")

	// The position expires, and the place does not.
	must(f.api.PatchSettings(ctx, client.SettingsPatch{PositionTTLS: new(1.5)}))(f)
	f.silence("d", "e")
	f.await("<nil>", func() string { return fmt.Sprint(must(f.api.Driver(ctx, "e"))(f).Location) })
	f.await("&{big 3 4}", func() string { return f.placeOf("e") })

	// A redrawn fence drops a silent driver, and takes in a parked one.
	f.draw(box("big", 1.15, 1.7), box("new", 2.9, 3.1))
	f.awaitQueue("big", "c d b")
	f.awaitQueue("new", "a")
	wantNoAirport("small")

	f.silence("a", "b", "c", "s")
	must(f.api.PatchSettings(ctx, client.SettingsPatch{AirportGraceS: new(0.5)}))(f)
	f.awaitQueue("big", "")

	must(f.api.PatchSettings(ctx, client.SettingsPatch{AirportGraceS: new(600.0), PositionTTLS: new(600.0)}))(f)
	f.park("last", 1.5)
	f.awaitQueue("big", "last")
	f.silence("last")
	if err := f.api.DeleteFences(ctx, "airports"); err != nil {
		t.Fatal(err)
	}
	f.await("<nil>", func() string { return f.placeOf("last") })
}
