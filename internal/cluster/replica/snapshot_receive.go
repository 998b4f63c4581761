package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/base/wire"
	pb "go.etcd.io/raft/v3/raftpb"
)

// receiver writes arriving snapshots into table files, off the loop. A file
// deletes all of the partition's keys and sets the new ones, so ingesting it
// installs the snapshot whole or not at all.
type receiver struct {
	host *Host

	mu        sync.Mutex
	transfers map[int]*transfer // by partition; a new one replaces an unfinished one
	files     int
	closed    bool
}

type transfer struct {
	id     uint64
	next   int
	path   string
	table  *sstable.Writer
	expiry *time.Timer
}

// receivedSnapshot is a finished file that waits for Raft to take or refuse it.
type receivedSnapshot struct {
	path    string
	applied appliedRecord
	done    waiter
}

func (r *receiver) serveChunk(_ context.Context, from string, request []byte) ([]byte, error) {
	h := r.host
	c, err := decodeChunk(request, h.config.Partitions)
	if err != nil {
		return nil, err
	}
	path, err := r.store(c)
	if err != nil || !c.Last {
		return nil, err
	}
	// The loop must remove the file, even if the sender has given up.
	return ask(h.ctx, h, func(done waiter) {
		m := c.Header.message()
		g, err := h.recipient(c.Partition, m)
		h.fail(err)
		if g == nil || g.incoming != nil {
			r.remove(path)
			done <- result[[]byte]{err: errors.New("the snapshot is not wanted")}
			return
		}
		g.incoming = &receivedSnapshot{path: path, applied: c.Header.Applied, done: done}
		g.step(from, m)
	})
}

func decodeChunk(request []byte, partitions int) (chunk, error) {
	c, err := wire.Unmarshal[chunk](request)
	switch {
	case err != nil:
		return c, err
	case c.Partition < 0 || c.Partition >= partitions:
		return c, fmt.Errorf("there is no partition %d", c.Partition)
	case !c.Header.wellFormed():
		return c, errors.New("the snapshot's header is malformed")
	}
	return c, nil
}

func (h header) message() *pb.Message {
	return &pb.Message{Type: pb.MsgSnap.Enum(), From: new(h.From), To: new(h.To), Term: new(h.Term), Snapshot: h.Applied.snapshot()}
}

// wellFormed refuses what Raft would panic on.
func (h header) wellFormed() bool {
	seen, hasVoter := map[uint64]bool{}, false
	for _, m := range h.Applied.Members {
		if !validReplica(m.Replica) || seen[m.Replica] {
			return false
		}
		seen[m.Replica], hasVoter = true, hasVoter || !m.Learner
	}
	at := h.Applied.At
	return hasVoter && validReplica(h.From) && validReplica(h.To) && h.From != h.To && at.Index > 0 && at.Term > 0 && at.Term <= h.Term
}

// store adds a chunk to its file, and closes the file after the last one.
func (r *receiver) store(c chunk) (path string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return "", errStopping
	}
	t := r.transfers[c.Partition]
	if c.Number == 0 {
		r.abandon(c.Partition)
		if t, err = r.begin(c); err != nil {
			return "", err
		}
	}
	if t == nil || t.id != c.Transfer || t.next != c.Number {
		return "", errors.New("the snapshot's chunks are out of order")
	}
	t.next++
	t.expiry.Reset(chunkTimeout)
	if err := t.write(c); err != nil {
		r.abandon(c.Partition)
		return "", err
	}
	if c.Last {
		t.expiry.Stop()
		delete(r.transfers, c.Partition)
		return t.path, t.table.Close()
	}
	return t.path, nil
}

func (r *receiver) begin(c chunk) (*transfer, error) {
	s := r.host.config.Store
	r.files++
	t := &transfer{id: c.Transfer, path: s.Options.FS.PathJoin(s.Scratch, fmt.Sprintf("snapshot-%d.sst", r.files))}
	file, err := s.Options.FS.Create(t.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	t.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.Options.MakeWriterOptions(0, s.DB.TableFormat()))
	t.expiry = time.AfterFunc(chunkTimeout, func() { r.expire(c.Partition, t) })
	r.transfers[c.Partition] = t
	return t, errors.Join(
		t.table.DeleteRange(partitionPrefix(c.Partition), partitionPrefix(c.Partition+1)),
		t.table.Set(appliedKey(c.Partition), wire.Marshal(c.Header.Applied)),
	)
}

func (t *transfer) write(c chunk) error {
	prefix := statePrefix(c.Partition)
	for _, pair := range c.Pairs {
		if err := t.table.Set(slices.Concat(prefix, pair.Key), pair.Value); err != nil {
			return err
		}
	}
	if c.Last {
		return t.table.Set(truncatedKey(c.Partition), wire.Marshal(c.Header.Applied.At))
	}
	return nil
}

// expire frees the file of a transfer whose sender has gone.
func (r *receiver) expire(partition int, t *transfer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transfers[partition] == t {
		r.abandon(partition)
	}
}

func (r *receiver) abandon(partition int) {
	if t := r.transfers[partition]; t != nil {
		t.expiry.Stop()
		_ = t.table.Close()
		r.remove(t.path)
		delete(r.transfers, partition)
	}
}

func (r *receiver) remove(path string) {
	_ = r.host.config.Store.Options.FS.Remove(path) // the next start empties the directory anyway
}

func (r *receiver) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for partition := range r.transfers {
		r.abandon(partition)
	}
}

func (g *group) installSnapshot() error {
	// A replica that this very snapshot creates is not on disk yet. A crash must
	// not leave its keys without an owner, for nothing would ever delete them.
	if g.hard.Term == 0 {
		if err := g.db.Set(hardKey(g.partition), wire.Marshal(g.hard), pebble.Sync); err != nil {
			return err
		}
	}
	g.host.publish(g.partition, Status{})
	g.closeMachine()
	if err := g.db.Ingest(context.Background(), []string{g.incoming.path}); err != nil {
		return err
	}
	g.reset(g.incoming.applied.At)
	return g.openMachine(g.incoming.applied)
}

// finishSnapshot answers the sender once Raft has taken or ignored its snapshot.
func (g *group) finishSnapshot(err error) {
	if g.incoming != nil {
		g.host.receiving.remove(g.incoming.path)
		g.incoming.done <- result[[]byte]{err: err}
		g.incoming = nil
	}
}
