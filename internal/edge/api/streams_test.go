package api_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// live is a test's share of a cluster with a secret. Its world is a backend's.
type live struct {
	*world
	secured secured
	page    string // of a listed origin
}

func TestStreams(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html><body>") }))
	t.Cleanup(page.Close)
	shared := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	cluster := testnode.New(t, func(_ int, c *node.Config) {
		c.Secret, c.CORSOrigins, c.Limits = shared, []string{page.URL}, admission.Limits{PersonRate: 6}
	})
	for range 3 {
		cluster.Add()
	}
	s := secured{url: cluster.URLs()[0], key: shared.TokenKeys()[0]}
	operator := s.as(t, forOperator)
	testkit.Must(operator.Init(t.Context(), client.InitRequest{Partitions: 8}))(t)
	cluster.AwaitHealthy()
	cluster.Configure(client.SettingsPatch{OfferTimeoutS: new(120.0), PositionTTLS: new(600.0)})
	start := func(t *testing.T) live {
		w := s.world(t)
		w.urls = cluster.URLs()
		return live{w, s, page.URL}
	}
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(live){
			"ride": live.testRide, "refusals": live.testRefusals, "limits": live.testLimits, "browser": live.testBrowser, "death": live.testDeadNode,
			"homes": live.testHomes,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(start(t))
			})
		}
	})

	l := start(t)
	conn := l.open(2, "backend", "/v1/drivers/ann/stream")
	go cluster.Stop(2)
	// Handing its partitions over may take the node so long that it first closes streams as unready.
	if closed := conn.end(); closed.Code != websocket.StatusGoingAway && closed.Code != 4503 || !strings.HasPrefix(closed.Reason, "stopping") {
		t.Errorf("a node that stops closes with %v", closed)
	}
}

// testRide has a stream of each kind at every node, so some are at the leader and some are not.
func (l live) testRide() {
	id := l.id("ann")
	ann := client.DriverAction{DriverID: id}
	var drivers, riders []phone
	for node := range l.urls {
		drivers = append(drivers, l.open(node, "driver:"+id, "/v1/drivers/"+id+"/stream"))
		if first := next[client.Driver](drivers[node]); first.ID != id || first.Status != client.DriverOffline {
			l.Errorf("an unknown driver is %+v", first)
		}
	}
	all := func(status client.DriverStatus) {
		l.Helper()
		for _, p := range drivers {
			until(p, func(d client.Driver) bool { return d.Status == status })
		}
	}
	drivers[0].report(l.north(300))
	all(client.DriverAvailable)
	for _, metres := range []float64{200, 100} {
		drivers[0].report(l.north(metres))
		l.awaitLocation(id, l.north(metres))
	}

	trip := l.request("rita")
	for node, p := range drivers {
		if d := next[client.Driver](p); d.Offer == nil || d.Offer.TripID != trip {
			l.Fatalf("after two moves and an offer, the next message is %+v", d)
		}
		riders = append(riders, l.open(node, "rider:"+l.id("rita"), "/v1/trips/"+trip+"/stream"))
		if seen := until(riders[node], func(t client.Trip) bool { return t.Status == client.TripOffered }); seen.DriverID != "" || seen.DriverLocation != nil {
			l.Errorf("a rider sees a driver who has not accepted: %+v", seen)
		}
	}
	testkit.Must(l.Accept(l.Context(), trip, ann))(l.T)
	all(client.DriverOnTrip)
	for _, metres := range []float64{50, 0} {
		drivers[1].report(l.north(metres))
		for _, p := range riders {
			until(p, func(t client.Trip) bool {
				return t.DriverLocation != nil && t.DriverLocation.Point() == l.north(metres)
			})
		}
	}

	own := l.open(0, "driver:"+id, "/v1/trips/"+trip+"/stream")
	next[client.Trip](own)
	testkit.Must(l.Cancel(l.Context(), trip, client.Cancellation{By: client.ByDriver, DriverID: id}))(l.T)
	own.wantEnd(4403, "forbidden")
	all(client.DriverAvailable)
	testkit.Must(l.Cancel(l.Context(), trip, client.Cancellation{By: client.ByRider}))(l.T)
	for _, p := range riders {
		until(p, func(t client.Trip) bool { return t.Status == client.TripCancelled })
		p.wantEnd(websocket.StatusNormalClosure, "finished")
	}
}

