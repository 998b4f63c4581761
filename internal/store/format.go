package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// format is the layout of the directory and of the keys in its database.
	format     = 1
	formatFile = "FORMAT"
	formatLine = "hailring data format %d\n"
)

// checkFormat refuses a directory that a newer build wrote, before Pebble can
// touch it, and marks a new one.
func checkFormat(disk vfs.FS, dir string) error {
	file, err := disk.Open(disk.PathJoin(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return writeFormat(disk, dir)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var found int
	if _, err := fmt.Fscanf(io.LimitReader(file, 100), formatLine, &found); err != nil {
		return fmt.Errorf("its %s file is not Hailring's", formatFile)
	}
	if found != format {
		return fmt.Errorf("it has format %d and this build reads format %d: run a newer Hailring", found, format)
	}
	return nil
}

func writeFormat(disk vfs.FS, dir string) error {
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := disk.PathJoin(dir, formatFile)
	file, err := disk.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, formatLine, format)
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
