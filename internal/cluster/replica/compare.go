package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
)

// To compare a group's replicas, its leader commits an empty command. Each replica
// hashes its keys as they are at that entry, off the loop, and the leader collects the hashes.

var (
	hashMethod  = rpc.Method{Name: "replica.hash", Lane: rpc.Control}
	fenceMethod = rpc.Method{Name: "replica.fence", Lane: rpc.Control}
)

const (
	// A hash pauses after each stretch, so that it reads at most 50 MB a second.
	hashStretchBytes = 1 << 20
	hashPause        = 20 * time.Millisecond
	hashPoll         = 50 * time.Millisecond
	// maxHashLag is how long a replica may take to reach the entry.
	maxHashLag = 5 * time.Second
)

// stateHash is that of a replica's keys at one entry. sum and err may be read once done is closed.
type stateHash struct {
	index  uint64
	cancel context.CancelFunc
	done   chan struct{}
	sum    uint64
	err    error
}

// replicaRequest names a replica and an entry.
type replicaRequest struct {
	Partition int    `cbor:"1,keyasint"`
	Replica   uint64 `cbor:"2,keyasint"`
	Index     uint64 `cbor:"3,keyasint"`
}

type hashReply struct {
	Reached bool   `cbor:"1,keyasint"`
	Done    bool   `cbor:"2,keyasint"`
	Sum     uint64 `cbor:"3,keyasint"`
}

// Comparison is the outcome of Compare. Nodes that did not answer are in neither list.
type Comparison struct {
	// Agreeing is the largest set of nodes with the same hash.
	Agreeing  []string `cbor:"1,keyasint"`
	Differing []string `cbor:"2,keyasint"`
	// Fenced means that Agreeing is a majority of the group, so that the others were halted.
	Fenced bool `cbor:"3,keyasint"`
}

// Compare checks that the replicas of a group that this node leads hold the same keys.
// Every one of them must be of a build that knows the empty command.
func (h *Host) Compare(ctx context.Context, partition int) (Comparison, error) {
	reply, err := h.ProposeUnchecked(ctx, partition, nil)
	if err != nil {
		return Comparison{}, err
	}
	status := h.statuses[partition].Load()
	requestFor := func(m Member) replicaRequest {
		return replicaRequest{Partition: partition, Replica: m.Replica, Index: binary.BigEndian.Uint64(reply)}
	}
	bySum := map[uint64][]Member{}
	var largest uint64
	for _, m := range status.Members {
		if sum, err := h.awaitHash(ctx, m.Node, requestFor(m)); err == nil {
			if bySum[sum] = append(bySum[sum], m); len(bySum[sum]) > len(bySum[largest]) {
				largest = sum
			}
		}
	}
	var c Comparison
	for _, sum := range slices.Sorted(maps.Keys(bySum)) {
		for _, m := range bySum[sum] {
			if sum == largest {
				c.Agreeing = append(c.Agreeing, m.Node)
				continue
			}
			c.Differing = append(c.Differing, m.Node)
			if c.Fenced = 2*len(bySum[largest]) > len(status.Members); c.Fenced {
				_, _ = h.call(ctx, m.Node, fenceMethod, h.serveFence, requestFor(m)) // or else the next comparison does
			}
		}
	}
	return c, ctx.Err()
}

func (h *Host) call(ctx context.Context, node string, m rpc.Method, serve rpc.Handler, request replicaRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxHashLag)
	defer cancel()
	if node == h.config.Node {
		return serve(ctx, node, wire.Marshal(request))
	}
	return h.config.Network.Call(ctx, node, m, wire.Marshal(request))
}

func (h *Host) awaitHash(ctx context.Context, node string, request replicaRequest) (uint64, error) {
	for began := time.Now(); ; {
		data, err := h.call(ctx, node, hashMethod, h.serveHash, request)
		if err != nil {
			return 0, err
		}
		reply, err := wire.Unmarshal[hashReply](data)
		if err != nil || reply.Done {
			return reply.Sum, err
		}
		if !reply.Reached && time.Since(began) > maxHashLag || !async.Sleep(ctx, hashPoll) {
			return 0, context.DeadlineExceeded
		}
	}
}

