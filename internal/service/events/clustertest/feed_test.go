package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// request is from one of ten towns, of which the first is as busy as all the others.
func request(n int) client.TripRequest {
	town := client.Point{Lat: 10, Lng: float64(10 + n%2*(n%20))}
	return client.TripRequest{RiderID: fmt.Sprint("rider", n), Pickup: town, Dropoff: client.Point{Lat: 10.01, Lng: town.Lng}}
}

// cancelTrips makes two events for each number in the range.
func cancelTrips(t *testing.T, api *client.Client, from, to int) {
	t.Helper()
	var riders errgroup.Group
	for n := from; n < to; n++ {
		riders.Go(func() error {
			trip, err := api.RequestTrip(t.Context(), request(n))
			if err == nil {
				_, err = api.Cancel(t.Context(), trip.ID, client.Cancellation{By: client.ByRider})
			}
			return err
		})
	}
	if err := riders.Wait(); err != nil {
		t.Fatal(err)
	}
}

// drain reads each page from the next node.
func drain(t *testing.T, after string, limit int, nodes ...*client.Client) (events []client.Event, cursor string) {
	t.Helper()
	for i := 0; ; i++ {
		page := testkit.Must(nodes[i%len(nodes)].Events(t.Context(), client.EventQuery{After: after, Limit: limit}))(t)
		if len(page.Events) > limit {
			t.Fatalf("a page of %d, with a limit of %d", len(page.Events), limit)
		}
		if events, after = append(events, page.Events...), page.Cursor; len(page.Events) == 0 {
			return events, after
		}
	}
}

func wantCancelled(t *testing.T, events []client.Event, trips int) {
	t.Helper()
	types := map[string][]string{}
	for _, e := range events {
		if e.SpecVersion != "1.0" || e.ID != fmt.Sprint(e.Data.ID, ".", e.Data.Version) || e.Type != "trip."+string(e.Data.Status) || e.Time.IsZero() {
			t.Errorf("malformed: %+v", e)
		}
		types[e.Subject] = append(types[e.Subject], e.Type)
	}
	for id, got := range types {
		if !slices.Equal(got, []string{"trip.searching", "trip.cancelled"}) {
			t.Errorf("trip %s has the events %q", id, got)
		}
	}
	if len(types) != trips {
		t.Errorf("%d trips have events, want %d", len(types), trips)
	}
}

func refusal(t *testing.T, api *client.Client, after string) string {
	_, err := api.Events(t.Context(), client.EventQuery{After: after})
	if p, ok := errors.AsType[*client.Problem](err); ok {
		return fmt.Sprint(p.Status, " ", p.Code)
	}
	return fmt.Sprint(err)
}

// With two nodes of five gone, some partitions have lost their quorum and others have not.
func TestALostQuorumHoldsUpOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	c := testnode.Start(t, 5)
	_, cursor := drain(t, "", 10, c.Client())
	cancelTrips(t, c.Client(), 0, 20)
	all, _ := drain(t, cursor, 100, c.Client())

	// The two that go hold the first event's town, and leave a quorum to some other.
	status, nodeIDs := c.AwaitHealthy(), make([]string, 5)
	for i := range nodeIDs {
		nodeIDs[i] = testkit.Must(c.Client(i).Cluster(t.Context()))(t).NodeID
	}
	replicasOf := func(e client.Event) []string {
		return status.Partitions[testkit.Must(c.Client().Locate(t.Context(), e.Data.Pickup))(t).Partition].Replicas
	}
	var gone []string
	for _, e := range all {
		lost := replicasOf(all[0])
		if only := slices.DeleteFunc(slices.Clone(lost), func(id string) bool { return slices.Contains(replicasOf(e), id) }); len(only) > 0 {
			gone = []string{only[0], lost[(slices.Index(lost, only[0])+1)%len(lost)]}
			break
		}
	}
	if gone == nil {
		t.Fatalf("every town has the same replicas: %+v", status.Partitions)
	}
	for _, id := range gone {
		c.Stop(slices.Index(nodeIDs, id))
	}

	url := c.URLs()[slices.IndexFunc(nodeIDs, func(id string) bool { return !slices.Contains(gone, id) })]
	var events []client.Event
	testkit.Await(t, "the feed gives what it can reach, and then refuses", func() bool {
		reply, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/events?after="+cursor, nil))(t))
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if reply.StatusCode == http.StatusServiceUnavailable {
			return len(events) > 0
		}
		var page client.EventPage
		if err := json.NewDecoder(reply.Body).Decode(&page); err != nil || len(page.Events) == 0 {
			t.Fatalf("got %s with no events, which says that the reader has caught up: %v", reply.Status, err)
		}
		events, cursor = append(events, page.Events...), page.Cursor
		return false
	})
	if len(events) >= len(all) {
		t.Errorf("got %d of %d events without a quorum", len(events), len(all))
	}

	for _, id := range gone {
		c.Restart(slices.Index(nodeIDs, id))
	}
	c.AwaitHealthy()
	rest, _ := drain(t, cursor, 100, c.Client())
	wantCancelled(t, append(events, rest...), 20)
}

