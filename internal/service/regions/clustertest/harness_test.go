package clustertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/wan"
)

// The border is the prime meridian. A place is named by its latitude, so that tests keep apart, and its metres east.
func at(lat, eastM float64) client.Point { return client.Point{Lat: lat, Lng: eastM / 111_000} }

var secret, _ = auth.ParseSecret(strings.Repeat("regions ", 8))

// region is a cluster of one node. Its Client is an operator's.
type region struct {
	*client.Client
	t       *testing.T
	name    string
	cluster *testnode.Cluster
	address atomic.Pointer[string]
	far     string // its URL for the other region
}

// federation is the regions west and east.
type federation struct {
	west, east *region
	cable      *wan.Link
}

func newRegion(t *testing.T, name string, partitions int) *region {
	r := &region{t: t, name: name}
	r.found(partitions)
	return r
}

func (r *region) found(partitions int) {
	r.cluster = testnode.Start(r.t, 1, func(_ int, c *node.Config) { c.Secret, c.Env.DevPartitions = secret, partitions })
	r.connect()
}

func (r *region) connect() {
	r.address.Store(new(strings.TrimPrefix(r.cluster.URLs()[0], "http://")))
	r.Client = r.as(auth.Operator, "")
}

// as gives a client that does not retry, so that a test sees every 503.
func (r *region) as(role auth.Role, subject string) *client.Client {
	token := testkit.Must(auth.Sign(secret.TokenKeys()[0], auth.Caller{Role: role, Subject: subject}, time.Now().Add(time.Hour)))(r.t)
	return r.with(token)
}

func (r *region) consoleMap(t *testing.T) string {
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.cluster.URLs()[0]+"/v1/console/map", nil))(t)
	request.Header.Set("Authorization", "Bearer "+testkit.Must(auth.Sign(secret.TokenKeys()[0], auth.Caller{Role: auth.Dispatcher}, time.Now().Add(time.Hour)))(t))
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the console's map: %v, %v", response, err)
	}
	defer response.Body.Close()
	return string(testkit.Must(io.ReadAll(response.Body))(t))
}

func (r *region) with(token string) *client.Client {
	api := testkit.Must(client.New(client.Config{URLs: r.cluster.URLs(), Token: token, SingleAttempt: true}))(r.t)
	r.t.Cleanup(api.Close)
	return api
}

func (f *federation) join(t *testing.T) {
	f.cable = wan.New(20 * time.Millisecond)
	t.Cleanup(f.cable.Close)
	for _, r := range []*region{f.west, f.east} {
		testkit.Must(r.NameRegion(t.Context(), r.name))(t)
		r.far = testkit.Must(f.cable.Carry(func() string { return *r.address.Load() }))(t)
	}
	for _, told := range []*region{f.west, f.east} {
		for r, lng := range map[*region]int{f.west: -5, f.east: 5} {
			area := fmt.Sprintf(`{"type": "Polygon", "coordinates": [[[0, -9], [%[1]d, -9], [%[1]d, 9], [0, 9], [0, -9]]]}`, lng)
			testkit.Must(told.PutRegion(t.Context(), r.name, client.RegionRequest{URLs: []string{r.far}, Area: []byte(area)}))(t)
		}
	}
}

func (r *region) link() client.RegionLink {
	return testkit.Must(r.Cluster(r.t.Context()))(r.t).Links[0]
}

// awaitSync waits until each region has all that the other has committed so far.
func (f *federation) awaitSync(t *testing.T) {
	t.Helper()
	for _, r := range []*region{f.west, f.east} {
		since := time.Now()
		testkit.Await(t, r.name+" to catch up", func() bool {
			waited := time.Since(since).Seconds()
			l := r.link()
			return l.State == client.LinkUp && l.LagS != nil && *l.LagS < waited
		})
	}
}

// cut cuts the cable until the test ends, and waits for both regions to notice.
func (f *federation) cut(t *testing.T) {
	f.cable.Cut()
	t.Cleanup(func() { f.cable.Mend() })
	testkit.Await(t, "the link to go down", func() bool { return f.west.link().State == client.LinkDown && f.east.link().State == client.LinkDown })
}

func (f *federation) mend(t *testing.T) {
	f.cable.Mend()
	f.awaitSync(t)
}

// home names the regions that list a driver as theirs.
func (f *federation) home(t *testing.T, driverID string) string {
	var names []string
	for _, r := range []*region{f.west, f.east} {
		page := testkit.Must(r.DriverPage(t.Context(), client.DriverFilter{}, ""))(t)
		if slices.ContainsFunc(page.Drivers, func(d client.Driver) bool { return d.ID == driverID }) {
			names = append(names, r.name)
		}
	}
	return strings.Join(names, " and ")
}

// phone is a driver who reports to one region.
type phone struct {
	id  string
	via *region
	at  client.Point
}

func (p phone) report(ctx context.Context) (client.Driver, error) {
	return p.via.Heartbeat(ctx, p.id, client.Fix{Lat: p.at.Lat, Lng: p.at.Lng})
}

// start reports until the driver is available.
func (p phone) start(t *testing.T) {
	t.Helper()
	testkit.Await(t, p.id+" to be available", func() bool {
		d, _ := p.report(t.Context())
		return d.Status == client.DriverAvailable
	})
}

// awaitOffer keeps the phones reporting until the trip is offered.
func awaitOffer(t *testing.T, via *region, tripID string, phones ...phone) (trip client.Trip) {
	t.Helper()
	testkit.Await(t, "an offer", func() bool {
		for _, p := range phones {
			_, _ = p.report(t.Context())
		}
		trip, _ = via.Trip(t.Context(), tripID)
		return trip.Status == client.TripOffered
	})
	return trip
}

func (r *region) book(t *testing.T, riderID string, pickup client.Point) client.Trip {
	t.Helper()
	return testkit.Must(r.RequestTrip(t.Context(), client.TripRequest{RiderID: riderID, Pickup: pickup, Dropoff: pickup}))(t)
}

func (r *region) cancel(t *testing.T, tripID string) {
	t.Helper()
	testkit.Must(r.Cancel(t.Context(), tripID, client.Cancellation{By: client.ByOperator}))(t)
}

func wantProblem(t *testing.T, what string, err error, status int, mention string) {
	t.Helper()
	if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != status || !strings.Contains(p.Detail, mention) {
		t.Errorf("%s gave %v, want %d %s that mentions %s", what, err, status, http.StatusText(status), mention)
	}
}
