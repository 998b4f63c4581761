package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

// node is a server that records what it is asked.
type node struct {
	*httptest.Server
	conns atomic.Int64

	mu   sync.Mutex
	seen []seen
}

type seen struct {
	target, key, authorization, body string
	at                               time.Time
}

func startNode(t *testing.T, handle http.HandlerFunc) *node {
	n := &node{}
	n.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.mu.Lock()
		n.seen = append(n.seen, seen{r.RequestURI, r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), string(body), time.Now()})
		n.mu.Unlock()
		handle(w, r)
	}))
	n.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			n.conns.Add(1)
		}
	}
	n.Start()
	t.Cleanup(n.Close)
	return n
}

func (n *node) requests() []seen {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.seen)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func busy(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		answer(status, `{"code":"unavailable","detail":"no leader"}`)(w, r)
	}
}

func frozen(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// inTurn gives each request to the next handler, and the rest to the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(calls.Add(1)), len(handlers))-1](w, r)
	}
}

var working = answer(http.StatusOK, `{"id":"t1","version":1}`)

func newClient(t *testing.T, config client.Config, nodes ...*node) *client.Client {
	for _, n := range nodes {
		config.URLs = append(config.URLs, n.URL)
	}
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestRequestsAreSpreadOverTheWorkingNodes(t *testing.T) {
	down, a, b := startNode(t, busy(503, "1")), startNode(t, working), startNode(t, working)
	c := newClient(t, client.Config{Token: "secret\n"}, down, a, b)
	start := time.Now()
	for range 60 {
		if _, err := c.Trip(t.Context(), "t1"); err != nil {
			t.Fatal(err)
		}
	}
	probes := int(time.Since(start) / (2 * time.Second))
	if got := len(down.requests()); got < 1 || got > 1+probes {
		t.Errorf("the failing node was asked %d times, want once and %d probes", got, probes)
	}
	if na, nb := len(a.requests()), len(b.requests()); na != 30 || nb != 30 {
		t.Errorf("the working nodes got %d and %d requests, want 30 each", na, nb)
	}
	if got := a.requests()[0].authorization; got != "Bearer secret" {
		t.Errorf("Authorization = %q", got)
	}
}

func TestAFailureMovesToAnotherNodeWithTheSameRequest(t *testing.T) {
	cutShort := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, `{"id":`)
	}
	// Honouring these Retry-Afters before trying the other node would time the call out.
	for name, failure := range map[string]http.HandlerFunc{
		"503": busy(503, "3600"), "429": busy(429, "3600"), "proxy": answer(502, "<html>"),
		"lost reply": hangUp, "half a reply": cutShort, "frozen": frozen,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			handle := inTurn(failure, working)
			a, b := startNode(t, handle), startNode(t, handle)
			var config client.Config
			if name == "frozen" {
				config.AttemptTimeout = time.Second
			}
			trip, err := newClient(t, config, a, b).RequestTrip(t.Context(), client.TripRequest{RiderID: "r"})
			if err != nil || trip.ID != "t1" {
				t.Fatalf("got %+v, %v", trip, err)
			}
			first, second := a.requests()[0], b.requests()[0]
			if first.key == "" || first.key != second.key || first.body != second.body {
				t.Errorf("the retry differs: %+v, %+v", first, second)
			}
		})
	}
}

func TestANodeThatIsDownIsPassedOverAndTriedAgainLater(t *testing.T) {
	t.Parallel()
	flaky, steady := startNode(t, inTurn(hangUp, working)), startNode(t, working)
	c := newClient(t, client.Config{}, flaky, steady)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); len(flaky.requests()) < 3; <-tick {
		if _, err := c.Trip(ctx, "t1"); err != nil {
			t.Fatal(err)
		}
	}
	if asked := flaky.requests(); asked[1].at.Sub(asked[0].at) < 2*time.Second {
		t.Errorf("the node rested for only %v", asked[1].at.Sub(asked[0].at))
	}
}

