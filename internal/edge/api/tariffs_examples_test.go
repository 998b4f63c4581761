package api_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/edge/api"
	"github.com/hailring/hailring/internal/test/testkit"
)

func exampleTariff(t *testing.T, name string) []byte {
	return testkit.Must(os.ReadFile(filepath.Join(testkit.Repository(), "examples", "tariffs", name+".json")))(t)
}

func itemsOf(f *client.Fare) string {
	var items []string
	for _, item := range f.Items {
		items = append(items, fmt.Sprint(item.Name, " ", item.Amount))
	}
	return fmt.Sprint(strings.Join(items, ", "), " = ", f.Total)
}

// stretch is a number of seconds, a multiple of ten, at a speed.
type stretch struct{ seconds, mps float64 }

// trail drives north from town, with a fix every 10 s.
func (w *world) trail(start string, stretches ...stretch) []client.QuoteFix {
	at, metres := testkit.Must(time.Parse(time.RFC3339, start))(w.T), 0.0
	fixes := []client.QuoteFix{{Lat: w.town.Lat, Lng: w.town.Lng, Time: at}}
	for _, s := range stretches {
		for range int(s.seconds / 10) {
			at, metres = at.Add(10*time.Second), metres+10*s.mps
			fixes = append(fixes, client.QuoteFix{Lat: w.north(metres).Lat, Lng: w.town.Lng, Time: at})
		}
	}
	return fixes
}

// useExample puts the file as it is, and checks that the tariff survives being read and sent back.
func (w *world) useExample(name string) {
	put := w.curl("PUT /v1/tariffs/default", string(exampleTariff(w.T, name)))
	put.want(w.T, 200)
	w.curl("PUT /v1/tariffs/default", put.body).want(w.T, 200, put.body)
}

func (w *world) wantQuote(q client.QuoteRequest, want string) client.Fare {
	w.Helper()
	got := testkit.Must(w.Quote(w.Context(), q))(w.T)
	if itemsOf(&got) != want {
		w.Errorf("got %s, want %s", itemsOf(&got), want)
	}
	return got
}

func TestExampleTariffs(t *testing.T) {
	t.Parallel()
	runInOrder(t, devWorld(t).urls, newYork, europeanTaxi, courier, tariffRuleInputs, classesOnATrip, waitingAndExtras)
}

func newYork(w *world) {
	w.useExample("new-york-2016")
	circle := func(id string, metres float64) string {
		return fmt.Sprintf(`{"type": "Feature", "id": %q, "properties": {"radius_m": 500}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`,
			id, w.town.Lng, w.north(metres).Lat)
	}
	w.curl("PUT /v1/fences/airports", `{"type": "FeatureCollection", "features": [`+circle("JFK", 20_000)+","+circle("EWR", 30_000)+"]}").want(w.T, 200)
	w.curl("PUT /v1/fences/boroughs", circle("Manhattan", 0)).want(w.T, 200)

	// 3,300 m are 10.25 units, standing for 150 s is 2.5, and crawling for 120 s is 2: 14 are complete.
	town, jfk, newark := []stretch{{330, 10}, {150, 0}, {120, 2}}, []stretch{{1000, 20}}, []stretch{{1500, 20}}
	const metered, public = "base 250, meter 700, ", "surcharge:mta 50, surcharge:improvement 30 = "
	for _, tc := range []struct {
		start string
		drive []stretch
		want  string
	}{
		{"2016-03-10T15:59:59-05:00", town, metered + public + "1030"},
		{"2016-03-10T16:00:00-05:00", town, metered + "surcharge:rush_hour 100, " + public + "1130"},
		{"2016-03-12T17:00:00-05:00", town, metered + public + "1030"}, // a Saturday
		{"2016-07-04T17:00:00-04:00", town, metered + public + "1030"}, // a Monday, and a holiday
		{"2016-07-05T05:59:00-04:00", town, metered + "surcharge:night 50, " + public + "1080"},
		{"2016-03-10T23:00:00-05:00", jfk, "flat_fare 5200, " + public + "5280"},
		{"2016-03-10T17:00:00-05:00", jfk, "flat_fare 5200, surcharge:jfk_rush_hour 450, " + public + "5730"},
		// 30 km are 93.2 units.
		{"2016-03-10T12:00:00-05:00", newark, "base 250, meter 4650, surcharge:newark 1750, surcharge:improvement 30 = 6680"},
	} {
		w.wantQuote(client.QuoteRequest{Trail: w.trail(tc.start, tc.drive...)}, tc.want)
	}
	// Two miles and ten minutes are 10 units each, so the estimate is 10 + 10/e.
	noon := time.Date(2016, time.March, 10, 17, 0, 0, 0, time.UTC)
	known := client.QuoteRequest{Pickup: &w.town, Dropoff: new(w.north(2000)), PickupAt: noon, DistanceM: 3219, DurationS: 600}
	w.wantQuote(known, "base 250, meter 650, "+public+"980")
}