func (l live) testRefusals() {
	const path = "/v1/drivers/bob/stream"
	token := l.secured.token(l.T, "driver:bob", time.Hour)
	from := func(origin string) http.Header {
		return http.Header{"Sec-Websocket-Protocol": {"hailring, bearer." + token}, "Origin": {origin}}
	}
	for _, c := range []struct {
		path   string
		header http.Header
		want   int
	}{
		{path, nil, 401}, {path + "?access_token=" + token, nil, 401}, {path, l.bearer("driver:bob", -time.Hour), 401},
		{path, l.bearer("driver:eve", time.Hour), 403}, {"/v1/trips/none/stream", l.bearer("backend", time.Hour), 404},
		{path, from(l.urls[0]), 101}, {path, from(l.page), 101}, {path, from("https://other.example"), 403}, {path, from("null"), 403},
		{"/v1/drivers/bob", from(l.page), 401},
	} {
		if _, got := l.dial(l.urls[0]+c.path, c.header); got != c.want {
			l.Errorf("%s with %v: %d, want %d", c.path, c.header, got, c.want)
		}
	}
	l.secured.curl(l.T, "driver:bob", "GET "+path, "").wantProblem(l.T, 426, "upgrade_required", "WebSocket")

	for _, c := range []struct {
		message string
		code    websocket.StatusCode
		reason  string
	}{
		{`{"lat":91,"lng":5}`, 4422, "invalid_field: lat must be at most 90"}, {"{", 4400, "malformed_request"},
		{strings.Repeat(" ", 17<<10), websocket.StatusMessageTooBig, ""},
	} {
		p := l.open(0, "driver:bob", path)
		p.say(c.message)
		p.wantEnd(c.code, c.reason)
	}
	p := l.open(0, "driver:bob", path)
	_ = p.Write(p.ctx, websocket.MessageBinary, []byte(`{"lat":5,"lng":5}`))
	p.wantEnd(4400, "text")
	if got := statusOf(l.Driver(l.Context(), "bob")); got != http.StatusNotFound {
		l.Errorf("after only bad messages, reading the driver gives %d", got)
	}

	for ttl, status := time.Second, 0; status != http.StatusSwitchingProtocols; ttl *= 2 {
		p, status = l.dial(l.urls[0]+path, l.bearer("driver:bob", ttl))
	}
	p.wantEnd(4401, "token_expired")

	p = l.open(1, "driver:lost", "/v1/drivers/lost/stream")
	l.secured.curl(l.T, forOperator, "POST /v1/tokens/revoke", `{"role":"driver","subject":"lost"}`)
	p.wantEnd(4401, "token_revoked")
	p = l.open(1, "driver:fired", "/v1/drivers/fired/stream")
	p.report(l.town)
	until(p, func(d client.Driver) bool { return d.Location != nil })
	secured{url: l.urls[1], key: l.secured.key}.curl(l.T, forOperator, "PUT /v1/drivers/fired/profile", `{"suspended":true}`).want(l.T, 200)
	eventually(l.T, "the node has the suspension", func() bool {
		return secured{url: l.urls[1], key: l.secured.key}.curl(l.T, "driver:fired", "GET /v1/trips", "").status == http.StatusForbidden
	})
	_ = p.Write(p.ctx, websocket.MessageText, []byte(`{"lat":5,"lng":5}`)) // the stream may have closed already
	p.wantEnd(4403, "suspended")
	if d := testkit.Must(l.Driver(l.Context(), "fired"))(l.T); d.Location != nil && d.Location.Lat == 5 {
		l.Errorf("a suspended driver's fix was stored: %+v", d.Location)
	}
}

func (l live) testLimits() {
	const path = "/v1/drivers/cy/stream"
	var p phone
	for range admission.PollsPerPerson {
		p = l.open(1, "driver:cy", path)
	}
	if _, got := l.dial(l.urls[1]+path, l.bearer("driver:cy", time.Hour)); got != http.StatusTooManyRequests {
		l.Errorf("one stream too many gets %d", got)
	}
	eventually(l.T, "the streams are counted", func() bool {
		var open int
		_, after, _ := strings.Cut(curl(l.T, l.urls[1], "GET /metrics", "", "Authorization", l.bearer("monitor", time.Hour).Get("Authorization")).body, `requests_in_flight{class="stream"} `)
		_, _ = fmt.Sscan(after, &open)
		return open >= admission.PollsPerPerson
	})

	for range 1000 {
		_ = p.Write(p.ctx, websocket.MessageText, []byte(`{"lat":5,"lng":5}`))
	}
	p.wantEnd(4429, "rate_limited")
	eventually(l.T, "its place is free", func() bool {
		_, got := l.dial(l.urls[1]+path, l.bearer("driver:cy", time.Hour))
		return got == http.StatusSwitchingProtocols
	})
}

