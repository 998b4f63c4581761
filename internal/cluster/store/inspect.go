package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// inspectedTableBytes is how much of the newest tables a start reads in full, so
// that its time does not grow with history. Any other block is checked when it is read.
const inspectedTableBytes = 256 << 20

// unknownTable is how Pebble says that a table which the WAL ingests is missing.
var unknownTable = regexp.MustCompile(`file (\d+) \(type sstable\) unknown`)

// inspection looks for damage and writes nothing. Opening the database would
// flush what is left of the WAL, and delete the tables that a cut MANIFEST omits.
type inspection struct {
	vfs.FS
	db     string
	lock   *pebble.Lock
	opened []string // the paths that Pebble has tried, in order
}

// wasUsed reports whether a start has got as far as to open the database. One
// that crashed before then may have left any part of a new one.
func wasUsed(disk vfs.FS, dir string) bool {
	_, err := disk.Stat(disk.PathJoin(dir, scratchDir))
	names, _ := disk.List(disk.PathJoin(dir, dbDir))
	return err == nil || slices.ContainsFunc(names, isWAL) || slices.ContainsFunc(names, isTable) ||
		slices.ContainsFunc(readSynced(disk, dir).Logs, func(l syncedLog) bool { return isWAL(l.Name) })
}

// inspect returns the notes that still hold, or a DamageError.
func inspect(disk vfs.FS, dir string, lock *pebble.Lock) (syncedState, error) {
	in := &inspection{FS: disk, db: disk.PathJoin(dir, dbDir), lock: lock}
	found, err := pebble.Peek(in.db, disk)
	switch {
	case err != nil:
		return syncedState{}, damaged(in.path("marker.*"), err)
	case !found.Exists && wasUsed(disk, dir):
		return syncedState{}, damaged(in.path("marker.manifest.*"), errMissing)
	case !found.Exists:
		return syncedState{}, nil
	}
	synced := readSynced(disk, dir)
	logs := logsInForce(synced.Logs, disk.PathBase(found.ManifestFilename))
	for _, log := range logs {
		if err := in.checkLog(log); err != nil {
			return syncedState{}, damaged(in.path(log.Name), err)
		}
	}
	tables, err := in.replay()
	if err != nil {
		return syncedState{}, err
	}
	return syncedState{Logs: logs}, in.checkTables(tables, synced.Suspect)
}

// logsInForce leaves out the MANIFESTs before the current one. If that leaves
// none, a build that keeps no notes has run since, and none of them holds.
func logsInForce(logs []syncedLog, manifest string) []syncedLog {
	logs = slices.DeleteFunc(logs, func(l syncedLog) bool { return isManifest(l.Name) && compareNumbered(l.Name, manifest) < 0 })
	if !slices.ContainsFunc(logs, func(l syncedLog) bool { return isManifest(l.Name) }) {
		return nil
	}
	return logs
}

func (in *inspection) path(name string) string { return in.PathJoin(in.db, name) }

func (in *inspection) checkLog(log syncedLog) error {
	file, err := in.FS.Open(in.path(log.Name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if size := max(log.Length, log.Recycled); info.Size() < size {
		return fmt.Errorf("it has %d of its %d bytes", info.Size(), size)
	}
	sum := crc32.New(castagnoli)
	if _, err := io.CopyN(sum, file, log.Length); err != nil {
		return err
	}
	if sum.Sum32() != log.Checksum {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// replay opens the database read-only, and lists the paths of its tables.
func (in *inspection) replay() (tables []string, err error) {
	defer func() {
		if fatal := recover(); fatal != nil {
			err = fmt.Errorf("%v", fatal)
		}
		err = in.blame(err)
	}()
	options := pebbleOptions(in, in, pebble.EventListener{})
	options.ReadOnly, options.Lock = true, in.lock
	options.DisableConsistencyCheck = true // checkTables does that, and names the file
	db, err := pebble.Open(in.db, options)
	if err != nil {
		return nil, err
	}
	levels, err := db.SSTables()
	for _, table := range slices.Concat(levels...) {
		tables = append(tables, in.path(table.BackingSSTNum.String()+".sst"))
	}
	for _, path := range in.opened { // a snapshot's table may so far be only in the WAL
		if isTable(path) {
			tables = append(tables, path)
		}
	}
	return tables, cmp.Or(err, db.Close())
}

// blame names the file that Pebble was reading when it failed.
func (in *inspection) blame(err error) error {
	switch {
	case errors.Is(err, pebble.ErrDBNotPristine):
		return damaged(in.path("marker.format-version.*"), errMissing)
	case err == nil || len(in.opened) == 0:
		return damaged(in.db, err)
	}
	if table := unknownTable.FindStringSubmatch(err.Error()); table != nil {
		return damaged(in.path(table[1]+".sst"), errMissing)
	}
	last := in.opened[len(in.opened)-1]
	if strings.HasPrefix(in.PathBase(last), "OPTIONS-") {
		return &DamageError{Path: last, Cause: err, Remedy: "delete it, since it holds no data and each start writes a new one"}
	}
	return damaged(last, err)
}

func (in *inspection) checkTables(paths []string, suspect string) error {
	slices.SortFunc(paths, func(a, b string) int { return compareNumbered(b, a) })
	options := pebbleOptions(in, in, pebble.EventListener{}).MakeReaderOptions()
	var read int64
	for _, path := range slices.Compact(paths) {
		size, err := in.checkTable(path, options, read < inspectedTableBytes || in.PathBase(path) == suspect)
		if err != nil {
			return damaged(path, err)
		}
		read += size
	}
	return nil
}

// checkTable reads a table's footer, which shows if it is cut, and with whole set every block.
func (in *inspection) checkTable(path string, options sstable.ReaderOptions, whole bool) (size int64, err error) {
	file, err := in.FS.Open(path)
	if err != nil {
		return 0, err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return 0, errors.Join(err, file.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, options)
	if err != nil {
		return 0, errors.Join(err, file.Close())
	}
	defer table.Close()
	if whole {
		err = table.ValidateBlockChecksums()
	}
	return readable.Size(), err
}

// The rest is what Pebble calls during replay, as its file system and logger.

func (in *inspection) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	in.opened = append(in.opened, path)
	return in.FS.Open(path, options...)
}

func (*inspection) Infof(string, ...any)              {}
func (*inspection) Errorf(string, ...any)             {}
func (*inspection) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
