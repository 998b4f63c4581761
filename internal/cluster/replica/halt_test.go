package replica

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/test/testkit"
	pb "go.etcd.io/raft/v3/raftpb"
)

// during runs a call that needs the loops, ticking until it returns.
func during[T any](c *steppedCluster, call func(context.Context) (T, error)) (T, error) {
	done := make(chan result[T], 1)
	go func() {
		value, err := call(c.t.Context())
		done <- result[T]{value, err}
	}()
	c.settleUntil("a call returns", func() bool { return len(done) > 0 })
	r := <-done
	return r.value, r.err
}

func (c *steppedCluster) tickUntil(what string, met func() bool) {
	c.t.Helper()
	c.settleUntil(what, func() bool { c.tick(1); return met() })
}

func (n *steppedNode) haltCause() HaltCause {
	if g := n.halted[0]; g != nil {
		return g.halted.Cause
	}
	return ""
}

func keysOf(t *testing.T, r Reader) (keys []string) {
	if err := r.Scan(nil, nil, func(key, _ []byte) bool { keys = append(keys, string(key)); return true }); err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestABadEntryHaltsOnlyItsPartitionUntilARebuildSkipsIt(t *testing.T) {
	for _, bad := range []string{"fail", "panic"} {
		t.Run(bad, func(t *testing.T) {
			c := startPartitions(t, 2, 3, "a", "b", "c")
			a := c.nodes["a"]
			c.check(a.propose([]byte("before")))
			if err := a.propose([]byte(bad)); err == nil {
				t.Fatal("the bad command was acknowledged")
			}
			c.tickUntil("a second replica halts", func() bool { return c.nodes["b"].haltCause() != "" || c.nodes["c"].haltCause() != "" })
			a = c.restart("a")
			c.tickUntil("the other partition has a leader", func() bool { return c.leader(1) != nil })
			if _, err := during(c, func(ctx context.Context) ([]byte, error) { return c.leader(1).Propose(ctx, 1, []byte("other")) }); err != nil {
				t.Fatalf("the other partition: %v", err)
			}

			c.tickUntil("the partition has no leader", func() bool { return a.statuses[0].Load().Leader == "" })
			preview := testkit.Must(a.Preview(t.Context(), 0, openSetMachine))(t)
			if keys := keysOf(t, preview); !slices.Equal(keys, []string{"before"}) {
				t.Fatalf("the preview has %q", keys)
			}
			preview.Close()
			skipped, err := during(c, func(ctx context.Context) ([]uint64, error) { return a.Rebuild(ctx, 0, []byte("after")) })
			if len(skipped) != 1 || err != nil {
				t.Fatalf("skipped %v, %v", skipped, err)
			}
			c.tickUntil("the others delete their replicas", func() bool { return c.nodes["b"].replica(0) == nil && c.nodes["c"].replica(0) == nil })
			if keys := keysOf(t, c.restart("a").groups[0].reader); !slices.Equal(keys, []string{"after", "before"}) {
				t.Fatalf("the rebuilt replica has %q", keys)
			}
		})
	}
}

func TestAPartitionWithALeaderIsNotRebuilt(t *testing.T) {
	c := startStepped(t, 3, "a", "b", "c")
	if _, err := during(c, func(ctx context.Context) ([]uint64, error) { return c.nodes["b"].Rebuild(ctx, 0, nil) }); err == nil {
		t.Fatal("it was rebuilt")
	}
}

func TestACommandThatFailsItsCheckIsNotProposed(t *testing.T) {
	c := startStepped(t, 1, "a")
	a, bad := c.nodes["a"], errors.New("bad")
	a.config.Check = func([]byte) error { return bad }
	if err := a.propose([]byte("fail")); !errors.Is(err, bad) || !a.leads() {
		t.Fatalf("got %v", err)
	}
}

func (n *steppedNode) corrupt(key string) {
	n.cluster.check(n.config.Store.DB.Set(append(statePrefix(0), key...), nil, pebble.Sync))
}

func (c *steppedCluster) compare() Comparison {
	c.t.Helper()
	done := make(chan Comparison, 1)
	leader := c.leader(0)
	go func() {
		comparison, _ := leader.Compare(c.t.Context(), 0)
		done <- comparison
	}()
	c.tickUntil("the comparison ends", func() bool { return len(done) > 0 })
	return <-done
}

func TestTheOddReplicaIsFencedUntilItIsDiscarded(t *testing.T) {
	for _, odd := range []string{"a", "c"} {
		t.Run(odd, func(t *testing.T) {
			c := startStepped(t, 3, "a", "b", "c")
			c.check(c.nodes["a"].propose([]byte("key")))
			c.check(c.nodes["a"].saveAll()) // what is saved, and what is not yet, hash alike
			if got := c.compare(); len(got.Agreeing) != 3 {
				t.Fatalf("sound replicas gave %+v", got)
			}
			c.nodes[odd].corrupt("stray")
			if got := c.compare(); !slices.Equal(got.Differing, []string{odd}) || !got.Fenced {
				t.Fatalf("got %+v", got)
			}
			if !strings.Contains(c.nodes[odd].logged.String(), "halted") || c.restart(odd).haltCause() != HaltDiverged {
				t.Fatal("the odd replica is not halted, or says nothing")
			}

			c.tickUntil("the others have a leader", func() bool { return c.leader(0) != nil })
			leader := c.leader(0)
			_, err := during(c, func(ctx context.Context) (bool, error) { return true, leader.Discard(ctx, 0, odd) })
			c.check(err)
			leader.groups[0].start(Change{Action: AddLearner, Node: odd})
			c.tickUntil("it has a new replica", func() bool { return c.nodes[odd].Status(0) != nil })
			if got := c.compare(); len(got.Agreeing) != 3 {
				t.Fatalf("after the repair: %+v", got)
			}
		})
	}
}

func TestAReplicaInConflictOutlivesItsRemovalUntilItIsDiscarded(t *testing.T) {
	c := startStepped(t, 3, "a", "b", "c")
	a, witness := c.nodes["a"], c.nodes["c"]
	witness.groups[0].halt(Halt{Cause: HaltConflict})
	c.drops = func(_, to string, _ []byte) bool { return to == "c" }
	a.groups[0].proposeChange(pb.ConfChangeRemoveNode, Member{Replica: 3, Node: "c"})
	c.tickUntil("it is removed", func() bool { return len(a.Status(0).Members) == 2 })
	witness.forked = []string{"b"}
	for _, told := range []envelope{
		{kind: removedEnvelope, message: &pb.Message{To: new(uint64(3)), Index: new(uint64(5))}},
		{message: &pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(1)), To: new(uint64(4)), Term: new(uint64(9))}},
	} {
		if c.check(witness.receive("a", told)); witness.haltCause() != HaltConflict {
			t.Fatalf("%v deleted it", told)
		}
	}
	_, err := during(c, func(ctx context.Context) (bool, error) { return true, a.Discard(ctx, 0, "c") })
	if c.check(err); witness.replica(0) != nil {
		t.Fatal("it was not discarded")
	}
}

func TestNobodyIsFencedWithoutAMajority(t *testing.T) {
	c := startStepped(t, 3, "a", "b", "c")
	c.nodes["b"].corrupt("one")
	c.nodes["c"].corrupt("another")
	if got := c.compare(); len(got.Differing) != 2 || got.Fenced || c.nodes["b"].haltCause()+c.nodes["c"].haltCause() != "" {
		t.Fatalf("got %+v", got)
	}
}

func TestRaftsMessagesGetPastAFullInbox(t *testing.T) {
	c := startStepped(t, 3, "a", "b", "c")
	a, b := c.nodes["a"], c.nodes["b"]
	for range inboxSize {
		b.inbox <- func() {}
	}
	for range heartbeatTicks {
		a.tick()
	}
	c.check(a.processReady())
	if len(b.bundles) == 0 {
		t.Fatal("the heartbeat was dropped")
	}
}