func (l live) testBrowser() {
	id := l.id("ann")
	page := browsertest.Open(l.T, l.page)
	page.Await(fmt.Sprintf(`(() => {
		const socket = new WebSocket(%q, ["hailring", "bearer." + %q]);
		socket.onopen = () => socket.send(JSON.stringify({lat: %v, lng: %v}));
		socket.onmessage = (event) => { window.driver = JSON.parse(event.data); };
		return socket;
	})()`, strings.Replace(l.urls[0], "http", "ws", 1)+"/v1/drivers/"+id+"/stream", l.secured.token(l.T, "driver:"+id, time.Hour), l.town.Lat, l.town.Lng))
	page.Await(`window.driver?.status === "available"`)
	page.Await(fmt.Sprintf(`window.driver.offer?.trip_id === %q`, l.request("rita")))
}

// doomed is a way to a node that can stop carrying bytes, and then break.
type doomed struct {
	net.Conn
	dead      *atomic.Bool
	swallowed chan<- struct{}
}

func (d doomed) Write(p []byte) (int, error) {
	if !d.dead.Load() {
		return d.Conn.Write(p)
	}
	d.swallowed <- struct{}{}
	return len(p), nil
}

func (l live) testDeadNode() {
	var dead atomic.Bool
	sockets, swallowed := make(chan net.Conn, 100), make(chan struct{}, 100)
	id := l.id("ann")
	ann := client.DriverAction{DriverID: id}
	app := testkit.Must(client.New(client.Config{
		URLs: l.urls, Token: l.secured.token(l.T, "driver:"+id, time.Hour), Timeout: patience, AttemptTimeout: patience,
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			sockets <- socket
			return doomed{socket, &dead, swallowed}, err
		}}},
	}))(l.T)
	ctx, cancel := context.WithTimeout(l.Context(), patience)
	defer cancel()
	fixes := make(chan client.Fix, 2)
	pull, stop := iter.Pull2(app.StreamDriver(ctx, id, fixes))
	defer stop()
	await := func(wanted func(client.Driver) bool) {
		l.Helper()
		for {
			if d, err, more := pull(); err != nil || !more {
				l.Fatalf("the stream ended: %v", err)
			} else if wanted(d) {
				return
			}
		}
	}
	die := func() {
		for len(sockets) > 0 {
			_ = (<-sockets).Close()
		}
		dead.Store(false)
	}
	fixes <- fixAt(l.town)
	await(func(d client.Driver) bool { return d.Status == client.DriverAvailable })

	die() // the client reconnects only when it is pulled, so the offer finds no stream
	trip := l.request("rita")
	l.awaitTrip(trip, client.TripOffered, id)
	await(func(d client.Driver) bool { return d.Offer != nil })
	testkit.Must(l.Accept(ctx, trip, ann))(l.T)
	testkit.Must(l.Start(ctx, trip, ann))(l.T)
	await(func(d client.Driver) bool { return len(d.Stops) == 1 })

	dead.Store(true)
	fixes <- fixAt(l.north(3))
	<-swallowed
	die()
	await(func(d client.Driver) bool { return d.Location.Point() == l.north(3) })

	var seen []client.TripStatus
	for t, err := range l.StreamTrip(ctx, trip) {
		if seen = append(seen, testkit.Must(t, err)(l.T).Status); len(seen) == 1 {
			testkit.Must(l.Complete(ctx, trip, ann))(l.T)
		}
	}
	if !slices.Equal(slices.Compact(seen), []client.TripStatus{client.TripInProgress, client.TripCompleted}) {
		l.Errorf("the trip's stream showed %v", seen)
	}
	for _, err := range app.StreamDriver(ctx, "another", nil) {
		if statusOf(0, err) != http.StatusForbidden {
			l.Errorf("another driver's stream gives %v", err)
		}
	}
}

// forwardCounter counts the replies that say that a heartbeat was forwarded.
type forwardCounter struct{ count *int }

func (f forwardCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && reply.Header.Get(client.ForwardedHeader) != "" {
		*f.count++
	}
	return reply, err
}

func (l live) testHomes() {
	var forwarded, first int
	gateway := testkit.Must(client.New(client.Config{
		URLs: l.urls, Token: l.secured.token(l.T, "backend", time.Hour), Timeout: patience, HTTPClient: &http.Client{Transport: forwardCounter{&forwarded}},
	}))(l.T)
	eventually(l.T, "no heartbeat of a round is forwarded", func() bool {
		forwarded = 0
		for i := range 20 {
			testkit.Must(gateway.Heartbeat(l.Context(), l.id(fmt.Sprint(i)), fixAt(l.town)))(l.T)
		}
		first = max(first, forwarded)
		return forwarded == 0
	})
	if first == 0 {
		l.Error("no reply said that its heartbeat was forwarded")
	}
}
