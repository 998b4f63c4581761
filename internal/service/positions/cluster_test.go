package positions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/rpc"
)

const testPartitions = 8

var (
	london   = geo.Point{Lat: 51.48, Lng: 0}
	errFault = errors.New("the test lost this call")
)

// cluster is trackers on real nodes, whose calls a test can lose or hold up.
type cluster struct {
	*forwardtest.Cluster
	t        testing.TB
	trackers []*Tracker
	settings atomic.Pointer[settings.Values]
	records  atomic.Pointer[map[string]*dispatch.Driver]
	vehicles atomic.Pointer[map[string]*dispatch.Vehicle] // of drivers with no record
	fault    atomic.Pointer[networkFault]
	// sawNotice is set once a node has tried to tell another that it missed copies.
	sawNotice atomic.Bool
	// wrongClock is the host, if any, whose clock counts as outvoted.
	wrongClock atomic.Pointer[replica.Host]

	// firstVersion keeps the cluster at dispatch.Version1.
	firstVersion atomic.Bool
	// sawNewFormat is set once a node has sent a list that dispatch.Version1 lacks.
	sawNewFormat atomic.Bool

	expected map[string]geo.Point // where the available drivers are
}

// networkFault runs before each of a tracker's calls, and fails it by returning an error.
type networkFault func(ctx context.Context, from, to string, m rpc.Method) error

type faultyTransport struct {
	*rpc.Transport
	cluster *cluster
	self    string
}

func (f faultyTransport) Call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error) {
	if opts, _ := listOptions(request); m == copiesMethod && opts&missedCopies != 0 {
		f.cluster.sawNotice.Store(true)
	}
	if (m == copiesMethod || m.Name == heartbeatsMethod.Name) && request[0] != firstFormat {
		f.cluster.sawNewFormat.Store(true)
	}
	if fault := *f.cluster.fault.Load(); fault != nil {
		if err := fault(ctx, f.self, node, m); err != nil {
			return nil, err
		}
	}
	return f.Transport.Call(ctx, node, m, request)
}

func startCluster(t testing.TB, nodes int) *cluster {
	c := &cluster{t: t, trackers: make([]*Tracker, nodes), expected: map[string]geo.Point{}}
	c.setTTL(3600)
	c.setFault(nil)
	c.records.Store(&map[string]*dispatch.Driver{})
	c.vehicles.Store(&map[string]*dispatch.Vehicle{})
	c.Cluster = forwardtest.Start(t, forwardtest.Config{Nodes: nodes, Partitions: testPartitions, Setup: func(n *forwardtest.Node) {
		n.Wire = func() {
			c.trackers[n.Index] = New(Config{
				Transport: faultyTransport{n.Transport, c, n.ID}, Router: n.Router, Host: clockedHost{n.Host, c},
				Drivers:  func(_ int, id string) *dispatch.Driver { return (*c.records.Load())[id] },
				Vehicles: func(_ int, id string) *dispatch.Vehicle { return (*c.vehicles.Load())[id] },
				Settings: func() settings.Values { return *c.settings.Load() },
				Version:  c.version,
			})
			n.Go(c.trackers[n.Index].Run)
		}
	}})
	c.awaitAll("to be warm", (*Tracker).Warm)
	return c
}

func (c *cluster) version() dispatch.Version {
	if c.firstVersion.Load() {
		return dispatch.Version1
	}
	return dispatch.Newest
}

func (c *cluster) setFault(f networkFault) { c.fault.Store(&f) }

func (c *cluster) setTTL(seconds float64) {
	values := settings.Defaults()
	values.PositionTTLS = seconds
	c.settings.Store(&values)
}

// setRecord changes a durable record without telling the trackers.
func (c *cluster) setRecord(d *dispatch.Driver) {
	records := maps.Clone(*c.records.Load())
	records[d.ID] = d
	c.records.Store(&records)
}

func (c *cluster) running() (trackers []*Tracker) {
	for i, n := range c.Nodes {
		if n != nil {
			trackers = append(trackers, c.trackers[i])
		}
	}
	return trackers
}

