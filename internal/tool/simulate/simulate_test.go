package simulate_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/simulate"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

func fleet(drivers int, policy match.Policy, pool bool) simulate.Config {
	return simulate.Config{
		Drivers: drivers, Policy: policy, Pool: pool,
		SpeedKmh: 18, MaxWait: 480 * time.Second, Seats: 3, MaxDetour: 0.4, MatchInterval: 4 * time.Second,
	}
}

// commute is a town whose riders mostly head one way, with some trips that
// repeat the last one's ends and some that go nowhere.
func commute(trips int, meanGap time.Duration) *tripfile.File {
	r, file := rand.New(rand.NewPCG(1, 0)), &tripfile.File{Rows: trips}
	var trip tripfile.Trip
	for i := range trips {
		if trip.Row = i + 1; i%10 != 9 {
			trip.Pickup = geo.Point{Lat: 52.5 + 0.02*r.Float64(), Lng: 13.4 + 0.02*r.Float64()}
			trip.Dropoff = geo.Point{Lat: 52.5 + 0.04*r.Float64(), Lng: 13.4 + 0.02*r.Float64()}
		}
		if i%50 == 7 {
			trip.Dropoff = trip.Pickup
		}
		file.Trips = append(file.Trips, trip)
		trip.At += time.Duration(r.ExpFloat64() * float64(meanGap)).Round(time.Millisecond)
	}
	return file
}

func run(t *testing.T, file *tripfile.File, config simulate.Config) *simulate.Result {
	t.Helper()
	return testkit.Must(simulate.Run(t.Context(), file, config, io.Discard))(t)
}

// driveS is the time between two points, by a formula that the simulator does not use.
func driveS(a, b geo.Point, speedKmh float64) float64 {
	unit := func(p geo.Point) (x, y, z float64) {
		lat, lng := p.Lat*math.Pi/180, p.Lng*math.Pi/180
		return math.Cos(lat) * math.Cos(lng), math.Cos(lat) * math.Sin(lng), math.Sin(lat)
	}
	ax, ay, az := unit(a)
	bx, by, bz := unit(b)
	return 2 * math.Asin(math.Hypot(math.Hypot(ax-bx, ay-by), az-bz)/2) * 6_371_008.8 / (speedKmh / 3.6)
}

type visit struct {
	atS    float64
	point  geo.Point
	riders int // the change in those on board
}

// audit checks the CSV against the trips and the flags alone. Its tolerance is
// far below a millisecond, so rounding must always fall on the safe side.
func audit(t *testing.T, file *tripfile.File, result *simulate.Result) (mostOnBoard int) {
	t.Helper()
	const slackS = 1e-5
	var out bytes.Buffer
	if err := result.WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	lines, err := csv.NewReader(&out).ReadAll()
	if err != nil || len(lines) != 1+len(file.Trips) || strings.Join(lines[0], ",") != "row,requested_s,driver,pickup_s,dropoff_s" {
		t.Fatalf("%d lines, error %v", len(lines), err)
	}
	number := func(text string) float64 {
		n := testkit.Must(strconv.ParseFloat(text, 64))(t)
		return n
	}
	config, routes, served, waitS := result.Config, map[int][]visit{}, 0, 0.0
	for i, trip := range slices.SortedFunc(slices.Values(file.Trips), func(a, b tripfile.Trip) int { return a.Row - b.Row }) {
		line := lines[1+i]
		if int(number(line[0])) != trip.Row || math.Abs(number(line[1])-trip.At.Seconds()) > slackS {
			t.Fatalf("%v is not row %d", line, trip.Row)
		}
		if line[2]+line[3]+line[4] == "" {
			continue
		}
		driver, pickupS, dropoffS := int(number(line[2])), number(line[3]), number(line[4])
		wait, direct := pickupS-trip.At.Seconds(), driveS(trip.Pickup, trip.Dropoff, config.SpeedKmh)
		if wait < -slackS || wait > config.MaxWait.Seconds()+slackS || dropoffS < pickupS || dropoffS-pickupS > max(direct*(1+config.MaxDetour), direct+0.001)+slackS {
			t.Fatalf("%v breaks a promise: the direct time is %f s", line, direct)
		}
		served, waitS = served+1, waitS+wait
		routes[driver] = append(routes[driver], visit{pickupS, trip.Pickup, 1}, visit{dropoffS, trip.Dropoff, -1})
	}
	if s := result.Summary; s.Completed != served || s.Unmatched != len(file.Trips)-served || math.Abs(s.MeanWaitS-waitS/float64(served)) > 0.001 {
		t.Errorf("the CSV has %d served in %f s, and the summary is %+v", served, waitS, s)
	}

	for driver, route := range routes {
		slices.SortFunc(route, func(a, b visit) int { return cmp.Or(cmp.Compare(a.atS, b.atS), a.riders-b.riders) })
		last, onBoard := visit{point: file.Trips[(driver-1)%len(file.Trips)].Dropoff}, 0
		for _, v := range route {
			if driver > config.Drivers || driveS(last.point, v.point, config.SpeedKmh) > v.atS-last.atS+slackS {
				t.Fatalf("driver %d cannot get from %v to %v", driver, last, v)
			}
			last, onBoard = v, onBoard+v.riders
			mostOnBoard = max(mostOnBoard, onBoard)
		}
	}
	return mostOnBoard
}

