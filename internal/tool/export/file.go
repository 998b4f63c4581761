package export

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// ToFile replaces a file with what write produces, or leaves it as it was.
func ToFile(path string, write func(io.Writer) error) error {
	return Replace(path, "leave --out out to print", write, renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// Replace is ToFile with the given permissions. toPrint tells a user who named
// no regular file how to get standard output.
func Replace(path, toPrint string, write func(io.Writer) error, permissions ...renameio.Option) error {
	if existing, err := os.Lstat(path); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("--out %s is a directory, a link or a device: name a file, or %s", path, toPrint)
	}
	file, err := renameio.NewPendingFile(path, append(permissions, renameio.WithTempDir(filepath.Dir(path)))...)
	if err != nil {
		return fmt.Errorf("--out %s cannot be written: %w", path, cmp.Or(errors.Unwrap(err), err)) // without the temporary name
	}
	defer func() { _ = file.Cleanup() }() // the error that led here matters more
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
