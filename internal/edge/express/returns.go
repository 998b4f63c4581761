package express

import (
	"errors"
	"net"
	"sync"
)

// returns is the listener from which net/http gets connections back.
type returns struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newReturns() *returns {
	return &returns{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *returns) give(socket net.Conn, unread []byte) {
	select {
	case l.conns <- &returnedConn{socket, unread}:
	case <-l.closed:
		_ = socket.Close()
	}
}

func (l *returns) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *returns) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *returns) Addr() net.Addr { return &net.TCPAddr{} }

// returnedConn begins with the bytes that were read and not answered.
type returnedConn struct {
	net.Conn
	unread []byte
}

func (c *returnedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}

// CloseWrite is how net/http lets a client that is still sending see a refusal.
func (c *returnedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
