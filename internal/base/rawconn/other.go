//go:build !linux || 386 || race

package rawconn

import "net"

// Wrap changes nothing here. The race detector orders goroutines by their ordinary system calls.
func Wrap(conn net.Conn) net.Conn { return conn }