func TestEveryPolicyKeepsTheRulesAndEachBeatsTheLast(t *testing.T) {
	file := commute(600, 8*time.Second)
	var last simulate.Summary
	for i, config := range []simulate.Config{fleet(40, match.NearestFirst, true), fleet(40, match.Batch, false), fleet(40, match.Batch, true)} {
		result := run(t, file, config)
		if got, want := audit(t, file, result), []int{1, 1, config.Seats}[i]; got != want {
			t.Errorf("%+v: at most %d on board, want %d", config, got, want)
		}
		if s := result.Summary; s.Completed <= last.Completed || s.EmptyKm <= 0 || s.EmptyKm >= s.TotalKm {
			t.Errorf("%+v\nafter %+v", s, last)
		}
		last = result.Summary
	}
}

func TestRealTripsKeepTheRules(t *testing.T) {
	path := testkit.RealData(t, "trips/nyc_yellow_2016-03-10.csv")
	file := testkit.Must(tripfile.Load(path, tripfile.Options{Limit: 900}))(t)
	if got := audit(t, file, run(t, file, fleet(250, match.Batch, true))); got != 3 {
		t.Errorf("at most %d on board, want 3", got)
	}
}

func TestRunsRepeatAndDoNotSeeTheFuture(t *testing.T) {
	file, config := commute(300, 8*time.Second), fleet(30, match.Batch, true)
	whole := run(t, file, config)
	if again := run(t, file, config); !reflect.DeepEqual(whole, again) {
		t.Error("two runs differ")
	}

	cutMs, compared := file.Trips[200].At.Milliseconds(), 0
	file.Trips = file.Trips[:200]
	// What had happened to a ride by the time of the first missing request.
	past := func(r simulate.Ride) simulate.Ride {
		if r.DropoffMs >= cutMs {
			r.DropoffMs = 0
		}
		if r.PickupMs >= cutMs {
			r.PickupMs, r.Driver = 0, 0
		}
		return r
	}
	for i, ride := range run(t, file, config).Rides {
		if past(ride) != past(whole.Rides[i]) {
			t.Fatalf("%+v became %+v when later rows were cut off", whole.Rides[i], ride)
		}
		compared += min(past(ride).Driver, 1)
	}
	if compared < 100 {
		t.Errorf("only %d pickups were compared", compared)
	}
}

// Ticking through the years between these requests would never end.
func TestAThinFileWithKnownFigures(t *testing.T) {
	north := func(km float64) geo.Point { return geo.Point{Lat: 10 + km*1000/geo.EarthRadiusM*180/math.Pi, Lng: 20} }
	const year = 365 * 24 * time.Hour
	file := &tripfile.File{Rows: 3, Trips: []tripfile.Trip{
		{Row: 3, Pickup: north(1), Dropoff: north(0)},
		{Row: 1, At: 10 * year, Pickup: north(2), Dropoff: north(5)},
		{Row: 2, At: 20 * year, Pickup: north(90), Dropoff: north(0)},
	}}
	result := run(t, file, fleet(1, match.Batch, false))
	audit(t, file, result)
	s := result.Summary
	got := fmt.Sprintf("%d served, %.0f s, %.0f s, %.2f km, %.2f km, %.2f", s.Completed, s.MeanWaitS, s.P99WaitS, s.TotalKm, s.EmptyKm, s.Occupancy)
	if want := "2 served, 300 s, 400 s, 7.00 km, 3.00 km, 0.57"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flag, spoil := range map[string]func(*simulate.Config){
		"--drivers":        func(c *simulate.Config) { c.Drivers = 0 },
		"--policy":         func(c *simulate.Config) { c.Policy = "best" },
		"--speed-kmh":      func(c *simulate.Config) { c.SpeedKmh = math.NaN() },
		"--max-wait":       func(c *simulate.Config) { c.MaxWait = 0 },
		"--seats":          func(c *simulate.Config) { c.Seats = 0 },
		"--max-detour":     func(c *simulate.Config) { c.MaxDetour = 40 },
		"--match-interval": func(c *simulate.Config) { c.MatchInterval = 0 },
	} {
		config := fleet(1, match.Batch, false)
		spoil(&config)
		if _, err := simulate.Run(t.Context(), commute(1, 0), config, io.Discard); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("a bad %s gave %v", flag, err)
		}
	}
}

func TestReportHasEveryRunAndKeepsTextAsText(t *testing.T) {
	file := commute(40, time.Minute)
	file.Skips = []tripfile.Skip{{Reason: "an unreadable time", Rows: 1, Value: "<img>"}}
	fleets, err := simulate.Fleets(4, []int{9, 4, 2})
	if err != nil || !slices.Equal(fleets, []int{2, 4, 9}) {
		t.Fatal(fleets, err)
	}
	report := testkit.Must(simulate.Compare(t.Context(), file, run(t, file, fleet(4, match.Batch, false)), fleets, io.Discard))(t)
	var page strings.Builder
	if err := report.WriteHTML(&page, "<script>.csv"); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"<script": 0, "<img": 0, "&lt;script&gt;.csv": 2, "NaN": 0, "ZgotmplZ": 0, "http": 0, "<svg": 6, "<polyline": 18, `<tr class`: 9} {
		if got := strings.Count(page.String(), text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}
