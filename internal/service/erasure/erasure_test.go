package erasure_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/service/erasure"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/trail"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/outbox"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

const partitions = 4

type node struct {
	*erasure.Service
	people *people.Service
	trips  *trips.Service
}

// region is a cluster on real Raft. Its node is one that runs.
type region struct {
	node
	t       *testing.T
	ctx     context.Context
	cluster *forwardtest.Cluster
	nodes   map[int]node
	// memory is each node's first tracker, which outlives a restart as it would a cut.
	memory map[int]*positions.Tracker
}

func startRegion(t *testing.T, name string, nodes int) *region {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	r, quiet := &region{t: t, ctx: ctx, nodes: map[int]node{}, memory: map[int]*positions.Tracker{}}, slog.New(slog.DiscardHandler)
	lasting := settings.Defaults()
	lasting.PositionTTLS = 3600
	r.cluster = forwardtest.Start(t, forwardtest.Config{Nodes: nodes, Partitions: partitions, Setup: func(n *forwardtest.Node) {
		machines := partition.NewSet(partitions)
		n.Open, n.Wire = machines.Open, func() {
			tracker := positions.New(positions.Config{Transport: n.Transport, Router: n.Router, Host: n.Host, Drivers: machines.Driver, Settings: func() settings.Values { return lasting }, Log: quiet})
			r.memory[n.Index] = cmp.Or(r.memory[n.Index], tracker)
			var s node
			s.people = people.New(people.Config{Cluster: name, Host: n.Host, Router: n.Router, Network: n.Transport, Machines: machines, Settings: settings.Defaults, Tracker: tracker})
			s.trips = trips.New(trips.Config{
				Host: n.Host, Router: n.Router, Machines: machines, Settings: settings.Defaults, Locate: tracker.Driver, People: s.people,
				Trails:       trail.New(trail.Config{Host: n.Host, Router: n.Router, Machines: machines}),
				CityAndShard: func(p geo.Point) (string, string) { return "", p.Geohash()[:geo.ShardChars] },
			})
			s.Service = erasure.New(erasure.Config{Host: n.Host, Router: n.Router, Machines: machines, People: s.people, Forget: r.memory[n.Index].Forget, Log: quiet})
			n.Go(s.Run)
			n.Go(s.ForgetMissed)
			n.Go(s.people.Follow)
			n.Go(outbox.New(outbox.Config{Host: n.Host, Router: n.Router, Machines: machines, Log: quiet}).Run)
			r.node, r.nodes[n.Index] = s, s
		}
	}})
	return r
}

func (r *region) book(riderID string) (string, error) {
	booking, err := r.trips.Request(r.ctx, "", dispatch.Request{RiderID: riderID, Pickup: geo.Point{Lat: 41, Lng: float64(len(riderID))}})
	return booking.ID, err
}

func (r *region) cancel(tripID string) {
	testkit.Must(r.trips.Act(r.ctx, trips.Action{TripID: tripID, Action: dispatch.Cancel, By: dispatch.ByRider}))(r.t)
}

func (r *region) await(p dispatch.Person, stage partition.ErasureStage) (e *partition.Erasure) {
	r.t.Helper()
	testkit.Await(r.t, fmt.Sprint("the erasure of ", p, " to reach stage ", stage), func() bool {
		e, _ = r.Status(r.ctx, p)
		return e != nil && e.Stage == stage
	})
	return e
}

func (r *region) pull(from *region) {
	var page people.Page
	testkit.Await(r.t, "a region to catch up", func() bool {
		page = testkit.Must(from.people.Changes(r.ctx, page.Cursor))(r.t)
		return r.people.Merge(r.ctx, page) == nil && page.CaughtUp()
	})
}

func code(err error) dispatch.Code {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return dispatch.Code(f.Code)
	}
	return ""
}

