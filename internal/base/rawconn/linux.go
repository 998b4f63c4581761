//go:build linux && !386 && !race

package rawconn

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Wrap leaves any connection but a *net.TCPConn as it is. The result has all of that type's methods.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &rawConn{TCPConn: tcp, raw: raw}
	c.in.try, c.out.try = c.in.read, c.out.write
	return c
}

type rawConn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is the call under way in one direction. As a closure it would be allocated for each.
type transfer struct {
	mu    sync.Mutex
	try   func(fd uintptr) (done bool)
	rest  []byte
	errno syscall.Errno
}

func (c *rawConn) Read(p []byte) (int, error) {
	n, err := c.run("read", &c.in, c.raw.Read, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (c *rawConn) Write(p []byte) (int, error) { return c.run("write", &c.out, c.raw.Write, p) }

func (c *rawConn) run(op string, t *transfer, whenReady func(func(uintptr) bool) error, p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rest, t.errno = p, 0
	err := whenReady(t.try)
	n := len(p) - len(t.rest)
	if t.rest = nil; err == nil && t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
	} else if failed, ok := err.(*net.OpError); ok { //nolint:errorlint // RawConn gives it unwrapped
		failed.Op = op // net/http knows a closed connection by this
	}
	return n, err
}

func (t *transfer) read(fd uintptr) bool { return t.call(syscall.SYS_RECVFROM, fd) }

func (t *transfer) write(fd uintptr) bool {
	for len(t.rest) > 0 && t.errno == 0 {
		if !t.call(syscall.SYS_SENDTO, fd) {
			return false
		}
	}
	return true
}

// call is false if the socket is not ready.
func (t *transfer) call(trap, fd uintptr) bool {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.rest))), uintptr(len(t.rest)), syscall.MSG_NOSIGNAL, 0, 0)
	switch errno {
	case 0:
		t.rest = t.rest[n:]
	case syscall.EAGAIN:
		return false
	case syscall.EINTR:
		return t.call(trap, fd)
	default:
		t.errno = errno
	}
	return true
}
