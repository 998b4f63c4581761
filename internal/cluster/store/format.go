package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	firstFormat = 1
	formatFile  = "FORMAT"
	formatLine  = "hailring data format %d\n"

	formatRemedy = `if this is a node's directory, make that file the line "hailring data format N", with the cluster's version for N`
)

// RaiseFormat keeps older builds out of the directory, once the cluster has
// reached a version. If the disk fails, the node stops.
func (s *Store) RaiseFormat(version uint8) {
	_ = s.watch.check(writeFormat(s.Options.FS, s.watch.dir, version))
}

// checkFormat refuses a directory that a newer build wrote, before Pebble can
// touch it, and marks a new one. A format is numbered as the cluster's version is.
func checkFormat(disk vfs.FS, dir string, newest uint8) (uint8, error) {
	path := disk.PathJoin(dir, formatFile)
	file, err := disk.Open(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && wasUsed(disk, dir):
		return 0, &DamageError{Path: path, Cause: errMissing, Remedy: formatRemedy}
	case missing:
		return firstFormat, writeFormat(disk, dir, firstFormat)
	case err != nil:
		return 0, err
	}
	defer file.Close()
	var found int
	if _, err := fmt.Fscanf(io.LimitReader(file, 100), formatLine, &found); err != nil || found < firstFormat {
		return 0, &DamageError{Path: path, Cause: errors.New("its text is not Hailring's"), Remedy: formatRemedy}
	}
	if found > int(newest) {
		return 0, fmt.Errorf("it has format %d and this build reads up to format %d: run a newer Hailring, or if none wrote its %s file, mend that", found, newest, formatFile)
	}
	return uint8(found), nil
}

func writeFormat(disk vfs.FS, dir string, format uint8) error {
	return ReplaceFile(disk, dir, formatFile, fmt.Appendf(nil, formatLine, format))
}

// ReplaceFile durably writes a whole file, or leaves it as it was.
func ReplaceFile(disk vfs.FS, dir, name string, data []byte) error {
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := disk.PathJoin(dir, name)
	file, err := disk.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(slices.Clone(data)) // a vfs.File may change what it is given
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := disk.Rename(path+".new", path); err != nil {
		return err
	}
	return errors.Join(syncDir(disk, dir), syncDir(disk, disk.PathDir(dir)))
}

func syncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