// onReplica runs work on the loop, for the running replica that a request names.
func (h *Host) onReplica(ctx context.Context, data []byte, work func(g *group, index uint64) ([]byte, error)) ([]byte, error) {
	request, err := wire.Unmarshal[replicaRequest](data)
	if err != nil {
		return nil, err
	}
	return ask(ctx, h, func(done waiter) {
		if p := request.Partition; p < 0 || p >= len(h.groups) || h.groups[p] == nil || h.groups[p].hard.Replica != request.Replica {
			done <- result[[]byte]{err: fmt.Errorf("that replica of partition %d does not run here", p)}
			return
		}
		reply, err := work(h.groups[request.Partition], request.Index)
		done <- result[[]byte]{value: reply, err: err}
	})
}

func (h *Host) serveHash(ctx context.Context, _ string, request []byte) ([]byte, error) {
	return h.onReplica(ctx, request, func(g *group, index uint64) ([]byte, error) {
		if g.applied.At.Index < index {
			return wire.Marshal(hashReply{}), nil
		}
		if g.hash == nil || g.hash.index != index {
			return nil, errors.New("a snapshot, a restart or a later comparison has passed that entry")
		}
		select {
		case <-g.hash.done:
			return wire.Marshal(hashReply{Reached: true, Done: true, Sum: g.hash.sum}), g.hash.err
		default:
			return wire.Marshal(hashReply{Reached: true}), nil
		}
	})
}

func (h *Host) serveFence(ctx context.Context, _ string, request []byte) ([]byte, error) {
	return h.onReplica(ctx, request, func(g *group, index uint64) ([]byte, error) {
		g.hard.DivergedAt = index
		batch := g.db.NewBatch()
		defer batch.Close()
		put(batch, hardKey(g.partition), g.hard)
		h.fail(h.config.Witness.Commit(batch))
		g.halt(*g.distrust())
		return nil, h.failure
	})
}

// startHash runs while the entry is applied. It ends any earlier hash.
func (g *group) startHash(index uint64) error {
	if err := g.reader.flush(g.machine); err != nil {
		return err
	}
	g.machine.Published()
	g.stopHash()
	ctx, cancel := context.WithCancel(g.host.ctx)
	hash := &stateHash{index: index, cancel: cancel, done: make(chan struct{})}
	g.hash = hash

	view := g.db.NewSnapshot()
	frozen := &stateReader{db: view, partition: g.partition, prefix: g.reader.prefix, active: new(sync.WaitGroup)}
	frozen.unsaved.changes, frozen.unsaved.cleared = maps.Clone(g.reader.unsaved.changes), slices.Clone(g.reader.unsaved.cleared)
	g.host.offLoop.Go(func() {
		defer close(hash.done)
		defer view.Close()
		hash.sum, hash.err = hashKeys(ctx, frozen, g.host.config.Hidden)
	})
	return nil
}

func (g *group) stopHash() {
	if g.hash != nil {
		g.hash.cancel()
		g.hash = nil
	}
}

func hashKeys(ctx context.Context, state Reader, hidden func(Reader, []byte) bool) (uint64, error) {
	digest, stretch := xxhash.New(), 0
	var lengths [8]byte
	err := state.Scan(nil, nil, func(key, value []byte) bool {
		if hidden != nil && hidden(state, key) {
			return true
		}
		binary.BigEndian.PutUint64(lengths[:], uint64(len(key))<<32|uint64(len(value)))
		for _, part := range [][]byte{lengths[:], key, value} {
			_, _ = digest.Write(part) // it cannot fail
		}
		if stretch += len(key) + len(value); stretch < hashStretchBytes {
			return true
		}
		stretch = 0
		return async.Sleep(ctx, hashPause)
	})
	return digest.Sum64(), errors.Join(err, ctx.Err())
}
