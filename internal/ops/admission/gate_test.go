package admission

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
)

var (
	ann     = auth.Caller{Role: auth.Driver, Subject: "ann"}
	backend = auth.Caller{Role: auth.Backend}
)

// admitted sends n requests at one instant, each ending before the next.
func admitted(g *Gate, n int, class Class, caller auth.Caller, now time.Time) (count int) {
	for range n {
		if g.Enter(class, caller, now) == Admitted {
			g.Leave(class, caller)
			count++
		}
	}
	return count
}

func TestAFullClassDoesNotLimitTheOthers(t *testing.T) {
	g, now := New(DefaultLimits()), time.Now()
	for class, size := range [Classes]int{4096, 256, 1024, 4096, 10_000, 256, 225_000} {
		class := Class(class)
		for i := range size {
			if verdict := g.Enter(class, backend, now); verdict != Admitted {
				t.Fatalf("%s request %d: %s", class, i, verdict)
			}
		}
		if verdict := g.Enter(class, backend, now); verdict != Overloaded {
			t.Errorf("%s past its room: %s", class, verdict)
		}
		g.Leave(class, backend)
		if verdict := g.Enter(class, backend, now); verdict != Admitted {
			t.Errorf("%s after one left: %s", class, verdict)
		}
		if got := g.Stats()[class]; got.InFlight != int64(size) || got.Verdicts[Overloaded] != 1 {
			t.Errorf("%s: %+v", class, got)
		}
	}
}

func TestAStandingBacklogShedsPositionsAndNeverTrips(t *testing.T) {
	g, now, runnable := New(Limits{}), time.Now().Add(time.Hour), int64(4*maxBacklog)
	g.backlog.runnable = func() int64 { return runnable }
	for end := now.Add(burstTime); now.Before(end); now = now.Add(sampleInterval) {
		if got := admitted(g, 100, Position, backend, now); got != 100 {
			t.Fatalf("a burst lost %d positions", 100-got)
		}
	}
	for class := range Classes {
		got := admitted(g, 4000, class, backend, now)
		if class.sheddable() && (got < 750 || got > 1250) || !class.sheddable() && got != 4000 {
			t.Errorf("at four times the backlog, %d of 4000 %s requests got in", got, class)
		}
	}
	runnable = maxBacklog
	if got := admitted(g, 100, Position, backend, now.Add(sampleInterval)); got != 100 {
		t.Errorf("%d positions were shed after the backlog had gone", 100-got)
	}
}

func TestTheSchedulersOwnQueueIsWatched(t *testing.T) {
	g := New(Limits{})
	var done atomic.Bool
	var crowd sync.WaitGroup
	defer crowd.Wait()
	defer done.Store(true)
	for range maxBacklog + maxBacklog/4 {
		crowd.Go(func() {
			for !done.Load() {
				runtime.Gosched()
			}
		})
	}
	for deadline := time.Now().Add(time.Minute); admitted(g, 1, Position, backend, time.Now()) == 1; {
		if time.Now().After(deadline) {
			t.Fatal("nothing was shed")
		}
	}
}

func TestEachCallerHasItsOwnRate(t *testing.T) {
	g, now := New(Limits{PersonRate: 10, BackendRate: 100}), time.Now()
	for _, step := range []struct {
		caller auth.Caller
		after  time.Duration
		want   int
	}{
		{ann, 0, 40}, {ann, 0, 0}, {ann, time.Second, 10},
		{auth.Caller{Role: auth.Rider, Subject: "ann"}, 0, 40},
		{backend, 0, 400}, {auth.Caller{Role: auth.Operator}, 0, 1000},
		{ann, time.Hour, 40},
	} {
		now = now.Add(step.after)
		if got := admitted(g, 1000, Trip, step.caller, now); got != step.want {
			t.Errorf("%+v: %d got in", step, got)
		}
	}
}

func TestCallersWhoHaveGoneAreForgotten(t *testing.T) {
	const fleet = 20_000
	g, now := New(DefaultLimits()), time.Now()
	for i := range 3 * fleet {
		admitted(g, 1, Poll, auth.Caller{Role: auth.Rider, Subject: strconv.Itoa(i)}, now.Add(time.Duration(i/fleet)*sweepInterval))
	}
	kept := 0
	for i := range g.callers.shards {
		kept += len(g.callers.shards[i].refilledAt) + len(g.callers.shards[i].polls)
	}
	if kept != fleet {
		t.Errorf("%d callers are kept, want the last %d", kept, fleet)
	}
}

func TestOnePersonCannotTakeEveryPoll(t *testing.T) {
	g, now := New(DefaultLimits()), time.Now()
	for range PollsPerPerson {
		g.Enter(Poll, ann, now)
	}
	if verdict := g.Enter(Poll, ann, now); verdict != TooManyPolls || g.Stats()[Poll].InFlight != PollsPerPerson {
		t.Errorf("got %s with %+v", verdict, g.Stats()[Poll])
	}
	g.Leave(Poll, ann)
	if verdict := g.Enter(Poll, ann, now); verdict != Admitted {
		t.Errorf("after one closed: %s", verdict)
	}
}

func TestLargeBodiesWaitForMemory(t *testing.T) {
	g := New(Limits{})
	for range 4 {
		g.Reserve(t.Context(), Batch, 8<<20)
	}
	if !g.Reserve(t.Context(), Trip, 1) {
		t.Fatal("batches took the memory of trips")
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if g.Reserve(brief, Batch, 1) {
		t.Error("a body got in past the budget")
	}
	go g.Release(Batch, 8<<20)
	if !g.Reserve(t.Context(), Batch, 1) {
		t.Error("released memory was not handed on")
	}
}

func TestAHeartbeatAllocatesNothing(t *testing.T) {
	g, now := New(DefaultLimits()), time.Now()
	if allocs := testing.AllocsPerRun(100, func() { now = now.Add(time.Second); admitted(g, 1, Position, ann, now) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkEnter(b *testing.B) {
	g, fleet := New(Limits{PersonRate: 1000}), make([]auth.Caller, 100_000)
	for i := range fleet {
		fleet[i] = auth.Caller{Role: auth.Driver, Subject: strconv.Itoa(i)}
	}
	for i := 0; b.Loop(); i++ {
		admitted(g, 1, Position, fleet[i%len(fleet)], time.Now())
	}
}
