package e2e

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var buildVersion1 = sync.OnceValues(func() (string, error) {
	return localcluster.BuildRelease(context.Background(), filepath.Dir(binary))
})

func version1Binary(t *testing.T) string {
	t.Helper()
	path, err := buildVersion1()
	if errors.Is(err, localcluster.ErrNoRelease) {
		t.Skip(err)
	}
	check(t, err)
	return path
}

func TestRollingUpgradeUnderLoad(t *testing.T) {
	from := version1Binary(t)
	history, err := chaos.Run(t.Context(), &chaos.Processes{From: from, Binary: binary, Dir: t.TempDir()}, chaos.Config{
		Seed: 1, Duration: 5 * time.Second, Nodes: 3, Partitions: 8, Faults: []string{"kill"},
	})
	check(t, err)
	verdict := audit.Check(history)
	if !verdict.Passed() {
		t.Fatal(verdict)
	}
	t.Log(verdict)
}

func TestUpgradeAfterACrash(t *testing.T) {
	t.Parallel()
	ctx, old := t.Context(), version1Binary(t)
	c := testkit.Must(localcluster.Start(ctx, localcluster.Config{Binary: old, Dir: t.TempDir(), Nodes: make([]localcluster.NodeConfig, 3), Partitions: 8}))(t)
	t.Cleanup(c.Stop)
	api, first := connect(t, c.URLs()...), connect(t, c.Nodes[0].URL())
	testkit.Must(api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "EUR", TimeZone: "UTC", Base: 300, PerKm: 200}))(t)
	for _, url := range c.URLs() {
		node := connect(t, url)
		await(t, "the tariff to spread", func() bool { return len(testkit.Must(node.Tariffs(ctx))(t).Tariffs) > 0 })
	}
	// The two versions bill this differently: its car is never at the pickup.
	fakeRide := func(name string) client.Trip {
		request := client.TripRequest{RiderID: name, Pickup: client.Point{Lat: 10, Lng: 20}, Dropoff: client.Point{Lat: 10, Lng: 20.02}}
		id, driver := testkit.Must(api.RequestTrip(ctx, request))(t).ID, client.DriverAction{DriverID: name}
		testkit.Must(testnode.AwaitOffer(ctx, api, id, name, client.Point{Lat: 10.08, Lng: 20}))(t)
		testkit.Must(api.Accept(ctx, id, driver))(t)
		testkit.Must(api.Start(ctx, id, driver))(t)
		testkit.Must(api.UpdateDriver(ctx, name, client.DriverUpdate{Status: client.DriverOffline}))(t)
		return testkit.Must(api.Complete(ctx, id, driver))(t)
	}
	crashInto := func(binaries ...string) {
		for _, node := range c.Nodes {
			node.Kill()
		}
		for i, node := range c.Nodes {
			node.Binary = binaries[i]
			check(t, node.Start())
		}
		check(t, c.AwaitHealthy(ctx))
	}

	billed := []client.Trip{fakeRide("before")}
	crashInto(binary, binary, old)
	billed = append(billed, fakeRide("during"))
	if quote := testkit.Must(first.Quote(ctx, client.QuoteRequest{Pickup: &billed[0].Pickup, Dropoff: &billed[0].Dropoff}))(t); quote.Total != billed[0].Quote.Total {
		t.Errorf("beside an old node, a new one quotes %+v for %+v", quote, billed[0].Quote)
	}
	once := testkit.Must(client.New(client.Config{URLs: c.URLs()[:1], SingleAttempt: true}))(t)
	defer once.Close()
	_, err := once.PatchSettings(ctx, client.SettingsPatch{DetourFactor: new(1.5)})
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != 503 || problem.Code != "upgrade_pending" {
		t.Errorf("a new setting, beside an old node, gave %v", err)
	}
	if _, log, err := hailring(t, "roads", "load", old, "--url", c.Nodes[0].URL()); err == nil || !strings.Contains(log, "upgrade_pending") {
		t.Errorf("a map, beside an old node, gave %s", log)
	}
	_, err = once.CreateWebhook(ctx, client.WebhookRequest{URL: c.Nodes[0].URL()})
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "upgrade_pending" {
		t.Errorf("a webhook, beside an old node, gave %v", err)
	}
	_, assigned := once.Assign(ctx, billed[0].ID, client.Assignment{DriverID: "ann"})
	_, named := once.RequestTrip(ctx, client.TripRequest{RiderID: "rita", DriverID: "ann", Pickup: billed[0].Pickup, Dropoff: billed[0].Dropoff})
	_, hailed := once.Hail(ctx, "ann", client.Hail{})
	for i, err := range []error{assigned, named, hailed} {
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "upgrade_pending" {
			t.Errorf("naming a driver, way %d, beside an old node, gave %v", i, err)
		}
	}
	_, err = once.PutTariff(ctx, "metered", client.Tariff{Currency: "USD", TimeZone: "UTC", Meter: &client.Meter{UnitAmount: 50, UnitM: 320}})
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "upgrade_pending" {
		t.Errorf("a taximeter, beside an old node, gave %v", err)
	}
	_, err = once.RequestTrip(ctx, client.TripRequest{RiderID: "agreed", Pickup: billed[0].Pickup, Dropoff: billed[0].Dropoff, AgreedPrice: new(int64(1))})
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "upgrade_pending" {
		t.Errorf("an agreed price, beside an old node, gave %v", err)
	}
	_, settled := once.Settle(ctx, client.SettlementRequest{Kind: client.EntryDriverPayout, Account: "driver:d", Amount: 1, Currency: "USD"})
	_, refunded := once.Refund(ctx, billed[0].ID, client.Refund{Amount: 1, Reason: "late", DriverShare: true})
	for _, err := range []error{settled, refunded} {
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != "upgrade_pending" {
			t.Errorf("settling, beside an old node, gave %v", err)
		}
	}
	backup := filepath.Join(t.TempDir(), "backup")
	if _, log, err := hailring(t, "backup", "--url", c.Nodes[0].URL(), "--out", backup); err != nil {
		t.Fatal(log)
	}
	if output, err := exec.CommandContext(ctx, old, "verify", backup).CombinedOutput(); err != nil {
		t.Errorf("the old build refuses a backup from before the rise: %s", output)
	}

	crashInto(old, binary, binary) // until the version rises, a node may go back
	crashInto(binary, binary, binary)
	for _, node := range c.Nodes {
		await(t, "the version to rise", func() bool { return status(t, node).Version == int(dispatch.Newest) })
	}
	for _, was := range billed {
		now := testkit.Must(api.Trip(ctx, was.ID))(t)
		entries := testkit.Must(api.LedgerPage(ctx, client.LedgerFilter{TripID: was.ID}, ""))(t).Entries
		if was.Fare == nil || !reflect.DeepEqual(now.Fare, billed[0].Fare) || len(entries) != 3 {
			t.Errorf("the fare of %s was %+v, and is %+v with the entries %+v", was.RiderID, was.Fare, now.Fare, entries)
		}
	}
	if after := fakeRide("after"); after.Fare != nil || after.Review == nil {
		t.Errorf("after the rise, the fare is %+v and the review %+v", after.Fare, after.Review)
	}

	stranger := testkit.Must(c.Add(localcluster.NodeConfig{}))(t)
	await(t, "an old build to be refused", func() bool {
		view := testkit.Must(first.Cluster(ctx))(t)
		return len(view.Nodes) == 3 && slices.ContainsFunc(view.Problems, func(p string) bool { return strings.Contains(p, "can do only 1; upgrade it") })
	})
	stranger.Kill()
	c.Nodes[2].Kill()
	serve := exec.CommandContext(ctx, old, "serve", "--data", c.Nodes[2].DataDir, "--http", anyPort, "--rpc", anyPort, "--gossip", anyPort)
	if output, err := serve.CombinedOutput(); err == nil || !strings.Contains(string(output), "run a newer Hailring") {
		t.Errorf("on an upgraded directory, the old build said %q: %v", output, err)
	}
}
