package rawconn

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
)

func pair() (near, far net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	return Wrap(near), Wrap(far), func() { near.Close(); far.Close() }, err
}

func TestItIsANetConn(t *testing.T) { nettest.TestConn(t, pair) }

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	near, far, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	expect := func(op string, cause error, call func([]byte) (int, error)) {
		t.Helper()
		_, err := call(make([]byte, 1))
		if failed, ok := errors.AsType[*net.OpError](err); !ok || failed.Op != op || !errors.Is(err, cause) {
			t.Errorf("got %v, want %v from a %s", err, cause, op)
		}
	}
	if err := errors.Join(far.(interface{ SetLinger(int) error }).SetLinger(0), far.Close()); err != nil {
		t.Fatal(err)
	}
	expect("read", net.ErrClosed, far.Read)
	expect("read", syscall.ECONNRESET, near.Read)
	expect("write", syscall.EPIPE, near.Write)
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the read after a reset gives %v", err)
	}
}
