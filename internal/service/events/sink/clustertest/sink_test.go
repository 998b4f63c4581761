package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

const events, positionStream = "HAILRING_EVENTS", "HAILRING_POSITIONS"

// broker is a real NATS server that comes back at the same port.
type broker struct {
	*server.Server
	dir  string
	port int
	conn *nats.Conn
}

func (b *broker) start(t *testing.T) {
	b.Server = testkit.Must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: b.port, JetStream: true, StoreDir: b.dir, NoSigs: true}))(t)
	if b.Start(); !b.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	b.conn = testkit.Must(nats.Connect(b.ClientURL()))(t)
}

func (b *broker) stop() {
	b.conn.Close()
	b.Shutdown()
	b.WaitForShutdown()
}

func (b *broker) stored(t *testing.T, name string) (messages []*jetstream.RawStreamMsg) {
	stream, err := testkit.Must(jetstream.New(b.conn))(t).Stream(t.Context(), name)
	if err != nil {
		return nil // it is made with its first message
	}
	for seq := range stream.CachedInfo().State.LastSeq {
		messages = append(messages, testkit.Must(stream.GetMsg(t.Context(), seq+1))(t))
	}
	return messages
}

// awaitFeed waits for NATS to hold the feed: each event once, in order for each trip.
func (b *broker) awaitFeed(t *testing.T, api *client.Client, count int) {
	t.Helper()
	want, got := map[string][]client.Event{}, map[string][]client.Event{}
	for _, e := range testkit.Must(api.Events(t.Context(), client.EventQuery{Limit: 1000}))(t).Events {
		want[e.Subject] = append(want[e.Subject], e)
	}
	var messages []*jetstream.RawStreamMsg
	testkit.Await(t, "the events reach NATS", func() bool { messages = b.stored(t, events); return len(messages) >= count })
	for _, m := range messages {
		var e client.Event
		if err := json.Unmarshal(m.Data, &e); err != nil || m.Subject != "hailring.events."+e.Type || m.Header.Get(jetstream.MsgIDHeader) != e.ID {
			t.Fatalf("%s %v %s: %v", m.Subject, m.Header, m.Data, err)
		}
		got[e.Subject] = append(got[e.Subject], e)
	}
	if len(messages) != count || !reflect.DeepEqual(got, want) {
		t.Fatalf("NATS has %d events, want %d:\n%+v\nThe feed has\n%+v", len(messages), count, got, want)
	}
}

// connected reports whether a node has NATS. Until then it drops positions.
func connected(t *testing.T, url string) bool {
	reply, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return bytes.Contains(testkit.Must(io.ReadAll(reply.Body))(t), []byte("\nhailring_sink_connected 1\n"))
}

