package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// opening is two days before New York's clocks go back.
var opening = time.Date(2026, 10, 30, 0, 0, 0, 0, time.UTC)

// played is what the test did to one trip.
type played struct {
	id, city, driver string
	at               time.Time
	status           dispatch.Status
	by               dispatch.Party
	waitS            int64
	held             bool
	money            Revenue
}

// firm plays trips on one partition, and keeps its own account of them.
type firm struct {
	*testing.T
	*partitiontest.Node
	random  *rand.Rand
	now     int64
	version dispatch.Version
	trips   []*played
	log     [][]byte
}

func pick[T any](f *firm, options ...T) T { return options[f.random.IntN(len(options))] }

func (f *firm) commit(command []byte) []byte {
	f.log = append(f.log, command)
	return f.Commit(0, command)
}

func (f *firm) do(c dispatch.Command) dispatch.Result {
	f.now += 1000 * f.random.Int64N(60)
	c.At, c.Version = f.now, f.version
	result := partitiontest.Decode[dispatch.Result](f, f.commit(partition.Command(c)))
	if result.Refusal != nil {
		f.Fatalf("%+v: %+v", c, result.Refusal)
	}
	return result
}

// The tariff is flat, so that the test knows each fare.
const flatFare, cancelFee, commission = 1000, 300, 200

func (f *firm) playTrip() {
	p := &played{
		id: partition.TripID{TimeMs: f.now, Random: uint64(len(f.trips))}.String(), city: pick(f, "", "porto", "oslo"),
		status: dispatch.Searching, waitS: partition.NoWait,
	}
	f.trips = append(f.trips, p)
	currency, request := pick(f, "EUR", "NOK"), dispatch.Request{RiderID: p.id, Kind: dispatch.Ride, Seats: 1, PickupAt: pick(f, 0, 0, f.now+90_000)}
	f.do(dispatch.Command{Book: &dispatch.Book{
		TripID: p.id, Key: p.id, City: p.city, MaxOpenRides: 1, Request: request,
		Terms: &fare.Terms{Rates: fare.Rates{Currency: currency, Base: flatFare}, Factor: fare.One},
	}})
	p.at = time.UnixMilli(f.now)
	wanted := max(f.now, request.PickupAt)
	act := func(action dispatch.Action, by dispatch.Party, reason string, bill *dispatch.Bill) {
		a := &dispatch.Act{TripID: p.id, Action: action, By: by, DriverID: p.driver, Reason: reason}
		if bill != nil && f.version == dispatch.Version2 {
			a.Bill, bill.TripVersion = bill, testkit.Must(f.Machines[0].Trip(p.id))(f).Version
		}
		f.do(dispatch.Command{Act: a})
	}
	arrive := func(action dispatch.Action) {
		if act(action, dispatch.ByDriver, "", nil); p.waitS == partition.NoWait {
			p.waitS = max(0, f.now-wanted) / 1000
		}
	}
	drivers := f.random.Perm(5)
	offer := func(attempt int) {
		p.driver, p.waitS = fmt.Sprint("driver", drivers[attempt]), partition.NoWait
		f.do(dispatch.Command{Round: &dispatch.Round{
			OfferTimeoutMs: 600_000, Pairings: []dispatch.Pairing{{TripID: p.id, DriverID: p.driver, Attempt: attempt, Wake: true}},
		}})
		act(dispatch.Accept, dispatch.ByDriver, "", nil)
	}

	switch f.random.IntN(10) {
	case 0:
		return
	case 1:
		f.now = max(f.now, wanted) + 1000
		for range 2 { // the first may only begin the search
			f.do(dispatch.Command{Round: &dispatch.Round{Due: []string{p.id}}})
		}
		p.status = dispatch.Unmatched
		return
	case 2:
		p.status, p.by = dispatch.Cancelled, pick(f, dispatch.ByRider, dispatch.ByOperator)
		act(dispatch.Cancel, p.by, "", nil)
		return
	case 3: // the first driver arrives, and leaves
		offer(1)
		arrive(dispatch.Arrive)
		act(dispatch.Cancel, dispatch.ByDriver, "", nil)
		offer(2)
	default:
		offer(1)
	}
	billed := func(total int64) *dispatch.Bill {
		p.money = Revenue{Currency: currency}
		if f.version == dispatch.Version2 {
			p.money.Commission = commission
		}
		return &dispatch.Bill{Fare: &fare.Fare{Currency: currency, Total: total, Commission: commission}}
	}
	if f.random.IntN(2) == 0 {
		if arrive(dispatch.Arrive); f.version == dispatch.Version2 && f.random.IntN(4) == 0 {
			act(dispatch.Cancel, dispatch.ByDriver, dispatch.ReasonNoShow, billed(cancelFee))
			p.status, p.by, p.money.Fees = dispatch.Cancelled, dispatch.ByDriver, cancelFee
			return
		}
	}
	arrive(dispatch.Start)
	if p.status = dispatch.Completed; f.version == dispatch.Version2 && f.random.IntN(5) == 0 {
		act(dispatch.Complete, dispatch.ByDriver, "", &dispatch.Bill{Review: true})
		p.held = true
		return
	}
	act(dispatch.Complete, dispatch.ByDriver, "", billed(flatFare))
	p.money.Fares = flatFare
}

