package catalog

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
)

const (
	// pushWait is how long a change waits for the other nodes to take it.
	pushWait = 500 * time.Millisecond
	// pollEvery catches what a push missed, within the 2 s that a change may take.
	pollEvery = time.Second
	// refreshWait is how long a node tries to fetch a newer catalog, before it trusts its own copy.
	refreshWait  = 2 * time.Second
	refreshPause = 20 * time.Millisecond
)

var errEmptyChange = fault.InvalidField("the change names nothing, or needs every node to be upgraded first")

// Editor changes the catalog, from any node.
type Editor struct {
	cache  *Cache
	router *forward.Router
	change *forward.Route[Change, *Catalog]
	chunk  *forward.Route[Chunk, *Catalog]
}

// NewEditor serves changes on this node whenever it leads partition 0.
func NewEditor(cache *Cache, host *replica.Host, r *forward.Router) *Editor {
	serve := func(ctx context.Context, partition int, change Change) (*Catalog, error) {
		if change.empty() { // in the log, it would stop every replica for good
			return nil, errEmptyChange
		}
		return decodeOutcome(host.ProposeUnchecked(ctx, partition, encodeChange(change)))
	}
	serveChunk := func(ctx context.Context, partition int, chunk Chunk) (*Catalog, error) {
		return decodeOutcome(host.Propose(ctx, partition, encodeChange(Change{Chunk: &chunk})))
	}
	return &Editor{
		cache: cache, router: r,
		change: forward.Register(r, "catalog.change", serve),
		chunk:  forward.Register(r, "catalog.chunk", serveChunk),
	}
}

func decodeOutcome(reply []byte, err error) (*Catalog, error) {
	if err != nil {
		return nil, err
	}
	result, err := wire.Unmarshal[outcome](reply)
	if result.Refusal != nil {
		return nil, result.Refusal
	}
	return result.Catalog, err
}

// Change commits a change, and puts it in force on every node that answers.
// A change without a token gets a random one.
func (e *Editor) Change(ctx context.Context, change Change) (*Catalog, error) {
	change.Token = cmp.Or(change.Token, rand.Uint64())
	catalog, err := e.change.Call(ctx, Partition, change)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pushWait)
	defer cancel()
	e.cache.offer(catalog)
	var pushes sync.WaitGroup
	for _, n := range catalog.Nodes {
		if n.State != Removed || n.ID == change.Remove {
			pushes.Go(func() { _ = e.cache.Push(ctx, n.ID, catalog) }) // Follow covers a miss
		}
	}
	pushes.Wait()
	return catalog, nil
}

// Follow keeps the cache current on a node without a replica of partition 0,
// until ctx ends.
func (e *Editor) Follow(ctx context.Context) {
	for async.Sleep(ctx, pollEvery) {
		if node := e.router.Leader(Partition); node != "" && node != e.router.Self() {
			ctx, cancel := context.WithTimeout(ctx, pollEvery)
			_ = e.cache.Fetch(ctx, node) // the next poll tries again
			cancel()
		}
	}
}

// Refresh fetches the catalog from a majority of the nodes, and reports whether so many answered.
func (e *Editor) Refresh(ctx context.Context) bool {
	ctx, done := context.WithTimeout(ctx, refreshWait)
	defer done()
	nodes := e.router.Nodes()
	var answers atomic.Int64
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			for node != e.router.Self() && e.cache.Fetch(ctx, node) != nil {
				if !async.Sleep(ctx, refreshPause) {
					return
				}
			}
			if int(answers.Add(1)) > len(nodes)/2 {
				done()
			}
		})
	}
	asking.Wait()
	return int(answers.Load()) > len(nodes)/2
}