func TestSink(t *testing.T) {
	// While the broker is down, any socket could take a port that the system had picked.
	b := &broker{dir: t.TempDir(), port: testkit.Must(localcluster.FreePort(0))(t)}
	log := testkit.Must(os.CreateTemp(t.TempDir(), "log"))(t)
	t.Cleanup(func() { log.Close() })
	b.start(t)
	t.Cleanup(b.stop)
	url := b.ClientURL()
	b.stop()
	c := testnode.New(t, func(_ int, config *node.Config) {
		config.NATS, config.Log = url, slog.New(slog.NewTextHandler(log, nil))
	})
	for range 3 {
		c.Add()
	}
	testkit.Must(c.Client(2).Init(t.Context(), client.InitRequest{Partitions: 8}))(t)
	c.AwaitHealthy()
	api, made := c.Client(), 0
	cancelTrips := func(t *testing.T, count int) {
		for range count {
			made++
			town := client.Point{Lat: 10, Lng: float64(10 + made%7)}
			trip := testkit.Must(api.RequestTrip(t.Context(), client.TripRequest{RiderID: fmt.Sprint(made), Pickup: town, Dropoff: town}))(t)
			testkit.Must(api.Cancel(t.Context(), trip.ID, client.Cancellation{By: client.ByRider}))(t)
		}
	}

	t.Run("dispatch starts without NATS, and events catch up", func(t *testing.T) {
		cancelTrips(t, 10)
		testkit.Must(api.Heartbeat(t.Context(), "lost", client.Fix{Lat: 50, Lng: 50}))(t)
		// The count varies: a new leader tells the sink of each driver's last fix again.
		testkit.Await(t, "the outage and the drop are logged", func() bool {
			text := string(testkit.Must(os.ReadFile(log.Name()))(t))
			return strings.Contains(text, "cannot reach NATS") && strings.Contains(text, "positions did not reach NATS")
		})
		b.start(t)
		b.awaitFeed(t, api, 2*made)
	})

	t.Run("positions arrive as a batch of locations", func(t *testing.T) {
		for _, url := range c.URLs() {
			testkit.Await(t, "every node to reach NATS", func() bool { return connected(t, url) })
		}
		var fixes []client.DriverFix
		at := time.Now().Truncate(time.Millisecond).UTC()
		for i := range 4000 {
			fixes = append(fixes, client.DriverFix{DriverID: fmt.Sprintf(`"é.*> %04d`, i), Fix: client.Fix{Lat: 50, Lng: 50 + float64(i)/1e4, Time: at}})
		}
		testkit.Must(api.Heartbeats(t.Context(), fixes))(t)
		var got []client.DriverFix
		testkit.Await(t, "the positions reach NATS", func() bool {
			got = nil
			for _, m := range b.stored(t, positionStream) {
				var body struct{ Locations []client.DriverFix }
				if err := json.Unmarshal(m.Data, &body); err != nil || m.Header.Get(jetstream.MsgIDHeader) == "" {
					t.Fatalf("%v %s: %v", m.Header, m.Data, err)
				}
				got = append(got, body.Locations...)
			}
			// A new leader repeats each driver's last fix, that of the lost one too.
			got = slices.DeleteFunc(got, func(fix client.DriverFix) bool { return fix.DriverID == "lost" })
			slices.SortFunc(got, func(a, b client.DriverFix) int { return strings.Compare(a.DriverID, b.DriverID) })
			got = slices.Compact(got)
			return len(got) >= len(fixes)
		})
		if !slices.Equal(got, fixes) {
			t.Errorf("got %d positions from %+v, want %d from %+v", len(got), got[0], len(fixes), fixes[0])
		}
	})

	t.Run("new leaders neither skip nor repeat", func(t *testing.T) {
		cancelTrips(t, 10)
		b.stop()
		cancelTrips(t, 10)
		c.Stop(0)
		api = c.Client(1, 2)
		b.start(t)
		cancelTrips(t, 10)
		b.awaitFeed(t, api, 2*made)
	})

	t.Run("a deleted stream is made again", func(t *testing.T) {
		if err := testkit.Must(jetstream.New(b.conn))(t).DeleteStream(t.Context(), events); err != nil {
			t.Fatal(err)
		}
		cancelTrips(t, 1)
		testkit.Await(t, "the events reach NATS", func() bool { return len(b.stored(t, events)) >= 2 })
	})
}

func TestAFullQueueDropsAndCountsWithoutAllocating(t *testing.T) {
	s := sink.New(sink.Config{Machines: partition.NewSet(0)})
	const fixes, room = 200_000, 1 << 17
	perFix := testing.AllocsPerRun(fixes-1, func() {
		s.Watch(0, positions.Fix{DriverID: "driver", Point: geo.Point{Lat: 1, Lng: 1}, TimeMs: 1}, nil)
	})
	if dropped := s.Stats().PositionsDropped; dropped != fixes-room || perFix != 0 {
		t.Errorf("dropped %d, want %d, with %v allocations for each", dropped, fixes-room, perFix)
	}
}

func TestCheckURL(t *testing.T) {
	for url, good := range map[string]bool{
		"nats://127.0.0.1:4222": true, "localhost": true, "NATS://a:1, tls://user:hunter2@b": true, "[::1]:4222": true,
		"http://127.0.0.1:8222": false, ",": false, "nats://": false, "nats://user:hunter2@a:port": false, " ": false,
	} {
		if err := sink.CheckURL(url); (err == nil) != good || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", url, err)
		}
	}
}
