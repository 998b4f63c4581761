package forward_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/test/testkit"
)

const partitions = 8

// set is a machine whose every command adds a key.
type set struct{ added [][]byte }

func (s *set) Apply(key []byte, _ bool) ([]byte, error) {
	s.added = append(s.added, key)
	return nil, nil
}

func (s *set) Flush(w replica.Writer) error {
	for _, key := range s.added {
		w.Set(key, make([]byte, 20_000)) // so that a snapshot takes several chunks
	}
	s.added = nil
	return nil
}

func (*set) Published() {}
func (*set) Close()     {}

type service struct {
	add     *forward.Route[string, struct{}]
	count   *forward.Route[struct{}, int]
	readers [partitions]atomic.Pointer[replica.Reader]
	opened  atomic.Int32
}

func (s *service) local(partition int) (keys int, err error) {
	err = (*s.readers[partition].Load()).Scan(nil, nil, func(_, _ []byte) bool { keys++; return true })
	return keys, err
}

func start(t *testing.T, nodes int) (*forwardtest.Cluster, []*service) {
	services := make([]*service, nodes)
	c := forwardtest.Start(t, forwardtest.Config{Nodes: nodes, Partitions: partitions, LogEntries: 8, Setup: func(n *forwardtest.Node) {
		s := &service{}
		services[n.Index] = s
		n.Open = func(partition int, state replica.Reader) (replica.Machine, error) {
			s.readers[partition].Store(&state)
			s.opened.Add(1)
			return &set{}, nil
		}
		n.Wire = func() {
			s.add = forward.Register(n.Router, "add", func(ctx context.Context, partition int, key string) (struct{}, error) {
				if key == "" {
					return struct{}{}, fault.New(fault.Invalid, "empty", "the key is empty")
				}
				_, err := n.Host.Propose(ctx, partition, []byte(key))
				return struct{}{}, err
			})
			s.count = forward.Register(n.Router, "count", func(ctx context.Context, partition int, _ struct{}) (int, error) {
				if err := n.Host.Barrier(ctx, partition); err != nil {
					return 0, err
				}
				return s.local(partition)
			})
		}
	}})
	return c, services
}

func (s *service) mustAdd(t *testing.T, partition int, key string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := s.add.Call(ctx, partition, key); err != nil {
		t.Fatal(err)
	}
}

func (s *service) mustCount(t *testing.T, partition, want int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got, err := s.count.Call(ctx, partition, struct{}{}); err != nil || got != want {
		t.Fatalf("partition %d has %d keys (%v), want %d", partition, got, err, want)
	}
}

func TestAnyNodeReachesAnyLeader(t *testing.T) {
	c, services := start(t, 5)
	c.SetRing("node4") // as while replicas move, the ring is no help
	for partition := range partitions {
		for i, s := range services {
			s.mustAdd(t, partition, fmt.Sprint(i))
			services[(i+1)%len(services)].mustCount(t, partition, i+1)
			_, err := s.add.Call(t.Context(), partition, "")
			if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != "empty" {
				t.Fatalf("a refusal came back as %v", err)
			}
		}
	}
}

func TestStoppedLeaderIsReplacedAndCatchesUpBySnapshot(t *testing.T) {
	c, services := start(t, 3)
	stopped := c.Leader(0).Index
	c.Stop(stopped)
	const keys = 80
	for i := range keys {
		services[(stopped+1)%3].mustAdd(t, 0, fmt.Sprint(i))
	}
	c.Restart(stopped)
	testkit.Await(t, "the restarted replica to fill", func() bool {
		got, _ := services[stopped].local(0)
		return got == keys
	})
	if services[stopped].opened.Load() == partitions {
		t.Error("no snapshot was needed, so the log was not truncated")
	}

	for i := range c.Nodes {
		c.Stop(i)
	}
	c.Restart(stopped)
	c.Restart((stopped + 1) % 3)
	services[stopped].mustCount(t, 0, keys)
}

func TestLeaderWithoutQuorumServesNoRead(t *testing.T) {
	c, services := start(t, 3)
	leader := c.Leader(0).Index
	c.Stop((leader + 1) % 3)
	c.Stop((leader + 2) % 3)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := services[leader].count.Call(ctx, 0, struct{}{})
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Kind != fault.Unavailable || !strings.Contains(refusal.Detail, "partition 0") {
		t.Fatalf("got %v", err)
	}
}
