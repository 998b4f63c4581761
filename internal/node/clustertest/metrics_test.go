package clustertest

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/ring"
)

func fetch(t *testing.T, url, requestID string) (status int, header http.Header, body string) {
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	request.Header.Set("X-Request-Id", requestID)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode, reply.Header, string(testkit.Must(io.ReadAll(reply.Body))(t))
}

// awaitSum waits until a series adds up to want over the nodes.
func awaitSum(t *testing.T, urls []string, series string, want float64) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^hailring_` + regexp.QuoteMeta(series) + ` (.*)$`)
	testkit.Await(t, fmt.Sprint(series, " is ", want), func() bool {
		var sum float64
		for _, url := range urls {
			_, _, page := fetch(t, url+"/metrics", "")
			match := line.FindStringSubmatch(page)
			if match == nil {
				t.Fatalf("no %s in %s", series, page)
			}
			sum += testkit.Must(strconv.ParseFloat(match[1], 64))(t)
		}
		return sum == want
	})
}

// sendRaw writes the start of a request, and leaves the connection open.
func sendRaw(t *testing.T, url, text string) net.Conn {
	conn := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
	t.Cleanup(func() { conn.Close() })
	testkit.Must(io.WriteString(conn, text))(t)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	testkit.Must(io.ReadAll(reply.Body))(t)
	return reply.StatusCode
}

// leaderOf talks to the node that leads a key's partition.
func leaderOf(t *testing.T, c *testnode.Cluster, key string) (leader *client.Client) {
	testkit.Await(t, "a leader", func() bool {
		for i := range c.URLs() {
			leader = c.Client(i)
			view := testkit.Must(leader.Cluster(t.Context()))(t)
			if view.Partitions[ring.Partition(key, len(view.Partitions))].Leader == view.NodeID {
				return true
			}
		}
		return false
	})
	return leader
}

func TestAClusterUnderWatch(t *testing.T) {
	t.Parallel()
	logFile := testkit.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	t.Cleanup(func() { logFile.Close() })
	logged := func() string { return string(testkit.Must(os.ReadFile(logFile.Name()))(t)) }
	log := slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c := testnode.New(t, func(_ int, config *node.Config) { config.Log, config.Limits.Polls = log, 1 })
	for range 3 {
		c.Add()
	}
	testkit.Must(c.Client(2).Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	c.AwaitHealthy()
	c.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0)})
	api, urls, ctx := c.Client(), c.URLs(), t.Context()
	loud := regexp.MustCompile(`level=(INFO|WARN|ERROR).*`)
	startup := len(logged())

	const post = "POST /v1/drivers/ann/location HTTP/1.1\r\nHost: localhost\r\n"
	stalledHeader := sendRaw(t, urls[0], post)
	stalledBody := sendRaw(t, urls[0], post+"Content-Length: 20\r\n\r\n{")

	id := testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Pickup: home, Dropoff: client.Point{Lat: 61.25, Lng: 87.65}}))(t).ID
	// A forwarded heartbeat that is slow goes to a second replica, and counts twice.
	annsHome, heartbeats := leaderOf(t, c, "ann"), 0.0
	testkit.Await(t, "the offer", func() bool {
		testkit.Must(annsHome.Heartbeat(ctx, "ann", client.Fix{Lat: home.Lat, Lng: home.Lng, Time: time.Now()}))(t)
		heartbeats++
		return testkit.Must(api.PollTrip(ctx, id, 1, time.Second))(t).DriverID == "ann"
	})
	trip := testkit.Must(api.Accept(ctx, id, client.DriverAction{DriverID: "ann"}))(t)

	t.Run("the nodes' metrics add up", func(t *testing.T) {
		for series, want := range map[string]float64{
			"trips_requested_total": 1, "time_to_match_seconds_count": 1, `trips_open{status="accepted"}`: 1,
			"position_updates_total": heartbeats, "partitions_led": 4, "partitions_leaderless": 0, "outbox_messages": 0, "ready": 3, "cluster_version": 3 * float64(dispatch.Newest),
		} {
			awaitSum(t, urls, series, want)
		}
	})
	t.Run("a request's id follows it to the leader", func(t *testing.T) {
		for _, url := range urls {
			if _, header, _ := fetch(t, url+"/v1/trips/"+id, "mine-7"); header.Get("X-Request-Id") != "mine-7" {
				t.Errorf("the reply's id is %q", header.Get("X-Request-Id"))
			}
		}
		if !strings.Contains(logged(), `msg="forwarded call" request_id=mine-7`) {
			t.Error("no leader logged the id")
		}
		if _, header, _ := fetch(t, urls[0]+"/healthz", "two words"); len(header.Get("X-Request-Id")) != 16 {
			t.Errorf("an unusable id became %q", header.Get("X-Request-Id"))
		}
	})
	t.Run("a poll past the limit is refused, and a read is not", func(t *testing.T) {
		poll := fmt.Sprintf("/v1/trips/%s?after_version=%d&wait_s=60", id, trip.Version)
		open := sendRaw(t, urls[1], "GET "+poll+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
		awaitSum(t, urls, `requests_in_flight{class="poll"}`, 1)
		if status, header, body := fetch(t, urls[1]+poll, ""); status != 503 || header.Get("Retry-After") == "" || !strings.Contains(body, `"overloaded"`) {
			t.Errorf("got %d %s", status, body)
		}
		testkit.Must(c.Client(1).Trip(ctx, id))(t)
		open.Close()
		awaitSum(t, urls, `requests_in_flight{class="poll"}`, 0)
		awaitSum(t, urls, `requests_shed_total{class="poll",reason="overloaded"}`, 1)
	})
	t.Run("sizes", func(t *testing.T) {
		chunked := func(pad int) string {
			body := `{"lat":1,"lng":1,"pad":"` + strings.Repeat("x", pad) + `"}`
			return fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		}
		for rest, want := range map[string]int{
			"Content-Length: 5000000000\r\n\r\n":                          413,
			"Content-Length: 20000000\r\n\r\n" + strings.Repeat(" ", 2e7): 413,
			"X-Pad: " + strings.Repeat("x", 70<<10) + "\r\n\r\n":          431,
			chunked(1): 200, chunked(100_000): 200, chunked(1 << 20): 413,
		} {
			if got := statusOn(t, sendRaw(t, urls[2], post+rest)); got != want {
				t.Errorf("%.50q: got %d, want %d", rest, got, want)
			}
		}
	})
	t.Run("slow clients are cut off", func(t *testing.T) {
		if got := statusOn(t, stalledBody); got != 408 {
			t.Errorf("a stalled body got %d", got)
		}
		_ = stalledHeader.SetDeadline(time.Now().Add(time.Minute))
		testkit.Must(io.ReadAll(stalledHeader))(t)
	})
	t.Run("none of that, nor the idle time, was logged", func(t *testing.T) {
		if lines := loud.FindAllString(logged()[startup:], -1); lines != nil {
			t.Error(lines)
		}
	})
	t.Run("a dead node shows", func(t *testing.T) {
		c.Stop(2)
		awaitSum(t, urls[:1], "partitions_under_replicated", 4)
		awaitSum(t, urls[:1], `nodes{state="dead"}`, 1)
	})
}
