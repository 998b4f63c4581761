// Package remains searches a node's files, and backups, for what should be gone from them.
package remains

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/snappy"
)

// Find gives, for each of the needles that some file under dir holds, such a file. It decodes
// tables, tombstones and shadowed versions included, and reads every other file, such as a WAL,
// whole. The node may be running: a file that vanishes or is half written gives an error.
func Find(dir string, needles ...string) (map[string]string, error) {
	found := map[string]string{}
	return found, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "LOCK" { // closing that file would release the node's lock
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".sst") {
			data, err = decodeTable(data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, needle := range needles {
			if bytes.Contains(data, []byte(needle)) {
				found[needle] = path
			}
		}
		return nil
	})
}

// InBackup lists the needles that a backup's frames hold, once they are decompressed.
func InBackup(file []byte, needles ...string) (found []string, _ error) {
	var text []byte
	for _, rest, _ := bytes.Cut(file, []byte("\n")); len(rest) != 4+sha256.Size; {
		if len(rest) < 4 || len(rest)-4 < int(binary.BigEndian.Uint32(rest)) {
			return nil, errors.New("the backup is cut short")
		}
		end := 4 + binary.BigEndian.Uint32(rest)
		frame, err := snappy.Decode(nil, rest[4:end])
		if err != nil {
			return nil, err
		}
		text, rest = append(text, frame...), rest[end:]
	}
	return slices.DeleteFunc(slices.Clone(needles), func(needle string) bool { return !bytes.Contains(text, []byte(needle)) }), nil
}

// Degrees gives the two forms in which a latitude or a longitude is stored: a trip's, and a trail's.
func Degrees(x float64) []string {
	exact, _ := cbor.Marshal(x) // any number encodes
	inTrail, _ := cbor.Marshal(int32(math.Round(x * 1e7)))
	return []string{string(exact), string(inTrail)}
}

// decodeTable gives a table's keys and values, one after another.
func decodeTable(file []byte) (text []byte, err error) {
	readable, err := sstable.NewSimpleReadable(vfs.NewMemFile(file))
	if err != nil {
		return nil, err
	}
	options := &pebble.Options{}
	options.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, table.Close()) }()
	iter, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil, err
	}
	for kv := iter.First(); kv != nil && err == nil; kv = iter.Next() {
		var value []byte
		value, _, err = kv.Value(nil)
		text = append(append(text, kv.K.UserKey...), value...)
	}
	return append(text, file...), cmp.Or(err, iter.Close())
}
