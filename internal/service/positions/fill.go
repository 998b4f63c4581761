package positions

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
)

// A partition is cold on a node that has just started, has just gained it, or has
// missed copies. The node then reads the records of every peer, warm or not, and
// merges them: after a network partition, each side has some that the other
// lacks. It keeps even those of shards that it does not hold, until they expire:
// they are the proof that a driver has left one that it does.
//
// A partition is warm again once a peer on which it was warm has been read, or
// once all peers that can be reached have.

const (
	fillTimeout = 5 * time.Second // for one page
	// fillGrace is how long a peer that cannot be reached is waited for. A node that
	// has just started reaches nobody, and must not take that for an empty cluster.
	fillGrace = 1500 * time.Millisecond
	// A peer that could not be read is tried again at these intervals.
	coldRetryInterval = 25 * time.Millisecond
	warmRetryInterval = time.Second
)

// errOtherRing makes a new replica wait until the peer sends it copies. Records
// that the peer took between a fill and that moment would never arrive.
var errOtherRing = errors.New("the nodes have different rings")

type fillRequest struct {
	RingDigest uint64 `cbor:"1,keyasint"`
	Cursor     int    `cbor:"2,keyasint"`
}

type fillReply struct {
	List []byte `cbor:"1,keyasint"`
	// Cursor is 0 on the last page.
	Cursor int    `cbor:"2,keyasint"`
	Warm   []bool `cbor:"3,keyasint"`
}

// Warm reports whether every partition that this node holds has its positions.
func (t *Tracker) Warm() bool {
	t.currentLayout()
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Equal(t.warm, t.layout.Load().holds)
}

// startFill discards any fill under way and begins another. The caller holds mu.
func (t *Tracker) startFill() {
	t.coldEpoch++
	async.Signal(t.wentCold)
}

func (t *Tracker) keepWarm(ctx context.Context) {
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		var filling sync.WaitGroup
		select {
		case <-t.wentCold: // this round answers it
		default:
		}
		filling.Go(func() { t.fill(round) })
		select {
		case <-ctx.Done():
		case <-t.wentCold:
		}
		cancel()
		filling.Wait()
	}
}

// fill reads each peer once, however late it becomes reachable.
func (t *Tracker) fill(ctx context.Context) {
	t.mu.RLock()
	epoch := t.coldEpoch
	t.mu.RUnlock()
	unread := slices.DeleteFunc(slices.Clone(t.config.Router.Nodes()), func(node string) bool { return node == t.self })
	read := make(chan string, len(unread))
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, node := range unread {
		readers.Go(func() {
			t.fillFrom(ctx, node, epoch)
			read <- node
		})
	}

	started := time.Now()
	for ctx.Err() == nil && !t.Warm() {
		if len(unread) == 0 || time.Since(started) > fillGrace && !slices.ContainsFunc(unread, t.config.Router.Reachable) {
			t.markWarm(epoch, t.layout.Load().holds)
			return
		}
		select {
		case node := <-read:
			unread = slices.DeleteFunc(unread, func(n string) bool { return n == node })
		case <-time.After(coldRetryInterval):
		}
	}
}

// fillFrom returns when the peer has been read or has left the cluster.
func (t *Tracker) fillFrom(ctx context.Context, node string, epoch uint64) {
	for slices.Contains(t.config.Router.Nodes(), node) {
		if t.config.Router.Reachable(node) {
			warm, err := t.readPeer(ctx, node)
			if err == nil {
				t.markWarm(epoch, warm)
				return
			}
			t.config.Log.Debug("could not read a peer's positions", "node", node, "error", err)
		}
		pause := coldRetryInterval
		if t.Warm() {
			pause = warmRetryInterval
		}
		if !async.Sleep(ctx, pause) {
			return
		}
	}
}

// readPeer merges a peer's records, and returns which partitions were warm there
// from before the first page.
func (t *Tracker) readPeer(ctx context.Context, node string) (warm []bool, err error) {
	digest := t.currentLayout().digest
	for cursor := geo.ScanStart; cursor > 0; {
		page, err := t.readPage(ctx, node, fillRequest{digest, cursor})
		if err != nil {
			return nil, err
		}
		if err := t.takeCopies(page.List); err != nil {
			return nil, err
		}
		if cursor == geo.ScanStart {
			warm = page.Warm
		}
		cursor = min(page.Cursor, cursor-1)
	}
	return warm, nil
}

func (t *Tracker) readPage(ctx context.Context, node string, request fillRequest) (fillReply, error) {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	data, err := t.config.Transport.Call(ctx, node, fillMethod, wire.Marshal(request))
	if err != nil {
		return fillReply{}, err
	}
	return wire.Unmarshal[fillReply](data)
}

// markWarm does nothing if a partition has turned cold since the fill began.
func (t *Tracker) markWarm(epoch uint64, filled []bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if epoch != t.coldEpoch || len(filled) != t.partitions {
		return
	}
	for p, holds := range t.layout.Load().holds {
		t.warm[p] = t.warm[p] || holds && filled[p]
	}
}

func (t *Tracker) handleFill(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[fillRequest](data)
	if err != nil {
		return nil, err
	}
	if request.RingDigest != t.currentLayout().digest {
		return nil, errOtherRing
	}
	t.mu.RLock()
	reply := fillReply{List: newList(t.format(), 0, min(t.index.Len(), scanRecords)*typicalRecordBytes), Warm: slices.Clone(t.warm)}
	reply.Cursor = t.index.Scan(request.Cursor, scanRecords, func(id string, r record) {
		reply.List = appendRecord(reply.List, id, t.tagSets.text(r.Value.tags), &r)
	})
	t.mu.RUnlock()
	return wire.Marshal(reply), nil
}
