package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// wire is one connection to a node.
type wire struct {
	*testing.T
	socket net.Conn
	in     *bufio.Reader
}

func connect(t *testing.T, url string) wire {
	socket := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
	return wire{t, socket, bufio.NewReader(socket)}
}

func rawRequest(request, body string, headers ...string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: r1\r\n%sContent-Length: %d\r\n\r\n%s",
		request, strings.Join(append(headers, ""), "\r\n"), len(body), body)
}

// ask knows an express reply by its first header: net/http puts the date after the handler's.
func (w wire) ask(request string) (r response, express bool) {
	w.Helper()
	_ = w.socket.SetDeadline(time.Now().Add(patience))
	testkit.Must(io.WriteString(w.socket, request))(w.T)
	_, afterStatus, _ := strings.Cut(string(testkit.Must(w.in.Peek(64))(w.T)), "\r\n")
	express = strings.HasPrefix(afterStatus, "Date:")
	reply, err := http.ReadResponse(w.in, nil)
	if err != nil {
		w.Fatal(err)
	}
	defer reply.Body.Close()
	testkit.Must(http.ParseTime(reply.Header.Get("Date")))(w.T)
	reply.Header.Del("Date")
	reply.Header.Del("Content-Length") // net/http sends a long reply in chunks
	return response{reply.StatusCode, reply.Header, string(testkit.Must(io.ReadAll(reply.Body))(w.T))}, express
}

// twoWays sends requests to one node on new connections, and on a busy one.
type twoWays struct {
	url    string
	busy   wire
	warmUp string
}

func newTwoWays(t *testing.T, url string, headers ...string) twoWays {
	w := twoWays{url, connect(t, url), rawRequest("GET /v1/nearby?lat=80&lng=80", "", headers...)}
	t.Cleanup(func() { w.busy.socket.Close() })
	eventually(t, "the node is warm", func() bool {
		r, _ := w.busy.ask(w.warmUp)
		return strings.Contains(r.body, `"partial":false`)
	})
	return w
}

func (w twoWays) askBusy(request string) (r response, express bool) {
	for tries := 0; !express; tries++ {
		if _, express = w.busy.ask(w.warmUp); tries == 10 {
			w.busy.Fatal("a busy connection stays with net/http")
		}
	}
	return w.busy.ask(request)
}

// same wants equal replies, and a success to have come the short way if it is plain.
func (w twoWays) same(plain bool, request string) response {
	w.busy.Helper()
	fresh := connect(w.busy.T, w.url)
	defer fresh.socket.Close()
	want, wasExpress := fresh.ask(request)
	got, express := w.askBusy(request)
	if !reflect.DeepEqual(got, want) || wasExpress || plain && want.status == http.StatusOK && !express {
		w.busy.Errorf("%q\n  first on a connection: %v\n  later (express: %v): %v", request, want, express, got)
	}
	return got
}

func TestABusyConnectionGetsTheSameReplies(t *testing.T) {
	t.Parallel()
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.Dev = true })
	cluster.Add()
	newWorld(t, cluster.URLs()).change(patient)
	w := newTwoWays(t, cluster.URLs()[0])
	dated := `"time":"` + time.Now().Add(-time.Second).UTC().Format(time.RFC3339) + `"`
	fix := `{"lat":5,"lng":5,"heading":12.3,` + dated + `}`

	for _, id := range []string{"ann", "a%20b", "%C3%A9", "a%2Fb", "a%2525", "a+b", "%2E", "%FF", "%00", ".", "..", "", strings.Repeat("x", 129)} {
		w.same(true, rawRequest("POST /v1/drivers/"+id+"/location", fix))
	}
	for _, body := range []string{"", " ", "null", "{", "[]", `{"lat":91,"lng":0}`, "\ufeff" + fix, `{"x":1,` + fix[1:], fix + "x"} {
		w.same(true, rawRequest("POST /v1/drivers/ann/location", body))
		w.same(true, rawRequest("POST /v1/locations", body))
	}
	var fleet []string
	for i := range 30 {
		fleet = append(fleet, fmt.Sprintf(`{"driver_id":"d%d","lat":6.%03d,"lng":6,%s}`, i, i*i, dated))
	}
	batch := `{"locations":[` + strings.Join(fleet, ",")
	w.same(true, rawRequest("POST /v1/locations", batch+`]}`)).want(t, 200, `"accepted":30`)
	w.same(true, rawRequest("POST /v1/locations", batch+`,{}]}`)).want(t, 200, `"index":30`)
	for _, header := range []string{
		"Content-Type: text/plain", "Accept: text/html", "Origin: http://localhost", "Origin: http://other.test", "Sec-Fetch-Site: cross-site",
	} {
		w.same(true, rawRequest("POST /v1/drivers/ann/location", fix, header))
	}
	w.same(true, strings.Replace(w.warmUp, "localhost", "other.test", 1)).wantProblem(t, 403, "unknown_host", "")

	for _, query := range []string{
		"lat=6&lng=6", "lat=6.02&lng=6", "lat=90&lng=-180", "lat=-90.1&lng=6", "lat=6&lng=180.1", "lat=NaN&lng=6", "lat=6", "lat=&lng=6", "lat=%36&lng=6e0", "",
	} {
		w.same(true, rawRequest("GET /v1/nearby?"+query, ""))
	}
	for _, more := range []string{
		"radius_m=0", "radius_m=-1", "radius_m=50000&limit=1000", "radius_m=50001", "radius_m=x", "limit=1", "limit=0", "limit=1001",
		"limit=1.5", "limit=010", "requires=pet%2Cramp", "requires=,", "requires=%zz",
	} {
		w.same(true, rawRequest("GET /v1/nearby?lat=6&lng=6&"+more, ""))
	}
	for _, request := range []string{
		"GET /v1/nearby?lat=6&lng=6&lat=7", "GET /v1/nearby?lat=6&lng=6&limit=", "GET /v1/nearby?lat=6&lng=6&other=1",
		"GET /v1/nearby?lat=6&lng=6", "POST /v1/nearby", "GET /v1/locations", "POST /v1/drivers/ann/location?x=%zz", "POST /v1/drivers/ann/location/",
	} {
		w.same(false, rawRequest(request, fix))
	}
	for request, body := range map[string]string{
		"GET /v1/nearby?lat=6&lng=6&radius=5": "", "POST /v1/drivers/ann/location?radius=5": fix, "POST /v1/locations?radius=5": batch + "]}",
	} {
		w.same(false, rawRequest(request, body)).wantProblem(t, 422, "invalid_field", `unknown query parameter "radius"`)
	}
}

