package people_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/ring"
)

// region is a cluster on real Raft. Its Service is the first node's.
type region struct {
	*people.Service
	cluster  *forwardtest.Cluster
	machines *partition.Set
	tracker  *positions.Tracker
	cursor   people.Cursor // in the other region's changes
}

func startRegion(t testing.TB, name string, nodes, partitions int) *region {
	r := &region{}
	r.cluster = forwardtest.Start(t, forwardtest.Config{Nodes: nodes, Partitions: partitions, Setup: func(n *forwardtest.Node) {
		machines := partition.NewSet(partitions)
		n.Open, n.Wire = machines.Open, func() {
			tracker := positions.New(positions.Config{
				Transport: n.Transport, Router: n.Router, Host: n.Host, Drivers: machines.Driver, Settings: settings.Defaults, Version: machines.Version, Log: slog.New(slog.DiscardHandler),
			})
			s := people.New(people.Config{Cluster: name, Host: n.Host, Router: n.Router, Network: n.Transport, Machines: machines, Settings: settings.Defaults, Tracker: tracker})
			n.Go(tracker.Run)
			n.Go(s.Follow)
			if n.Go(s.Enforce); n.Index == 0 {
				r.Service, r.machines, r.tracker = s, machines, tracker
			}
		}
	}})
	return r
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// pull merges until it has caught up, and returns what it was sent.
func (r *region) pull(t *testing.T, from *region) (pages []people.Page, entries int) {
	testkit.Await(t, "a region catches up", func() bool {
		page := testkit.Must(wire.Unmarshal[people.Page](wire.Marshal(testkit.Must(from.Changes(deadline(t), r.cursor))(t))))(t)
		if err := r.Merge(deadline(t), page); err != nil {
			t.Fatal(err)
		}
		r.cursor, pages, entries = page.Cursor, append(pages, page), entries+len(page.Entries)
		return page.CaughtUp()
	})
	return pages, entries
}

func TestTwoRegionsShareTheirPeople(t *testing.T) {
	a, b, ctx := startRegion(t, "a", 3, 4), startRegion(t, "b", 1, 3), deadline(t)
	ann, bob := dispatch.Person{Role: dispatch.ByDriver, ID: "ann"}, dispatch.Person{Role: dispatch.ByRider, ID: "bob"}
	var many people.Page
	for i := range 700 {
		many.Entries = append(many.Entries, dispatch.Entry{Profile: &dispatch.Profile{Person: dispatch.Person{Role: dispatch.ByRider, ID: fmt.Sprint(i)}}})
	}
	if err := a.Merge(ctx, many); err != nil {
		t.Fatal(err)
	}
	testkit.Must(a.Edit(ctx, dispatch.EditProfile{Person: bob, Name: new("Bob")}, ""))(t)
	early, entries := b.pull(t, a)
	if len(early) < 2 || entries != 701 {
		t.Errorf("%d entries came in %d pages", entries, len(early))
	}
	a.pull(t, b)
	if _, entries := b.pull(t, a); entries != 0 {
		t.Errorf("%d entries echoed", entries)
	}

	// Only the hash tells region b that a driver whom it knows by a position is suspended.
	testkit.Must(b.tracker.Report(ctx, positions.Fix{DriverID: ann.ID}))(t)
	testkit.Must(a.Edit(ctx, dispatch.EditProfile{Person: ann, Suspended: new(true)}, ""))(t)
	testkit.Must(b.Edit(ctx, dispatch.EditProfile{Person: ann, Suspended: new(false)}, ""))(t)
	b.pull(t, a)
	marked := func() bool { return b.machines.Driver(ring.Partition(ann.ID, 3), ann.ID).OffDuty() }
	testkit.Await(t, "the driver is off duty", marked)
	testkit.Must(b.Edit(ctx, dispatch.EditProfile{Person: ann, Suspended: new(false)}, ""))(t)
	testkit.Await(t, "the driver is back", func() bool { return !marked() })

	// An erasure beats a later write that had not seen it, and old pages.
	testkit.Must(a.Erase(ctx, bob))(t)
	testkit.Must(b.Edit(ctx, dispatch.EditProfile{Person: bob, Phone: new("1")}, ""))(t)
	a.pull(t, b)
	b.pull(t, a)
	for _, r := range []*region{a, b} {
		for _, page := range early {
			if err := r.Merge(ctx, page); err != nil {
				t.Fatal(err)
			}
		}
		if p := testkit.Must(r.Profile(ctx, bob))(t); p != nil || r.Access(ann).Suspended {
			t.Errorf("a region has %+v, and %+v for the driver", p, r.Access(ann))
		}
	}

	a.cluster.Stop(1)
	a.cluster.Stop(2)
	testkit.Await(t, "leaderless partitions are skipped", func() bool {
		page := testkit.Must(a.Changes(ctx, b.cursor))(t)
		return len(page.Skipped) == 4 && !page.CaughtUp()
	})
}

func TestARevocationCoversTokensDatedAhead(t *testing.T) {
	r, ctx := startRegion(t, "a", 1, 1), deadline(t)
	key, ahead := testkit.Must(r.Key(ctx))(t), time.Now().Add(time.Hour).UnixMilli()
	for id, standing := range map[string]dispatch.Standing{"revoked": {RevokedBefore: ahead}, "erased": {ErasedAt: ahead}} {
		holder := auth.Caller{Role: auth.Driver, Subject: id}
		standing.Hash = key.Hash(dispatch.Person{Role: dispatch.ByDriver, ID: id})
		if err := errors.Join(r.Merge(ctx, people.Page{Entries: []dispatch.Entry{{Standing: &standing}}}), r.Sync(ctx)); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			token := auth.Claims{Caller: holder, IssuedAt: testkit.Must(r.IssueTime(holder))(t).Unix()}
			if err := r.Check(token); err != nil {
				t.Fatalf("a new token for %s gives %v", id, err)
			}
			revoking, stop := context.WithCancel(ctx)
			var call sync.WaitGroup
			call.Go(func() { _, _ = r.Revoke(revoking, holder, "") }) // it would wait for the hour
			testkit.Await(t, "the token to be refused", func() bool { return errors.Is(r.Check(token), people.ErrRevoked) })
			stop()
			call.Wait()
		}
	}
}