func europeanTaxi(w *world) {
	w.useExample("illustrative-european-taxi")
	const day = "2026-03-10T12:00:00+01:00"
	drive := []stretch{{610, 10}, {50, 0}}
	// 4,000 m are 50 units, 2,100 m more are 21, and 50 s are 2.5. Of 2,010, the tax is 9/109, and the commission 12% of the rest.
	f := w.wantQuote(client.QuoteRequest{Trail: w.trail(day, drive...)}, "base 400, meter 1460, booking_fee 150, included_tax -166, tax:vat 166 = 2010")
	if tax := f.Items[4]; f.Commission != 221 || tax.Payee != client.PayeeGovernment || tax.TaxPercent != 9 {
		w.Errorf("the fare is %+v", f)
	}
	// Night falls after 1,200 m, which are 15 units. Then 4,900 m are 76.56, and 50 s are 3.13.
	w.wantQuote(client.QuoteRequest{Trail: w.trail("2026-03-10T21:58:00+01:00", drive...)},
		"base 400, meter 1880, booking_fee 150, included_tax -201, tax:vat 201 = 2430")
	// In the small hours, it is still New Year's Eve. 6,100 m are 95.31 units.
	w.wantQuote(client.QuoteRequest{Trail: w.trail("2027-01-01T02:00:00+01:00", drive...)},
		"base 400, meter 1960, booking_fee 150, surcharge:new_years_eve 500, included_tax -249, tax:vat 249 = 3010")
	// 6,100 m are 76.25 units. The fifth and sixth passengers pay.
	w.wantQuote(client.QuoteRequest{Trail: w.trail(day, drive...), Seats: 6, Requires: []string{"van", "child_seat"}},
		"base 700, meter 1950, booking_fee 150, surcharge:passengers 200, surcharge:child_seat 300, included_tax -272, tax:vat 272 = 3300")
	// 500 m are 6.25 units.
	w.wantQuote(client.QuoteRequest{Trail: w.trail(day, stretch{50, 10})},
		"base 400, meter 120, minimum 280, booking_fee 150, included_tax -78, tax:vat 78 = 950")
}

func courier(w *world) {
	w.useExample("illustrative-courier")
	run := func(start string, requires ...string) client.QuoteRequest {
		return client.QuoteRequest{Kind: client.KindDelivery, Trail: w.trail(start, stretch{500, 10}), Requires: requires}
	}
	// The firm has a quarter of 800, and the service charge.
	if f := w.wantQuote(run("2026-03-10T12:00:00Z"), "base 350, distance 450, time 0, surcharge:service 50, tax:vat 170 = 1020"); f.Commission != 250 {
		w.Errorf("the commission is %d", f.Commission)
	}
	w.wantQuote(run("2026-12-25T12:00:00Z"), "base 700, distance 900, time 0, surcharge:service 50, tax:vat 330 = 1980")
	w.wantQuote(run("2026-07-10T19:30:00+01:00", "van", "chilled"),
		"base 1200, distance 700, time 0, minimum 100, surcharge:service 50, surcharge:chilled 250, surcharge:out_of_hours 300, tax:vat 520 = 3120")
}

