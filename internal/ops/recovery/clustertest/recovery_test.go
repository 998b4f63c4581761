package clustertest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/hailring/hailring/ring"
)

// TestTwoOfThreeDisksAreLostAndTheSurvivorLagged also interrupts the recovery, and brings the lost nodes back.
func TestTwoOfThreeDisksAreLostAndTheSurvivorLagged(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), found(t, 3)
	api := c.Client(nodeB)
	open, ended := startRide(t, api, "ann"), startRide(t, api, "bob")
	testkit.Must(api.CheckReplicas(ctx))(t) // so that A has both
	c.Stop(nodeA)
	missedFrom := time.Now()
	if plan := c.awaitPlan(nodeB, "leaders", func(p client.RecoveryPlan) bool { return p.Electing == nil }); !plan.Idle() {
		t.Fatalf("with one node down the plan is %+v", plan)
	}

	fare := finishRide(t, api, ended).Fare.Total
	tip := client.Tip{Amount: 200, IdempotencyKey: "thanks"}
	testkit.Must(api.Tip(ctx, ended, tip))(t)
	awaitPaid(t, api, ended)
	lost := finishRide(t, api, startRide(t, api, "cat")).ID
	for range 3 { // the lost catalog gets further than the recovery's own changes would take it
		testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{SpeedKmh: new(77.0)}))(t)
	}
	before, cursor := allEvents(t, api)
	c.Stop(nodeB)
	c.Stop(nodeC)
	c.stripe.ForgetKeys()

	c.Restart(nodeA)
	c.awaitPlan(nodeA, "the want of nodes", blockedBy("start 2 more"))
	wantCode(c.Client(nodeA).Recover(ctx, client.RecoveryRequest{Plan: "any"}))(t, "not_recoverable")
	fresh := c.Add()
	c.Add()
	plan := c.awaitPlan(fresh, "a plan", ready)
	if len(plan.Rebuild) != partitions || !slices.Equal(plan.Retire, sorted(c.ids[nodeB], c.ids[nodeC])) {
		t.Fatalf("the plan is %+v", plan)
	}
	for _, r := range plan.Rebuild {
		if string(r.Survivor) != c.ids[nodeA] || r.Cause != client.LostQuorum || r.Since != nil && r.Since.After(missedFrom) {
			t.Fatalf("the plan has %+v", r)
		}
	}
	api = c.Client(fresh)
	wantCode(api.Recover(ctx, client.RecoveryRequest{Plan: "another"}))(t, "plan_changed")

	c.stripe.TreatKeyAs(stripetest.TestKey)
	wantCode(api.Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID)}))(t, "recovery_stopped")
	c.stripe.TreatKeyAs(stripetest.RightKey)
	c.Restart(nodeA)
	c.awaitPlan(nodeA, "the unfinished recovery", func(p client.RecoveryPlan) bool { return ready(p) && len(p.Sealed) == partitions && p.Rebuild == nil })
	once := testkit.Must(client.New(client.Config{URLs: c.URLs()[fresh:], SingleAttempt: true}))(t)
	defer once.Close()
	wantCode(once.Trip(ctx, ended))(t, "recovering")
	if status := testkit.Must(api.Cluster(ctx))(t); status.Healthy {
		t.Error("a sealed cluster is shown as healthy")
	}

	done := testkit.Must(c.Client(nodeA).Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID)}))(t)
	var printed strings.Builder
	_ = admin.PrintRecovery(&printed, done)
	posted := map[string][]bool{}
	for _, x := range done.Transfers {
		posted[x.TripID] = append(posted[x.TripID], x.Posted)
	}
	if !slices.Equal(posted[ended], []bool{true, true}) || !slices.Equal(posted[lost], []bool{false}) || !strings.Contains(printed.String(), c.stripe.Charges(lost)[0].ID) {
		t.Errorf("the recovery says:\n%s", &printed)
	}
	c.wantSound(fresh, 3)

	testkit.Must(api.Tip(ctx, ended, tip))(t)
	if trip := awaitPaid(t, api, ended); trip.Status != client.TripCompleted || trip.Payment.Paid != fare+200 || len(c.stripe.Charges(ended)) != 2 {
		t.Errorf("the trip that had ended is %s with %+v, and Stripe has %+v", trip.Status, trip.Payment, c.stripe.Charges(ended))
	}
	finishRide(t, api, open)
	finishRide(t, api, startRide(t, api, "bob"))
	wantCode(api.Events(ctx, client.EventQuery{After: cursor}))(t, "cursor_foreign")
	after, _ := allEvents(t, api)
	for _, e := range after {
		if i := slices.IndexFunc(before, func(old client.Event) bool { return old.ID == e.ID }); i >= 0 && !before[i].Time.Equal(e.Time) {
			t.Errorf("%s was %+v, and is now %+v", e.ID, before[i], e)
		}
	}
	testkit.Must(admin.Backup(ctx, api, io.Discard))(t)

	c.Restart(nodeB)
	c.Restart(nodeC)
	testkit.Await(t, "the lost nodes to learn that they are removed", func() bool { return !c.Running(nodeB) && !c.Running(nodeC) })
	c.wantSound(fresh, 3)
	finishRide(t, api, startRide(t, api, "cat"))
}

