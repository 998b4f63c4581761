// Package store opens a node's data directory: one Pebble database that holds the
// node's own records beside all its replicas, a FORMAT file, and a SYNCED file by
// which damage is told from a crash.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	cacheBytes = 128 << 20 // includes the memtables
	// Every partition appends under a dozen prefixes, so a flush spans all the keys, and a
	// compaction of L0 rewrites the whole level below. These make such compactions rare.
	memtableBytes  = 32 << 20
	l0Threshold    = 16 // eight flushes, since Pebble counts each twice
	baseLevelBytes = 128 << 20
	// blockBytes holds several trips' events, which repeat each other and so compress well.
	blockBytes = 16 << 10
	// localPrefix starts the node's own keys; package replica uses other letters.
	localPrefix = "n"

	dbDir      = "db"
	scratchDir = "scratch"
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

	watch     *diskWatch
	lock      *pebble.Lock
	dbPath    string
	freshWALs atomic.Bool // see Purge
}

// Open creates or opens the directory, and locks it against other processes. If
// it gives a DamageError, it has changed nothing.
func Open(config Config) (*Store, error) {
	s, err := open(cmp.Or(config.FS, vfs.Default), config)
	if _, isDamage := errors.AsType[*DamageError](err); err == nil || isDamage {
		return s, err
	}
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("data directory %s is in use by another process", config.Dir)
	}
	return nil, fmt.Errorf("data directory %s: %w", config.Dir, err)
}

func open(fs vfs.FS, config Config) (_ *Store, err error) {
	s := &Store{Scratch: fs.PathJoin(config.Dir, scratchDir), watch: &diskWatch{dir: config.Dir, fatal: config.Fatal}}
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	if s.Format, err = checkFormat(fs, config.Dir, max(firstFormat, config.Newest)); err != nil {
		return nil, err
	}
	db := fs.PathJoin(config.Dir, dbDir)
	if _, err := fs.Stat(db); err != nil && (s.Format > firstFormat || wasUsed(fs, config.Dir)) {
		return nil, damaged(db, err)
	}
	if err := fs.MkdirAll(db, 0o755); err != nil {
		return nil, err
	}
	if s.lock, err = pebble.LockDirectory(db, fs); err != nil {
		return nil, err
	}
	synced, err := inspect(fs, config.Dir, s.lock)
	if err != nil {
		return nil, err
	}
	if s.watch.notes, err = openSynced(fs, config.Dir, synced); err != nil {
		return nil, err
	}
	s.dbPath = db
	s.Options = pebbleOptions(watchedFS{FS: purgingFS{notingFS{FS: fs, notes: s.watch.notes}, &s.freshWALs}, watch: s.watch}, s.watch,
		pebble.EventListener{BackgroundError: s.watch.backgroundError, DataCorruption: s.watch.corruption})
	s.Options.Lock = s.lock
	if s.DB, err = pebble.Open(db, s.Options); err != nil {
		return nil, err
	}
	if err := errors.Join(fs.RemoveAll(s.Scratch), fs.MkdirAll(s.Scratch, 0o700)); err != nil {
		return nil, err
	}
	return s, nil
}

func pebbleOptions(fs vfs.FS, logger pebble.Logger, events pebble.EventListener) *pebble.Options {
	options := &pebble.Options{
		FS:                 fs,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          cacheBytes,
		MemTableSize:       memtableBytes,
		LBaseMaxBytes:      baseLevelBytes,
		// A MANIFEST names the first and last key of tables that are long gone, and a key may hold an erased id.
		MaxManifestFileSize: 256 << 10,
		// Each installed snapshot queues like a memtable; the default of 2 would stall writes.
		MemTableStopWritesThreshold: 8,
		L0CompactionThreshold:       l0Threshold,
		L0StopWritesThreshold:       100,
		Logger:                      logger,
		EventListener:               &events,
	}
	options.Levels[0] = pebble.LevelOptions{BlockSize: blockBytes, FilterPolicy: bloom.FilterPolicy(10)} // deeper levels inherit them
	options.EnsureDefaults()
	return options
}

// Close closes the database. Nothing may be using it.
func (s *Store) Close() (err error) {
	if s.DB != nil {
		err = s.DB.Close()
	}
	if notes := s.watch.notes; notes != nil {
		err = errors.Join(err, notes.file.Sync(), notes.file.Close())
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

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
