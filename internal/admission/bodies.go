package admission

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// SmallBody is the size up to which a body needs no Reserve: the rooms bound those.
	SmallBody = 16 << 10

	batchBodyBytes = 32 << 20
	otherBodyBytes = 16 << 20
)

// Reserve waits, in order of arrival, until there is memory for a body that has
// not been read yet. Meanwhile TCP holds the sender back. It is false if ctx ends first.
func (g *Gate) Reserve(ctx context.Context, class Class, bytes int64) bool {
	if g.bodies(class).Acquire(ctx, bytes) != nil {
		g.classes[class].verdicts[Overloaded].Add(1)
		return false
	}
	return true
}

// Release gives back what Reserve took.
func (g *Gate) Release(class Class, bytes int64) { g.bodies(class).Release(bytes) }

func (g *Gate) bodies(class Class) *semaphore.Weighted {
	if class == Batch {
		return g.batchBytes
	}
	return g.otherBytes
}

// Decode runs a batch's decoding, which must not block, on any core but the last.
// Go's scheduler has no priorities, so this is what keeps a core for trips and
// Raft. It is false if ctx ends before the batch's turn.
func (g *Gate) Decode(ctx context.Context, decode func()) bool {
	select {
	case g.decoders <- struct{}{}:
		defer func() { <-g.decoders }()
		decode()
		return true
	case <-ctx.Done():
		g.classes[Batch].verdicts[Overloaded].Add(1)
		return false
	}
}
