package admission

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// SmallBody is the size up to which a body needs no Reserve: the class limits bound those.
	SmallBody = 16 << 10

	// batchBodyBytes is small so that the batches let in reach their homes well within
	// a call's timeout. Past that they would be sent again, and add to the overload.
	batchBodyBytes = 4 << 20
	// maxBatchWeight keeps one large batch, or its slow sender, from holding up the rest.
	maxBatchWeight = batchBodyBytes / 4
	otherBodyBytes = 16 << 20
)

// Reserve waits, in order of arrival, until there is memory for a body that has
// not been read yet. Meanwhile TCP holds the sender back. It is false if ctx ends first.
func (g *Gate) Reserve(ctx context.Context, class Class, bytes int64) bool {
	if budget, weight := g.bodies(class, bytes); budget.Acquire(ctx, weight) != nil {
		g.classes[class].verdicts[Overloaded].Add(1)
		return false
	}
	return true
}

// Release gives back what Reserve took.
func (g *Gate) Release(class Class, bytes int64) {
	budget, weight := g.bodies(class, bytes)
	budget.Release(weight)
}

func (g *Gate) bodies(class Class, bytes int64) (budget *semaphore.Weighted, weight int64) {
	if class == Batch {
		return g.batchBytes, min(bytes, maxBatchWeight)
	}
	return g.otherBytes, bytes
}

// Decode runs a batch's decoding, which must not block, on any core but the last.
// Go's scheduler has no priorities, so this is what keeps a core for trips and
// Raft. It is false if ctx ends before a core is free.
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
