package positions

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/test/testkit"
)

type clockedHost struct {
	*replica.Host
	cluster *cluster
}

func (h clockedHost) ClockWrong() bool { return h.cluster.wrongClock.Load() == h.Host }

func TestARecordFromTheFutureShutsOutNoFix(t *testing.T) {
	c := startCluster(t, 1)
	node := c.trackers[0]
	future := record{Point: london, TimeMs: time.Now().Add(time.Hour).UnixMilli()}
	if err := node.takeCopies(appendRecord(newList(listFormat, 0, 0), "copied", "", &future)); err != nil {
		t.Fatal(err)
	}
	if _, kept := stored(node, "copied"); kept {
		t.Error("a copy from the future was kept")
	}

	// This is what the node holds once its own clock has been set back.
	node.mu.Lock()
	node.index.Update([]string{"own"}, func(int, *record) (record, bool) { return future, true })
	node.mu.Unlock()
	testkit.Await(t, "a fix to replace the record", func() bool {
		d := c.report(node, fixAt("own", point(1, 2), 0))
		return d.Location != nil && d.Location.Point == point(1, 2)
	})
}

func TestANodeWithAWrongClockRefusesAndIsPassedOver(t *testing.T) {
	c := startCluster(t, 4)
	at := c.indexOf(c.replicasAt(london)[0])
	wrong, right := c.trackers[at], c.trackers[(at+1)%4]
	c.wrongClock.Store(c.Nodes[at].Host)

	fixes := scatter(rand.New(rand.NewPCG(1, 0)), 50, 0, london)
	_, reportErr := wrong.Report(t.Context(), fixes[0])
	_, nearbyErr := wrong.Nearby(t.Context(), everyoneNear(london))
	_, askedErr := wrong.handleNearby(t.Context(), "", wire.Marshal(nearbyRequest{}))
	for _, err := range []error{reportErr, nearbyErr, askedErr} {
		if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != "clock_wrong" {
			t.Errorf("got %v", err)
		}
	}
	if _, failed := wrong.ReportBatch(t.Context(), fixes); len(failed) != len(fixes) {
		t.Errorf("it refused %d of %d fixes", len(failed), len(fixes))
	}

	c.move(right, fixes...)
	testkit.Await(t, "another node to find everyone", func() bool {
		return c.equalsBruteForce(everyoneNear(london), c.nearby(right, everyoneNear(london)))
	})
}