// medianError compares the New York example's estimates of the drive with some fares.
func medianError(t *testing.T, drives []fare.Reading, cents []float64) float64 {
	var in client.Tariff
	if err := json.Unmarshal(exampleTariff(t, "new-york-2016"), &in); err != nil {
		t.Fatal(err)
	}
	tariff := testkit.Must(api.ReadTariff(in))(t)
	var errors, ratios []float64
	for i, d := range drives {
		f := tariff.Terms(fare.Journey{DistanceM: d.DistanceM, DurationS: d.DurationS, Factor: fare.One}).Quote()
		ratio := float64(f.Items[0].Amount+f.Items[1].Amount) / cents[i] // base and meter
		errors, ratios = append(errors, math.Abs(ratio-1)), append(ratios, ratio)
	}
	slices.Sort(errors)
	slices.Sort(ratios)
	n := len(errors)
	t.Logf("%d trips: median ratio %.3f, median error %.1f%%, 90th percentile %.1f%%", n, ratios[n/2], 100*errors[n/2], 100*errors[n*9/10])
	return errors[n/2]
}

func TestNewYorkEstimateOnRealTrips(t *testing.T) {
	for name, columns := range map[string][4]string{
		"nyc_yellow_2016-03-10": {"tpep_pickup_datetime", "tpep_dropoff_datetime", "trip_distance", "fare_amount"},
		"nyc_yellow_2015-01-15": {"tpep_pickup_datetime", "tpep_dropoff_datetime", "trip_distance", "fare_amount"},
		"nyc_green_2016-01":     {"lpepPickupDatetime", "lpepDropoffDatetime", "tripDistance", "fareAmount"},
	} {
		t.Run(name, func(t *testing.T) {
			reader := csv.NewReader(strings.NewReader(string(testkit.Must(os.ReadFile(testkit.RealData(t, "trips/"+name+".csv")))(t))))
			reader.FieldsPerRecord = -1
			rows := testkit.Must(reader.ReadAll())(t)
			var drives []fare.Reading
			var cents []float64
			for _, row := range rows[1:] {
				if len(row) < len(rows[0]) {
					continue
				}
				cell := func(i int) string { return strings.TrimSuffix(row[slices.Index(rows[0], columns[i])], " +00:00") }
				from, badFrom := time.Parse(time.DateTime, cell(0))
				to, badTo := time.Parse(time.DateTime, cell(1))
				miles, badMiles := strconv.ParseFloat(cell(2), 64)
				dollars, badFare := strconv.ParseFloat(cell(3), 64)
				if err := cmp.Or(badFrom, badTo, badMiles, badFare); err != nil {
					t.Fatal(err)
				}
				if miles > 0 && dollars > 0 && to.After(from) {
					drives, cents = append(drives, fare.Reading{DistanceM: int64(miles * 1609.344), DurationS: int64(to.Sub(from).Seconds())}), append(cents, 100*dollars)
				}
			}
			if medianError(t, drives, cents) > 0.05 {
				t.Error("want a median error of at most 5%")
			}
		})
	}
}

// The generated cars meet a light every few blocks, in traffic that differs from trip to trip.
func TestNewYorkEstimateOnGeneratedTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	var drives []fare.Reading
	var cents []float64
	for range 2000 {
		var metres, seconds, units float64
		for lengthM, freeMps := 800*math.Exp(3*random.Float64()), 5+10*random.Float64(); metres < lengthM; {
			legM, mps, redS := 80+500*random.Float64(), freeMps*(0.5+random.Float64()), 45*random.Float64()
			metres, seconds, units = metres+legM, seconds+legM/mps+redS, units+max(legM/321.87, legM/mps/60)+redS/60
		}
		drives, cents = append(drives, fare.Reading{DistanceM: int64(metres), DurationS: int64(seconds)}), append(cents, 250+50*math.Floor(units))
	}
	if medianError(t, drives, cents) > 0.05 {
		t.Error("want a median error of at most 5%")
	}
}