func TestAnotherRegionFindsThePeopleByHashAndDefersUntilItHasSettled(t *testing.T) {
	t.Parallel()
	a, b := startRegion(t, "a", 1), startRegion(t, "b", 3)
	rita, ann := dispatch.Person{Role: dispatch.ByRider, ID: "rita"}, dispatch.Person{Role: dispatch.ByDriver, ID: "ann"}
	trip := testkit.Must(b.book("rita"))(t)
	settle := func(key string, cause fare.Cause) {
		testkit.Must(b.trips.Settle(b.ctx, dispatch.Settlement{Key: key, Cause: cause, Account: ann.Account(), Amount: 500, Currency: "EUR"}))(t)
	}
	settle("in", fare.ForCashHandedIn)
	testkit.Must(b.people.Edit(b.ctx, dispatch.EditProfile{Person: ann, Suspended: new(true)}, ""))(t)
	for _, p := range []dispatch.Person{rita, ann} {
		testkit.Must(a.Erase(a.ctx, p))(t)
	}
	b.pull(a)
	for p, want := range map[dispatch.Person]dispatch.Code{rita: dispatch.TripOpen, ann: dispatch.MoneyOwed} {
		if e := b.await(p, partition.ErasureDeferred); e.Obstacle.Code != want {
			t.Errorf("%s waits for %+v", p, e.Obstacle)
		}
		a.await(p, partition.ErasureDone)
	}
	testkit.Must(a.people.Edit(a.ctx, dispatch.EditProfile{Person: rita, Name: new("Rita again")}, ""))(t)
	b.pull(a)

	b.cancel(trip)
	settle("out", fare.ForDriverPayout)
	testkit.Await(t, "an erasure to go on", func() bool { return testkit.Must(b.Status(b.ctx, rita))(t).Stage != partition.ErasureDeferred })
	leader := b.cluster.Leader(0).Index
	b.cluster.Stop(leader)
	b.node = b.nodes[(leader+1)%3]
	b.await(rita, partition.ErasureDone)
	b.await(ann, partition.ErasureDone)

	if got := testkit.Must(b.trips.Record(b.ctx, trip))(t); !got.RiderErased || got.RiderID == "rita" {
		t.Errorf("the trip is %+v", got)
	}
	if page := testkit.Must(b.trips.Ledger(b.ctx, trips.LedgerQuery{Account: "driver:ann", Limit: 9}))(t); len(page.Entries) > 0 {
		t.Errorf("the driver's account has %+v", page.Entries)
	}
	if p := testkit.Must(b.people.Profile(b.ctx, rita))(t); p == nil || !b.people.Suspended(ann.Role, ann.ID) {
		t.Errorf("the new profile is %+v, and the driver's access %+v", p, b.people.Access(ann))
	}
}

func TestOfABookingAndAnErasureAtOnceOnlyOneSucceeds(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "a", 1)
	began := time.Now()
	testkit.Must(r.Erase(r.ctx, dispatch.Person{Role: dispatch.ByRider, ID: "nobody"}))(t)
	took := time.Since(began)

	const riders = 24
	var races sync.WaitGroup
	var erased [riders]bool
	for i := range riders {
		rider := dispatch.Person{Role: dispatch.ByRider, ID: fmt.Sprint("rider-", i)}
		var trip string
		var booking error
		races.Go(func() {
			<-time.After(took * time.Duration(i) / riders) // somewhere within the call, on any machine
			trip, booking = r.book(rider.ID)
		})
		_, erasing := r.Erase(r.ctx, rider)
		races.Wait()
		switch erased[i] = erasing == nil; {
		case erased[i] && code(booking) == dispatch.BeingErased:
		case code(erasing) == dispatch.TripOpen && booking == nil:
			r.cancel(trip)
			testkit.Await(t, "a refused erasure to leave the rider free", func() bool { _, err := r.book(rider.ID); return err == nil })
		case erased[i] && booking == nil && testkit.Must(r.Status(r.ctx, rider))(t).Stage >= partition.ErasureSwept: // they have signed up again
		default:
			t.Errorf("%s: the booking gives %v, and the erasure %v", rider, booking, erasing)
		}
	}
	for i := range riders {
		if rider := (dispatch.Person{Role: dispatch.ByRider, ID: fmt.Sprint("rider-", i)}); erased[i] {
			r.await(rider, partition.ErasureDone)
		}
	}
}

func TestANodeThatMissedASweepDropsThePositionButNotANewPersons(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "a", 3)
	held := func(node int) (ids []string) {
		r.memory[node].EachAtHome(slices.Repeat([]bool{true}, partitions), func(_ int, id string, _ geo.Point) { ids = append(ids, id) })
		return slices.Sorted(slices.Values(ids))
	}
	report := func(id string) {
		testkit.Await(t, "a heartbeat to be taken", func() bool {
			_, err := r.memory[0].Report(r.ctx, positions.Fix{DriverID: id, Point: geo.Point{Lat: 41, Lng: 2}})
			return err == nil && slices.Contains(held(0), id) && slices.Contains(held(1), id)
		})
	}
	for _, id := range []string{"ann", "bob", "cat"} {
		report(id)
	}
	testkit.Await(t, "the copies", func() bool { return len(held(2)) == 3 })

	r.cluster.Stop(2)
	r.node = r.nodes[0]
	r.cluster.AwaitLeaders()
	erased := []dispatch.Person{{Role: dispatch.ByDriver, ID: "ann"}, {Role: dispatch.ByDriver, ID: "bob"}}
	for _, p := range erased {
		testkit.Must(r.Erase(r.ctx, p))(t)
	}
	for _, p := range erased {
		done := r.await(p, partition.ErasureDone)
		testkit.Await(t, "the next millisecond", func() bool { return time.Now().UnixMilli() > done.DoneAt })
	}
	report("bob")
	r.cluster.Restart(2)
	testkit.Await(t, "the node to drop what it had of them", func() bool { return slices.Equal(held(2), []string{"cat"}) })
	if got := held(0); !slices.Equal(got, []string{"bob", "cat"}) {
		t.Errorf("another node has the positions of %v", got)
	}
}