func TestRetryAfterIsHonouredOnceEveryNodeRefused(t *testing.T) {
	t.Parallel()
	n := startNode(t, inTurn(busy(503, "1"), working))
	if _, err := newClient(t, client.Config{}, n).Trip(t.Context(), "t1"); err != nil {
		t.Fatal(err)
	}
	if asked := n.requests(); asked[1].at.Sub(asked[0].at) < time.Second {
		t.Errorf("retried after %v", asked[1].at.Sub(asked[0].at))
	}
}

func TestGivingUpKeepsTheCause(t *testing.T) {
	t.Parallel()
	n := startNode(t, busy(503, "3600"))
	_, err := newClient(t, client.Config{Timeout: 2 * time.Second}, n).Trip(t.Context(), "t1")
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || problem.Code != "unavailable" || problem.RetryAfter != time.Hour || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	n := startNode(t, func(w http.ResponseWriter, r *http.Request) { cancel(); frozen(w, r) })
	if _, err := newClient(t, client.Config{}, n).Trip(ctx, "t1"); !errors.Is(err, context.Canceled) || len(n.requests()) != 1 {
		t.Errorf("got %v after %d requests", err, len(n.requests()))
	}
}

func TestARefusalIsNotRetried(t *testing.T) {
	n := startNode(t, answer(409, `{"title":"Conflict","status":409,"code":"wrong_state","detail":"the trip has ended"}`))
	_, err := newClient(t, client.Config{}, n).Accept(t.Context(), "t1", client.DriverAction{DriverID: "d"})
	want := client.Problem{Title: "Conflict", Status: 409, Code: "wrong_state", Detail: "the trip has ended"}
	if problem, ok := errors.AsType[*client.Problem](err); !ok || *problem != want || len(n.requests()) != 1 {
		t.Errorf("got %v after %d requests", err, len(n.requests()))
	}
}

func TestSingleAttemptSendsAWriteOnce(t *testing.T) {
	// The hang-up comes on a reused connection, where net/http would resend by itself.
	n := startNode(t, inTurn(working, hangUp, busy(503, "0"), working))
	c := newClient(t, client.Config{SingleAttempt: true}, n)
	for i, wantFailure := range []bool{false, true, true, false} {
		_, err := c.Start(t.Context(), "t1", client.DriverAction{DriverID: "d"})
		if (err != nil) != wantFailure || len(n.requests()) != i+1 {
			t.Fatalf("call %d: %v after %d requests", i, err, len(n.requests()))
		}
	}
}

func TestEveryWriteHasItsOwnKeyUnlessOneIsGiven(t *testing.T) {
	n := startNode(t, working)
	c, ctx := newClient(t, client.Config{}, n), t.Context()
	for _, key := range []string{"", "mine"} {
		_, err1 := c.RequestTrip(ctx, client.TripRequest{IdempotencyKey: key})
		_, err2 := c.Decline(ctx, "t1", client.DriverAction{IdempotencyKey: key})
		_, err3 := c.Cancel(ctx, "t1", client.Cancellation{IdempotencyKey: key})
		_, err4 := c.UpdateDriver(ctx, "d", client.DriverUpdate{IdempotencyKey: key})
		if err := errors.Join(err1, err2, err3, err4); err != nil {
			t.Fatal(err)
		}
	}
	uses := map[string]int{}
	for _, r := range n.requests() {
		uses[r.key]++
	}
	if len(uses) != 5 || uses["mine"] != 4 || uses[""] != 0 {
		t.Errorf("keys used: %v", uses)
	}
}

