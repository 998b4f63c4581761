package store

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/base/wire"
)

// Pebble takes the first bad or missing byte of a WAL or MANIFEST for the torn
// tail of a crash, and drops all that follows. So after each sync of one, its
// length and checksum are noted in the SYNCED file: what is wrong below that
// length is damage, and what is wrong above it was never acknowledged.
//
// A note follows the sync that it describes, and is not synced itself. So it
// costs no wait, is exact unless the power fails, and is then only too short. A
// file leaves the notes durably before it leaves the directory.
const (
	syncedFile        = "SYNCED"
	syncedHeaderBytes = 8 // the checksum and length of the rest
	manifestPrefix    = "MANIFEST-"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// syncedState is what the SYNCED file holds.
type syncedState struct {
	Logs []syncedLog `cbor:"1,keyasint"`
	// Suspect is a table in which the running node found damage.
	Suspect string `cbor:"2,keyasint,omitempty"`
}

// syncedLog is the durable start of a WAL or MANIFEST.
type syncedLog struct {
	Name     string `cbor:"1,keyasint"`
	Length   int64  `cbor:"2,keyasint"`
	Checksum uint32 `cbor:"3,keyasint"`
	// Recycled is the size of the old WAL that this one overwrites.
	Recycled int64 `cbor:"4,keyasint,omitempty"`
}

func isWAL(name string) bool      { return strings.HasSuffix(name, ".log") }
func isManifest(name string) bool { return strings.HasPrefix(name, manifestPrefix) }
func isTable(name string) bool    { return strings.HasSuffix(name, ".sst") }

// compareNumbered orders the names of two files of one kind.
func compareNumbered(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// readSynced gives no notes if the file is absent, as under format 1, or torn.
func readSynced(disk vfs.FS, dir string) (state syncedState) {
	file, err := disk.Open(disk.PathJoin(dir, syncedFile))
	if err != nil {
		return state
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil || len(data) < syncedHeaderBytes {
		return state
	}
	checksum, length, body := binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:]), data[syncedHeaderBytes:]
	if body = body[:min(uint32(len(body)), length)]; crc32.Checksum(body, castagnoli) == checksum {
		state, _ = wire.Unmarshal[syncedState](body)
	}
	return state
}

// syncedNotes keeps the SYNCED file up to date. It is safe for concurrent use.
type syncedNotes struct {
	file vfs.File

	mu    sync.Mutex
	state syncedState
}

func openSynced(disk vfs.FS, dir string, state syncedState) (*syncedNotes, error) {
	file, err := disk.OpenReadWrite(disk.PathJoin(dir, syncedFile), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	n := &syncedNotes{file: file}
	if err := cmp.Or(n.change(func(s *syncedState) { *s = state }), file.Sync(), syncDir(disk, dir)); err != nil {
		_ = file.Close()
		return nil, err
	}
	return n, nil
}

func (n *syncedNotes) change(edit func(*syncedState)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit(&n.state)
	body := wire.Marshal(n.state)
	header := binary.BigEndian.AppendUint32(nil, crc32.Checksum(body, castagnoli))
	_, err := n.file.WriteAt(append(binary.BigEndian.AppendUint32(header, uint32(len(body))), body...), 0)
	return err
}

func (s *syncedState) drop(name string) {
	s.Logs = slices.DeleteFunc(s.Logs, func(l syncedLog) bool { return l.Name == name })
}

func (n *syncedNotes) note(log syncedLog) error {
	return n.change(func(s *syncedState) {
		s.drop(log.Name)
		s.Logs = append(s.Logs, log)
	})
}

func (n *syncedNotes) forget(name string) error {
	return cmp.Or(n.change(func(s *syncedState) { s.drop(name) }), n.file.SyncData())
}

// notingFS notes the syncs of the logs that Pebble writes through it.
type notingFS struct {
	vfs.FS
	notes *syncedNotes
}

func (fs notingFS) Unwrap() vfs.FS { return fs.FS }

func (fs notingFS) isLog(path string) bool { return isWAL(path) || isManifest(fs.PathBase(path)) }

func (fs notingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(path, category)
	if err != nil || !fs.isLog(path) {
		return file, err
	}
	return fs.noted(file, path)
}

func (fs notingFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.notes.forget(fs.PathBase(from)); err != nil {
		return nil, err
	}
	file, err := fs.FS.ReuseForWrite(from, to, category)
	if err != nil {
		return nil, err
	}
	return fs.noted(file, to)
}

func (fs notingFS) Remove(path string) error {
	if fs.isLog(path) {
		if err := fs.notes.forget(fs.PathBase(path)); err != nil {
			return err
		}
	}
	return fs.FS.Remove(path)
}

// noted syncs the directory, since no note may name a file that a power cut could take away.
func (fs notingFS) noted(file vfs.File, path string) (vfs.File, error) {
	info, err := file.Stat()
	if err = cmp.Or(err, syncDir(fs.FS, fs.PathDir(path))); err != nil {
		_ = file.Close()
		return nil, err
	}
	return &notedFile{File: file, notes: fs.notes, written: syncedLog{Name: fs.PathBase(path), Recycled: info.Size()}}, nil
}

// notedFile has no lock, since Pebble never writes and syncs a log at once.
type notedFile struct {
	vfs.File
	notes   *syncedNotes
	written syncedLog
}

func (f *notedFile) Write(p []byte) (int, error) {
	f.written.Length += int64(len(p)) // first, since Write may change p
	f.written.Checksum = crc32.Update(f.written.Checksum, castagnoli, p)
	return f.File.Write(p)
}

func (f *notedFile) Sync() error     { return f.note(f.File.Sync()) }
func (f *notedFile) SyncData() error { return f.note(f.File.SyncData()) }

func (f *notedFile) note(syncErr error) error {
	if syncErr != nil {
		return syncErr
	}
	return f.notes.note(f.written)
}