// revisit changes the money of a trip that has ended, however long ago.
func (f *firm) revisit() {
	p, amount := pick(f, f.trips...), 1+f.random.Int64N(50)
	amend := func(cause fare.Cause) {
		f.do(dispatch.Command{Amend: &dispatch.Amend{TripID: p.id, Key: fmt.Sprint(len(f.log)), Cause: cause, Amount: amount}})
	}
	switch waive := f.random.IntN(2) == 0; {
	case p.held:
		t := f.do(dispatch.Command{Decide: &dispatch.Decide{TripID: p.id, Token: 1, Waive: waive, Amount: flatFare}}).Trip
		if p.held = false; !waive {
			p.money = Revenue{Currency: t.Terms.Currency, Fares: flatFare}
		}
	case p.money.Fees > p.money.Waived && f.version == dispatch.Version2:
		amend(fare.ForWaiver)
		p.money.Waived = cancelFee
	case p.money.Fares == 0:
	case waive:
		amend(fare.ForRefund)
		p.money.Refunds += amount
	default:
		amend(fare.ForTip)
		p.money.Tips += amount
	}
}

func (f *firm) play(trips int) {
	for range trips {
		f.playTrip()
		f.revisit()
	}
}

// bruteForce names each trip's interval by formatting its time.
func (f *firm) bruteForce(q Query, label func(time.Time) string) map[string]Tally {
	groups := map[string][]*played{}
	for _, p := range f.trips {
		if !p.at.Before(q.From) && p.at.Before(q.To) && (q.City == "" || q.City == p.city) && (q.DriverID == "" || q.DriverID == p.driver) {
			name := label(p.at) + map[Grouping]string{ByCity: p.city, ByDriver: p.driver}[q.GroupBy]
			groups[name], groups["total"] = append(groups[name], p), append(groups["total"], p)
		}
	}
	want := map[string]Tally{"total": {}}
	for name, trips := range groups {
		var t Tally
		counts, money := map[string]int64{}, map[string]Revenue{}
		for _, p := range trips {
			counts[string(p.status)+string(p.by)]++
			counts[fmt.Sprint(p.held)]++
			if p.waitS != partition.NoWait {
				t.WaitsS = append(t.WaitsS, uint32(p.waitS))
			}
			if a, b := money[p.money.Currency], p.money; b.Currency != "" {
				money[b.Currency] = Revenue{b.Currency, a.Fares + b.Fares, a.Fees + b.Fees, a.Commission + b.Commission, a.Tips + b.Tips, a.Refunds + b.Refunds, a.Waived + b.Waived}
			}
		}
		slices.Sort(t.WaitsS)
		t.Requests, t.Completed, t.Unmatched, t.Held = int64(len(trips)), counts["completed"], counts["unmatched"], counts["true"]
		t.ByRider, t.ByDriver, t.ByOperator = counts["cancelledrider"], counts["cancelleddriver"], counts["cancelledoperator"]
		t.Revenue = slices.SortedFunc(maps.Values(money), func(a, b Revenue) int { return cmp.Compare(a.Currency, b.Currency) })
		want[name] = t
	}
	return want
}

