package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

// patience is how long a condition may take to hold on a starved machine.
const patience = time.Minute

var eventually = testkit.Await

// statusOf gives the HTTP status of a client call: 200 for any success, 0 for no reply.
func statusOf[T any](_ T, err error) int {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Status
	}
	if err != nil {
		return 0
	}
	return http.StatusOK
}

type response struct {
	status int
	header http.Header
	body   string
}

// curl sends a request as `curl -d` would, labelled as a form. Headers come in pairs.
func curl(t *testing.T, base, request, body string, headers ...string) response {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(t.Context(), method, base+target, strings.NewReader(body)))(t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return response{reply.StatusCode, reply.Header, string(testkit.Must(io.ReadAll(reply.Body))(t))}
}

func (r response) wantProblem(t *testing.T, status int, code, detail string) {
	t.Helper()
	var p client.Problem
	if err := json.Unmarshal([]byte(r.body), &p); err != nil || r.header.Get("Content-Type") != "application/problem+json" ||
		r.status != status || p.Status != status || p.Title == "" || p.Code != code || !strings.Contains(p.Detail, detail) {
		t.Errorf("got %d %s %s, want %d %s with %q", r.status, r.header.Get("Content-Type"), r.body, status, code, detail)
	}
}

func (r response) want(t *testing.T, status int, parts ...string) {
	t.Helper()
	for _, part := range append(parts, "") {
		if r.status != status || !strings.Contains(r.body, part) {
			t.Errorf("got %d %s, want %d with %s", r.status, r.body, status, part)
			return
		}
	}
}

// world is one test's share of a cluster: its own ids, and a town too far from
// the others for their drivers to meet.
type world struct {
	*testing.T
	*client.Client                  // uses every node
	nodes          []*client.Client // one each
	urls           []string
	town           client.Point
}

// scenario is a subtest with a world of its own, named after its function.
type scenario func(*world)

func (s scenario) name() string {
	return path.Ext(runtime.FuncForPC(reflect.ValueOf(s).Pointer()).Name())[1:]
}

func runInOrder(t *testing.T, urls []string, scenarios ...scenario) {
	for _, run := range scenarios {
		t.Run(run.name(), func(t *testing.T) { run(newWorld(t, urls)) })
	}
}

func runTogether(t *testing.T, urls []string, scenarios ...scenario) {
	for _, run := range scenarios {
		t.Run(run.name(), func(t *testing.T) {
			t.Parallel()
			run(newWorld(t, urls))
		})
	}
}

var towns atomic.Int64

func newWorld(t *testing.T, urls []string) *world {
	connect := func(urls ...string) *client.Client {
		c := testkit.Must(client.New(client.Config{URLs: urls, Timeout: patience}))(t)
		t.Cleanup(c.Close)
		return c
	}
	n := towns.Add(1)
	w := &world{T: t, Client: connect(urls...), urls: urls, town: client.Point{Lat: float64(10 + n/150%30), Lng: float64(10 + n%150)}}
	for _, url := range urls {
		w.nodes = append(w.nodes, connect(url))
	}
	return w
}

func (w *world) id(name string) string {
	return name + "@" + w.Name()[strings.LastIndexByte(w.Name(), '/')+1:]
}

// curl repeats a request while the answer is 503, as any client of a starved cluster must.
func (w *world) curl(request, body string, headers ...string) (r response) {
	w.Helper()
	eventually(w.T, request+" is served", func() bool {
		r = curl(w.T, w.urls[0], request, body, headers...)
		return r.status != http.StatusServiceUnavailable
	})
	return r
}

// north is a point that many metres from the middle of town.
func (w *world) north(metres float64) client.Point {
	return client.Coordinates(geo.Toward(geo.Point(w.town.Coordinates()), geo.Point{Lat: 90}, metres)).Point()
}

func fixAt(p client.Point) client.Fix { return client.Fix{Lat: p.Lat, Lng: p.Lng} }

// keepReporting sends a heartbeat at each interval until the test ends.
func (w *world) keepReporting(id string, interval time.Duration, fix func() client.Fix) {
	var reporter sync.WaitGroup
	w.Cleanup(reporter.Wait)
	reporter.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-w.Context().Done():
				return
			case <-tick:
				_, _ = w.Heartbeat(w.Context(), id, fix()) // the next one makes up for a failure
			}
		}
	})
}

// park keeps a driver reporting from a point until the test ends, and returns
// once every node can find it there, or a waiting trip has taken it.
func (w *world) park(name string, at client.Point) client.DriverAction {
	w.Helper()
	id := w.id(name)
	testkit.Must(w.Heartbeat(w.Context(), id, fixAt(at)))(w.T)
	w.keepReporting(id, 500*time.Millisecond, func() client.Fix { return fixAt(at) })
	for _, node := range w.nodes {
		eventually(w.T, id+" is found or taken", func() bool {
			found := testkit.Must(node.Nearby(w.Context(), client.NearbyQuery{Center: at, RadiusM: 1}))(w.T).Drivers
			return slices.ContainsFunc(found, func(d client.Neighbor) bool { return d.ID == id }) ||
				testkit.Must(node.Driver(w.Context(), id))(w.T).Offer != nil
		})
	}
	return client.DriverAction{DriverID: id}
}

// awaitNearby waits until every node answers with exactly these drivers, in this order.
func (w *world) awaitNearby(q client.NearbyQuery, want ...string) (found []client.Neighbor) {
	w.Helper()
	for _, node := range w.nodes {
		eventually(w.T, "nearby gives "+strings.Join(want, ", "), func() bool {
			answer := testkit.Must(node.Nearby(w.Context(), q))(w.T)
			found = answer.Drivers
			return !answer.Partial && slices.EqualFunc(found, want, func(d client.Neighbor, id string) bool { return d.ID == id })
		})
	}
	return found
}

func (w *world) awaitDriver(id string, status client.DriverStatus) (d client.Driver) {
	w.Helper()
	eventually(w.T, id+" is "+string(status), func() bool {
		d = testkit.Must(w.Driver(w.Context(), id))(w.T)
		return d.Status == status
	})
	return d
}

func (w *world) ride(rider string) client.TripRequest {
	return client.TripRequest{RiderID: w.id(rider), Pickup: w.town, Dropoff: w.north(2000)}
}

func (w *world) request(rider string) string {
	w.Helper()
	return testkit.Must(w.RequestTrip(w.Context(), w.ride(rider)))(w.T).ID
}

func (w *world) awaitTrip(id string, status client.TripStatus, driverID string) client.Trip {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	reached := func(trip client.Trip) bool { return trip.Status == status && string(trip.DriverID) == driverID }
	trip, err := w.AwaitTrip(ctx, id, reached)
	if err != nil || !reached(trip) {
		w.Fatalf("waiting for %s with %q: %+v, %v", status, driverID, trip, err)
	}
	return trip
}

// change patches the settings, and waits until every node has them.
func (w *world) change(patch client.SettingsPatch) {
	w.Helper()
	want := testkit.Must(w.PatchSettings(w.Context(), patch))(w.T)
	for _, node := range w.nodes {
		eventually(w.T, "the settings reach every node", func() bool { return testkit.Must(node.Settings(w.Context()))(w.T) == want })
	}
}

func statuses(trip client.Trip) string {
	var names []string
	for _, change := range trip.History {
		names = append(names, string(change.Status))
	}
	return strings.Join(names, " ")
}
