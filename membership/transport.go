package membership

import (
	"io"
	"log"
	"net"
	"time"

	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/hashicorp/memberlist"
)

// transport is memberlist's own, but opens its TCP connections from the address
// that its UDP packets come from.
type transport struct {
	*memberlist.NetTransport
	bind string
}

func listen(bind *net.TCPAddr) (transport, error) {
	inner, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
		BindAddrs: []string{bind.IP.String()}, BindPort: bind.Port, Logger: log.New(io.Discard, "", 0),
	})
	return transport{NetTransport: inner, bind: bind.String()}, err
}

func (t transport) DialAddressTimeout(peer memberlist.Address, timeout time.Duration) (net.Conn, error) {
	d := dialer.From(t.bind, peer.Addr)
	d.Timeout = timeout
	return d.Dial("tcp", peer.Addr)
}
