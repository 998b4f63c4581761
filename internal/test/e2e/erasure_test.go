package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/remains"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

func refusal(err error) string {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Code
	}
	return ""
}

func readWhole(body io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func TestAnErasureOutlivesACrashAndLeavesNothingOnAnyDisk(t *testing.T) {
	t.Parallel()
	const rita, ann, sam = "rita-7f3a", "ann-91c2", "sam-55d0"
	start := func() (*localcluster.Cluster, *client.Client) {
		verbose := localcluster.NodeConfig{Args: []string{"--log-level", "debug"}}
		c, err := localcluster.Start(t.Context(), localcluster.Config{Binary: binary, Dir: t.TempDir(), Partitions: 8, Nodes: slices.Repeat([]localcluster.NodeConfig{verbose}, 3)})
		check(t, err)
		t.Cleanup(c.Kill)
		return c, connect(t, c.URLs()...)
	}
	c, api := start()
	ctx := t.Context()
	door, office := client.Point{Lat: 41.1512345, Lng: -8.6123456, Address: "9 Secret Lane"}, client.Point{Lat: 41.1598765, Lng: -8.6187654, Note: "the red gate"}
	secrets := slices.Concat([]string{rita, ann, door.Address, office.Note, "Rita Quill", "+351900111222", "mind the dog", "order-4711", "PT50-0002"},
		remains.Degrees(door.Lat), remains.Degrees(door.Lng), remains.Degrees(office.Lat)[:1])

	testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{OfferTimeoutS: new(600.0)}))(t)
	testkit.Must(api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "EUR", TimeZone: "UTC", Base: 500}))(t)
	for _, url := range c.URLs() {
		await(t, "the tariff", func() bool {
			_, err := connect(t, url).Quote(ctx, client.QuoteRequest{Pickup: &door, Dropoff: &office})
			return err == nil
		})
	}
	testkit.Must(api.PutProfile(ctx, client.ByRider, rita, client.ProfileUpdate{Name: new("Rita Quill")}))(t)
	ride := func(request client.TripRequest) string {
		trip := testkit.Must(api.RequestTrip(ctx, request))(t)
		testkit.Must(testnode.AwaitOffer(ctx, api, trip.ID, ann, request.Pickup))(t)
		if _, err := api.Erase(ctx, client.ByRider, request.RiderID, 0); refusal(err) != "trip_open" {
			t.Fatalf("with a trip open, erasing gives %v", err)
		}
		for _, act := range []func(context.Context, string, client.DriverAction) (client.Trip, error){api.Accept, api.Start, api.Complete} {
			testkit.Must(api.Heartbeat(ctx, ann, client.Fix{Lat: request.Pickup.Lat, Lng: request.Pickup.Lng}))(t)
			testkit.Must(act(ctx, trip.ID, client.DriverAction{DriverID: ann}))(t)
		}
		return trip.ID
	}
	sams := ride(client.TripRequest{RiderID: sam, Pickup: client.Point{Lat: 41.2, Lng: -8.5, Address: "4 Open Road"}, Dropoff: client.Point{Lat: 41.2005, Lng: -8.5},
		Payment: &client.Card{Method: client.PayAccount}})
	ritas := ride(client.TripRequest{RiderID: rita, Pickup: door, Dropoff: office, Note: "mind the dog", Contact: &client.Contact{Phone: "+351900111222"},
		Metadata: map[string]string{"order": "order-4711"}})
	testkit.Must(api.Rate(ctx, ritas, client.Rating{By: client.ByRider, Stars: 4}))(t)

	var data client.PersonalData
	text := testkit.Must(readWhole(api.PersonalData(ctx, client.ByRider, rita)))(t)
	check(t, json.Unmarshal(text, &data))
	if r := data.Records; len(r) != 4 || r[0].Profile.Name != "Rita Quill" || r[1].Trip.Ratings.ByRider != 4 || r[1].Trail == nil || r[2].Entry.Amount != -500 || bytes.Contains(text, []byte(sam)) {
		t.Errorf("the rider's download is %s", text)
	}
	if text := testkit.Must(readWhole(api.PersonalData(ctx, client.ByDriver, ann)))(t); !bytes.Contains(text, []byte(sams)) ||
		!bytes.Contains(text, []byte(`{"driver":{`)) || bytes.Contains(text, []byte("+3519")) || bytes.Contains(text, []byte("order-4711")) {
		t.Errorf("the driver's download is %s", text)
	}
	await(t, "the driver to be released, and only a fare to stand in the way", func() bool {
		_, err := api.Erase(ctx, client.ByDriver, ann, 0)
		return refusal(err) == "money_owed"
	})
	testkit.Must(api.Settle(ctx, client.SettlementRequest{Kind: "driver_payout", Account: "driver:" + ann, Amount: 500, Currency: "EUR", Reference: "PT50-0002"}))(t)
	testkit.Must(api.Adjust(ctx, ritas, client.Adjustment{Party: client.ByRider, Amount: 200, Reason: "goodwill"}))(t)
	testkit.Must(api.Settle(ctx, client.SettlementRequest{Kind: "rider_payout", Account: "rider:" + rita, Amount: 200, Currency: "EUR"}))(t)

	// The search can find every one of them, in tables too: a start flushes the WAL.
	c.Nodes[0].Stop()
	check(t, c.Nodes[0].Start())
	check(t, c.AwaitHealthy(ctx))
	await(t, "the files to hold every secret", func() bool {
		found, _ := remains.Find(c.Nodes[0].DataDir, secrets...)
		return len(found) == len(secrets)
	})
	if found := testkit.Must(remains.InBackup(testkit.Must(readWhole(api.Backup(ctx)))(t), secrets...))(t); len(found) != len(secrets) {
		t.Fatalf("before the erasure, a backup has only %q", found)
	}

	hashes := map[string]string{}
	for role, id := range map[client.Party]string{client.ByRider: rita, client.ByDriver: ann} {
		hashes[id] = testkit.Must(api.Erase(ctx, role, id, 0))(t).Hash
	}
	pending := testkit.Must(readWhole(api.Backup(ctx)))(t)
	c.Kill()
	for _, n := range c.Nodes[:2] { // the third misses it all
		check(t, n.Start())
	}
	awaitErased := func(api *client.Client) {
		for role, id := range map[client.Party]string{client.ByRider: rita, client.ByDriver: ann} {
			if e, err := api.Erasure(ctx, role, id, time.Minute); err != nil || e.Status != client.ErasureDone || e.Hash != hashes[id] {
				t.Fatalf("the erasure is %+v, %v", e, err)
			}
		}
	}
	awaitClean := func(c *localcluster.Cluster, api *client.Client) {
		check(t, c.AwaitHealthy(ctx))
		if found := testkit.Must(remains.InBackup(testkit.Must(readWhole(api.Backup(ctx)))(t), append(secrets, "4 Open Road")...))(t); !slices.Equal(found, []string{"4 Open Road"}) {
			t.Errorf("a new backup has %q", found)
		}
		for _, n := range c.Nodes {
			await(t, "the node's files to be clean", func() bool {
				found, err := remains.Find(n.DataDir, append(secrets, sam)...)
				return err == nil && len(found) == 1 && found[sam] != ""
			})
			log := string(testkit.Must(os.ReadFile(n.LogPath))(t))
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(log, secret) }) {
				t.Errorf("%s has a secret", n.LogPath)
			}
		}
		if result := testkit.Must(api.CheckReplicas(ctx))(t); !result.Same {
			t.Errorf("replicas differ: %+v", result)
		}
	}
	awaitErased(api)
	check(t, c.Nodes[2].Start())
	awaitClean(c, api)

	listed := map[string][]string{}
	for _, e := range testkit.Must(api.Events(ctx, client.EventQuery{Limit: 1000}))(t).Events {
		if e.Type == "person.erased" {
			listed[e.Subject] = append(listed[e.Subject], e.Data.Erased.TripIDs...)
		}
	}
	if len(listed) != 2 || !slices.Equal(listed[hashes[rita]], []string{ritas}) || !slices.Equal(listed[hashes[ann]], []string{sams, ritas}) {
		t.Errorf("the events list %v", listed)
	}
	if trip := testkit.Must(api.Trip(ctx, sams))(t); trip.RiderID != sam || trip.Payment.Owed != 500 || !strings.HasPrefix(string(trip.DriverID), "erased-") {
		t.Errorf("the other rider's trip is %+v", trip)
	}
	if _, err := api.Erase(ctx, client.ByRider, sam, 0); refusal(err) != "payment_open" {
		t.Errorf("with a fare unpaid, erasing gives %v", err)
	}
	testkit.Must(api.PatchSettings(ctx, client.SettingsPatch{TripRetentionS: new(1.0)}))(t)

	restored, restoredAPI := start()
	testkit.Must(restoredAPI.Restore(ctx, bytes.NewReader(pending), int64(len(pending))))(t)
	awaitErased(restoredAPI)
	awaitClean(restored, restoredAPI)

	await(t, "the paid trip to expire", func() bool { _, err := api.Trip(ctx, ritas); return refusal(err) == "trip_not_found" })
	testkit.Must(api.Trip(ctx, sams))(t)
	testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: rita, Pickup: door, Dropoff: office}))(t)
}
