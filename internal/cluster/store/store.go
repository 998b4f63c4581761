// Package store opens a node's data directory: a FORMAT file, and one Pebble
// database that holds the node's own records beside all its replicas.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	cacheBytes    = 96 << 20 // includes the memtables
	memtableBytes = 16 << 20
	// localPrefix starts the node's own keys; package replica uses other letters.
	localPrefix = "n"
)

// Config says where the data lives.
type Config struct {
	Dir string
	// Newest is the last format that this build reads. Zero means the first.
	Newest uint8
	// FS is the real file system if nil.
	FS vfs.FS
	// Fatal ends the node after a failed read or write, and must not return: what the
	// disk holds is unknown until the next start. If nil, the process exits.
	Fatal func(error)
}

// Store is an open data directory.
type Store struct {
	DB *pebble.DB
	// Options are those of DB. Their FS stops the node when the disk fails.
	Options *pebble.Options
	// Scratch is a directory for files on their way into DB, emptied at each start.
	Scratch string
	// Format is the one that the directory had when it was opened.
	Format uint8

	watch *diskWatch
}

// Open creates or opens the directory, and locks it against other processes.
func Open(config Config) (*Store, error) {
	fs := cmp.Or(config.FS, vfs.Default)
	format, err := checkFormat(fs, config.Dir, max(firstFormat, config.Newest))
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", config.Dir, err)
	}
	watch := &diskWatch{dir: config.Dir, fatal: config.Fatal}
	options := pebbleOptions(watchedFS{FS: fs, watch: watch})
	db, err := pebble.Open(fs.PathJoin(config.Dir, "db"), options)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("data directory %s is in use by another process", config.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", config.Dir, err)
	}
	s := &Store{DB: db, Options: options, Scratch: fs.PathJoin(config.Dir, "scratch"), Format: format, watch: watch}
	if err := errors.Join(fs.RemoveAll(s.Scratch), fs.MkdirAll(s.Scratch, 0o700)); err != nil {
		return nil, fmt.Errorf("data directory %s: %w", config.Dir, errors.Join(err, db.Close()))
	}
	return s, nil
}

func pebbleOptions(fs watchedFS) *pebble.Options {
	options := &pebble.Options{
		FS:                 fs,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          cacheBytes,
		MemTableSize:       memtableBytes,
		// Each installed snapshot queues like a memtable; the default of 2 would stall writes.
		MemTableStopWritesThreshold: 8,
		L0StopWritesThreshold:       100,
		Logger:                      fs.watch,
		EventListener:               &pebble.EventListener{BackgroundError: fs.watch.backgroundError},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // deeper levels inherit it
	options.EnsureDefaults()
	return options
}

// Close closes the database. Nothing may be using it.
func (s *Store) Close() error { return s.DB.Close() }

// Get copies the value of a key, or gives nil if there is none.
func Get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return append([]byte{}, value...), nil // not nil, even if it is empty
}

// Load decodes the record at a key, or gives nil if there is none.
func Load[T any](from pebble.Reader, key []byte) (*T, error) {
	value, err := Get(from, key)
	if value == nil {
		return nil, err
	}
	record, err := wire.Unmarshal[T](value)
	return &record, err
}

// LoadLocal reads one of the node's own records, or gives nil if there is none.
func LoadLocal[T any](s *Store, name string) (*T, error) {
	return Load[T](s.DB, []byte(localPrefix+name))
}

// SaveLocal durably writes one of the node's own records.
func SaveLocal[T any](s *Store, name string, record T) error {
	return s.DB.Set([]byte(localPrefix+name), wire.Marshal(record), pebble.Sync)
}

// DeleteLocal removes one of the node's own records.
func DeleteLocal(s *Store, name string) error {
	return s.DB.Delete([]byte(localPrefix+name), pebble.Sync)
}
