package clustertest

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/regions"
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
	far     string // its URL across the cable
}

// federation is the regions west and east, which the cable links, and in one test north.
type federation struct {
	west, east, north *region
	cable             *wan.Link
}

func (f *federation) regions() []*region {
	return slices.DeleteFunc([]*region{f.west, f.east, f.north}, func(r *region) bool { return r == nil })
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

func (r *region) with(token string) *client.Client { return r.dial(client.Config{Token: token}) }

// once is an operator who does not retry, for calls that should get a 503.
func (r *region) once() *client.Client {
	token := testkit.Must(auth.Sign(secret.TokenKeys()[0], auth.Caller{Role: auth.Operator}, time.Now().Add(time.Hour)))(r.t)
	return r.dial(client.Config{Token: token, SingleAttempt: true})
}

func (r *region) dial(config client.Config) *client.Client {
	config.URLs = r.cluster.URLs()
	api := testkit.Must(client.New(config))(r.t)
	r.t.Cleanup(api.Close)
	return api
}

// awaitPrompt waits until a region would ask its neighbours about a point. It passes over one that was lately slow.
func (r *region) awaitPrompt(t *testing.T, p client.Point) {
	t.Helper()
	testkit.Await(t, "prompt links", func() bool {
		return !testkit.Must(r.Nearby(t.Context(), client.NearbyQuery{Center: p, RadiusM: 6000}))(t).Partial
	})
}

// bookAtBorder books again if the machine was too slow for a loan, until the first of the phones has the offer.
func (r *region) bookAtBorder(t *testing.T, pickup client.Point, phones ...phone) (trip client.Trip) {
	t.Helper()
	for try := 0; ; try++ {
		r.awaitPrompt(t, pickup)
		trip = awaitOffer(t, r, r.book(t, fmt.Sprint("bob", try), pickup).ID, phones...)
		if string(trip.DriverID) == phones[0].id || try == 4 || trip.History[len(trip.History)-1].Time.Sub(trip.CreatedAt) < regions.BorderWait {
			return trip
		}
		r.cancel(t, trip.ID)
	}
}

func (f *federation) join(t *testing.T) {
	f.cable = wan.New(20 * time.Millisecond)
	t.Cleanup(f.cable.Close)
	for _, r := range f.regions() {
		testkit.Must(r.NameRegion(t.Context(), r.name))(t)
		if r == f.north {
			r.far = r.behindTLS(t)
		} else {
			r.far = f.carry(t, r)
		}
	}
	f.draw(t, 0)
}

func (f *federation) carry(t *testing.T, r *region) string {
	return testkit.Must(f.cable.Carry(func() string { return *r.address.Load() }))(t)
}

// behindTLS gives the URL of a load balancer, which has HTTPS where SSL_CERT_FILE can make it trusted.
func (r *region) behindTLS(t *testing.T) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: *r.address.Load()})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(proxy)
	t.Cleanup(server.Close)
	if runtime.GOOS != "linux" {
		server.Start()
		return server.URL
	}
	server.StartTLS()
	// A process reads its roots once, and no other test here needs any.
	roots := filepath.Join(t.TempDir(), "roots.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := errors.Join(os.WriteFile(roots, certificate, 0o600), os.Setenv("SSL_CERT_FILE", roots)); err != nil {
		t.Fatal(err)
	}
	return server.URL
}

func box(west, south, east, north int) []byte {
	return fmt.Appendf(nil, `{"type": "Polygon", "coordinates": [[[%[1]d, %[2]d], [%[3]d, %[2]d], [%[3]d, %[4]d], [%[1]d, %[4]d], [%[1]d, %[2]d]]]}`, west, south, east, north)
}

// draw tells every region of every area, with the border between west and east at a longitude.
func (f *federation) draw(t *testing.T, lng int) {
	areas := map[string][]byte{"west": box(-5, -9, lng, 9), "east": box(lng, -9, 5, 9), "north": box(-5, 9, 5, 12)}
	for _, told := range f.regions() {
		for _, r := range f.regions() {
			urls := []string{r.far}
			if told == f.north {
				urls = r.cluster.URLs()
			}
			testkit.Must(told.PutRegion(t.Context(), r.name, client.RegionRequest{URLs: urls, Area: areas[r.name]}))(t)
		}
	}
}

func (r *region) link(to *region) client.RegionLink {
	links := testkit.Must(r.Cluster(r.t.Context()))(r.t).Links
	return links[slices.IndexFunc(links, func(l client.RegionLink) bool { return l.Region == to.name })]
}

// awaitSync waits until each region has all that the others have committed so far.
func (f *federation) awaitSync(t *testing.T) {
	t.Helper()
	for _, r := range f.regions() {
		since := time.Now()
		testkit.Await(t, r.name+" to catch up", func() bool {
			waited := time.Since(since).Seconds()
			return !slices.ContainsFunc(f.regions(), func(other *region) bool {
				if other == r {
					return false
				}
				l := r.link(other)
				return l.State != client.LinkUp || l.LagS == nil || *l.LagS >= waited
			})
		})
	}
}

// cut cuts the cable until the test ends, and waits for both regions to notice.
func (f *federation) cut(t *testing.T) {
	f.cable.Cut()
	t.Cleanup(func() { f.cable.Mend() })
	testkit.Await(t, "the link to go down", func() bool {
		return f.west.link(f.east).State == client.LinkDown && f.east.link(f.west).State == client.LinkDown
	})
}

func (f *federation) mend(t *testing.T) {
	f.cable.Mend()
	f.awaitSync(t)
}

// home names the regions that list a driver as theirs.
func (f *federation) home(t *testing.T, driverID string) string {
	var names []string
	for _, r := range f.regions() {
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