// fork does something that only A learns of, and leaves A down while B runs on with an old copy of C.
func (c *cluster) fork(onlyA func(*client.Client)) {
	testkit.Must(c.Client().CheckReplicas(c.t.Context()))(c.t) // so that all have what came before
	old := c.CopyDisk(nodeC)
	c.Stop(nodeB)
	c.Restart(nodeC)
	onlyA(c.Client(nodeA))
	c.SwapDisk(nodeC, old)
	c.Stop(nodeA)
	c.Restart(nodeB)
	c.Restart(nodeC)
}

// TestAPartitionThatMovedAwayFromAForkShowsWhatItLacks has a leader, and A's halted replica beside it.
func TestAPartitionThatMovedAwayFromAForkShowsWhatItLacks(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), found(t, 3)
	early := map[int]string{} // a trip in each partition
	c.fork(func(api *client.Client) {
		for i := 0; len(early) < partitions; i++ {
			booking := request("ann")
			booking.Pickup.Lng = float64(i) / 2
			if p := testkit.Must(api.Locate(ctx, booking.Pickup))(t).Partition; early[p] == "" {
				booking.RiderID = fmt.Sprint("rider", p)
				early[p] = testkit.Must(api.RequestTrip(ctx, booking))(t).ID
			}
		}
	})
	api := c.Client(nodeB)
	free := func(nodes []string) bool {
		return !slices.Contains(nodes, c.ids[nodeA]) && !slices.Contains(nodes, c.ids[nodeC])
	}
	var status client.Cluster
	for nodes := 4; !slices.ContainsFunc(status.Partitions, func(p client.Partition) bool { return free(p.Target) }); nodes++ {
		c.Add()
		testkit.Await(t, "the new node to be enrolled", func() bool {
			status, _ = api.Cluster(ctx)
			return len(status.Nodes) == nodes && !slices.ContainsFunc(status.Problems, func(p string) bool { return strings.Contains(p, "joining") })
		})
		testkit.Await(t, "the old copy to be leaving", func() bool { return api.Decommission(ctx, c.ids[nodeC]) == nil })
		status = testkit.Must(api.Cluster(ctx))(t)
	}
	testkit.Await(t, "the replicas to move", func() bool {
		status, _ = api.Cluster(ctx)
		return len(status.Partitions) > 0 && !slices.ContainsFunc(status.Partitions, func(p client.Partition) bool { return free(p.Target) && (p.Moving || !free(p.Replicas)) })
	})
	c.Restart(nodeA)
	_ = c.AwaitExit(nodeC)

	keep := []string{c.ids[nodeB]}
	plan := c.awaitPlan(nodeB, "A's replicas to halt", func(p client.RecoveryPlan) bool { return ready(p) && len(p.Recopy)+len(p.Rebuild) == partitions }, keep...)
	for _, r := range plan.Recopy {
		var listed []string
		for d, err := range api.Differences(ctx, r.Partition) {
			listed = append(listed, testkit.Must(d, err)(t).TripID)
		}
		if r.Differences != 1 || r.Since == nil || !slices.Equal(listed, []string{early[r.Partition]}) {
			t.Errorf("the plan has %+v, and trips %v differ", r, listed)
		}
	}
	if testkit.Must(api.Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID), Keep: keep}))(t); plan.Recopy == nil {
		t.Errorf("the plan is %+v", plan)
	}
	c.wantSound(nodeB, len(status.Nodes)-1)
}

