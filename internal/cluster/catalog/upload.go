package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
)

const (
	// chunkBytes is small enough not to delay the writes that share a sync with a chunk.
	chunkBytes = 512 << 10
	// uploadTime is how long an upload may stay open.
	uploadTime  = 2 * time.Minute
	abandonWait = 2 * time.Second
)

// PutLayer replaces a layer with data that holds count fences, and gives the
// layer's new version. A recent call with the same token, unless that is 0, is
// not repeated, and its version is given.
func (e *Editor) PutLayer(ctx context.Context, token uint64, name string, count int, data []byte) (version uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTime)
	defer cancel()
	layer := Layer{Name: name, Count: count, Checksum: sha256.Sum256(data)}
	if layer.Upload, err = e.openUpload(ctx, name); err != nil {
		return 0, err
	}
	defer e.abandon(context.WithoutCancel(ctx), layer.Upload)

	for part := range slices.Chunk(data, chunkBytes) {
		if _, err := e.chunk.Call(ctx, Partition, Chunk{ID: ChunkID{Upload: layer.Upload, Index: layer.Chunks}, Data: part}); err != nil {
			return 0, err
		}
		layer.Chunks++
	}
	token = cmp.Or(token, rand.Uint64())
	catalog, err := e.Change(ctx, Change{Token: token, SwitchLayer: &layer})
	if err != nil {
		return 0, err
	}
	for _, switched := range slices.Backward(catalog.Switches) {
		if switched.Token == token {
			return switched.Version, nil
		}
	}
	return 0, errUploadClosed
}

func (e *Editor) openUpload(ctx context.Context, name string) (id uint64, err error) {
	token := rand.Uint64()
	catalog, err := e.change.Call(ctx, Partition, Change{Token: token, OpenUpload: name})
	if err != nil {
		return 0, err
	}
	e.cache.offer(catalog)
	for _, upload := range catalog.Uploads {
		if upload.Token == token {
			return upload.ID, nil
		}
	}
	return 0, errUploadClosed
}

// abandon closes an upload if it is still open. If that fails, Sweep will.
func (e *Editor) abandon(ctx context.Context, upload uint64) {
	if e.cache.View().uploading(upload) {
		ctx, cancel := context.WithTimeout(ctx, abandonWait)
		defer cancel()
		_, _ = e.Change(ctx, Change{CloseUpload: upload})
	}
}

// Sweep closes the uploads whose writers have died, until ctx ends.
func (e *Editor) Sweep(ctx context.Context) { e.sweep(ctx, uploadTime) }

// sweep needs no shared clock: an upload that one node saw open a whole period
// ago has outlasted its writer's deadline.
func (e *Editor) sweep(ctx context.Context, period time.Duration) {
	for old := e.cache.View().Uploads; async.Sleep(ctx, period); old = e.cache.View().Uploads {
		if e.router.Leader(Partition) == e.router.Self() {
			for _, upload := range old {
				e.abandon(ctx, upload.ID)
			}
		}
	}
}

// CheckRoom refuses a layer that would take all layers together past a limit,
// unless it is no larger than the one that it replaces.
func (c *Catalog) CheckRoom(name string, count, bytes int) error {
	old, _ := c.Layer(name)
	moreFences, moreChunks := count-old.Count, (bytes+chunkBytes-1)/chunkBytes-old.Chunks
	fences, chunks := moreFences, moreChunks
	for _, l := range c.Layers {
		fences, chunks = fences+l.Count, chunks+l.Chunks
	}
	if moreFences > 0 && fences > MaxFences || moreChunks > 0 && chunks*chunkBytes > MaxLayerBytes {
		return fault.New(fault.Conflict, "too_many_fences",
			"the layers would together have %d fences in %d MiB, and the limit is %d in %d MiB: delete or simplify a layer",
			fences, (chunks*chunkBytes-1)>>20+1, MaxFences, MaxLayerBytes>>20)
	}
	return nil
}