func (f *firm) checkReports(count int) {
	f.Helper()
	for i := range count {
		zone := testkit.Must(time.LoadLocation(pick(f, "UTC", "America/New_York", "Asia/Kathmandu", "Asia/Kolkata", "America/Havana")))(f)
		q := Query{From: opening.In(zone), To: opening.AddDate(0, 1, 0), Interval: pick(f, Hour, Day, Whole)}
		if i > 0 { // a bound on a trip's own time, or just after it
			q.From = pick(f, f.trips...).at.Add(pick(f, 0, time.Millisecond)).In(zone)
			q.To = q.From.Add(time.Duration(1+f.random.IntN(3000)) * time.Minute)
			q.Selection = Selection{City: pick(f, "", "", "oslo"), DriverID: pick(f, "", "", "driver1")}
		}
		q.GroupBy = pick(f, "", ByCity, ByDriver)
		label := func(t time.Time) string {
			return t.In(zone).Format(map[Interval]string{Hour: "2006-01-02 15 -0700 ", Day: "2006-01-02 ", Whole: "all "}[q.Interval])
		}
		report := testkit.Must(compile(f.Context(), q, 1, readFrom(f.Machines[0])))(f)
		got, want := map[string]Tally{"total": report.Total}, f.bruteForce(q, label)
		for _, row := range report.Rows {
			got[label(time.UnixMilli(row.StartMs))+row.Group] = row.Tally
		}
		if len(report.Rows)+1 != len(want) || !reflect.DeepEqual(got, want) {
			f.Fatalf("%+v:\ngot  %.2000s\nwant %.2000s", q, fmt.Sprintf("%+v", got["total"]), fmt.Sprintf("%+v", want["total"]))
		}
	}
}

func readFrom(m *partition.Machine) func(context.Context, int, pageRequest) (page, error) {
	return func(_ context.Context, _ int, r pageRequest) (page, error) { return readPage(m, r) }
}

func TestReportsMatchBruteForceThroughAnUpgrade(t *testing.T) {
	f := &firm{T: t, Node: partitiontest.New(t, 1, nil), random: rand.New(rand.NewPCG(1, 16)), now: opening.UnixMilli(), version: dispatch.Version1}
	f.play(1200) // more than one page of whole trips
	for key := range f.Disks[0].Values {
		if key[0] == 'R' || key[0] == 'S' {
			t.Fatalf("commands of version 1 wrote %q", key)
		}
	}
	f.checkReports(5)

	f.version = dispatch.Version2
	for steps := 0; ; steps++ {
		f.play(40)
		f.version = dispatch.Version1 // a proposer that has yet to hear of the upgrade
		for range 20 {
			f.revisit()
		}
		f.version = dispatch.Version2
		f.checkReports(5)
		command := testkit.Must(f.Machines[0].NextBackfill())(t)
		if command == nil {
			if steps < 4 {
				t.Fatalf("the backfill took only %d steps", steps)
			}
			break
		}
		f.commit(command)
		f.Reopen(0)
	}
	f.checkReports(30)

	// A replica whose batches end elsewhere stores the same.
	other := partitiontest.New(t, 1, nil)
	for batch := range slices.Chunk(f.log, 997) {
		other.Commit(0, batch...)
	}
	for _, disk := range []*partitiontest.Disk{f.Disks[0], other.Disks[0]} {
		maps.DeleteFunc(disk.Values, func(key string, _ []byte) bool { return key[0] != 'R' && key[0] != 'S' })
	}
	if !reflect.DeepEqual(f.Disks[0].Values, other.Disks[0].Values) {
		t.Error("two replicas have different summaries")
	}
	f.checkReports(1) // with no whole trip left to read
}

func TestWaitPercentilesAreByNearestRank(t *testing.T) {
	tally := Tally{WaitsS: []uint32{10, 20, 30, 40}}
	for percent, want := range map[int]int64{1: 10, 50: 20, 51: 30, 90: 40, 100: 40} {
		if got := tally.Wait(percent); got != want {
			t.Errorf("percentile %d is %d, want %d", percent, got, want)
		}
	}
}

func TestTooManyRowsAreRefused(t *testing.T) {
	rows := 0
	endless := func(context.Context, int, pageRequest) (page, error) {
		rows++
		return page{Rows: []*Row{{Cell: Cell{StartMs: int64(rows)}}}, Next: "more"}, nil
	}
	if _, err := compile(t.Context(), Query{From: opening, To: opening.Add(time.Hour)}, 1, endless); !errors.Is(err, errTooManyRows) || rows != maxRows+1 {
		t.Errorf("after %d rows: %v", rows, err)
	}
}
