package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// diskWatch stops the node when the disk fails. It is also Pebble's logger.
type diskWatch struct {
	dir     string
	fatal   func(error)
	notes   *syncedNotes
	exiting sync.Once // so that failures in several goroutines print one line
}

func (*diskWatch) Infof(string, ...any)  {}
func (*diskWatch) Errorf(string, ...any) {}

func (w *diskWatch) Fatalf(format string, args ...any) {
	w.stop(errors.New(firstLine(fmt.Errorf(format, args...).Error())))
}

// corruption hears of a table that is missing, or has a block with a wrong checksum.
func (w *diskWatch) corruption(info pebble.DataCorruptionInfo) {
	w.damagedTable(info.Path, info.Details)
}

// damagedTable has the next start check the table in full, so that it refuses in place of serving until the same read.
func (w *diskWatch) damagedTable(path string, cause error) {
	_ = w.notes.change(func(s *syncedState) { s.Suspect = filepath.Base(path) })
	w.exit(damaged(path, cause))
}

// backgroundError stops on what Pebble would retry for ever while writes pile up.
func (w *diskWatch) backgroundError(err error) {
	if _, fromDisk := errors.AsType[syscall.Errno](err); fromDisk || pebble.IsCorruptionError(err) {
		w.stop(err)
	}
}

// check returns err, unless it is a failure.
func (w *diskWatch) check(err error) error {
	if err != nil && !errors.Is(err, io.EOF) {
		w.stop(err)
	}
	return err
}

func (w *diskWatch) stop(cause error) {
	w.exit(fmt.Errorf("the disk under %s is full or failing, so this node stops: %w", w.dir, cause))
}

func (w *diskWatch) exit(err error) {
	if w.fatal != nil {
		w.fatal(err)
	}
	w.exiting.Do(func() {
		fmt.Fprintln(os.Stderr, "hailring:", err)
		os.Exit(1)
	})
}

// watchedFS sees a failure before Pebble and Raft do. Pebble panics when it
// cannot write, close or create its log, and Raft when it cannot read its own.
type watchedFS struct {
	vfs.FS
	watch *diskWatch
}

func (fs watchedFS) Unwrap() vfs.FS { return fs.FS }

func (fs watchedFS) watched(file vfs.File, err error) (vfs.File, error) {
	if errors.Is(err, os.ErrNotExist) || fs.watch.check(err) != nil { // Pebble looks for files that may be absent
		return nil, err
	}
	return watchedFile{File: file, watch: fs.watch}, nil
}

func (fs watchedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.watched(fs.FS.Create(name, category))
}

func (fs watchedFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.watched(fs.FS.ReuseForWrite(from, to, category))
}

func (fs watchedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.watched(fs.FS.Open(name, options...))
	if err == nil && isTable(name) {
		file = watchedTable{File: file, watch: fs.watch, path: name}
	}
	return file, err
}

func (fs watchedFS) OpenDir(name string) (vfs.File, error) { return fs.watched(fs.FS.OpenDir(name)) }

type watchedFile struct {
	vfs.File
	watch *diskWatch
}

func (f watchedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.watch.check(err)
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	return n, f.watch.check(err)
}

func (f watchedFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.watch.check(err)
}

func (f watchedFile) Sync() error     { return f.watch.check(f.File.Sync()) }
func (f watchedFile) SyncData() error { return f.watch.check(f.File.SyncData()) }
func (f watchedFile) Close() error    { return f.watch.check(f.File.Close()) }

// watchedTable finds a table that is cut while it is open, which Pebble does not count as corruption.
type watchedTable struct {
	vfs.File
	watch *diskWatch
	path  string
}

func (f watchedTable) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		f.watch.damagedTable(f.path, errors.New("it is cut short"))
	}
	return n, err
}
