package blob

import (
	"encoding/hex"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/store"
)

// spareBytes is the free space that a blob must leave.
const spareBytes = 128 << 20

// disk is a directory of files named by their checksums. They are kept out of
// Pebble, where writing and compacting them would delay Raft.
type disk struct {
	fs      vfs.FS
	dir     string
	writing sync.Mutex

	mu     sync.Mutex
	usedAt map[string]time.Time // when each file was last read, written, listed or first seen
}

func newDisk(s *store.Store) *disk {
	fs := s.Options.FS
	return &disk{fs: fs, dir: fs.PathJoin(fs.PathDir(s.Scratch), "blobs"), usedAt: map[string]time.Time{}}
}

func fileName(blob catalog.Blob) string { return hex.EncodeToString(blob.Checksum[:]) }

// use keeps a blob's file from the sweep for a while, and gives its name.
func (d *disk) use(blob catalog.Blob) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.usedAt[fileName(blob)] = time.Now()
	return fileName(blob)
}

// read gives less than size at the end of the file.
func (d *disk) read(blob catalog.Blob, offset, size int) ([]byte, error) {
	file, err := d.fs.Open(d.fs.PathJoin(d.dir, d.use(blob)))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(min(size, int(info.Size())-offset), 0))
	_, err = io.ReadFull(io.NewSectionReader(file, int64(offset), int64(len(data))), data)
	return data, err
}

func (d *disk) write(blob catalog.Blob, data []byte) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	// A full disk would stop the node, and a blob goes to all of them at once.
	if usage, err := d.fs.GetDiskUsage(d.fs.PathDir(d.dir)); err == nil && usage.AvailBytes < uint64(len(data))+spareBytes {
		return fault.New(fault.Conflict, "no_room", "this node has %d MiB of disk free, and needs %d", usage.AvailBytes>>20, (len(data)+spareBytes)>>20)
	}
	return store.ReplaceFile(d.fs, d.dir, d.use(blob), data)
}

// unused names the files that have been neither listed nor used for keepUnlisted.
func (d *disk) unused(listed []catalog.Blob, now time.Time) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unusedLocked(listed, now)
}

func (d *disk) unusedLocked(listed []catalog.Blob, now time.Time) []string {
	for _, blob := range listed {
		d.usedAt[fileName(blob)] = now
	}
	names, _ := d.fs.List(d.dir) // there is no directory before the first blob
	return slices.DeleteFunc(names, func(name string) bool {
		if _, seen := d.usedAt[name]; !seen {
			d.usedAt[name] = now
		}
		return now.Sub(d.usedAt[name]) < keepUnlisted
	})
}

func (d *disk) sweep(listed []catalog.Blob, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range d.unusedLocked(listed, now) {
		_ = d.fs.Remove(d.fs.PathJoin(d.dir, name)) // a later sweep tries again
		delete(d.usedAt, name)
	}
}
