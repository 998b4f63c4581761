package clustertest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/service/matching"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

// patience is how long a test waits for anything, on however starved a machine.
const patience = time.Minute

var porto = geo.Point{Lat: 41.15, Lng: -8.61}

func north(p geo.Point, metres float64) geo.Point {
	return geo.Point{Lat: p.Lat + metres/111_195, Lng: p.Lng}
}

type node struct {
	*trips.Service
	tracker  *positions.Tracker
	machines *partition.Set
}

// cluster is three real nodes with everything but gossip and HTTP.
type cluster struct {
	*forwardtest.Cluster
	t        testing.TB
	ctx      context.Context
	nodes    [3]atomic.Pointer[node]
	settings atomic.Pointer[settings.Values]
	relaying chan struct{} // closed to let the relays start
	parked   sync.Map      // drivers that send heartbeats, and where from
}

func start(t testing.TB, partitions int) *cluster {
	c := startWithoutRelays(t, partitions)
	close(c.relaying)
	return c
}

func startWithoutRelays(t testing.TB, partitions int) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx, relaying: make(chan struct{})}
	values := settings.Defaults()
	values.MatchIntervalMs, values.OfferTimeoutS = 20, 600
	c.settings.Store(&values)
	c.Cluster = forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: partitions, Setup: func(n *forwardtest.Node) { c.setUp(n, partitions) }})

	var heartbeats sync.WaitGroup
	t.Cleanup(heartbeats.Wait)
	heartbeats.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; {
			c.heartbeat()
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	return c
}

func (c *cluster) setUp(n *forwardtest.Node, partitions int) {
	machines := partition.NewSet(partitions)
	n.Open = machines.Open
	n.Wire = func() {
		values, quiet := func() settings.Values { return *c.settings.Load() }, slog.New(slog.DiscardHandler)
		t := positions.New(positions.Config{Transport: n.Transport, Router: n.Router, Host: n.Host, Drivers: machines.Driver, Settings: values, Log: quiet})
		machines.OnDriver(t.DriverChanged)
		place := func(p geo.Point) (string, string) { return "", p.Geohash()[:geo.ShardChars] }
		rounds := matching.New(matching.Config{Host: n.Host, Router: n.Router, Machines: machines, Settings: values, Tracker: t, CityAndShard: place})
		service := trips.New(trips.Config{Trails: trail.New(trail.Config{Host: n.Host, Router: n.Router, Machines: machines}), Host: n.Host, Router: n.Router, Machines: machines, Settings: values, Locate: t.Driver, Considered: rounds.Considered, CityAndShard: place})
		relays := outbox.New(outbox.Config{Host: n.Host, Router: n.Router, Machines: machines, Log: quiet})
		c.nodes[n.Index].Store(&node{Service: service, tracker: t, machines: machines})
		n.Go(t.Run)
		n.Go(rounds.Run)
		n.Go(func(ctx context.Context) {
			select {
			case <-c.relaying:
				relays.Run(ctx)
			case <-ctx.Done():
			}
		})
	}
}

func (c *cluster) node(i int) *node { return c.nodes[i%3].Load() }

func (c *cluster) set(change func(*settings.Values)) {
	values := *c.settings.Load()
	change(&values)
	c.settings.Store(&values)
}

// heartbeat goes through node 0, which the tests keep running under load.
func (c *cluster) heartbeat() {
	var fixes []positions.Fix
	for id, at := range c.parked.Range {
		fixes = append(fixes, positions.Fix{DriverID: id.(string), Point: at.(geo.Point)})
	}
	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	c.node(0).tracker.ReportBatch(ctx, fixes)
}

// park puts a driver on the map, and waits until every node can find it.
func (c *cluster) park(id string, at geo.Point) {
	c.t.Helper()
	c.parked.Store(id, at)
	c.heartbeat()
	for i := range 3 {
		testkit.Await(c.t, id+" to be found", func() bool {
			answer, _ := c.node(i).tracker.Nearby(c.ctx, positions.Query{Center: at, RadiusM: 1, Limit: 1})
			d, _ := c.node(i).tracker.Driver(c.ctx, id)
			return len(answer.Drivers) == 1 || d.Record.Offer() != nil // a waiting trip may take the driver first
		})
	}
}

func rideFrom(rider string, pickup geo.Point) dispatch.Request {
	return dispatch.Request{RiderID: rider, Pickup: pickup, Dropoff: north(pickup, 3000)}
}

func (c *cluster) book(rider string, pickup geo.Point) string {
	c.t.Helper()
	booking, err := c.node(0).Request(c.ctx, "", rideFrom(rider, pickup))
	if err != nil {
		c.t.Fatal(err)
	}
	return booking.ID
}

// await long-polls until the trip has the status.
func (c *cluster) await(id string, status dispatch.Status) trips.View {
	c.t.Helper()
	for version := int64(0); ; {
		view, err := persist(c, func() (trips.View, error) { return c.node(1).Wait(c.ctx, id, version, patience) })
		if err == nil && view.Status == status {
			return view
		}
		if err != nil || view.Version == version {
			c.t.Fatalf("waiting for %s: %+v, %v", status, view.Trip, err)
		}
		version = view.Version
	}
}

func (c *cluster) act(id string, action dispatch.Action, driver string, want dispatch.Status) trips.View {
	c.t.Helper()
	view, err := c.node(2).Act(c.ctx, trips.Action{TripID: id, Action: action, By: dispatch.ByDriver, DriverID: driver})
	if err != nil || view.Status != want {
		c.t.Fatalf("%s by %s: %+v, %v", action, driver, view.Trip, err)
	}
	return view
}

func (c *cluster) awaitDriver(id string, want dispatch.DriverStatus) {
	c.t.Helper()
	testkit.Await(c.t, id+" to be "+string(want), func() bool {
		d, err := c.node(0).Driver(c.ctx, id)
		return err == nil && d.Status() == want
	})
}

// listAll reads the pages through different nodes.
func (c *cluster) listAll(t *testing.T, limit int) (views []trips.View) {
	for q := (trips.Query{Limit: limit}); ; {
		page := testkit.Must(c.node(1+len(views)/max(limit, 1)).List(c.ctx, q))(t)
		if views, q.Cursor = append(views, page.Trips...), page.Cursor; q.Cursor == "" {
			return views
		}
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, code string) {
	t.Helper()
	if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != kind || f.Code != code {
		t.Errorf("got %#v, want %s", err, code)
	}
}
