package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// controlTimeout and captureTimeout together are less than maxPause.
	controlTimeout = 500 * time.Millisecond
	captureTimeout = time.Second
	// retryPause lets trips move between tries, and a new leader be elected.
	retryPause = 2 * time.Second
	maxTries   = 6
)

// Cut is a consistent view of the whole cluster, held on the nodes until Close.
type Cut struct {
	service    *Service
	id         cutID
	takenAt    time.Time
	partitions []captured
	stop       context.CancelFunc
	renewing   sync.WaitGroup
}

// Cut takes a view that holds every write acknowledged before the call.
func (s *Service) Cut(ctx context.Context) (*Cut, error) {
	if !takeSlot(s.backups) {
		return nil, fault.New(fault.Unavailable, "too_many_backups", "this node is busy with %d other backups: try again shortly", maxBackups)
	}
	for try := 1; ; try++ {
		c := &Cut{service: s, id: cutID(rand.Uint64()), takenAt: time.Now(), partitions: make([]captured, s.config.Router.Partitions())}
		err := c.take(ctx)
		if err == nil {
			ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
			c.renewing.Go(func() { c.renew(ctx) })
			return c, nil
		}
		c.broadcast(release)
		refusal, _ := errors.AsType[*fault.Error](err)
		if try == maxTries || refusal != nil && refusal.Code == partition.ErrRestoring.Code || !async.Sleep(ctx, retryPause) {
			<-s.backups
			return nil, err
		}
	}
}

// take relies on this: once every outbox is paused, any message still delivered
// was sent, and any still trimmed was received, before any view is taken. CheckCut
// catches a node that missed the pause.
func (c *Cut) take(ctx context.Context) error {
	c.broadcast(pause)
	err := c.service.eachPartition(ctx, captureTimeout, func(ctx context.Context, p int) (err error) {
		c.partitions[p], err = c.service.capture.Call(ctx, p, c.id)
		return err
	})
	c.broadcast(resume)
	if err != nil {
		return err
	}
	links := make([]partition.Links, len(c.partitions))
	for p := range links {
		links[p] = c.partitions[p].Links
	}
	if err := partition.CheckCut(links); err != nil {
		return fault.New(fault.Unavailable, "unavailable", "the partitions did not stand still for a backup (%v): try again", err)
	}
	return nil
}

// broadcast skips a node that does not answer, whose own timers end a pause or a lease.
func (c *Cut) broadcast(a action) {
	ctx, cancel := context.WithTimeout(context.Background(), controlTimeout)
	defer cancel()
	config, message := c.service.config, control{Cut: c.id, Action: a}
	var calls sync.WaitGroup
	for _, node := range config.Router.Nodes() {
		if node != config.Router.Self() && config.Router.Reachable(node) {
			calls.Go(func() { _, _ = config.Network.Call(ctx, node, controlMethod, wire.Marshal(message)) })
		}
	}
	c.service.views.control(message)
	calls.Wait()
}

func (c *Cut) renew(ctx context.Context) {
	for async.Sleep(ctx, viewLease/6) {
		c.broadcast(resume)
	}
}

// Close frees the views.
func (c *Cut) Close() {
	c.stop()
	c.renewing.Wait()
	c.broadcast(release)
	<-c.service.backups
}

// Write writes the backup. If that fails, what was written ends in the cause, and
// is refused by Verify.
func (c *Cut) Write(ctx context.Context, out io.Writer) error {
	format := dispatch.Version1
	for _, p := range c.partitions {
		format = max(format, p.Version)
	}
	w := newFrameWriter(out, format)
	if err := c.writeFrames(ctx, w); err != nil {
		_ = w.write(frame{Failure: err.Error()}) // out itself may be what failed
		return err
	}
	return w.finish()
}

func (c *Cut) writeFrames(ctx context.Context, w *frameWriter) error {
	stored := c.partitions[catalog.Partition].Catalog
	// Blobs are read first, since a replaced one is not kept for a slow reader.
	var blobChunks [][]byte
	for _, listed := range stored.Blobs {
		data, err := c.service.config.Blobs.Read(ctx, listed)
		if err != nil {
			return err
		}
		blobChunks = slices.AppendSeq(blobChunks, slices.Chunk(data, blob.PartBytes))
	}
	if err := w.write(frame{Header: &header{
		Cluster: stored.Cluster, TakenAt: c.takenAt.UnixMilli(), Partitions: len(c.partitions),
		Policy: stored.Policy(), Layers: stored.Layers, Blobs: stored.Blobs,
	}}); err != nil {
		return err
	}
	for _, layer := range stored.Layers {
		for i := range layer.Chunks {
			if _, err := c.copy(ctx, w, readRequest{Partition: catalog.Partition, Chunk: &catalog.ChunkID{Upload: layer.Upload, Index: i}}); err != nil {
				return err
			}
		}
	}
	for _, chunk := range blobChunks {
		if err := w.write(frame{Chunk: chunk}); err != nil {
			return err
		}
	}
	for p := range c.partitions {
		for request := (readRequest{Partition: p}); ; {
			f, err := c.copy(ctx, w, request)
			if err != nil {
				return err
			}
			if f.Page.Last {
				break
			}
			request.From = slices.Concat(f.Page.Records[len(f.Page.Records)-1].Key, []byte{0})
		}
	}
	return nil
}

func (c *Cut) copy(ctx context.Context, w *frameWriter, request readRequest) (frame, error) {
	request.Cut = c.id
	node := c.partitions[request.Partition].Node
	f, err := c.fetch(ctx, node, request)
	if err != nil {
		return f, fmt.Errorf("read partition %d from node %s: %w", request.Partition, node, err)
	}
	return f, w.write(f)
}

func (c *Cut) fetch(ctx context.Context, node string, request readRequest) (frame, error) {
	config := c.service.config
	if node == config.Router.Self() {
		return c.service.views.read(request)
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	reply, err := config.Network.Call(ctx, node, readMethod, wire.Marshal(request))
	if err != nil {
		return frame{}, err
	}
	return wire.Unmarshal[frame](reply)
}