func TestOverlappingRevocationsDoNotLockTheirHolderOut(t *testing.T) {
	r, ctx, ann := startRegion(t, "a", 1, 1), deadline(t), dispatch.Person{Role: dispatch.ByDriver, ID: "ann"}
	var calls sync.WaitGroup
	defer calls.Wait()
	for range 20 {
		before, returned := r.Access(ann), new(atomic.Bool)
		calls.Go(func() {
			_, _ = r.Revoke(ctx, auth.Caller{Role: auth.Driver, Subject: ann.ID}, "")
			returned.Store(true)
		})
		testkit.Await(t, "a revocation to commit or be refused", func() bool { return returned.Load() || r.Access(ann) != before })
	}
	if lead := time.Until(time.UnixMilli(r.Access(ann).RevokedBefore)); lead > 3*time.Second {
		t.Errorf("new tokens are refused for another %v", lead)
	}
}

func TestEachChangeOfASuspensionIsAnnouncedOnce(t *testing.T) {
	r, ctx, ann := startRegion(t, "a", 1, 1), deadline(t), dispatch.Person{Role: dispatch.ByDriver, ID: "ann"}
	set := func(suspended bool, wantEvents uint64) {
		t.Helper()
		testkit.Must(r.Edit(ctx, dispatch.EditProfile{Person: ann, Suspended: &suspended}, ""))(t)
		if got := testkit.Must(r.machines.Machine(0))(t).Feed().Head; got != wantEvents {
			t.Errorf("there are %d events, want %d", got, wantEvents)
		}
	}
	set(false, 0)
	set(true, 1)
	set(true, 1)

	var lift people.Page // the first half of a request that then failed
	r.View(func(all *dispatch.Standings) { lift.Entries = all.Lift(ann) })
	if err := r.Merge(ctx, lift); err != nil {
		t.Fatal(err)
	}
	set(false, 2)
	set(false, 2)
}

// checkToken checks a good token among many standings, under the keys of two regions.
func checkToken(t testing.TB, standings int) func(subject string) {
	r, keys := startRegion(t, "a", 1, 1), []dispatch.HashKey{{Cluster: "a", Secret: [16]byte{1}}, {Cluster: "b", Secret: [16]byte{2}}}
	page := people.Page{Entries: []dispatch.Entry{{Key: &keys[0]}, {Key: &keys[1]}}}
	for i := range standings {
		hash := keys[i%2].Hash(dispatch.Person{Role: dispatch.ByDriver, ID: fmt.Sprint(i)})
		page.Entries = append(page.Entries, dispatch.Entry{Standing: &dispatch.Standing{Hash: hash, RevokedBefore: 1000}})
	}
	if err := r.Merge(deadline(t), page); err != nil {
		t.Fatal(err)
	}
	r.cluster.Stop(0) // a check needs no part of the node but its memory
	return func(subject string) {
		if err := r.Check(auth.Claims{Caller: auth.Caller{Role: auth.Driver, Subject: subject}, IssuedAt: 1}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCheckingATokenAllocatesNothing(t *testing.T) {
	check := checkToken(t, 10)
	if allocations := testing.AllocsPerRun(1000, func() { check("7"); check("ann") }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkCheck(b *testing.B) {
	check := checkToken(b, 100_000)
	for name, subject := range map[string]string{"once revoked": "7", "no standing": "ann"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(subject)
			}
		})
	}
}
