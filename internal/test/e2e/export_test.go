package e2e

import (
	"encoding/csv"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testnode"
)

// readCSV gives each row by the names in the header.
func readCSV(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	text, marked := strings.CutPrefix(text, "\ufeff")
	if !marked {
		t.Errorf("no byte-order mark begins %.20q", text)
	}
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestExportWritesTripsAndTheLedger(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), startCluster(t, plainNodes(3)...).URLs()[0]
	api := connect(t, url)
	_, err := api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "EUR", TimeZone: "UTC", Base: 1000, CommissionPercent: 20})
	check(t, err)

	const rider, note = `=HYPERLINK("x"),é`, "@home\nthanks"
	request := client.TripRequest{RiderID: rider, Pickup: client.Point{Lat: -33.9, Lng: 18.4}, Dropoff: client.Point{Lat: -33.91, Lng: 18.4}}
	trip, err := api.RequestTrip(ctx, request)
	check(t, err)
	_, err = testnode.AwaitOffer(ctx, api, trip.ID, "ann", request.Pickup)
	check(t, err)
	ann := client.DriverAction{DriverID: "ann"}
	_, err = api.Accept(ctx, trip.ID, ann)
	check(t, err)
	_, err = api.Start(ctx, trip.ID, ann)
	check(t, err)
	_, err = api.Complete(ctx, trip.ID, ann)
	check(t, err)
	_, err = api.Tip(ctx, trip.ID, client.Tip{Amount: 150, Reason: note})
	check(t, err)
	request.RiderID = "bob"
	_, err = api.RequestTrip(ctx, request)
	check(t, err)
	await(t, "the second trip to reach its partition", func() bool {
		page, err := api.TripPage(ctx, client.TripFilter{RiderID: "bob"}, "")
		return err == nil && len(page.Trips) > 0
	})

	export := func(args ...string) string {
		printed, log, err := hailring(t, slices.Concat([]string{"export"}, args, []string{"--url", url})...)
		if err != nil {
			t.Fatalf("%q: %v: %s", args, err, log)
		}
		return printed
	}

	trips := readCSV(t, export("trips"))
	if len(trips) != 2 || trips[0]["rider_id"] != "bob" || trips[0]["fare"] != "" {
		t.Fatalf("the trips are %v", trips)
	}
	for column, want := range map[string]string{
		"id": trip.ID, "status": "completed", "rider_id": "'" + rider, "driver_id": "ann", "pickup_lat": "-33.9",
		"currency": "EUR", "fare": "1000", "commission": "200", "tipped": "150", "payment_method": "cash",
	} {
		if got := trips[1][column]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}

	path := filepath.Join(t.TempDir(), "ledger.csv")
	printed := export("ledger", "--out", path)
	written, err := os.ReadFile(path)
	check(t, err)
	sums := map[string]int{}
	for _, row := range readCSV(t, string(written)) {
		amount, err := strconv.Atoi(row["amount"])
		check(t, err)
		sums[row["account"]] += amount
		if row["kind"] == "tip" && row["reason"] != "'"+note {
			t.Errorf("the tip's reason is %q", row["reason"])
		}
	}
	if want := map[string]int{"rider:" + rider: 0, "driver:ann": -200, "platform": 200}; !maps.Equal(sums, want) || printed != "" {
		t.Errorf("the ledger sums to %v, want %v; printed %q", sums, want, printed)
	}

	for args, want := range map[string]int{
		"trips --status completed": 1, "trips --rider bob": 1, "trips --before 2020-01-01": 0, "trips --since 2020-01-01": 2,
		"ledger --account driver:ann": 4, "ledger --trip " + trip.ID: 9, "ledger --since 2200-01-01": 0,
		"trips --since 2020-01-01 --before 2200-01-01": 2, "trips --since 2200-01-01": 0, "ledger --before 2020-01-01": 0, "ledger --before 2200-01-01": 9,
	} {
		if rows := readCSV(t, export(strings.Fields(args)...)); len(rows) != want {
			t.Errorf("%s gives %d rows, want %d", args, len(rows), want)
		}
	}
	if printed, log, err := hailring(t, "export", "trips", "--url", url, "--status", "done"); err == nil || printed != "" || !strings.Contains(log, "status") {
		t.Errorf("an unknown status gives %v, the output %q and the log %q", err, printed, log)
	}
}
