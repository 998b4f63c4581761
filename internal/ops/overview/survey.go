package overview

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

// askTimeout leaves a request the time to try each replica of a partition.
const askTimeout = 1500 * time.Millisecond

// survey is a scatter-gather: it asks many nodes one question, each about its share of the partitions.
type survey[Query, Part any] struct {
	config Config
	method rpc.Method
	read   func(Query, map[int]*partition.Machine) Part
}

type question[Query any] struct {
	Query      Query `cbor:"1,keyasint"`
	Partitions []int `cbor:"2,keyasint,omitempty"`
}

type answer[Part any] struct {
	Part Part `cbor:"1,keyasint"`
	// Read lists the partitions that Part covers: those that the node has.
	Read []int `cbor:"2,keyasint,omitempty"`
}

func newSurvey[Query, Part any](config Config, name string, read func(Query, map[int]*partition.Machine) Part) survey[Query, Part] {
	s := survey[Query, Part]{config: config, method: rpc.Method{Name: name, Lane: rpc.Bulk}, read: read}
	config.Transport.Handle(s.method, func(_ context.Context, _ string, data []byte) ([]byte, error) {
		q, err := wire.Unmarshal[question[Query]](data)
		if err != nil {
			return nil, err
		}
		return wire.Marshal(s.answer(q)), nil
	})
	return s
}

func (s survey[Query, Part]) answer(q question[Query]) (a answer[Part]) {
	machines := map[int]*partition.Machine{}
	for p := range s.config.Machines.Partitions() {
		if machine, err := s.config.Machines.Machine(p); err == nil && slices.Contains(q.Partitions, p) {
			machines[p], a.Read = machine, append(a.Read, p)
		}
	}
	a.Part = s.read(q.Query, machines)
	return a
}

// cover has each partition read once: by its leader, or else by another replica.
func (s survey[Query, Part]) cover(ctx context.Context, query Query) (parts []Part, partial bool) {
	router := s.config.Router
	unread := map[int][]string{} // the nodes that have been tried for each
	for p := range router.Partitions() {
		unread[p] = nil
	}
	for round := 0; round < ring.Copies && len(unread) > 0; round++ {
		shares := map[string][]int{}
		for p, tried := range unread {
			nodes := append([]string{router.Leader(p)}, router.Ring().Replicas(p)...)
			if i := slices.IndexFunc(nodes, func(node string) bool { return router.Reachable(node) && !slices.Contains(tried, node) }); i >= 0 {
				shares[nodes[i]], unread[p] = append(shares[nodes[i]], p), append(tried, nodes[i])
			}
		}
		for _, a := range s.askEach(ctx, query, shares) {
			parts = append(parts, a.Part)
			for _, p := range a.Read {
				delete(unread, p)
			}
		}
	}
	return parts, len(unread) > 0
}

// askEach leaves out the nodes that do not answer.
func (s survey[Query, Part]) askEach(ctx context.Context, query Query, shares map[string][]int) (answers []answer[Part]) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	for node, partitions := range shares {
		calls.Go(func() {
			if a, err := s.ask(ctx, node, question[Query]{query, partitions}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, a)
			}
		})
	}
	calls.Wait()
	return answers
}

func (s survey[Query, Part]) ask(ctx context.Context, node string, q question[Query]) (answer[Part], error) {
	if node == s.config.Router.Self() {
		return s.answer(q), nil
	}
	data, err := s.config.Transport.Call(ctx, node, s.method, wire.Marshal(q))
	if err != nil {
		return answer[Part]{}, err
	}
	return wire.Unmarshal[answer[Part]](data)
}
