package replica

import (
	"context"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hailring/hailring/internal/cluster/store"
)

// Capture is a partition's keys as they were at one moment. It must be closed
// before the store is.
type Capture struct {
	Reader
	reader *stateReader
	view   *pebble.Snapshot
}

// Capture freezes a view of a partition that this node leads. It holds every
// write that was acknowledged before the call, and copies nothing.
func (h *Host) Capture(ctx context.Context, partition int) (*Capture, error) {
	if err := h.Barrier(ctx, partition); err != nil {
		return nil, err
	}
	if _, err := ask(ctx, h, func(done chan<- result[struct{}]) {
		if g := h.groups[partition]; g != nil {
			h.fail(g.saveNow())
		}
		done <- result[struct{}]{err: h.failure}
	}); err != nil {
		return nil, err
	}
	view := h.config.Store.DB.NewSnapshot()
	applied, err := store.Get(view, appliedKey(partition))
	if err == nil && applied == nil { // the replica has been removed since the barrier
		err = h.notLeader(partition)
	}
	if err != nil {
		_ = view.Close() // fails only if closed twice
		return nil, err
	}
	reader := &stateReader{db: view, partition: partition, prefix: statePrefix(partition), active: new(sync.WaitGroup)}
	return &Capture{Reader: reader, reader: reader, view: view}, nil
}

// Close waits for reads, fails later ones, and lets the disk drop what only the view kept.
func (c *Capture) Close() {
	c.reader.close()
	c.reader.active.Wait()
	_ = c.view.Close() // fails only if closed twice
}
