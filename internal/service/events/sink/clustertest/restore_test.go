package clustertest

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// Four clusters give two trips different futures, and publish to one stream.
func TestNoEventReusesAnothersIDAfterARestore(t *testing.T) {
	b := &broker{dir: t.TempDir(), port: server.RANDOM_PORT}
	b.start(t)
	t.Cleanup(b.stop)
	seen := map[string]client.Event{}

	// live starts a cluster from a backup, or from nothing, and stops it once NATS has its events.
	live := func(file []byte, act func(*client.Client)) {
		t.Helper()
		c := testnode.New(t, func(_ int, config *node.Config) { config.Dev, config.NATS = true, b.ClientURL() })
		c.Add()
		defer c.Stop(0)
		api := c.Client()
		awaitReady := func() {
			testkit.Await(t, "the node to be ready", func() bool { return api.Ready(t.Context()) == nil })
		}
		if awaitReady(); file != nil {
			testkit.Must(api.Restore(t.Context(), bytes.NewReader(file), int64(len(file))))(t)
			awaitReady()
		}
		act(api)
		for _, e := range testkit.Must(api.Events(t.Context(), client.EventQuery{}))(t).Events {
			if earlier, ok := seen[e.ID]; ok && !reflect.DeepEqual(earlier, e) {
				t.Fatalf("two events have one id:\n%+v\n%+v", earlier, e)
			}
			seen[e.ID] = e
		}
		testkit.Await(t, "the events reach NATS", func() bool { return len(b.stored(t, events)) >= len(seen) })
	}
	backUp := func(api *client.Client) []byte {
		stream := testkit.Must(api.Backup(t.Context()))(t)
		defer stream.Close()
		return testkit.Must(io.ReadAll(stream))(t)
	}
	var trips []string
	cancel := func(api *client.Client, trip int, reason string) {
		testkit.Must(api.Cancel(t.Context(), trips[trip], client.Cancellation{By: client.ByOperator, Reason: reason}))(t)
	}

	var first, second []byte
	live(nil, func(api *client.Client) {
		testkit.Must(api.PatchSettings(t.Context(), client.SettingsPatch{SearchTimeoutS: new(600.0)}))(t)
		town := client.Point{Lat: 10, Lng: 10}
		for _, rider := range []string{"rita", "sam"} {
			id := testkit.Must(api.RequestTrip(t.Context(), client.TripRequest{RiderID: rider, Pickup: town, Dropoff: town}))(t).ID
			trips = append(trips, testkit.Must(api.AwaitTrip(t.Context(), id, func(client.Trip) bool { return true }))(t).ID)
		}
		first = backUp(api)
		cancel(api, 0, "lost with the first cluster")
	})
	live(first, func(api *client.Client) {
		cancel(api, 0, "kept by the second backup")
		second = backUp(api)
		cancel(api, 1, "lost with the second cluster")
	})
	live(second, func(api *client.Client) { cancel(api, 1, "after two restores") })
	live(first, func(api *client.Client) { cancel(api, 0, "from the same backup again") })

	// An event from before a backup would count twice if a restore had renamed it.
	const bookings, cancels = 2, 5
	messages := b.stored(t, events)
	if len(seen) != bookings+cancels || len(messages) != len(seen) {
		t.Fatalf("the feeds gave %d events and NATS has %d, want %d", len(seen), len(messages), bookings+cancels)
	}
	for _, m := range messages {
		var e client.Event
		if err := json.Unmarshal(m.Data, &e); err != nil || !reflect.DeepEqual(e, seen[e.ID]) {
			t.Errorf("NATS has %s, and the feed %+v: %v", m.Data, seen[e.ID], err)
		}
	}
}
