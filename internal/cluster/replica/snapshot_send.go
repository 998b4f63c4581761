package replica

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

var snapshotMethod = rpc.Method{Name: "snapshot", Lane: rpc.Bulk}

const (
	maxSnapshotSends = 2
	chunkBytes       = 512 << 10
	chunkTimeout     = 30 * time.Second
)

// chunk is one part of a snapshot. Each waits for the one before to be answered.
type chunk struct {
	Partition int        `cbor:"1,keyasint"`
	Transfer  uint64     `cbor:"2,keyasint"`
	Number    int        `cbor:"3,keyasint"`
	Header    header     `cbor:"4,keyasint"`
	Pairs     []keyValue `cbor:"5,keyasint"`
	Last      bool       `cbor:"6,keyasint"`
}

type header struct {
	From    uint64        `cbor:"1,keyasint"`
	To      uint64        `cbor:"2,keyasint"`
	Term    uint64        `cbor:"3,keyasint"`
	Applied appliedRecord `cbor:"4,keyasint"`
}

type keyValue struct {
	Key   []byte `cbor:"1,keyasint"`
	Value []byte `cbor:"2,keyasint"`
}

// sendSnapshot streams the partition's state off the loop, and always tells
// Raft how it ended: the follower would otherwise wait for ever.
func (g *group) sendSnapshot(node string, m *pb.Message) {
	h := g.host
	g.snapshots++
	h.offLoop.Go(func() {
		outcome := raft.SnapshotFinish
		if err := h.streamSnapshot(node, g.partition, header{From: m.GetFrom(), To: m.GetTo(), Term: m.GetTerm()}); err != nil {
			outcome = raft.SnapshotFailure
			h.config.Log.Debug("snapshot not delivered", "partition", g.partition, "node", node, "error", err)
		}
		_ = h.do(h.ctx, func() {
			g.snapshots--
			if outcome == raft.SnapshotFinish {
				g.heard[m.GetTo()] = h.ticks
			}
			if h.groups[g.partition] == g {
				g.raft.ReportSnapshot(m.GetTo(), outcome)
				g.touch()
			}
		})
	})
}

func (h *Host) streamSnapshot(node string, partition int, head header) error {
	select {
	case h.sendSlots <- struct{}{}:
		defer func() { <-h.sendSlots }()
	case <-h.ctx.Done():
		return errStopping
	}
	if !h.config.Network.Reachable(node) { // it may have failed during the wait for a slot
		return rpc.ErrUnreachable
	}
	view := h.config.Store.DB.NewSnapshot()
	defer view.Close()
	applied, err := store.Load[appliedRecord](view, appliedKey(partition))
	if err != nil {
		return err
	}
	if applied == nil || applied.At.Term > head.Term {
		return errors.New("the leadership ended first")
	}
	head.Applied = *applied

	prefix := statePrefix(partition)
	iter, err := view.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return err
	}
	defer iter.Close()
	iter.First()
	for c := (chunk{Partition: partition, Transfer: rand.Uint64(), Header: head}); !c.Last; c.Number++ {
		c.Pairs = c.Pairs[:0]
		for size := 0; iter.Valid() && size < chunkBytes; iter.Next() {
			pair := keyValue{Key: slices.Clone(iter.Key()[len(prefix):]), Value: slices.Clone(iter.Value())}
			c.Pairs = append(c.Pairs, pair)
			size += len(pair.Key) + len(pair.Value)
		}
		if err := iter.Error(); err != nil {
			return err
		}
		c.Last = !iter.Valid()
		ctx, cancel := context.WithTimeout(h.ctx, chunkTimeout)
		_, err := h.config.Network.Call(ctx, node, snapshotMethod, wire.Marshal(c))
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}
