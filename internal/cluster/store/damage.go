package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// replaceRemedy is what to do with a directory that cannot be trusted.
const replaceRemedy = "move the directory aside, start on an empty one with --join, and decommission the old node's id; " +
	"a lone node needs a backup restored"

var errMissing = errors.New("it is missing")

// DamageError says that a file of the data directory is not as it was written.
// Its text is one line.
type DamageError struct {
	Path   string
	Cause  error
	Remedy string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged (%s): %s", e.Path, firstLine(e.Cause.Error()), e.Remedy)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// damaged blames a file for an error, unless that says nothing of its bytes, as a lack of permission does.
func damaged(path string, cause error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](cause)
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, fs.ErrNotExist):
		cause = errMissing
	case isTable(path) && pebble.IsCorruptionError(cause):
		cause = errors.New("a checksum is wrong, or it is cut short")
	case fromSystem && errno != syscall.EIO && errno != syscall.EISDIR && errno != syscall.ENOTDIR:
		return cause
	}
	return &DamageError{Path: path, Cause: cause, Remedy: replaceRemedy}
}

// firstLine leaves out the stack that Pebble adds to some messages.
func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