func TestABusyConnectionIsHeldToTokensAndLimits(t *testing.T) {
	t.Parallel()
	shared := testkit.Must(auth.ParseSecret(auth.GenerateSecret()))(t)
	cluster := testnode.New(t, func(_ int, c *node.Config) {
		c.Dev, c.Secret, c.Limits = true, shared, admission.Limits{PersonRate: 5}
	})
	cluster.Add()
	s := secured{url: cluster.URLs()[0], key: shared.TokenKeys()[0]}
	s.curl(t, forOperator, "PATCH /v1/settings", `{"position_ttl_s":600}`).want(t, 200) // the one fix must last
	bearer := func(caller string, ttl time.Duration) string {
		return "Authorization: Bearer " + s.token(t, caller, ttl)
	}
	w := newTwoWays(t, s.url, bearer("backend", time.Hour))
	fix := `{"driver_id":"ann","lat":5,"lng":5,"time":"` + time.Now().Add(-time.Second).UTC().Format(time.RFC3339) + `"}`
	heartbeat := func(header string) string { return rawRequest("POST /v1/drivers/ann/location", fix, header) }
	nearby := func(header string) string { return rawRequest("GET /v1/nearby?lat=5&lng=5", "", header) }

	headers := []string{"No: token", "Authorization: Bearer wrong", bearer("backend", -time.Hour)}
	for _, caller := range strings.Fields(forTokens) {
		headers = append(headers, bearer(caller, time.Hour))
	}
	for _, header := range headers {
		w.same(true, heartbeat(header))
		w.same(true, rawRequest("POST /v1/locations", `{"locations":[`+fix+`]}`, header))
		w.same(true, nearby(header))
	}
	w.same(true, heartbeat(bearer("driver:bob", time.Hour))).wantProblem(t, 403, "forbidden", "bob")
	if seen := w.same(true, nearby(bearer("rider:rita", time.Hour))); !strings.Contains(seen.body, `"lat":`) || strings.Contains(seen.body, `"lat":5,`) || strings.Contains(seen.body, "ann") {
		t.Errorf("a rider sees %s", seen.body)
	}

	var limited response
	var express bool
	eventually(t, "ann is over her rate", func() bool {
		limited, express = w.askBusy(heartbeat(bearer("driver:ann", time.Hour)))
		return limited.status != http.StatusOK
	})
	limited.wantProblem(t, 429, "rate_limited", "")
	if !express || limited.header.Get("Retry-After") != "1" {
		t.Errorf("express: %v, with %v", express, limited.header)
	}
	eventually(t, "the refusal is counted", func() bool {
		for line := range strings.Lines(s.curl(t, "monitor", "GET /metrics", "").body) {
			if strings.Contains(line, `"position"`) && strings.Contains(line, `"rate_limited"`) {
				return strings.HasSuffix(line, " 1\n")
			}
		}
		return false
	})
}
