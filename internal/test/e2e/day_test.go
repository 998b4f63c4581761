package e2e

import (
	"encoding/json"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// A metre costs a cent, so a fare shows how far its car was seen to go.
var dayTariff = client.Tariff{Currency: "EUR", TimeZone: "Europe/Lisbon", Base: 300, PerKm: 1000, BookingFee: 75, CommissionPercent: 20}

// day is a firm's backend and its drivers' phones. Each job has a street of its own, far from the others.
type day struct {
	*testing.T
	*client.Client
}

const phoneStreet, shopStreet, deskStreet, hailStreet = 1, 2, 3, 4

func along(street int, metres float64) client.Point {
	p := geo.Toward(geo.Point{Lat: 40, Lng: float64(street)}, geo.Point{Lat: 90}, metres)
	return client.Point{Lat: p.Lat, Lng: p.Lng}
}

func as(driverID string) client.DriverAction { return client.DriverAction{DriverID: driverID} }

func (d day) must(trip client.Trip, err error) client.Trip {
	d.Helper()
	check(d.T, err)
	return trip
}

func (d day) report(driverID string, at client.Point) client.Driver {
	d.Helper()
	return testkit.Must(d.Heartbeat(d.Context(), driverID, client.Fix{Lat: at.Lat, Lng: at.Lng}))(d.T)
}

// drive reports a fix for each 10 m, at 33 m/s.
func (d day) drive(driverID string, street int, fromM, toM float64) {
	d.Helper()
	for m := fromM; m != toM; {
		<-time.After(300 * time.Millisecond)
		m += math.Copysign(10, toM-fromM)
		d.report(driverID, along(street, m))
	}
}

// complete wants a fare for about so many metres. A meter cuts corners, and never adds any.
func (d day) complete(tripID, driverID string, fixed, metres int64) client.Trip {
	d.Helper()
	trip := d.must(d.Complete(d.Context(), tripID, as(driverID)))
	if f := trip.Fare; f == nil || f.Basis != "trail" || f.Total > fixed+metres || f.Total < fixed+metres*2/3 {
		d.Fatalf("%s drove %d m, and the fare is %+v", driverID, metres, f)
	}
	return trip
}

// TestAFirmsDay has a node killed between the morning's bookings and their rides.
func TestAFirmsDay(t *testing.T) {
	t.Parallel()
	node := localcluster.NodeConfig{Args: []string{"--webhook-allow", "127.0.0.1"}}
	c := startCluster(t, node, node, node)
	d, ctx := day{t, connect(t, c.URLs()...)}, t.Context()
	began := time.Now().Add(-time.Minute)
	hooks := d.openForBusiness(c.URLs()[0])

	phone := d.takePhoneBooking()
	run := d.must(d.RequestTrip(ctx, client.TripRequest{
		RiderID: "shop", Kind: client.KindDelivery, DriverID: "cy", Payment: client.OnAccount(), Pickup: along(shopStreet, 0), Dropoff: along(shopStreet, 120),
		Stops: []client.TripStop{{Point: along(shopStreet, 40), PIN: "4711"}, {Point: along(shopStreet, 80)}},
	}))
	testkit.Must(testnode.AwaitOffer(ctx, d.Client, run.ID, "cy", run.Pickup))(t)
	d.must(d.Accept(ctx, run.ID, as("cy")))
	// Nobody is near enough for the matcher, so the desk sends a car.
	desk := d.must(d.RequestTrip(ctx, client.TripRequest{RiderID: "sam", Pickup: along(deskStreet, 0), Dropoff: along(deskStreet, 150)}))
	d.report("bob", along(deskStreet, 30_000))
	d.must(d.Assign(ctx, desk.ID, client.Assignment{DriverID: "bob"}))
	d.must(d.Accept(ctx, desk.ID, as("bob")))
	unwanted := d.must(d.RequestTrip(ctx, client.TripRequest{RiderID: "tom", Pickup: along(5, 0), Dropoff: along(5, 900)}))

	c.Nodes[0].Kill()

	d.must(d.Cancel(ctx, unwanted.ID, client.Cancellation{By: client.ByRider}))
	var hail client.Trip
	var jobs sync.WaitGroup
	for name, job := range map[string]func(day){
		"phone": func(d day) { phone = d.ride(phone.ID, "ann", phoneStreet, 200) },
		"run":   func(d day) { run = d.deliver(run.ID) },
		"move":  func(d day) { desk = d.move(desk.ID) },
		"hail":  func(d day) { hail = d.takeHail() },
	} {
		jobs.Go(func() { t.Run(name, func(t *testing.T) { job(day{t, d.Client}) }) })
	}
	if jobs.Wait(); t.Failed() {
		return
	}
	const tip = 150
	testkit.Must(d.Tip(ctx, phone.ID, client.Tip{Amount: tip}))(t)

	done := map[string]client.Trip{"ann": phone, "cy": run, "cat": desk, "dan": hail}
	d.checkReport(began, done, tip)
	d.checkLedger(done, tip)
	hooks.want(t, map[string][]string{
		phone.ID:    {"trip.searching", "trip.offered", "trip.accepted", "trip.updated", "trip.in_progress", "trip.completed", "tip.added"},
		run.ID:      {"trip.accepted", "trip.in_progress", "trip.stop_done", "trip.stop_failed", "trip.stop_done", "trip.completed"},
		desk.ID:     {"trip.offered", "trip.accepted", "trip.searching", "trip.offered", "trip.accepted", "trip.in_progress", "trip.completed"},
		hail.ID:     {"trip.in_progress", "trip.completed"},
		unwanted.ID: {"trip.searching", "trip.cancelled"},
	})
}

func (d day) openForBusiness(url string) *receiver {
	ctx, file := d.Context(), filepath.Join(d.TempDir(), "fleet.csv")
	testkit.Must(d.PatchSettings(ctx, client.SettingsPatch{OfferTimeoutS: new(600.0)}))(d.T)
	testkit.Must(d.PutTariff(ctx, client.DefaultTariff, dayTariff))(d.T)
	check(d.T, os.WriteFile(file, []byte("\ufeffCall sign;Seats;Plate;Make;Colour\r\ncab-1;4;AB12 CDE;Toyota;silver\r\nvan-2;2;FG34 HIJ;Ford;white\r\n"), 0o600))
	if _, log, err := hailring(d.T, "import", "vehicles", file, "--url", url); err != nil {
		d.Fatalf("%v: %s", err, log)
	}
	for driverID, vehicleID := range map[string]string{"ann": "cab-1", "cy": "van-2"} {
		testkit.Must(d.UpdateDriver(ctx, driverID, client.DriverUpdate{Status: client.DriverAvailable, VehicleID: vehicleID}))(d.T)
	}
	return newReceiver(d)
}

// takePhoneBooking has the rider ring again, once ann is on her way, to go further.
func (d day) takePhoneBooking() client.Trip {
	ctx, pickup := d.Context(), along(phoneStreet, 0)
	pickup.Address = "12 Rua Nova"
	trip := d.must(d.RequestTrip(ctx, client.TripRequest{
		RiderID: "rita", Pickup: pickup, Dropoff: along(phoneStreet, 100), Contact: &client.Contact{Name: "Rita", Phone: "+351 555 0100"}, Note: "Ring twice",
	}))
	testkit.Must(testnode.AwaitOffer(ctx, d.Client, trip.ID, "ann", along(phoneStreet, 0)))(d.T)
	trip = d.must(d.Accept(ctx, trip.ID, as("ann")))
	trip = d.must(d.EditTrip(ctx, trip.ID, client.TripEdit{Dropoff: new(along(phoneStreet, 200)), IfVersion: trip.Version}))
	if trip.Vehicle == nil || trip.Vehicle.Plate != "AB12 CDE" {
		d.Errorf("the rider is to look for %+v", trip.Vehicle)
	}
	await(d.T, "ann's phone to show the booking's details and its new drop-off", func() bool {
		stops := d.report("ann", along(phoneStreet, 0)).Stops
		return len(stops) == 2 && stops[0].Address == pickup.Address && stops[0].Contact != nil && stops[0].Contact.Name == "Rita" &&
			stops[1].Point == along(phoneStreet, 200)
	})
	return trip
}

func (d day) ride(tripID, driverID string, street int, metres int64) client.Trip {
	d.report(driverID, along(street, 0))
	d.must(d.Start(d.Context(), tripID, as(driverID)))
	d.drive(driverID, street, 0, float64(metres))
	return d.complete(tripID, driverID, dayTariff.Base+dayTariff.BookingFee, metres)
}

// deliver hands over two parcels, and is paid for taking a third back to the shop.
func (d day) deliver(tripID string) client.Trip {
	ctx := d.Context()
	d.report("cy", along(shopStreet, 0))
	d.must(d.Start(ctx, tripID, as("cy")))
	d.drive("cy", shopStreet, 0, 40)
	d.must(d.CompleteStop(ctx, tripID, 1, client.StopVisit{DriverID: "cy", Proof: &client.Proof{Recipient: "Rui", PIN: "4711"}}))
	d.drive("cy", shopStreet, 40, 80)
	d.must(d.FailStop(ctx, tripID, 2, client.StopFailure{DriverID: "cy", Reason: "refused", Return: true}))
	d.drive("cy", shopStreet, 80, 120)
	d.must(d.CompleteStop(ctx, tripID, 3, client.StopVisit{DriverID: "cy"}))
	d.drive("cy", shopStreet, 120, 0)
	return d.complete(tripID, "cy", dayTariff.Base+dayTariff.BookingFee, 240)
}

// move gives bob's trip to cat.
func (d day) move(tripID string) client.Trip {
	d.report("cat", along(deskStreet, 0))
	d.must(d.Assign(d.Context(), tripID, client.Assignment{DriverID: "cat", Reason: "bob is in a jam"}))
	d.must(d.Accept(d.Context(), tripID, as("cat")))
	await(d.T, "bob to be free", func() bool { return d.report("bob", along(deskStreet, 30_000)).Status == client.DriverAvailable })
	return d.ride(tripID, "cat", deskStreet, 150)
}

func (d day) takeHail() client.Trip {
	d.report("dan", along(hailStreet, 0))
	trip := d.must(d.Hail(d.Context(), "dan", client.Hail{}))
	d.drive("dan", hailStreet, 0, 180)
	return d.complete(trip.ID, "dan", dayTariff.Base, 180)
}

func (d day) checkReport(from time.Time, done map[string]client.Trip, tip int64) {
	report := testkit.Must(d.TripReport(d.Context(), client.ReportQuery{
		From: from, To: time.Now().Add(time.Hour), TimeZone: dayTariff.TimeZone, Interval: client.WholePeriod, GroupBy: client.GroupByDriver,
	}))(d.T)
	want, fares := client.Revenue{Currency: "EUR", Tips: tip}, map[string]int64{}
	for driverID, trip := range done {
		fares[driverID] = trip.Fare.Total
		want.Fares, want.Net, want.Commission = want.Fares+trip.Fare.Total, want.Net+trip.Fare.Total, want.Commission+trip.Fare.Commission
	}
	// A hail has no wait.
	if f := report.Total; f.Requests != 5 || f.Completed != 4 || f.CancelledBy != (client.Cancellations{Rider: 1}) || f.ServedShare == nil || *f.ServedShare != 0.8 ||
		f.Wait == nil || f.Wait.Count != 3 || !slices.Equal(f.Revenue, []client.Revenue{want}) {
		d.Errorf("the report has %+v with the waits %+v; want the revenue %+v", f, f.Wait, want)
	}
	got := map[string]int64{}
	for _, row := range report.Rows {
		for _, revenue := range row.Revenue {
			got[string(row.DriverID)] += revenue.Fares
		}
	}
	if !maps.Equal(got, fares) {
		d.Errorf("the report has the fares %v by driver, want %v", got, fares)
	}
}

// checkLedger wants those who took cash to owe their commission, and the shop to owe for its run.
func (d day) checkLedger(done map[string]client.Trip, tip int64) {
	want, got, tipped := map[string]int64{}, map[string]int64{}, int64(0)
	for driverID, trip := range done {
		commission := (trip.Fare.Total*20 + 50) / 100
		want["platform"], want["driver:"+driverID] = want["platform"]+commission, -commission
	}
	want["driver:cy"] += done["cy"].Fare.Total
	want["rider:shop"] = -done["cy"].Fare.Total
	for entry, err := range d.Ledger(d.Context(), client.LedgerFilter{}) {
		check(d.T, err)
		if got[entry.Account] += entry.Amount; entry.Kind == client.EntryTip && entry.Account == "driver:ann" {
			tipped += entry.Amount
		}
	}
	maps.DeleteFunc(got, func(_ string, balance int64) bool { return balance == 0 })
	if !maps.Equal(got, want) || tipped != tip {
		d.Errorf("the ledger has the balances %v and tips of %d; want %v and %d", got, tipped, want, tip)
	}
}

// receiver is the firm's webhook. It keeps each signed event once.
type receiver struct {
	mu     sync.Mutex
	seen   map[string]bool
	byTrip map[string][]string
}

func newReceiver(d day) *receiver {
	const secret = "whsec_YSBmaXJtJ3MgZGF5LCBzaWduZWQgZm9yIHRlc3Rz"
	r, verifier := &receiver{seen: map[string]bool{}, byTrip: map[string][]string{}}, testkit.Must(standardwebhooks.NewWebhook(secret))(d.T)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var event client.Event
		body, _ := io.ReadAll(request.Body) // a short one fails its signature
		if verifier.Verify(body, request.Header) != nil || json.Unmarshal(body, &event) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.seen[event.ID] {
			r.seen[event.ID], r.byTrip[event.Subject] = true, append(r.byTrip[event.Subject], event.Type)
		}
	}))
	d.Cleanup(server.Close)
	testkit.Must(d.CreateWebhook(d.Context(), client.WebhookRequest{URL: server.URL, Secret: secret}))(d.T)
	return r
}

// want waits for each trip's last event, and wants the others to have come before it, in order.
func (r *receiver) want(t *testing.T, byTrip map[string][]string) {
	for tripID, want := range byTrip {
		var got []string
		await(t, "the webhook to get "+want[len(want)-1], func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			got = slices.Clone(r.byTrip[tripID])
			return slices.Contains(got, want[len(want)-1])
		})
		rest := want
		for _, kind := range got {
			if len(rest) > 0 && kind == rest[0] {
				rest = rest[1:]
			}
		}
		if len(rest) > 0 {
			t.Errorf("the webhook got %q for trip %s, want %q among them", got, tripID, want)
		}
	}
}
