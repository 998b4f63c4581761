package clustertest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

type delivery struct {
	event  client.Event
	header http.Header
	body   []byte
}

func (d delivery) signedBy(t *testing.T, secret string) bool {
	return testkit.Must(standardwebhooks.NewWebhook(secret))(t).Verify(d.body, d.header) == nil
}

// receiver is an endpoint on loopback, and its webhook.
type receiver struct {
	client.Webhook
	t   *testing.T
	api *client.Client

	mu     sync.Mutex
	status func(client.Event) int
	taken  []delivery
}

func always(status int) func(client.Event) int { return func(client.Event) int { return status } }

func register(t *testing.T, api *client.Client, status func(client.Event) int, types ...string) *receiver {
	r := &receiver{t: t, api: api, status: status}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.Webhook = testkit.Must(api.CreateWebhook(t.Context(), client.WebhookRequest{URL: server.URL + "/hook", Types: types}))(t)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	d := delivery{header: request.Header, body: body}
	var spec struct{ Timestamp time.Time }
	if err := errors.Join(json.Unmarshal(body, &d.event), json.Unmarshal(body, &spec)); err != nil || request.URL.Path != "/hook" ||
		!spec.Timestamp.Equal(d.event.Time) || strings.Contains(d.header.Get("webhook-id"), ".") {
		r.t.Errorf("%s %v %s: %v", request.URL, d.header, body, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.status(d.event)
	if status < 300 {
		r.taken = append(r.taken, d)
	}
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(status)
}

func (r *receiver) answer(status func(client.Event) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func (r *receiver) await(what string, met func(client.Webhook) bool) (hook client.Webhook) {
	r.t.Helper()
	testkit.Await(r.t, what, func() bool {
		hook = testkit.Must(r.api.Webhook(r.t.Context(), r.ID))(r.t)
		return met(hook)
	})
	return hook
}

// drain waits until so many events are pending, and gives those taken since the last call.
func (r *receiver) drain(pending uint64) (taken []delivery) {
	r.t.Helper()
	r.await("the webhook to catch up", func(w client.Webhook) bool { return w.Delivery.Pending == pending })
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, r.taken = r.taken, nil
	return taken
}

func (r *receiver) patch(patch client.WebhookPatch) {
	r.t.Helper()
	testkit.Must(r.api.PatchWebhook(r.t.Context(), r.ID, patch))(r.t)
}

// wantEvents compares first arrivals with the feed's events of these trips.
func (r *receiver) wantEvents(taken []delivery, trips ...string) {
	r.t.Helper()
	want, got := map[string][]client.Event{}, map[string][]client.Event{}
	for _, e := range testkit.Must(r.api.Events(r.t.Context(), client.EventQuery{Limit: 1000}))(r.t).Events {
		if slices.Contains(trips, e.Subject) && (len(r.Types) == 0 || slices.Contains(r.Types, e.Type)) {
			want[e.Subject] = append(want[e.Subject], e)
		}
	}
	for _, d := range taken {
		if !d.signedBy(r.t, r.Secret) {
			r.t.Errorf("%s is not signed", d.event.ID)
		}
		if !slices.ContainsFunc(got[d.event.Subject], func(e client.Event) bool { return e.ID == d.event.ID }) {
			got[d.event.Subject] = append(got[d.event.Subject], d.event)
		}
	}
	if len(want) != len(trips) || !reflect.DeepEqual(got, want) {
		r.t.Fatalf("the webhook got\n%+v\nand the feed has\n%+v", got, want)
	}
}

// cancelTrips makes two events for each trip, spread over some towns.
func cancelTrips(t *testing.T, api *client.Client, count, towns int) (ids []string) {
	for i := range count {
		town := client.Point{Lat: 10, Lng: float64(10 + i%towns)}
		trip := testkit.Must(api.RequestTrip(t.Context(), client.TripRequest{RiderID: rand.Text(), Pickup: town, Dropoff: town}))(t)
		testkit.Must(api.Cancel(t.Context(), trip.ID, client.Cancellation{By: client.ByRider}))(t)
		ids = append(ids, trip.ID)
	}
	return ids
}

func codeOf[T any](_ T, err error) string {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Code
	}
	return ""
}