func TestAConflictIsShownInFullAndOneSideIsKept(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), found(t, 3)
	shared := testkit.Must(c.Client().RequestTrip(ctx, request("ann")))(t).ID
	var early client.Trip
	c.fork(func(api *client.Client) { early = finishRide(t, api, startRide(t, api, "bob")) })
	late := map[string]bool{}
	for i := range 210 { // more than a page
		booking := request("cat")
		booking.Kind, booking.IdempotencyKey = client.KindDelivery, strings.Repeat("k", i+1)
		late[testkit.Must(c.Client(nodeB).RequestTrip(ctx, booking))(t).ID] = true
	}
	c.Restart(nodeA)
	_ = c.AwaitExit(nodeC)
	c.awaitPlan(nodeB, "B to halt", func(p client.RecoveryPlan) bool {
		return len(p.Rebuild) == partitions && p.Rebuild[0].Cause == client.ReplicasConflict
	})
	c.Stop(nodeA)
	c.awaitPlan(nodeB, "a plan that cannot date what A had", func(p client.RecoveryPlan) bool {
		return len(p.Retire) == 2 && !slices.ContainsFunc(p.Rebuild, func(r client.Rebuild) bool { return r.Since != nil })
	})
	c.Restart(nodeA)
	api := c.Client(c.Add())

	c.awaitPlan(nodeA, "the conflict", blockedBy("name the node to keep"))
	wantCode(api.RecoveryPlan(ctx, "nobody"))(t, "invalid_field")
	keep := []string{c.ids[nodeB]}
	plan := c.awaitPlan(nodeA, "a plan", func(p client.RecoveryPlan) bool { return ready(p) && len(p.Rebuild) == partitions }, keep...)
	confirm := client.RecoveryRequest{Plan: string(plan.ID), Keep: keep}
	if _, err := admin.PlanRecovery(ctx, api, confirm, "", io.Discard); err == nil {
		t.Fatal("the differences need not be saved")
	}
	path := filepath.Join(t.TempDir(), "differences.jsonl")
	testkit.Must(admin.PlanRecovery(ctx, api, confirm, path, io.Discard))(t)
	lines := bytes.Split(bytes.TrimSpace(testkit.Must(os.ReadFile(path))(t)), []byte("\n"))
	if len(lines) != len(late)+1 {
		t.Fatalf("%d trips differ, want %d", len(lines), len(late)+1)
	}
	for _, line := range lines {
		var d client.Difference
		if err := json.Unmarshal(line, &d); err != nil || len(d.Versions) != 2 {
			t.Fatalf("%s: %v", line, err)
		}
		for _, v := range d.Versions {
			onA := v.Node == c.ids[nodeA]
			if (v.Trip != nil) != (onA && d.TripID == early.ID || !onA && late[d.TripID]) || onA && v.Trip != nil && (v.Trip.Fare.Total != early.Fare.Total || len(v.Ledger) != 5 || v.Card == nil) {
				t.Fatalf("node %s is said to have %s", v.Node, line)
			}
		}
	}

	wantCode(api.Recover(ctx, client.RecoveryRequest{Plan: confirm.Plan, Keep: []string{c.ids[nodeA]}}))(t, "plan_changed")
	done := testkit.Must(api.Recover(ctx, confirm))(t)
	if len(done.Transfers) != 1 || done.Transfers[0].TripID != early.ID || done.Transfers[0].Posted || done.Trips != nil {
		t.Errorf("the recovery says %+v and %+v", done.Transfers, done.Trips)
	}
	c.wantSound(nodeA, 3)
	kept := 0
	for trip, err := range api.Trips(ctx, client.TripFilter{Status: client.TripSearching}) {
		if kept++; !late[testkit.Must(trip, err)(t).ID] && trip.ID != shared {
			t.Errorf("trip %s is from the other side", trip.ID)
		}
	}
	if kept != len(late)+1 {
		t.Errorf("%d trips were kept, want %d", kept, len(late)+1)
	}
	finishRide(t, api, startRide(t, api, "bob"))
}

// spoil restarts a node with a rider's record that does not decode, so that the rider's next booking cannot be applied.
func (c *cluster) spoil(i int, rider string) (partition int) {
	c.Stop(i)
	partition = ring.Partition(rider, partitions)
	s := testkit.Must(store.Open(store.Config{Dir: c.DataDir(i), Newest: uint8(dispatch.Newest)}))(c.t)
	if err := errors.Join(s.DB.Set(append([]byte{'p', 0, byte(partition), 'd', 'r'}, rider...), []byte("junk"), pebble.Sync), s.Close()); err != nil {
		c.t.Fatal(err)
	}
	c.Restart(i)
	return partition
}

func TestHaltedReplicasAreCopiedAgainOrRebuilt(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), found(t, 3)
	ride := startRide(t, c.Client(), "ann")

	p := c.spoil(nodeC, "bob")
	api := c.Client(nodeA, nodeB)
	booked := testkit.Must(api.RequestTrip(ctx, request("bob")))(t).ID
	plan := c.awaitPlan(nodeA, "one replica to halt", ready)
	if plan.Rebuild != nil || plan.Retire != nil || len(plan.Recopy) != 1 || plan.Recopy[0].Partition != p || plan.Recopy[0].Node != c.ids[nodeC] {
		t.Fatalf("the plan is %+v", plan)
	}
	testkit.Must(api.Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID)}))(t)
	c.wantSound(nodeA, 3)

	for i := range 3 {
		p = c.spoil(i, "cat")
	}
	c.AwaitHealthy()
	impatient := testkit.Must(client.New(client.Config{URLs: c.URLs(), SingleAttempt: true, AttemptTimeout: time.Second}))(t)
	defer impatient.Close()
	plan = c.awaitPlan(nodeA, "the partition to halt", func(plan client.RecoveryPlan) bool {
		if plan.Idle() {
			_, _ = impatient.RequestTrip(ctx, request("cat"))
		}
		return ready(plan) && plan.Rebuild != nil
	})
	if r := plan.Rebuild; len(r) != 1 || r[0].Partition != p || r[0].Cause != client.ReplicasHalted || plan.Retire != nil {
		t.Fatalf("the plan is %+v", plan)
	}
	api = c.Client()
	done := testkit.Must(api.Recover(ctx, client.RecoveryRequest{Plan: string(plan.ID)}))(t)
	if len(done.Skipped) != 1 || done.Skipped[0].Partition != p || done.Trips != nil {
		t.Errorf("the recovery says %+v", done)
	}
	c.wantSound(nodeA, 3)
	testkit.Must(api.Trip(ctx, booked))(t)
	finishRide(t, api, ride)
}
