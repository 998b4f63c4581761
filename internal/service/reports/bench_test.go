package reports

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

// pebbleDisk is one partition's keys, without Raft.
type pebbleDisk struct {
	db    *pebble.DB
	batch *pebble.Batch
}

func (d *pebbleDisk) Get(key []byte) ([]byte, error) { return store.Get(d.db, key) }
func (d *pebbleDisk) Set(key, value []byte)          { _ = d.batch.Set(key, value, nil) }
func (d *pebbleDisk) Delete(key []byte)              { _ = d.batch.Delete(key, nil) }
func (d *pebbleDisk) DeleteRange(start, end []byte)  { _ = d.batch.DeleteRange(start, end, nil) }

func (d *pebbleDisk) SetLater(key []byte, _ bool, encode func() []byte) { d.Set(key, encode()) }

func (d *pebbleDisk) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	return d.scan(start, end, (*pebble.Iterator).First, (*pebble.Iterator).Next, visit)
}

func (d *pebbleDisk) ScanBack(start, end []byte, visit func(key, value []byte) bool) error {
	return d.scan(start, end, (*pebble.Iterator).Last, (*pebble.Iterator).Prev, visit)
}

func (d *pebbleDisk) scan(start, end []byte, first, next func(*pebble.Iterator) bool, visit func(key, value []byte) bool) error {
	iter, err := d.db.NewIter(&pebble.IterOptions{LowerBound: bytes.Clone(start), UpperBound: bytes.Clone(end)})
	if err != nil {
		return err
	}
	for more := first(iter); more && visit(iter.Key(), iter.Value()); {
		more = next(iter)
	}
	return errors.Join(iter.Error(), iter.Close())
}

// BenchmarkAMillionTrips has one city's month, so one partition reads all of it.
func BenchmarkAMillionTrips(b *testing.B) {
	const trips, days, drivers = 1_000_000, 30, 1000
	disk := &pebbleDisk{db: testkit.Must(pebble.Open(b.TempDir(), &pebble.Options{DisableWAL: true, MemTableSize: 64 << 20}))(b)}
	defer disk.db.Close()
	set, random := partition.NewSet(1), rand.New(rand.NewPCG(1, 1))
	machine := testkit.Must(set.Open(0, disk))(b)
	for i := range int64(trips) {
		at := opening.UnixMilli() + i*days*86_400_000/trips
		t := &dispatch.Trip{
			ID: partition.TripID{TimeMs: at, Random: random.Uint64N(1 << 40)}.String(), CreatedAt: at, Status: dispatch.Completed,
			City: "porto", DriverID: fmt.Sprint("driver-", random.IntN(drivers)), Version: 1,
			History: []dispatch.Change{{Status: dispatch.Arrived, At: at + random.Int64N(900_000)}, {Status: dispatch.Completed, By: dispatch.ByDriver}},
			Fare:    &fare.Fare{Currency: "EUR", Total: 500 + random.Int64N(5000), Commission: random.Int64N(500)},
		}
		create := &dispatch.Message{Type: dispatch.MsgCreate, TripID: t.ID, Trip: t}
		testkit.Must(machine.Apply(partition.Command(dispatch.Command{At: at, Version: dispatch.Version2, Message: create}), false))(b)
		if i%1000 == 999 {
			disk.batch = disk.db.NewBatch()
			if err := errors.Join(machine.Flush(disk), disk.batch.Commit(pebble.NoSync)); err != nil {
				b.Fatal(err)
			}
			machine.Published()
		}
	}
	if err := disk.db.Compact(b.Context(), []byte("R"), []byte("S"), false); err != nil {
		b.Fatal(err)
	}

	from := opening.In(testkit.Must(time.LoadLocation("America/New_York"))(b))
	for _, q := range []Query{{Interval: Day}, {Interval: Hour, Selection: Selection{GroupBy: ByCity}}, {Interval: Day, Selection: Selection{GroupBy: ByDriver}}} {
		b.Run(fmt.Sprint(q.Interval, "/", q.GroupBy), func(b *testing.B) {
			q.From, q.To = from, opening.AddDate(0, 0, days)
			testkit.Loop(b, func(int) {
				report := testkit.Must(compile(b.Context(), q, 1, readFrom(testkit.Must(set.Machine(0))(b))))(b)
				if b.ReportMetric(float64(len(report.Rows)), "rows"); report.Total.Completed != trips {
					b.Fatalf("%d trips were counted", report.Total.Completed)
				}
			})
		})
	}
}
