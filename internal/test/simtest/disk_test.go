package simtest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

// This runs in real time, since a failing disk stops its goroutine while it holds mutexes.
func TestAFailingDiskStopsOnlyItsNode(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), New(1, io.Discard)
	s.logEntries = shortLog
	for range 3 {
		t.Cleanup(testkit.Must(s.NewNode("http://127.0.0.1:1"))(t).Kill)
	}
	start := func(m *machine) {
		if err := m.Start(); err != nil {
			t.Fatal(err)
		}
	}
	for _, m := range s.machines {
		start(m)
	}
	victim := s.machines[0]
	api := testkit.Must(client.New(client.Config{
		URLs: []string{s.machines[1].URL()}, HTTPClient: &http.Client{Transport: &http.Transport{DialContext: s.Dial}},
	}))(t)
	testkit.Must(api.Init(ctx, client.InitRequest{Partitions: 1}))(t)
	var trips []string
	book := func() {
		place := client.Point{Lat: 48, Lng: 11}
		trips = append(trips, testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: fmt.Sprint("rider", len(trips)), Pickup: place, Dropoff: place}))(t).ID)
	}
	awaitHealthy := func() {
		testkit.Await(t, "health", func() bool { return testkit.Must(api.Cluster(ctx))(t).Healthy })
	}

	isWrite := func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileWrite }
	isNew := func(op errorfs.Op) bool { return op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpReuseForWrite }
	isTable := func(op errorfs.Op) bool { return strings.HasSuffix(op.Path, ".sst") && !isSnapshot(op) }
	for _, c := range []struct {
		name       string
		kind, file func(errorfs.Op) bool
		cause      syscall.Errno
		missed     int // bookings before a restart, which starts a log and flushes a table
	}{
		{"writing the log", isWrite, isLog, syscall.ENOSPC, 0},
		{"syncing the log", isSync, isLog, syscall.EIO, 0},
		{"starting a log", isNew, isLog, syscall.ENOSPC, 1},
		{"flushing a table", isWrite, isTable, syscall.ENOSPC, 1},
		{"storing a snapshot", isWrite, isSnapshot, syscall.ENOSPC, 2 * shortLog},
	} {
		awaitHealthy()
		book()
		if c.missed > 0 {
			victim.Kill()
		}
		for range c.missed {
			book()
		}
		victim.diskError.Store(new(errorfs.InjectorFunc(func(op errorfs.Op) error {
			if c.kind(op) && c.file(op) {
				return c.cause
			}
			return nil
		})))
		if c.missed > 0 {
			start(victim)
		}
		testkit.Await(t, c.name+" to stop the node", func() bool { book(); return !victim.Running() })
		if said := victim.Refusal(); !strings.Contains(said, c.cause.Error()) || !strings.Contains(said, "the disk under "+dataDir+" is full or failing") {
			t.Errorf("%s failed, and the node said: %s", c.name, said)
		}
		book()
		victim.diskError.Store(nil)
		start(victim)
	}

	awaitHealthy()
	s.machines[2].Kill() // so that every quorum needs the victim
	for _, id := range trips {
		testkit.Must(api.Trip(ctx, id))(t)
	}
}
