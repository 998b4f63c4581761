//go:build !linux

package netns

import (
	"errors"
	"syscall"
)

func newNamespace() (attributes *syscall.SysProcAttr, supported bool) { return nil, false }

func raiseLoopback() error { return errors.ErrUnsupported }