func TestATripThatIsNotYetReadableIsFollowedToItsEnd(t *testing.T) {
	n := startNode(t, inTurn(
		answer(202, `{"id":"t1"}`),
		answer(200, `{"id":"t1","version":1,"status":"searching"}`),
		answer(200, `{"id":"t1","version":1,"status":"searching"}`),
		answer(200, `{"id":"t1","version":2,"status":"unmatched"}`)))
	c := newClient(t, client.Config{}, n)
	trip, err := c.RequestTrip(t.Context(), client.TripRequest{})
	if err != nil || trip.ID != "t1" || trip.Version != 0 {
		t.Fatalf("got %+v, %v", trip, err)
	}
	trip, err = c.AwaitTrip(t.Context(), trip.ID, func(trip client.Trip) bool { return trip.Status == client.TripAccepted })
	if err != nil || trip.Status != client.TripUnmatched {
		t.Fatalf("got %+v, %v", trip, err)
	}
	if got := n.requests()[3].target; got != "/v1/trips/t1?after_version=1&wait_s=20" {
		t.Errorf("polled %s", got)
	}
}

func TestALongPollMayOutlastTheTimeouts(t *testing.T) {
	t.Parallel()
	n := startNode(t, func(w http.ResponseWriter, r *http.Request) { time.Sleep(100 * time.Millisecond); working(w, r) })
	c := newClient(t, client.Config{Timeout: time.Millisecond, AttemptTimeout: time.Millisecond}, n)
	if _, err := c.PollTrip(t.Context(), "t1", 1, time.Minute); err != nil {
		t.Error(err)
	}
}

func TestTripsWalksThePages(t *testing.T) {
	n := startNode(t, inTurn(
		answer(200, `{"trips":[{"id":"a"},{"id":"b"}],"cursor":"c1"}`),
		answer(200, `{"trips":[],"cursor":"c2"}`),
		answer(200, `{"trips":[{"id":"c"}],"cursor":null}`)))
	var ids []string
	for trip, err := range newClient(t, client.Config{}, n).Trips(t.Context(), client.TripFilter{RiderID: "a&b"}) {
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, trip.ID)
	}
	if last := n.requests()[2].target; !slices.Equal(ids, []string{"a", "b", "c"}) || last != "/v1/trips?cursor=c2&rider_id=a%26b" {
		t.Errorf("got %v, last from %s", ids, last)
	}
}

func TestIDsStayInTheirPathSegment(t *testing.T) {
	n := startNode(t, working)
	c := newClient(t, client.Config{URLs: []string{" " + strings.TrimPrefix(n.URL, "http://") + "/base/"}})
	for i, tc := range [][2]string{{"a/b?c#d", "a%2Fb%3Fc%23d"}, {".", "%2E"}, {"..", "%2E%2E"}, {"é 1%", "%C3%A9%201%25"}} {
		if _, err := c.Driver(t.Context(), tc[0]); err != nil {
			t.Fatal(err)
		}
		if got := n.requests()[i].target; got != "/base/v1/drivers/"+tc[1] {
			t.Errorf("%q went to %s", tc[0], got)
		}
	}
}

func TestConnectionsAreKeptForManyGoroutines(t *testing.T) {
	const goroutines = 200
	var arrived sync.WaitGroup
	n := startNode(t, func(w http.ResponseWriter, r *http.Request) { arrived.Done(); arrived.Wait(); working(w, r) })
	c := newClient(t, client.Config{AttemptTimeout: time.Minute, Timeout: time.Minute}, n)
	for range 2 {
		arrived.Add(goroutines)
		var callers sync.WaitGroup
		for range goroutines {
			callers.Go(func() {
				if _, err := c.Trip(t.Context(), "t1"); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	}
	if got := n.conns.Load(); got != goroutines {
		t.Errorf("%d connections were opened, want %d", got, goroutines)
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	for _, config := range []client.Config{
		{}, {URLs: []string{""}}, {URLs: []string{"ftp://node"}}, {URLs: []string{"http://node?x"}},
		{URLs: []string{"node"}, Token: "a\nb"}, {URLs: []string{"node"}, Timeout: -1},
	} {
		if _, err := client.New(config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}

func TestOptionalIsNullWhenEmpty(t *testing.T) {
	got, err := json.Marshal([]client.Optional{"", `a"b`})
	if err != nil || string(got) != `[null,"a\"b"]` {
		t.Errorf("got %s, %v", got, err)
	}
}
