package clustertest

import (
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/ring"
)

var (
	tripIDs   = regexp.MustCompile(`\b[0-9a-z]{24}\b`)
	driverIDs = regexp.MustCompile(`\bdriver\d+\b`)
)

// TestSomePartitionsForgetUnderLoad rolls the busiest partition back, while others remember everything.
func TestSomePartitionsForgetUnderLoad(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), found(t, 4)
	c.Configure(fleet.Settings())
	load := testkit.Must(fleet.Start(ctx, fleet.Config{Seed: 1, URLs: c.URLs(), Drivers: 6}))(t)
	stopLoad := sync.OnceValue(load.Stop)
	defer stopLoad()
	awaitCharges := func(more int) {
		want := len(c.stripe.Movements()) + more
		testkit.Await(t, "rides to be paid", func() bool { return len(c.stripe.Movements()) >= want })
	}

	awaitCharges(2)
	busy, _ := partition.ParseTripID(c.stripe.Movements()[0].TripID, partitions)
	var holders []int
	for _, id := range c.AwaitHealthy().Partitions[busy.Partition].Replicas {
		holders = append(holders, slices.Index(c.ids, id))
	}
	survivor := holders[0]
	c.Stop(survivor)
	awaitCharges(4)
	c.Stop(holders[1])
	c.Stop(holders[2])
	c.Restart(survivor)
	c.Add()
	plan := c.awaitPlan(survivor, "a plan", ready)
	api := c.Client(survivor)
	load.ExpectLostShifts()
	done := testkit.Must(api.Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID)}))(t)
	recoveredAt := time.Now()
	t.Logf("rebuilt %d partitions; found %+v and %+v", len(plan.Rebuild), done.Trips, done.Transfers)

	var urls []string
	for i, url := range c.URLs() {
		if c.Running(i) {
			urls = append(urls, url)
		}
	}
	if err := load.SetNodes(urls); err != nil {
		t.Fatal(err)
	}
	awaitCharges(4)
	load.Quiesce()
	h := &audit.History{DeclinedCard: stripetest.Declined}
	defer func() {
		if t.Failed() {
			t.Log(audit.Check(h))
		}
	}()
	testkit.Await(t, "every trip to end, and every driver to be free", func() bool {
		var err error
		h.Trips, h.Drivers, err = load.Survey(ctx, api)
		return err == nil && audit.Settled(h.Trips, h.Drivers)
	})
	h.Calls = slices.DeleteFunc(stopLoad(), func(c audit.Call) bool { return c.Op == audit.ReadEvents })
	testkit.Await(t, "the last tips to be paid", func() bool {
		h.Trips, _, _ = load.Survey(ctx, api)
		return audit.Settled(h.Trips, nil)
	})
	h.Events, _ = allEvents(t, api)
	var err error
	if h.Ledger, h.Balances, err = fleet.Books(ctx, api); err != nil {
		t.Fatal(err)
	}

	// Every charge is posted once, or was listed.
	for _, moved := range c.stripe.Movements() {
		entries := slices.DeleteFunc(slices.Clone(h.Ledger), func(e client.LedgerEntry) bool { return e.Reference != moved.ID || e.Account != "stripe" })
		listed := slices.ContainsFunc(done.Transfers, func(x client.FoundTransfer) bool { return x.Reference == moved.ID && !x.Posted })
		if !listed {
			h.Charges = append(h.Charges, audit.Charge(moved))
		}
		if len(entries) > 1 || len(entries) == 0 && !listed {
			t.Errorf("%+v has the entries %+v", moved, entries)
		}
	}

	// What clients saw of a trip that a rebuilt partition may have forgotten no longer holds.
	// Nor does its key, which is kept at the rider's home, or a shift at such a home.
	rebuilt := func(p int) bool {
		return slices.ContainsFunc(plan.Rebuild, func(r client.Rebuild) bool { return r.Partition == p })
	}
	forgotten := func(check, text string) bool {
		id, ok := partition.ParseTripID(text, partitions)
		return ok && id.TimeMs < recoveredAt.UnixMilli() &&
			(rebuilt(id.Partition) || (check == "idempotency" || check == "bad price") && rebuilt(id.Home))
	}
	for _, v := range audit.Check(h).Violations {
		strict := slices.Contains([]string{"bad plan", "bad ledger", "bad charge", "bad feed", "unsettled"}, v.Check)
		excused := slices.ContainsFunc(tripIDs.FindAllString(v.Detail, -1), func(id string) bool { return forgotten(v.Check, id) }) ||
			v.Check == "lost shift" && rebuilt(ring.Partition(driverIDs.FindString(v.Detail), partitions))
		if strict || v.Check != "too little work" && !excused { // the work was waited for
			t.Errorf("%s: %s", v.Check, v.Detail)
		}
	}
	c.wantSound(survivor, 3)
}
