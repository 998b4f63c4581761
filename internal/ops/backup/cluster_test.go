package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/ops/backup"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const (
	partitions = 8
	city       = `{"type":"Feature","id":"town","geometry":{"type":"Polygon","coordinates":[[[19,9],[21,9],[21,11],[19,11],[19,9]]]}}`
)

var await = testkit.Await

func wantCode[T any](_ T, err error) func(*testing.T, string) {
	return func(t *testing.T, want string) {
		t.Helper()
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != want {
			t.Fatalf("got %v, want %s", err, want)
		}
	}
}

func found(t *testing.T, nodes int, stripe *stripetest.Server) *testnode.Cluster {
	c := testnode.New(t, func(_ int, c *node.Config) { c.StripeKey, c.StripeURL = stripetest.Key, stripe.URL })
	for range nodes {
		c.Add()
	}
	testkit.Must(c.Client(nodes-1).Init(t.Context(), client.InitRequest{Partitions: partitions}))(t)
	c.AwaitHealthy()
	return c
}

func startStripe(t *testing.T) *stripetest.Server {
	stripe := stripetest.Start()
	t.Cleanup(stripe.Close)
	return stripe
}

func download(t *testing.T, api *client.Client) []byte {
	stream := testkit.Must(api.Backup(t.Context()))(t)
	defer stream.Close()
	return testkit.Must(io.ReadAll(stream))(t)
}

func restore(t *testing.T, api *client.Client, file []byte) (client.BackupInfo, error) {
	return api.Restore(t.Context(), bytes.NewReader(file), int64(len(file)))
}

func allTrips(t *testing.T, api *client.Client) map[string]client.Trip {
	trips := map[string]client.Trip{}
	for trip, err := range api.Trips(t.Context(), client.TripFilter{PageSize: 500}) {
		trips[testkit.Must(trip, err)(t).ID] = trip
	}
	return trips
}

// startRide leaves a card-paying rider's trip in progress, with a driver of the same name.
func startRide(t *testing.T, api *client.Client, name string, lat float64) (id string, driver client.DriverAction) {
	t.Helper()
	at, driver := client.Point{Lat: lat, Lng: 20}, client.DriverAction{DriverID: name}
	id = testkit.Must(api.RequestTrip(t.Context(), client.TripRequest{
		RiderID: name, Pickup: at, Dropoff: client.Point{Lat: lat, Lng: 20.01}, IdempotencyKey: name,
		Payment: &client.Card{Customer: "cus_" + name, PaymentMethod: "pm_card_visa"},
	}))(t).ID
	testkit.Must(testnode.AwaitOffer(t.Context(), api, id, name, at))(t)
	testkit.Must(api.Accept(t.Context(), id, driver))(t)
	testkit.Must(api.Start(t.Context(), id, driver))(t)
	return id, driver
}

func paid(t *testing.T, api *client.Client, id string) (p client.Payment) {
	await(t, "the payment to settle", func() bool {
		p = testkit.Must(api.Trip(t.Context(), id))(t).Payment
		return p.Status != client.PaymentPending
	})
	return p
}

func TestBackupsUnderLoadLeaveNobodyStuck(t *testing.T) {
	t.Parallel()
	ctx, stripe := t.Context(), startStripe(t)
	source := found(t, 3, stripe)
	from := source.Client()
	testkit.Must(from.PatchSettings(ctx, fleet.Settings()))(t)
	testkit.Must(from.PutTariff(ctx, "default", fleet.Tariff()))(t)
	load := testkit.Must(fleet.Start(ctx, fleet.Config{Seed: 1, URLs: source.URLs()}))(t)
	stopLoad := sync.OnceFunc(func() { load.Stop() })
	defer stopLoad()

	// Back up again and again, and keep one that is likely to catch drivers in the middle of trips.
	var before map[string]client.Trip
	var file []byte
	await(t, "trips to be under way", func() bool {
		before, file = allTrips(t, from), download(t, from)
		testkit.Must(backup.Verify(bytes.NewReader(file)))(t)
		count := map[client.TripStatus]int{}
		for _, trip := range before {
			count[trip.Status]++
		}
		return count[client.TripCompleted] >= 5 && count[client.TripAccepted]+count[client.TripInProgress] >= 2
	})
	stopLoad()
	for i := range 3 {
		source.Stop(i)
	}

	to := found(t, 4, stripe).Client()
	testkit.Must(restore(t, to, file))(t)
	restored := allTrips(t, to)
	for id, was := range before {
		if is := restored[id]; is.Version < was.Version {
			t.Errorf("trip %s was at version %d before the backup, and is at %d", id, was.Version, is.Version)
		}
	}
	riders := map[string]bool{}
	await(t, "every trip to end", func() bool {
		open := 0
		for id, trip := range allTrips(t, to) {
			riders[trip.RiderID] = true
			if !trip.Status.Ended() {
				open++
				_, _ = to.Cancel(ctx, id, client.Cancellation{By: client.ByOperator, Reason: "test"}) // it may just have timed out
			}
		}
		return open == 0
	})
	for i := range 12 {
		id := fmt.Sprint("driver", i+1)
		await(t, id+" to be free", func() bool {
			d := testkit.Must(to.Heartbeat(ctx, id, client.Fix{Lat: -30, Lng: 20}))(t)
			return d.Offer == nil && len(d.Stops) == 0
		})
	}
	for id := range riders {
		await(t, id+" to ride again", func() bool {
			_, err := to.RequestTrip(ctx, client.TripRequest{RiderID: id, Pickup: client.Point{Lat: 60, Lng: 1}, Dropoff: client.Point{Lat: 60, Lng: 1.1}})
			return err == nil
		})
	}
}