func (c *cluster) awaitAll(what string, met func(*Tracker) bool) {
	c.t.Helper()
	for _, t := range c.running() {
		testkit.Await(c.t, t.self+" "+what, func() bool { return met(t) })
	}
}

func (c *cluster) replicasAt(p geo.Point) []string {
	t := c.running()[0]
	return t.config.Router.Ring().Replicas(t.partitionOf(p.Shard()))
}

func (c *cluster) indexOf(node string) int {
	return slices.IndexFunc(c.trackers, func(t *Tracker) bool { return t.self == node })
}

func fixAt(id string, p geo.Point, timeMs int64) Fix {
	none := float32(math.NaN())
	return Fix{DriverID: id, Point: p, TimeMs: timeMs, Heading: none, SpeedMps: none, AccuracyM: none}
}

func (c *cluster) report(via *Tracker, fix Fix) Driver {
	c.t.Helper()
	d, err := via.Report(c.t.Context(), fix)
	if err != nil {
		c.t.Fatal(err)
	}
	return d
}

// move reports fixes that are meant to show.
func (c *cluster) move(via *Tracker, fixes ...Fix) {
	c.t.Helper()
	if _, failed := via.ReportBatch(c.t.Context(), fixes); len(failed) > 0 {
		c.t.Fatalf("fixes %v failed", failed)
	}
	for _, fix := range fixes {
		c.expected[fix.DriverID] = fix.Point
	}
}

func around(random *rand.Rand, center geo.Point, spreadM float64) geo.Point {
	far := geo.Point{Lat: random.Float64()*180 - 90, Lng: random.Float64()*360 - 180}
	return geo.Toward(center, far, spreadM*random.Float64())
}

// scatter puts each driver within 45 km of one of the places.
func scatter(random *rand.Rand, drivers int, timeMs int64, places ...geo.Point) []Fix {
	fixes := make([]Fix, drivers)
	for i := range fixes {
		fixes[i] = fixAt(fmt.Sprint("driver-", i), around(random, places[random.IntN(len(places))], 45_000), timeMs)
	}
	return fixes
}

func (c *cluster) nearby(via *Tracker, q Query) Answer {
	c.t.Helper()
	answer, err := via.Nearby(c.t.Context(), q)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer
}

func (c *cluster) equalsBruteForce(q Query, answer Answer) bool {
	var want []Neighbor
	for id, p := range c.expected {
		if d := geo.DistanceM(q.Center, p); d <= q.RadiusM {
			want = append(want, Neighbor{ID: id, Point: p, DistanceM: d})
		}
	}
	slices.SortFunc(want, func(a, b Neighbor) int {
		return cmp.Or(cmp.Compare(a.DistanceM, b.DistanceM), cmp.Compare(a.ID, b.ID))
	})
	return slices.EqualFunc(answer.Drivers, want[:min(len(want), q.Limit)], func(a, b Neighbor) bool {
		return a.ID == b.ID && a.Point == b.Point && a.DistanceM == b.DistanceM
	})
}

// awaitExact waits for every node to give the whole, right answer.
func (c *cluster) awaitExact(q Query) {
	c.t.Helper()
	c.awaitAll(fmt.Sprintf("to answer %+v as brute force does", q), func(t *Tracker) bool {
		answer := c.nearby(t, q)
		return !answer.Partial && c.equalsBruteForce(q, answer)
	})
}

// awaitCopies waits until no node has anything left to send.
func (c *cluster) awaitCopies() {
	c.t.Helper()
	c.awaitAll("to send its copies", func(t *Tracker) bool {
		t.mu.RLock()
		defer t.mu.RUnlock()
		for _, p := range t.peers {
			if p.sending {
				return false
			}
		}
		return true
	})
}

func everyoneNear(p geo.Point) Query { return Query{Center: p, RadiusM: 50_000, Limit: 1000} }

func stored(t *Tracker, id string) (record, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.Get(id)
}
