package replica

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hailring/hailring/internal/base/async"
)

// Purge leaves nothing in this node's files of what its replicas have deleted or
// replaced so far. It cuts from every log the entries that have been applied, as soon
// as no live follower needs them, and then has the store rewrite its files.
func (h *Host) Purge(ctx context.Context) error {
	for partition := range h.config.Partitions {
		var upTo uint64 // the loop's
		for {
			cut, err := ask(ctx, h, func(done chan<- result[bool]) {
				g := h.groups[partition]
				if g != nil && upTo == 0 {
					upTo = g.applied.At.Index
				}
				cut := g == nil || g.cutLog(upTo)
				done <- result[bool]{value: cut, err: h.failure}
			})
			if err != nil {
				return err
			}
			if cut {
				break
			}
			if !async.Sleep(ctx, h.config.Tick) {
				return ctx.Err()
			}
		}
	}
	return h.config.Store.Purge(ctx)
}

// cutLog runs between cycles, and reports whether the log now starts after the entry.
func (g *group) cutLog(index uint64) bool {
	if index <= g.truncated.Index {
		return true
	}
	if index > g.applied.At.Index || g.snapshots > 0 || g.followerNeeds(index) {
		return false
	}
	batch := g.db.NewBatch()
	defer batch.Close()
	err := g.saveNow()
	if err == nil {
		err = g.truncate(batch, index, g.applied.At.Index)
	}
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	g.host.fail(err)
	return err == nil
}
