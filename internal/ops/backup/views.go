package backup

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/rpc"
)

const (
	// maxPause and viewLease free a node whose backup's coordinator has died.
	maxPause  = 2 * time.Second
	viewLease = time.Minute
	pageBytes = 256 << 10
)

var (
	controlMethod = rpc.Method{Name: "backup.control", Lane: rpc.Control}
	readMethod    = rpc.Method{Name: "backup.read", Lane: rpc.Bulk}

	errViewGone = errors.New("the node has stopped, or lost touch, since the backup began")
)

// cutID names one try at a consistent set of views.
type cutID uint64

type action uint8

// The numbers travel between nodes and never change.
const (
	pause   action = 1 // the outbox
	resume  action = 2 // the outbox, and renew the lease of the views
	release action = 3 // the outbox and the views
)

type control struct {
	Cut    cutID  `cbor:"1,keyasint"`
	Action action `cbor:"2,keyasint"`
}

// captured says where a partition's view is. Partition 0's has the catalog.
type captured struct {
	Node    string           `cbor:"1,keyasint"`
	Links   partition.Links  `cbor:"2,keyasint,omitempty"`
	Catalog *catalog.Catalog `cbor:"3,keyasint,omitempty"`
	// Version is the cluster's once the view was taken, so no record in it is of a later one.
	Version dispatch.Version `cbor:"4,keyasint,omitempty"`
}

// readRequest asks for a chunk, or else for the page that starts at a key. The reply is a frame.
type readRequest struct {
	Cut       cutID            `cbor:"1,keyasint"`
	Partition int              `cbor:"2,keyasint"`
	From      []byte           `cbor:"3,keyasint,omitempty"`
	Chunk     *catalog.ChunkID `cbor:"4,keyasint,omitempty"`
}

// views is what one node holds for the backups that are under way.
type views struct {
	config    Config
	capturing sync.WaitGroup

	mu   sync.Mutex
	cuts map[cutID]*heldCut // nil once closed
}

type heldCut struct {
	resume   func()
	lease    *time.Timer
	captures map[int]*replica.Capture
}

// hold finds or starts a cut and renews its lease. It needs mu, and open views.
func (v *views) hold(id cutID) *heldCut {
	if v.cuts[id] == nil {
		v.cuts[id] = &heldCut{
			resume: func() {}, captures: map[int]*replica.Capture{},
			lease: time.AfterFunc(viewLease, func() { v.control(control{Cut: id, Action: release}) }),
		}
	}
	v.cuts[id].lease.Reset(viewLease)
	return v.cuts[id]
}

func (c *heldCut) release() {
	c.resume()
	c.lease.Stop()
	for _, capture := range c.captures {
		capture.Close()
	}
}

func (v *views) serveControl(_ context.Context, _ string, request []byte) ([]byte, error) {
	c, err := wire.Unmarshal[control](request)
	if err == nil {
		v.control(c)
	}
	return nil, err
}

func (v *views) control(c control) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cuts == nil {
		return
	}
	switch held := v.hold(c.Cut); c.Action {
	case pause:
		held.resume = v.config.Relay.Pause()
		time.AfterFunc(maxPause, held.resume)
	case resume:
		held.resume()
	case release:
		held.release()
		delete(v.cuts, c.Cut)
	}
}

func (v *views) serveCapture(ctx context.Context, p int, id cutID) (reply captured, err error) {
	if !v.enter() {
		return reply, &replica.NotLeaderError{Partition: p}
	}
	defer v.capturing.Done()
	capture, err := v.config.Host.Capture(ctx, p)
	if err != nil {
		return reply, err
	}
	if capture = v.keep(id, p, capture); capture == nil {
		return reply, &replica.NotLeaderError{Partition: p}
	}
	if state, err := readState(capture); err != nil {
		return reply, err
	} else if state.Phase != open {
		return reply, partition.ErrRestoring
	}
	if seal, err := partition.ReadSeal(capture); err != nil {
		return reply, err
	} else if seal.Sealed {
		return reply, partition.ErrRecovering
	}
	if p == catalog.Partition {
		stored, err := catalog.Read(capture)
		if err != nil {
			return reply, err
		}
		reply.Catalog = &stored
	}
	reply.Node, reply.Version = v.config.Router.Self(), v.config.Machines.set.Version()
	reply.Links, err = partition.ReadLinks(capture)
	return reply, err
}

func (v *views) enter() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cuts != nil {
		v.capturing.Add(1)
	}
	return v.cuts != nil
}

// keep gives the cut's view of the partition, or nil if the node is stopping. The
// first one stays, or a late copy of the call could replace a view that was checked.
func (v *views) keep(id cutID, p int, capture *replica.Capture) *replica.Capture {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cuts == nil {
		capture.Close()
		return nil
	}
	held := v.hold(id)
	if held.captures[p] == nil {
		held.captures[p] = capture
	} else {
		capture.Close()
	}
	return held.captures[p]
}

func (v *views) find(id cutID, p int) *replica.Capture {
	v.mu.Lock()
	defer v.mu.Unlock()
	if held := v.cuts[id]; held != nil {
		return held.captures[p]
	}
	return nil
}

func (v *views) serveRead(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[readRequest](data)
	if err != nil {
		return nil, err
	}
	f, err := v.read(request)
	return wire.Marshal(f), err
}

func (v *views) read(request readRequest) (f frame, err error) {
	capture := v.find(request.Cut, request.Partition)
	if capture == nil {
		return f, errViewGone
	}
	if request.Chunk != nil {
		f.Chunk, err = catalog.ReadChunk(capture, *request.Chunk)
		return f, err
	}
	size := 0
	f.Page = &page{Partition: request.Partition}
	err = capture.Scan(request.From, []byte{partition.KeysEnd}, func(key, value []byte) bool {
		f.Page.Records = append(f.Page.Records, record{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		size += len(key) + len(value)
		return size < pageBytes
	})
	f.Page.Last = size < pageBytes
	return f, err
}

func (v *views) close() {
	v.mu.Lock()
	for _, held := range v.cuts {
		held.release()
	}
	v.cuts = nil
	v.mu.Unlock()
	v.capturing.Wait()
}
