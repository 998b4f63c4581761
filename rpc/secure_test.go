package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/temporalio/tchannel-go"
	"github.com/temporalio/tchannel-go/raw"
)

var oldLine, newLine = auth.GenerateSecret(), auth.GenerateSecret()

func peerTLS(t testing.TB, lines ...string) *tls.Config {
	t.Helper()
	s, err := auth.ParseSecret(strings.Join(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	config, err := s.PeerTLS()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestOnlyNodesWithTheSecretAreServed(t *testing.T) {
	// These two trust the server, so only the server's own check can stop them.
	anonymous, stranger := peerTLS(t, oldLine), peerTLS(t, newLine, oldLine)
	anonymous.Certificates = nil
	for name, c := range map[string]struct {
		caller, server *tls.Config
		served         bool
	}{
		"the same secret":       {peerTLS(t, oldLine), peerTLS(t, oldLine), true},
		"a change's first step": {peerTLS(t, oldLine), peerTLS(t, oldLine, newLine), true},
		"its second":            {peerTLS(t, newLine, oldLine), peerTLS(t, oldLine, newLine), true},
		"its third":             {peerTLS(t, newLine, oldLine), peerTLS(t, newLine), true},
		"a caller with none":    {nil, peerTLS(t, oldLine), false},
		"a server with none":    {peerTLS(t, oldLine), nil, false},
		"no certificate":        {anonymous, peerTLS(t, oldLine), false},
		"an unknown caller":     {stranger, peerTLS(t, oldLine), false},
		"an unknown server":     {peerTLS(t, oldLine), stranger, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := startWith(t, "a", c.caller), startWith(t, "b", c.server)
			a.SetPeer("b", b.config.Address)
			reply, err := a.Call(t.Context(), "b", slow, []byte("!"))
			if c.served && string(reply) != "a!" || !c.served && (!errors.Is(err, ErrUnreachable) || b.peer("a") != nil) {
				t.Errorf("got %q, %v", reply, err)
			}
		})
	}
}

// tap keeps all that its connections read.
type tap struct {
	net.Listener
	mu   sync.Mutex
	seen []byte
}

type tappedConn struct {
	net.Conn
	tap *tap
}

func (l *tap) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return tappedConn{conn, l}, err
}

func (c tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.tap.seen = append(c.tap.seen, p[:n]...)
	return n, err
}

func TestRequestsAreReadableOnlyWithoutTLS(t *testing.T) {
	request := []byte("where the rider lives")
	for _, config := range []*tls.Config{nil, peerTLS(t, oldLine)} {
		listener := &tap{Listener: listen(t)}
		a, b := startWith(t, "a", config), startOn(t, "b", listener, config)
		a.SetPeer("b", b.config.Address)
		if _, err := a.Call(t.Context(), "b", quick, request); err != nil {
			t.Fatal(err)
		}
		listener.mu.Lock()
		if readable := bytes.Contains(listener.seen, request); readable != (config == nil) {
			t.Errorf("TLS: %v, readable: %v", config != nil, readable)
		}
		listener.mu.Unlock()
	}
}

func TestIntrospectionIsClosed(t *testing.T) {
	config := peerTLS(t, oldLine)
	ask := func(address, service, method string, options *tchannel.ChannelOptions) error {
		channel, err := tchannel.NewChannel("test", options)
		if err != nil {
			t.Fatal(err)
		}
		defer channel.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, _, _, err = raw.Call(ctx, channel, address, service, method, nil, []byte("{}"))
		return err
	}
	bare, err := tchannel.NewChannel(serviceName, nil)
	if err == nil {
		err = bare.Serve(listen(t))
	}
	if err != nil {
		t.Fatal(err)
	}
	defer bare.Close()
	for _, service := range []string{"tchannel", serviceName} {
		for _, method := range []string{"_gometa_runtime", "_gometa_introspect"} {
			if err := ask(bare.PeerInfo().HostPort, service, method, nil); err != nil {
				t.Errorf("TChannel itself no longer serves %s %s: %v", service, method, err)
			}
			if ask(start(t, "a").config.Address, service, method, nil) == nil {
				t.Errorf("%s %s is served", service, method)
			}
			overTLS := &tchannel.ChannelOptions{Dialer: (&tls.Dialer{Config: config}).DialContext}
			if ask(startWith(t, "a", config).config.Address, service, method, overTLS) == nil {
				t.Errorf("%s %s is served over TLS", service, method)
			}
		}
	}
}

func callFrame(service string) []byte {
	call := appendSized(make([]byte, serviceOffset), service)
	binary.BigEndian.PutUint16(call, uint16(len(call)))
	call[2] = callRequestType
	return call
}

// However the bytes are split, the filter passes them on unchanged, up to the first foreign call.
func FuzzServiceFilter(f *testing.F) {
	f.Add(append(callFrame(serviceName), callFrame("tchannel")...))
	f.Add(callFrame(serviceName + "2"))
	f.Add(callFrame(""))
	f.Add(make([]byte, 40))
	f.Fuzz(func(t *testing.T, stream []byte) {
		passed, _ := io.ReadAll(newServiceFilter(bytes.NewReader(stream)))
		trickled, _ := io.ReadAll(newServiceFilter(iotest.OneByteReader(bytes.NewReader(stream))))
		if !bytes.HasPrefix(stream, passed) || !bytes.Equal(passed, trickled) {
			t.Fatalf("%x came through as %x and as %x", stream, passed, trickled)
		}
		for len(passed) > 0 {
			if passed[2] == callRequestType {
				if name := passed[serviceOffset+1:][:passed[serviceOffset]]; string(name) != serviceName {
					t.Fatalf("a call to %q came through", name)
				}
			}
			passed = passed[min(len(passed), int(binary.BigEndian.Uint16(passed))):]
		}
	})
}
