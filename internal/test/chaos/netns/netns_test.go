package netns

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

// The test runs itself again inside a namespace, and touches no other network.
func TestCutIsOneWayAndHeals(t *testing.T) {
	if !Inside() {
		child, err := Start([]string{"-test.run=^" + t.Name() + "$"})
		if errors.Is(err, ErrUnavailable) {
			testkit.Needs(t, "a network namespace", err)
		}
		must(t, err)
		must(t, child.Wait())
		return
	}
	firewall := testkit.Must(Open())(t)
	if _, err := Open(); err == nil {
		t.Error("a namespace that is in use was taken for a new one")
	}
	a, b, bystander := listen(t, "127.0.0.10"), listen(t, "127.0.0.11"), listen(t, "127.0.0.1")

	must(t, firewall.Cut([]Path{{From: a.AddrPort().Addr().Unmap(), To: b.AddrPort()}}))
	if err := dial(a, b, 200*time.Millisecond); !os.IsTimeout(err) {
		t.Errorf("the cut path gave %v, not silence", err)
	}
	must(t, dial(b, a, time.Minute))
	must(t, dial(bystander, b, time.Minute))
	must(t, firewall.Cut(nil))
	must(t, dial(a, b, time.Minute))
}

func listen(t *testing.T, host string) *net.TCPAddr {
	listener := testkit.Must(net.Listen("tcp4", host+":0"))(t)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().(*net.TCPAddr)
}

func dial(from, to *net.TCPAddr, timeout time.Duration) error {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from.IP}, Timeout: timeout}).Dial("tcp", to.String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