func TestFeed(t *testing.T) {
	t.Parallel()
	c := testnode.Start(t, 3)
	api := c.Client()
	_, first := drain(t, "", 10, api)
	cancelTrips(t, api, 0, 40)
	var cursor string

	t.Run("pages of any size from any node give each event once", func(t *testing.T) {
		for _, limit := range []int{3, 50, 1000} {
			var events []client.Event
			events, cursor = drain(t, "", limit, c.Client(0), c.Client(1), c.Client(2))
			wantCancelled(t, events, 40)
		}
		if events, now := drain(t, client.CursorNow, 10, api); len(events) > 0 || now != cursor {
			t.Errorf("now gives %d events and the cursor %s, want %s", len(events), now, cursor)
		}
	})

	t.Run("a long-poll ends at the first event, or empty", func(t *testing.T) {
		if page := testkit.Must(api.Events(t.Context(), client.EventQuery{After: cursor, Wait: 50 * time.Millisecond}))(t); len(page.Events) > 0 || page.Cursor != cursor {
			t.Errorf("got %+v", page)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second) // shorter than a poll
		defer cancel()
		var events []client.Event
		var follower errgroup.Group
		follower.Go(func() error {
			for page, err := range api.FollowEvents(ctx, cursor) {
				if events = append(events, page.Events...); err != nil || len(events) >= 6 {
					cursor = page.Cursor
					return err
				}
			}
			return nil
		})
		for n := 40; n < 43; n++ {
			cancelTrips(t, api, n, n+1)
		}
		if err := follower.Wait(); err != nil {
			t.Fatal(err)
		}
		wantCancelled(t, events, 3)
	})

	t.Run("a cursor outlives a node", func(t *testing.T) {
		cancelTrips(t, api, 50, 55)
		c.Stop(0)
		api = c.Client(1, 2)
		cancelTrips(t, api, 55, 60)
		var events []client.Event
		events, cursor = drain(t, cursor, 7, api)
		wantCancelled(t, events, 10)
	})

	t.Run("a damaged cursor is refused", func(t *testing.T) {
		swapped := cursor[:9] + map[bool]string{true: "B", false: "A"}[cursor[9] == 'A'] + cursor[10:]
		for _, bad := range []string{"0", "null", "AAAAAA", "%%", cursor[:len(cursor)-4], cursor[4:], swapped} {
			if got := refusal(t, api, bad); got != "422 invalid_field" {
				t.Errorf("%q gives %s", bad, got)
			}
		}
	})

	t.Run("another cluster's cursor is refused", func(t *testing.T) {
		other := testnode.Start(t, 3).Client()
		if got := refusal(t, other, cursor); got != "409 cursor_foreign" {
			t.Errorf("a cursor from ahead gives %s", got)
		}
		cancelTrips(t, other, 0, 1)
		_, behind := drain(t, "", 10, other)
		if got := refusal(t, api, behind); got != "409 cursor_foreign" {
			t.Errorf("a cursor from behind gives %s", got)
		}
	})

	t.Run("an expired cursor is refused, and one that missed nothing is not", func(t *testing.T) {
		testkit.Must(api.PatchSettings(t.Context(), client.SettingsPatch{EventRetentionS: new(1.0)}))(t)
		testkit.Await(t, "the first cursor expires", func() bool { return refusal(t, api, first) == "410 cursor_expired" })
		testkit.Await(t, "every event expires", func() bool {
			page, err := api.Events(t.Context(), client.EventQuery{})
			return err == nil && len(page.Events) == 0
		})
		testkit.Must(api.PatchSettings(t.Context(), client.SettingsPatch{EventRetentionS: new(3600.0)}))(t)
		for _, node := range []*client.Client{c.Client(1), c.Client(2)} {
			testkit.Await(t, "the setting reaches the node", func() bool { return testkit.Must(node.Settings(t.Context()))(t).EventRetentionS > 1 })
		}
		cancelTrips(t, api, 60, 62)
		events, _ := drain(t, cursor, 10, api)
		wantCancelled(t, events, 2)
	})
}
