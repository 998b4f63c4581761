package store

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/base/async"
)

const purgePoll = 20 * time.Millisecond

// Purge rewrites the database's files until no WAL or table holds a key or value
// that was deleted or replaced before the call. Pebble removes each old table once
// its last reader has finished. Only one Purge may run at a time.
func (s *Store) Purge(ctx context.Context) error {
	if err := s.replaceWALs(ctx); err != nil {
		return err
	}
	levels, err := s.DB.SSTables()
	var newest pebble.SeqNum
	for _, table := range slices.Concat(levels...) {
		newest = max(newest, table.LargestSeqNum)
	}
	for clean := false; err == nil && !clean; {
		if !async.Sleep(ctx, purgePoll) {
			return ctx.Err()
		}
		if s.DB.Metrics().Snapshots.Count == 0 { // a compaction keeps all that a snapshot can see
			clean, err = s.compactUpTo(ctx, newest)
		}
	}
	return err
}

// replaceWALs flushes until every WAL of now is gone. Pebble keeps a few for reuse,
// and would write over only as much of each as it needs.
func (s *Store) replaceWALs(ctx context.Context) error {
	s.freshWALs.Store(true)
	defer s.freshWALs.Store(false)
	for old := []string(nil); ; {
		if err := s.DB.Flush(); err != nil {
			return err
		}
		names, err := s.Options.FS.List(s.dbPath)
		if old == nil {
			old = names
		}
		if err != nil || !slices.ContainsFunc(names, func(name string) bool { return isWAL(name) && slices.Contains(old, name) }) {
			return err
		}
		if !async.Sleep(ctx, purgePoll) {
			return ctx.Err()
		}
	}
}

// compactUpTo does one round, unless no table can hold anything obsolete from up to that write.
func (s *Store) compactUpTo(ctx context.Context, newest pebble.SeqNum) (clean bool, _ error) {
	levels, err := s.DB.SSTables(pebble.WithProperties())
	if err != nil {
		return false, err
	}
	var start, end string
	for level, tables := range levels {
		for _, t := range tables {
			p, bottom := t.Properties, level == len(levels)-1
			if t.SmallestSeqNum > newest || bottom && p.NumDeletions+p.NumRangeKeyDels+p.SnapshotPinnedKeys == 0 {
				continue
			}
			first, after := string(t.Smallest.UserKey), string(t.Largest.UserKey)+"\x00"
			start, end = min(cmp.Or(start, first), first), max(end, after)
			// A table may reach the bottom with its tombstones, whose keys hold ids, and is rewritten
			// there only under something that overlaps it. This does, and deletes nothing: no range key is ever set.
			if bottom {
				err = cmp.Or(err, s.DB.RangeKeyDelete([]byte(first), []byte(after), pebble.NoSync))
			}
		}
	}
	if err != nil || end == "" {
		return true, err
	}
	return false, s.DB.Compact(ctx, []byte(start), []byte(end), true)
}

// purgingFS makes a new WAL in place of reusing an old one, while fresh is set.
type purgingFS struct {
	vfs.FS
	fresh *atomic.Bool
}

func (fs purgingFS) Unwrap() vfs.FS { return fs.FS }

func (fs purgingFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !fs.fresh.Load() {
		return fs.FS.ReuseForWrite(from, to, category)
	}
	if err := fs.Remove(from); err != nil {
		return nil, err
	}
	return fs.Create(to, category)
}