func TestRestore(t *testing.T) {
	t.Parallel()
	ctx, stripe := t.Context(), startStripe(t)
	source, target := found(t, 3, stripe), found(t, 3, stripe)
	from, to := source.Client(), target.Client()
	testkit.Must(from.PutFences(ctx, "cities", []byte(city), client.FenceOptions{}))(t)
	testkit.Must(from.PutTariff(ctx, "default", client.Tariff{Currency: "USD", TimeZone: "UTC", Base: 1000}))(t)
	source.Configure(client.SettingsPatch{OfferTimeoutS: new(600.0), PositionTTLS: new(600.0)}) // and every node has the tariff
	testkit.Must(from.PutSurgeOverride(ctx, "match", client.SurgeOverride{Zone: "venues/arena", Factor: 2, Until: time.Now().Add(time.Hour)}))(t)
	testkit.Must(from.PutVehicle(ctx, "van", client.VehicleUpdate{Seats: 7, Tags: []string{"ramp"}}))(t)
	testkit.Must(from.UpdateDriver(ctx, "val", client.DriverUpdate{Status: client.DriverAvailable, VehicleID: "van"}))(t)
	done, driver := startRide(t, from, "dan", 10)
	testkit.Must(from.Complete(ctx, done, driver))(t)
	paid(t, from, done)
	same, sam := startRide(t, from, "sam", 12)
	differs, dee := startRide(t, from, "dee", 14)
	feed := testkit.Must(from.Events(ctx, client.EventQuery{Limit: 1000}))(t)
	trips := allTrips(t, from)

	source.Stop(2) // a backup needs a quorum, not every node
	file := download(t, from)

	// What the lost cluster did after the backup.
	testkit.Must(from.Complete(ctx, same, sam))(t)
	testkit.Must(from.Complete(ctx, differs, dee))(t)
	testkit.Must(from.Tip(ctx, differs, client.Tip{Amount: 300}))(t)
	paid(t, from, same)
	paid(t, from, differs)
	laterCursor := testkit.Must(from.Events(ctx, client.EventQuery{After: client.CursorNow}))(t).Cursor
	stripe.ForgetKeys()

	t.Run("a cluster in use is refused", func(t *testing.T) {
		wantCode(restore(t, from, file))(t, "cluster_not_empty")
		if got := testkit.Must(from.Trip(ctx, same))(t); got.Status != client.TripCompleted {
			t.Errorf("the trip is now %s", got.Status)
		}
	})
	t.Run("damage changes nothing", func(t *testing.T) {
		flipped := slices.Clone(file)
		flipped[len(file)-1] ^= 1
		for _, bad := range [][]byte{nil, file[:len(file)/2], file[:len(file)-1], flipped} {
			wantCode(restore(t, to, bad))(t, "invalid_backup")
		}
		if len(allTrips(t, to)) > 0 || len(testkit.Must(to.Layers(ctx))(t).Layers) > 0 || testkit.Must(to.Settings(ctx))(t).OfferTimeoutS != 15 {
			t.Error("the cluster has changed")
		}
	})
	t.Run("a restore that stops half-way serves nothing, even after a restart", func(t *testing.T) {
		wantCode(restore(t, to, backup.WithUnusableRecord(t, file)))(t, "invalid_backup")
		target.Restart(0)
		once := testkit.Must(client.New(client.Config{URLs: target.URLs()[:1], SingleAttempt: true}))(t)
		defer once.Close()
		await(t, "the node to say so", func() bool {
			problem, ok := errors.AsType[*client.Problem](once.Ready(ctx))
			return ok && problem.Code == "restoring"
		})
		wantCode(once.Trip(ctx, done))(t, "restoring")
		wantCode(once.RequestTrip(ctx, client.TripRequest{RiderID: "eve", Pickup: client.Point{Lat: 1, Lng: 1}, Dropoff: client.Point{Lat: 1, Lng: 2}}))(t, "restoring")
		wantCode(once.Backup(ctx))(t, "restoring")
	})

	// A node that is away meets the whole restore in its log, with later writes right behind.
	target.Stop(1)
	to = target.Client(0, 2)
	testkit.Must(to.Heartbeat(ctx, "val", client.Fix{Lat: 50, Lng: 50}))(t)
	testkit.Must(restore(t, to, file))(t)

	t.Run("everything is as it was", func(t *testing.T) {
		for id, want := range trips {
			got := testkit.Must(to.Trip(ctx, id))(t)
			if got.Version != want.Version || !reflect.DeepEqual(got.History, want.History) || !reflect.DeepEqual(got.Payment, want.Payment) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		if got := testkit.Must(to.Events(ctx, client.EventQuery{Limit: 1000}))(t); got.Cursor != feed.Cursor || len(got.Events) != len(feed.Events) {
			t.Errorf("the feed has %d events, want %d and the same cursor", len(got.Events), len(feed.Events))
		}
		await(t, "the override of surge", func() bool { return len(testkit.Must(to.SurgeOverrides(ctx))(t).Overrides) == 1 })
		await(t, "the fences and the settings", func() bool {
			return testkit.Must(to.Locate(ctx, client.Point{Lat: 10, Lng: 20}))(t).City != nil && testkit.Must(to.Settings(ctx))(t).OfferTimeoutS == 600
		})
		await(t, "the van's tags", func() bool {
			return len(testkit.Must(to.Nearby(ctx, client.NearbyQuery{Center: client.Point{Lat: 50, Lng: 50}, Requires: []string{"ramp"}}))(t).Drivers) == 1
		})
		again := testkit.Must(to.RequestTrip(ctx, client.TripRequest{
			RiderID: "dan", Pickup: client.Point{Lat: 10, Lng: 20}, Dropoff: client.Point{Lat: 10, Lng: 20.01}, IdempotencyKey: "dan",
			Payment: &client.Card{Customer: "cus_dan", PaymentMethod: "pm_card_visa"},
		}))(t)
		if again.ID != done {
			t.Errorf("an old idempotency key made trip %s, not %s", again.ID, done)
		}
	})
	t.Run("no card is charged twice", func(t *testing.T) {
		testkit.Must(to.Heartbeat(ctx, "sam", client.Fix{Lat: 12, Lng: 20}))(t)
		testkit.Must(to.Heartbeat(ctx, "dee", client.Fix{Lat: 14, Lng: 20}))(t)
		testkit.Must(to.Complete(ctx, same, sam))(t)
		testkit.Must(to.Complete(ctx, differs, dee))(t)
		testkit.Must(to.Tip(ctx, differs, client.Tip{Amount: 200}))(t)
		if p := paid(t, to, same); p.Status != client.PaymentSucceeded {
			t.Errorf("the same fare gave %+v", p)
		}
		if p := paid(t, to, differs); p.Code != "moved_before_restore" {
			t.Errorf("another tip gave %+v", p)
		}
		testkit.Must(to.RetryPayment(ctx, differs, client.PaymentRetry{}))(t)
		paid(t, to, differs)
		if got := []int{len(stripe.Charges(done)), len(stripe.Charges(same)), len(stripe.Charges(differs))}; !slices.Equal(got, []int{1, 1, 2}) {
			t.Errorf("the trips have %v charges", got)
		}
	})
	t.Run("a cursor from before the backup goes on, and one from after it is refused", func(t *testing.T) {
		page := testkit.Must(to.Events(ctx, client.EventQuery{After: feed.Cursor}))(t)
		changes := slices.DeleteFunc(page.Events, func(e client.Event) bool { return !strings.HasPrefix(e.Type, "trip.") })
		if len(changes) != 2 || changes[0].Type != "trip.completed" {
			t.Errorf("got %+v, want the two completions", changes)
		}
		wantCode(to.Events(ctx, client.EventQuery{After: laterCursor}))(t, "cursor_foreign")
	})
	t.Run("the node that was away catches up, and a second restore is refused", func(t *testing.T) {
		target.Restart(1)
		target.AwaitHealthy()
		target.Stop(0)
		to = target.Client(1, 2)
		wantCode(restore(t, to, file))(t, "cluster_not_empty")
		id, driver := startRide(t, to, "sam2", 16)
		testkit.Must(to.Complete(ctx, id, driver))(t)
		if got := len(allTrips(t, to)); got != len(trips)+1 {
			t.Errorf("there are %d trips", got)
		}
	})
}
